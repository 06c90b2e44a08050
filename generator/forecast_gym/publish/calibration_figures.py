"""Coverage, reliability and PIT figures."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from forecast_gym.exact.numbers import short
from forecast_gym.publish.charts import Figure, Row
from forecast_gym.publish.wording import headline_claim, percentage
from forecast_gym.verdicts.blocks import Estimate
from forecast_gym.verdicts.board import Board, Standing
from forecast_gym.verdicts.calibration import Point

_CHANCES = ("probability", "pmf", "cdf")


class Plot(NamedTuple):
    title: str
    units: str
    # One point, in words.
    says: str
    reading: str


PLOTS = {
    "coverage": Plot(
        "Do its intervals hold what they claim?",
        "Share of outcomes inside the interval",
        "Its {claimed} intervals held {observed} of outcomes",
        "An 80% interval should hold 80% of outcomes, so a curve below the dashed line is overconfident, "
        "and one above it is too cautious.",
    ),
    "quantiles": Plot(
        "Does it lean high or low?",
        "Share of outcomes at or below the quantile",
        "{observed} of outcomes were at or below its {claimed} quantile",
        "Half of the outcomes should fall below the median, so a curve under the dashed line forecasts too low, "
        "and one over it too high.",
    ),
    "reliability": Plot(
        "Do things happen as often as it says?",
        "Share of events that happened",
        "What it gave {claimed} happened {observed} of the time",
        "What is given 70% should happen 70% of the time, so a curve flatter than the dashed line is overconfident.",
    ),
    "pit": Plot(
        "Where do outcomes land?",
        "Share of outcomes in each tenth of the forecast (PIT)",
        "",
        "Each tenth of a forecast should catch a tenth of the outcomes, so tall bars at both ends mean that it is "
        "too narrow, a hump too wide, and a slope that it leans.",
    ),
}
NAMES = {"coverage": "Coverage", "quantiles": "Reliability", "reliability": "Reliability", "pit": "PIT"}


def calibration_figures(own: Board, row: Standing) -> list[Figure]:
    if row.calibration is None:
        return []
    curves = {
        "coverage": row.calibration.coverage,
        "reliability" if own.kind in _CHANCES else "quantiles": row.calibration.reliability,
    }
    figures = [_curve(kind, points) for kind, points in curves.items() if points]
    return figures + ([_pit(row.calibration.pit)] if row.calibration.pit else [])


def _told(kind: str, point: Point) -> str:
    return PLOTS[kind].says.format(claimed=f"{100 * point.claimed:.3g}%", observed=percentage(point.observed))


def _curve(kind: str, points: Sequence[Point]) -> Figure:
    points = sorted(points, key=lambda point: point.claimed)
    rows: list[Row] = [
        {"x": short(point.claimed), "y": short(point.observed), "tip": _told(kind, point), "alone": len(points) == 1}
        | ({"low": point.band[0], "high": point.band[1]} if point.band else {})
        for point in points
    ]
    worst = max(points, key=lambda point: abs(point.observed - point.claimed))
    finding = f"{_told(kind, worst)}{', its furthest point from the line' if len(points) > 1 else ''}."
    return Figure(kind, PLOTS[kind].title, PLOTS[kind].units, finding, {"rows": rows})


def _pit(bins: Sequence[Estimate]) -> Figure:
    shares, count = [own.value or 0 for own in bins], len(bins)
    rows: list[Row] = [
        {
            "x": short((position + 0.5) / count),
            "y": short(share),
            "tip": (
                f"{percentage(share)} of outcomes fell between its {position / count:.0%} and "
                f"{(position + 1) / count:.0%} quantiles"
            ),
        }
        | ({"low": short(max(0, share - 2 * own.se)), "high": short(min(1, share + 2 * own.se))} if own.se else {})
        for position, (share, own) in enumerate(zip(shares, bins, strict=True))
    ]
    finding = (
        f"{percentage(shares[0])} fell in its lowest tenth and {percentage(shares[-1])} in its highest, "
        "where 10% of each is right."
    )
    return Figure("pit", PLOTS["pit"].title, PLOTS["pit"].units, finding, {"rows": rows, "bar": [{"y": 1 / count}]})


def everyone(own: Board) -> Figure | None:
    """All proposers on one plot. `chosen` picks one out, by its place on the board."""
    kind = "reliability" if own.kind in _CHANCES else "coverage"
    curve: Callable[[Standing], list[Point]] = lambda row: getattr(row.calibration, kind, [])  # noqa: E731
    rows: list[Row] = [
        {"x": short(p.claimed), "y": short(p.observed), "who": who, "tip": f"{row.name}: {_told(kind, p)}"}
        for who, row in enumerate(own.proposers)
        for p in sorted(curve(row), key=lambda point: point.claimed)
    ]
    if not rows:
        return None
    claim = headline_claim(own)
    if held := [share for row in own.proposers if (share := row.coverage.get(claim or "")) is not None]:
        short_of = sum(share < float(claim or 0) / 100 for share in held)
        spread = " to ".join(dict.fromkeys(map(percentage, (min(held), max(held)))))
        finding = (
            f"The {claim}% intervals held {spread} of outcomes; {short_of} of {len(held)} fell short of the claim."
        )
    elif errors := [(row.metrics["ece"].value or 0, row.name) for row in own.proposers if "ece" in row.metrics]:
        finding = f"{min(errors)[1]} is nearest the line, off by {100 * min(errors)[0]:.1f} points on average."
    else:
        finding = "The nearer a curve lies to the line, the better its proposer's claims held."
    title = "Who is as sure as they should be?"
    return Figure("everyone", title, PLOTS[kind].units, finding, {"rows": rows}, {"chosen": rows[0]["who"]}, height=320)

"""How boards are put into words, the same on a page and in a terminal."""

from collections.abc import Sequence
from decimal import Decimal

from forecast_gym.book.state import Sealed
from forecast_gym.exact.numbers import percent
from forecast_gym.records.targets import Target
from forecast_gym.records.times import Time
from forecast_gym.verdicts.board import Board, Standing, clearly_behind
from forecast_gym.verdicts.metrics import SCORE_NAMES

NOTHING = "\N{EN DASH}"
SCORE_TITLES = {
    "winkler": "Winkler",
    "wis": "WIS",
    "crps": "CRPS",
    "mae": "MAE",
    "mse": "MSE",
    "brier": "Brier",
    "rps": "RPS",
}
GRADES = {
    "witnessed": "An outside authority stamped every forecast before its round closed.",
    "self-timed": "Nothing proves that these forecasts preceded their answers but the operator's word.",
    "imported": "Imported history: its times are its source's word, and admission is shown, not enforced.",
    "replay": "A replay of the past, not advance forecasts.",
    "backtest": "A backtest, not advance forecasts.",
}
# Whether a record of each grade can be trusted: in a few words, then why.
TRUST = {
    "witnessed": (
        "You need not trust it.",
        "Every forecast was sealed, and stamped by an outside authority, before its answer existed.",
    ),
    "self-timed": (
        "The scores, yes.",
        "Anyone can recompute them from sealed forecasts. The timing is the operator's word.",
    ),
    "imported": (
        "The scores, yes.",
        "Anyone can recompute them from the forecasts. The timing is their source's word.",
    ),
    "replay": ("The scores, yes.", "Anyone can recompute them from sealed forecasts. The clock was simulated."),
    "backtest": ("The scores, yes.", "Anyone can recompute them. The outcomes were known when it was run."),
}
FORMULAS = {
    "interval": (
        "An interval scores its width, plus 2/\N{GREEK SMALL LETTER ALPHA} times the distance by which it missed."
    ),
    "quantile": "Quantiles score WIS: a part for being wide, plus a part for being too high or too low.",
    "sample": "Samples score CRPS: a part for being wide, plus a part for being too high or too low.",
    "median": "A median scores its absolute error.",
    "mean": "A mean scores its squared error.",
    "probability": "A probability scores its squared gap from 1 if the event happened, or from 0 if not.",
    "pmf": "Categories score the sum of each probability's squared gap from 1 if it happened, or from 0 if not.",
    "cdf": "Thresholds score the sum of each probability's squared gap from 1 if it held, or from 0 if not.",
}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def figure(value: float | None, digits: int = 4) -> str:
    """
    >>> figure(58.0), figure(1234567.8), figure(0.000123456), figure(1e-30)
    ('58', '1,234,568', '0.0001235', '1e-30')
    """
    if value is None:
        return NOTHING
    if not 1e-6 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.0f}" if abs(value) >= 10**digits else f"{Decimal(f'{value:.{digits}g}'):,f}"


def percentage(share: float | None) -> str:
    return NOTHING if share is None else f"{100 * share:.0f}%"


def forecasts_of(board: Board) -> str:
    if board.kind == "interval":
        return f"{percent(board.alpha)}% intervals"
    if board.kind == "quantile":
        return (
            f"quantiles at {len(board.at)} levels" if len(board.at) > 5 else f"quantiles {', '.join(board.at)}".strip()
        )
    names = {
        "sample": "samples",
        "probability": "probabilities",
        "pmf": "category probabilities",
        "cdf": "cumulative probabilities",
    }
    return names.get(board.kind, f"point forecasts ({board.kind})")


def title_of(board: Board) -> str:
    return ", ".join(
        [board.series, forecasts_of(board), *(f"{column} {value}" for column, value in board.slice.items())]
    )


def headline_claim(board: Board) -> str | None:
    """The coverage to show beside the score: the series' own, or the nearest that the forecasts have."""
    wanted = percent(board.alpha)
    claims = {claim for row in board.proposers for claim in row.coverage}
    return min(sorted(claims), key=lambda claim: abs(float(claim) - float(wanted)), default=None)


def skill(board: Board, row: Standing) -> float | None:
    return row.relative_skill if board.baseline else row.skill


def skill_of(board: Board, row: Standing) -> str:
    value = skill(board, row)
    return NOTHING if value is None else f"{value:.2f}" if value < 1000 else figure(value)


def interval_of(board: Board, row: Standing) -> str:
    return (
        ""
        if not row.skill_interval or row.name == board.baseline
        else " to ".join(f"{end:.2f}" for end in row.skill_interval)
    )


def against_leader(row: Standing) -> str:
    versus = row.versus_leader
    if versus is None:
        return row.note or ""
    if not versus.shared_targets:
        return "no shared targets"
    if versus.interval is None:
        return "not distinguishable yet"
    return (
        "behind"
        if clearly_behind(row)
        else "ahead on shared targets"
        if versus.distinguishable
        else "not distinguishable"
    )


def score_units(board: Board) -> str:
    """Only the scores that are distances have the outcome's units."""
    return board.units if board.score_name in ("winkler", "wis", "crps", "mae") else ""


def listed(names: Sequence[str]) -> str:
    """
    >>> listed(["elm"]), listed(["elm", "fir", "oak"]), listed(list("abcde"))
    ('elm', 'elm, fir and oak', 'a, b and 3 others')
    """
    shown = names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def day(time: Time) -> str:
    return f"{int(time[8:10])} {_MONTHS[int(time[5:7]) - 1]} {time[:4]}"


def moment(time: Time) -> str:
    """
    >>> moment("2031-03-01T18:00:00Z"), moment("2031-03-01T18:00:07Z")
    ('1 Mar 2031, 18:00 UTC', '1 Mar 2031, 18:00:07 UTC')
    """
    return f"{day(time)}, {time[11:19].removesuffix(':00')} UTC"


def when(time: Time) -> str:
    return day(time) if time.endswith("T00:00:00Z") else moment(time)


def keys_of(target: Target) -> str:
    return ", ".join(value if key == "target" else f"{key} {value}" for key, value in target.keys.items())


def state_of(sealed: Sealed) -> str:
    if sealed.round.standing[sealed.proposer] is not sealed:
        return "replaced"
    if sealed.ruling and sealed.forfeited:
        return f"forfeit: {sealed.ruling.status}"
    if sealed.ruling and not sealed.ruling.forecasts:
        return "abstained"
    return "scored" if sealed.scorings else "revealed" if sealed.revealed else "sealed"


def score_title(kind: str, alpha: str) -> str:
    return SCORE_TITLES[SCORE_NAMES[kind]] + (f" at {percent(alpha)}%" if alpha else "")

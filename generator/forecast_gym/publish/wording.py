"""How boards are put into words, the same on a page and in a terminal."""

from decimal import Decimal

from forecast_gym.verdicts.board import Board, Standing, clearly_behind
from forecast_gym.verdicts.certificates import percent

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


def skill_of(board: Board, row: Standing) -> str:
    skill = row.relative_skill if board.baseline else row.skill
    return NOTHING if skill is None else f"{skill:.2f}" if skill < 1000 else figure(skill)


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

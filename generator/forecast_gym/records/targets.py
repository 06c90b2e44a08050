"""A question with one answer, and the result of a forecast of it."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from forecast_gym.exact.forms import Kind
from forecast_gym.exact.scores import Score
from forecast_gym.records.rows import Round
from forecast_gym.records.settings import HORIZON, Series
from forecast_gym.records.times import Time, duration, shifted

Status = Literal["scored", "forfeit", "void", "unscorable"]


@dataclass(frozen=True, slots=True, eq=False)
class Target:
    """Made once for each target of each round, so targets compare by identity."""

    series: Series
    round: str
    closes: Time
    time: Time
    keys: dict[str, str]
    labels: dict[str, str]
    nowcast: bool

    @property
    def cells(self) -> tuple[str, ...]:
        """How a ledger table names it."""
        return *self.keys.values(), self.time

    @property
    def subject(self) -> tuple[str, ...]:
        """The keys that its outcome has."""
        return tuple(value for key, value in self.keys.items() if key != HORIZON)

    def __str__(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.keys.items()) or self.time


def is_nowcast(series: Series, closes: Time, time: Time) -> bool:
    """Whether the period that a target measures had begun by the close."""
    return time <= closes or shifted(time, -duration(series.span)) < closes


def targets_of(round_: Round) -> list[Target]:
    series, labels = round_.series, round_.series.labels | round_.labels
    nowcast = {time: is_nowcast(series, round_.closes, time) for time in {row["time"] for row in round_.targets}}
    return [
        Target(
            series,
            round_.id,
            round_.closes,
            row["time"],
            {key: row[key] for key in series.keys},
            labels,
            nowcast[row["time"]],
        )
        for row in round_.targets
    ]


class Result(Struct, frozen=True, gc=False):
    """One row of the score table. `score` is absent when the log is trusted rather than recomputed."""

    target: Target
    kind: Kind
    # The miss rate that admission holds it to, if any.
    alpha: str
    outcome: str
    status: Status
    covered: bool | None
    score: Score | None

    @property
    def counts(self) -> bool:
        return self.status in ("scored", "forfeit")

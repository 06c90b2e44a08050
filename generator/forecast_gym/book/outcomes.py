"""Which of an outcome's vintages counts."""

from collections.abc import Sequence
from typing import NamedTuple

from forecast_gym.records.times import Time, duration, shifted

VOID = ""


class Vintage(NamedTuple):
    value: str
    reason: str
    recorded_at: Time
    # The source's declared vintage if it has one, otherwise when it was recorded.
    known_at: Time
    path: str


def newest(history: Sequence[Vintage]) -> Vintage | None:
    """The outcome as now known. A voiding holds until a correction lifts it, whatever a feed reports."""
    ruled = next((vintage for vintage in reversed(history) if vintage.reason), None)
    return ruled if ruled and ruled.value == VOID else history[-1] if history else None


def counting(history: Sequence[Vintage], rule: str, time: Time, now: Time) -> Vintage | None:
    """The vintage that is scored under a series' rule: "first", "latest", or a delay after the target's time.

    A delay runs on recorded times, so that no declared vintage can move a score afterwards.
    """
    if rule == "latest" or not history:
        return newest(history)
    if ruled := next((vintage for vintage in reversed(history) if vintage.reason), None):
        return ruled
    if rule == "first":
        return history[0]
    cutoff = shifted(time, duration(rule))
    if now < cutoff:
        return None
    return next((vintage for vintage in reversed(history) if vintage.recorded_at < cutoff), history[0])

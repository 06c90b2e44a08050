"""Both admission rules, followed through time. These floats only draw: the certificate is exact."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from forecast_gym.book.state import Event
from forecast_gym.exact.numbers import short
from forecast_gym.exact.purses import LIMIT
from forecast_gym.publish.charts import Figure, Row, milliseconds
from forecast_gym.publish.record_figures import MAX_POINTS, runs
from forecast_gym.publish.wording import day, figure
from forecast_gym.records.targets import Result
from forecast_gym.records.times import Time
from forecast_gym.verdicts.admission import Tally
from forecast_gym.verdicts.certificates import Certificate

_FLOOR = 1e-6
_TAIL_TICKS = [_FLOOR, 1e-4, 0.01, 1]
_WEALTH_TICKS = [0.01, 0.1, 1, 10, 100]


class Step(NamedTuple):
    time: Time
    # The record starts again after each readmission.
    run: int
    claims: Mapping[str, int]
    misses: int
    wealth: float | None


def live_steps(events: Sequence[Event], certificate: Certificate) -> Iterator[Step]:
    """After each entry that scored it. Probation is no part of the record."""
    ranked = [event for event in events if event.sealed.ranked]
    last = {(e.moment.entry, e.sealed.epoch): place for place, e in enumerate(ranked) if e.kind == "scored"}
    shown = {run[-1] for run in runs(sorted(last.values()), MAX_POINTS)}
    tallies: dict[int, Tally] = defaultdict(Tally)
    for place, event in enumerate(ranked):
        tally = tallies[event.sealed.epoch]
        tally.follow(event)
        if place in shown:
            record = tally.records[certificate.scope]
            purses = [own.purses.wealth for own in tally.records.values() if own.claims.total()] or [(1, 1)]
            wealth = max(min(held, scale << 500) / scale for held, scale in purses)
            yield Step(event.moment.time, event.sealed.epoch, +record.claims, record.misses, wealth)


def imported_steps(results: Sequence[Result], certificate: Certificate) -> Iterator[Step]:
    """As if each outcome had come at its target's time."""
    counts = Counter(
        [(r.target.time, r.alpha, r.covered) for r in results if r.alpha in certificate.claims and r.counts]
    )
    by_time = defaultdict(list)
    for (time, alpha, covered), count in counts.items():
        by_time[time].append((alpha, covered, count))
    claims, misses = Counter[str](), 0
    for times in runs(sorted(by_time), MAX_POINTS):
        for alpha, covered, count in (own for time in times for own in by_time[time]):
            claims[alpha] += count
            misses += count * (not covered)
        yield Step(times[-1], 0, +claims, misses, None)


def approximate_tail(claims: Mapping[str, int], misses: int) -> float:
    """What `exact.tails.tail` gives, to the precision of a float.

    >>> round(approximate_tail({"1/5": 5}, 3), 10)
    0.05792
    """
    chances = np.ones(1)
    for alpha, count in claims.items():
        rate, taken = float(Fraction(alpha)), np.arange(count)
        logs = np.cumsum(np.log((count - taken) / (taken + 1) * rate / (1 - rate)))
        own = np.exp(np.append(0, logs) + count * math.log1p(-rate))
        chances = np.convolve(chances, own[: max(misses, 1)])[: max(misses, 1)]
    return max(0.0, 1 - float(chances[:misses].sum()))


def admission_figures(steps: Sequence[Step], certificate: Certificate) -> list[Figure]:
    """The deciding rule first."""
    if not (steps := [step for step in steps if step.claims]):
        return []
    figures = {"binomial": _tail(steps)} | ({"anytime": _wealth(steps)} if steps[0].wealth is not None else {})
    for rule, own in figures.items():
        own.finding += " This rule decides." if rule == certificate.rule else " This rule does not decide here."
    return [figures[rule] for rule in sorted(figures, key=lambda rule: rule != certificate.rule)]


def _row(step: Step, value: float, ticks: Sequence[float], told: str) -> Row:
    shown = float(f"{min(max(value, ticks[0]), ticks[-1]):.4g}")
    return {"x": milliseconds(step.time), "y": shown, "run": step.run, "tip": f"{day(step.time)}: {told}"}


def _tail(steps: Sequence[Step]) -> Figure:
    tails = [approximate_tail(step.claims, step.misses) for step in steps]
    ticks = _TAIL_TICKS if min(tails) < 0.001 else [0.001, 0.01, 0.1, 1]
    rows = [
        _row(step, tail, ticks, f"{step.misses:,} of {sum(step.claims.values()):,} missed, probability {_chance(tail)}")
        for step, tail in zip(steps, tails, strict=True)
    ]
    # The margin keeps a float's last digit from hiding a tail of exactly 1/20.
    crossed = next((step for step, tail in zip(steps, tails, strict=True) if short(tail) <= 1 / 20), None)
    finding = f"It was at or below 1/20 by {day(crossed.time)}" if crossed else "It is above 1/20 at every point shown"
    return Figure(
        "running",
        "The running tail against 1/20",
        "Probability of a record this bad, if its claim were true",
        f"{finding}, and ends {'at ' if tails[-1] >= _FLOOR else ''}{_chance(tails[-1])}.",
        {"rows": rows, "bar": [{"y": 1 / 20, "label": "1/20"}]},
        {"ticks": ticks},
    )


def _chance(tail: float) -> str:
    return figure(tail, 2) if tail >= _FLOOR else "under one in a million"


def _wealth(steps: Sequence[Step]) -> Figure:
    rows = [_row(step, step.wealth or 0, _WEALTH_TICKS, figure(step.wealth, 3)) for step in steps]
    peak = max(steps, key=lambda step: step.wealth or 0)
    return Figure(
        "running",
        "Betting against its claim",
        f"Wealth of a bettor who starts with 1; {LIMIT} deadmits",
        f"The highest point shown is {figure(peak.wealth, 3)}, on {day(peak.time)}.",
        {"rows": rows, "bar": [{"y": LIMIT, "label": str(LIMIT)}]},
        {"ticks": _WEALTH_TICKS},
    )

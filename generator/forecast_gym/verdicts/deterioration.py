"""Whether a challenger is worse calibrated than the champion, in any slice or in the tail."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from forecast_gym.exact.forms import claim
from forecast_gym.exact.scores import Score
from forecast_gym.exact.significance import certainty, holm

# In fewer cycles a slice has no standard error worth the name.
MIN_CYCLES = 3
TAIL_ALPHA = "1/10"
_BINS = 10

# A bin, and what happened in it minus what was claimed.
Gap = tuple[int, Fraction]


class Pair(NamedTuple):
    """The champion's and the challenger's score on one question."""

    cycle: str
    slices: Mapping[str, str]
    champion: Score
    challenger: Score


def gaps(score: Score, alpha: str) -> Iterator[Gap]:
    """Coverage of the central interval nearest to `alpha`, or each stated probability in its tenth."""
    if score.chances:
        one, kind = 10**score.chances.places, score.form.kind
        for position, value in enumerate(score.chances.values):
            in_category = position == score.happened if kind == "pmf" else position >= score.happened
            happened = score.happened if kind == "probability" else in_category
            yield min(value * _BINS // one, _BINS - 1), happened - Fraction(value, one)
    elif score.form.intervals:
        own = claim(score.form, alpha) or min(score.form.intervals, key=lambda a: _distance(a, alpha))
        yield 0, score.covers(own) - 1 + Fraction(own)


def _distance(alpha: str, wanted: str) -> tuple[Fraction, Fraction]:
    return abs(Fraction(alpha) - Fraction(wanted)), Fraction(alpha)


def tail_gaps(score: Score) -> Iterator[Gap]:
    """The 90% interval, or the probabilities within a tenth of 0 or 1. Other probabilities count as no gap."""
    for bin_, gap in gaps(score, TAIL_ALPHA):
        yield bin_, gap if bin_ in (0, _BINS - 1) else Fraction(0)


def _errors(by_cycle: Mapping[str, list[Gap]]) -> list[Fraction]:
    """One figure a cycle, whose mean is the calibration error: each bin's sign is fixed by all cycles together."""
    shares: list[dict[int, Fraction]] = []
    for own in by_cycle.values():
        sums: dict[int, Fraction] = defaultdict(Fraction)
        for bin_, gap in own:
            sums[bin_] += gap
        shares.append({bin_: total / len(own) for bin_, total in sums.items()})
    signs = {bin_: 1 if sum(own.get(bin_, 0) for own in shares) >= 0 else -1 for bin_ in range(_BINS)}
    return [sum((signs[bin_] * share for bin_, share in own.items()), Fraction(0)) for own in shares]


def _certainties(
    pairs: Iterable[Pair], gaps_of: Callable[[Score], Iterable[Gap]], names_of: Callable[[Pair], Iterable[str]]
) -> dict[str, Fraction]:
    groups: dict[str, tuple[dict[str, list[Gap]], dict[str, list[Gap]]]] = {}
    for pair in pairs:
        both = list(gaps_of(pair.champion)), list(gaps_of(pair.challenger))
        for name in names_of(pair) if all(both) else ():
            sides = groups.setdefault(f"{name} ({'probabilities' if pair.champion.chances else 'coverage'})", ({}, {}))
            for side, own in zip(sides, both, strict=True):
                side.setdefault(pair.cycle, []).extend(own)
    return {
        name: certainty([new - old for old, new in zip(_errors(before), _errors(after), strict=True)])
        for name, (before, after) in groups.items()
        if len(before) >= MIN_CYCLES
    }


def worse_slices(pairs: Sequence[Pair], alpha: str) -> tuple[int, list[str]]:
    """How many slices could be tested, and those whose calibration error grew significantly."""
    tested = _certainties(
        pairs,
        lambda score: gaps(score, alpha),
        lambda pair: ["all", *(f"{column}={value}" for column, value in pair.slices.items())],
    )
    return len(tested), holm(tested)


def worse_tails(pairs: Sequence[Pair]) -> list[str]:
    return holm(_certainties(pairs, tail_gaps, lambda _: ["tail"]))

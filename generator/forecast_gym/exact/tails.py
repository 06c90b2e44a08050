"""The exact probability of a coverage record at least this bad."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import accumulate

BAR = Fraction(1, 20)
# Up to this many terms, a loop is faster than splitting.
_RUN = 32


def tail(claims: Mapping[Fraction, int], misses: int) -> tuple[int, int]:
    """P[at least this many misses], where `claims` counts independent forecasts by miss rate.

    One rate gives the binomial tail and several give the Poisson-binomial. The ratio is
    left unreduced, because reducing it would cost more than computing it.

    >>> Fraction(*tail({Fraction(1, 5): 5}, misses=3))
    Fraction(181, 3125)
    """
    if misses == 0:
        return 1, 1
    *others, (alpha, count) = sorted(((alpha, n) for alpha, n in claims.items() if n), key=lambda claim: claim[1])
    denominator = alpha.denominator**count
    if not others:
        return denominator - _fewer_than(alpha, count, misses), denominator
    ways = [1]
    for other, n in others:
        ways = _convolved(ways, _weights(other, n, misses), misses)
        denominator *= other.denominator**n
    at_most = list(accumulate(_weights(alpha, count, misses)))
    fewer = sum(weight * at_most[min(misses - 1 - taken, count)] for taken, weight in enumerate(ways))
    return denominator - fewer, denominator


def falls_to_bar(claims: Mapping[Fraction, int], misses: int) -> bool:
    """Whether the tail is at most 1/20."""
    # The median is within one of the mean (Jogdeo and Samuels 1968), so up to there the tail is at least 1/2.
    if misses <= sum(alpha * n for alpha, n in claims.items()):
        return False
    numerator, denominator = tail(claims, misses)
    return numerator * BAR.denominator <= denominator * BAR.numerator


def _weights(alpha: Fraction, count: int, limit: int) -> list[int]:
    """P[exactly j misses] times denominator**count, for each j below the limit."""
    miss, cover = alpha.numerator, alpha.denominator - alpha.numerator
    weights = [cover**count]
    for j in range(min(count, limit - 1)):
        weights.append(weights[-1] * ((count - j) * miss) // ((j + 1) * cover))
    return weights


def _fewer_than(alpha: Fraction, count: int, limit: int) -> int:
    """The sum of `_weights`, by binary splitting, which keeps the numbers small until the last step."""
    miss, cover = alpha.numerator, alpha.denominator - alpha.numerator

    def split(start: int, stop: int) -> tuple[int, int, int]:
        if stop - start <= _RUN:
            up, down, total = 1, 1, 0
            for j in range(start, stop):
                step = (j + 1) * cover
                up, down, total = up * ((count - j) * miss), down * step, (total + up) * step
            return up, down, total
        middle = (start + stop) // 2
        up, down, total = split(start, middle)
        later_up, later_down, later_total = split(middle, stop)
        return up * later_up, down * later_down, total * later_down + up * later_total

    _, down, total = split(0, limit)
    return int(cover**count * total // down)


def _convolved(left: list[int], right: list[int], limit: int) -> list[int]:
    result = [0] * min(len(left) + len(right) - 1, limit)
    for i, a in enumerate(left):
        for j, b in enumerate(right[: limit - i]):
            result[i + j] += a * b
    return result

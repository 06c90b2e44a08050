"""Point forecasters, each walked forward through a history so that its errors are out of sample.

Only + - * / and fsum touch a float here. They give the same bits on every machine and Python, which
`sum`, `pow` and numpy do not promise, and a house reveal is worked out again wherever the sweep runs.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from math import fsum
from typing import NamedTuple

from forecast_gym.models.past import DAY, WEEK, YEAR, Past

MAX_ERRORS = 240
# Each cycle, with the most parts that it is cut into: one day of the year recurs too seldom to have a mean.
_CYCLES = ((DAY, 288), (WEEK, 168), (YEAR, 52))


class Walk(NamedTuple):
    point: float
    # Outcome minus forecast at the same lead, oldest first.
    errors: list[float]


class Season:
    """The mean of each part of a cycle. With no cycle, the mean of everything."""

    def __init__(self, past: Past, cycle: int = 0, parts: int = 1) -> None:
        self._parts = parts
        self._per_step = parts * past.step / cycle if cycle else 0
        # Neighbours within a cycle would pass off persistence as climate.
        self._apart = max(1, cycle // (2 * past.step))
        members: dict[int, tuple[list[int], list[float]]] = {}
        for position, value in zip(past.positions, past.values, strict=True):
            positions, values = members.setdefault(self._part(position), ([], []))
            positions.append(position)
            values.append(value)
        self._totals = {part: (positions, list(accumulate(values))) for part, (positions, values) in members.items()}

    def _part(self, position: int) -> int:
        return round(position * self._per_step) % self._parts

    def mean(self, position: int, known_by: int) -> float | None:
        """Over earlier cycles, as far as they were known."""
        positions, totals = self._totals.get(self._part(position), ((), ()))
        known = bisect_right(positions, min(known_by, position - self._apart))
        return totals[known - 1] / known if known else None


def seasons(past: Past) -> list[Season]:
    """One for each cycle that has at least two steps, and that the history spans twice."""
    span = (1 - past.positions[0]) * past.step
    return [
        Season(past, cycle, min(parts, round(cycle / past.step)))
        for cycle, parts in _CYCLES
        if 2 * past.step <= cycle <= (span + past.step) // 2
    ]


def _trials(past: Past, ahead: int) -> list[tuple[int, int]]:
    """Each recent outcome's index, with that of the newest one at least `ahead` steps before it."""
    recent = range(max(0, len(past.positions) - MAX_ERRORS), len(past.positions))
    return [(index, origin) for index in recent if (origin := past.newest_by(past.positions[index] - ahead)) >= 0]


def last_value(past: Past, ahead: int) -> Walk:
    return Walk(past.values[-1], [past.values[index] - past.values[origin] for index, origin in _trials(past, ahead)])


def seasonal_mean(past: Past, ahead: int, season: Season) -> Walk | None:
    point = season.mean(ahead, 0)
    if point is None:
        return None
    means = [
        (index, season.mean(past.positions[index], past.positions[origin])) for index, origin in _trials(past, ahead)
    ]
    return Walk(point, [past.values[index] - mean for index, mean in means if mean is not None])


def damped_anomaly(past: Past, ahead: int, season: Season) -> Walk | None:
    """The seasonal mean, plus as much of the newest anomaly as least squares says has lasted before."""
    origins: list[int] = []
    products, squares = [0.0], [0.0]

    def forecast(position: int, origin: int) -> tuple[float, float, float] | None:
        known_by = past.positions[origin]
        normal, then = season.mean(position, known_by), season.mean(known_by, known_by)
        if normal is None or then is None:
            return None
        anomaly, fitted = past.values[origin] - then, bisect_right(origins, origin)
        lasting = min(1.0, max(0.0, products[fitted] / squares[fitted])) if squares[fitted] else 1.0
        return normal + lasting * anomaly, normal, anomaly

    errors = []
    for index, origin in _trials(past, ahead):
        if made := forecast(past.positions[index], origin):
            point, normal, anomaly = made
            errors.append(past.values[index] - point)
            origins.append(index)
            products.append(products[-1] + anomaly * (past.values[index] - normal))
            squares.append(squares[-1] + anomaly * anomaly)
    made = forecast(ahead, len(past.values) - 1)
    return Walk(made[0], errors) if made else None


def best(walks: Sequence[Walk]) -> Walk:
    """The one with the least absolute error over as many recent trials as all of them have."""
    shared = min(len(walk.errors) for walk in walks)
    return min(walks, key=lambda walk: fsum(map(abs, walk.errors[-shared:])))

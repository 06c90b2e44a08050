"""Quantile models of a monthly series with no gaps, each fitted afresh from what its View knows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from forecast_gym.book.view import View
from forecast_gym.models import Model
from forecast_gym.records.targets import Target
from forecast_gym.records.times import Time

Values = NDArray[np.float64]
_YEAR = 12


def _month(time: Time) -> int:
    return int(time[:4]) * _YEAR + int(time[5:7])


def _from_draws(draws: Callable[[Values, int], Values]) -> Model:
    """`draws(past, ahead)` gives plausible outcomes, whose quantiles are the forecast."""

    def model(view: View, targets: Sequence[Target]) -> Iterator[Mapping[str, object]]:
        for target in targets:
            history, levels = view.history(target), target.series.levels
            past = np.array([float(value) for _, value in history])
            plausible = draws(past, _month(target.time) - _month(history[-1][0]))
            for level, value in zip(levels, np.quantile(plausible, [float(Fraction(p)) for p in levels]), strict=True):
                yield {**target.keys, "time": target.time, "level": level, "value": f"{value:.2f}"}

    return model


@_from_draws
def persistence(past: Values, ahead: int) -> Values:
    """The last value, give or take any change ever seen over as many months."""
    changes = past[ahead:] - past[:-ahead]
    return np.asarray(past[-1] + np.concatenate([changes, -changes]))


@_from_draws
def climatology(past: Values, ahead: int) -> Values:
    """The same calendar month in every earlier year."""
    return past[(len(past) - 1 + ahead) % _YEAR :: _YEAR]


@_from_draws
def damped_anomaly(past: Values, ahead: int) -> Values:
    """The month's mean, plus the part of today's anomaly that regression says will last, plus past errors."""
    means = np.array([past[month::_YEAR].mean() for month in range(_YEAR)])
    anomalies = past - means[np.arange(len(past)) % _YEAR]
    earlier, later = anomalies[:-ahead], anomalies[ahead:]
    lasting = earlier @ later / (earlier @ earlier)
    return np.asarray(means[(len(past) - 1 + ahead) % _YEAR] + lasting * anomalies[-1] + later - lasting * earlier)


@_from_draws
def overconfident(past: Values, ahead: int) -> Values:
    """The long-run mean, with a tenth of the spread that the record shows. It exists to be deadmitted."""
    return np.asarray(past.mean() + (past - past.mean()) / 10)

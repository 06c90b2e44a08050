"""The model that the demo's study tunes and promotes. It is for a monthly series of quantiles, with no gaps."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from forecast_gym.book.view import View
from forecast_gym.records.targets import Target

_YEAR = 12


def damped(view: View, targets: Sequence[Target], lasting: float = 0.9) -> Iterator[Mapping[str, object]]:
    """The month's mean, plus the part of today's anomaly that is `lasting` from one month to the next."""
    for target in targets:
        history = view.history(target)
        past, last = np.array([float(value) for _, value in history]), history[-1][0]
        ahead = (int(target.time[:4]) - int(last[:4])) * _YEAR + int(target.time[5:7]) - int(last[5:7])
        means = np.array([past[month::_YEAR].mean() for month in range(_YEAR)])
        anomalies, kept = past - means[np.arange(len(past)) % _YEAR], lasting**ahead
        centre = means[(len(past) - 1 + ahead) % _YEAR] + kept * anomalies[-1]
        levels = target.series.levels
        errors = np.quantile(anomalies[ahead:] - kept * anomalies[:-ahead], [float(Fraction(p)) for p in levels])
        for level, error in zip(levels, errors, strict=True):
            yield {**target.keys, "time": target.time, "level": level, "value": f"{centre + error:.2f}"}

"""Forecasters. A model is one function of a View and some targets, and returns the rows of a forecast table."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from forecast_gym.book.view import View
from forecast_gym.records.targets import Target

Model = Callable[[View, Sequence[Target]], Iterable[Mapping[str, object]]]

"""What makes a forecast valid. `seal`, the reveal and `evaluate` all ask here."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from forecast_gym.exact.forms import SEPARATOR, Form
from forecast_gym.exact.numbers import is_canonical
from forecast_gym.exact.scores import Forecast
from forecast_gym.records.names import suggestion
from forecast_gym.records.refusals import Refusal
from forecast_gym.records.settings import Series

# Probabilities that were rounded or added up as floats may miss 1 by this much.
SUM_TOLERANCE = Fraction(1, 10**6)

MAX_FORMS = 12

_bound = lru_cache(maxsize=64)(Fraction)


class Fault(NamedTuple):
    code: str
    problem: str
    remedy: str
    # Which of the forecast's values are at fault.
    positions: tuple[int, ...] = ()

    def refusal(self, subject: str, name: str, lines: Sequence[int]) -> Refusal:
        """`lines` holds the line of each value, or one line for them all."""
        at_fault = sorted({lines[min(position, len(lines) - 1)] for position in self.positions} or {min(lines)})
        both = f" (lines {' and '.join(map(str, at_fault))})" if len(at_fault) > 1 else ""
        problem = f"{subject} {self.problem}{both}."
        return Refusal(code=self.code, where=f"{name}:{at_fault[-1]}", problem=problem, remedy=self.remedy)


def faults(forecast: Forecast, series: Series, *, history: bool) -> Iterator[Fault]:
    """A hub's `history` is taken as the hub accepted it: only what makes a forecast unscorable is a fault."""
    yield from () if history else form_faults(forecast.form, series)
    kind, values = forecast.form.kind, forecast.values
    if kind in ("interval", "quantile", "cdf") and values != sorted(values):
        fall = next(index for index, (left, right) in enumerate(pairwise(values)) if left > right)
        left, right = forecast.text.split(SEPARATOR)[fall : fall + 2]
        yield Fault(
            "crossed-values",
            f"has {left} > {right}, though its values must not fall",
            "Put the values in increasing order; they are never sorted for you.",
            (fall, fall + 1),
        )
    if kind in ("probability", "pmf", "cdf"):
        yield from _outside(forecast, "0", "1")
    elif not history:
        yield from _outside(forecast, series.minimum, series.maximum)
    if kind == "pmf" and not history and abs((total := Fraction(sum(values), 10**forecast.places)) - 1) > SUM_TOLERANCE:
        yield Fault(
            "bad-probabilities",
            f"has probabilities that add up to {float(total):.9g}",
            "Make them add up to 1, within one millionth.",
        )


def variety_refusals(forecasts: Iterable[Forecast], where: str) -> Iterator[Refusal]:
    """Each alpha and set of levels has a board of its own, and slows the exact tail."""
    count = len({forecast.form for forecast in forecasts if forecast.form.kind in ("interval", "quantile", "cdf")})
    if count > MAX_FORMS:
        problem = f"The forecasts use {count:,} different alphas or sets of levels, past the limit of {MAX_FORMS}."
        yield Refusal(code="too-many-forms", where=where, problem=problem, remedy="Use the same ones for every target.")


def form_faults(shape: Form, series: Series) -> Iterator[Fault]:
    allowed = series.kinds or (("pmf", "cdf") if series.categories else (shape.kind,))
    if shape.kind not in allowed:
        yield Fault(
            "wrong-kind", f"has a forecast of the kind {shape.kind}", f"This series takes: {', '.join(allowed)}."
        )
    elif shape.kind == "quantile" and series.levels and shape.labels != series.levels:
        yield from _differences(shape.labels, series.levels, "level")
    elif shape.kind in ("pmf", "cdf") and series.categories:
        yield from _differences(shape.labels, series.categories, "category")
        if set(shape.labels) == set(series.categories) and shape.labels != series.categories:
            yield Fault("unknown-level", "has its categories out of order", "Give them in the series' order.")
    elif (
        shape.kind in ("pmf", "cdf")
        and not (shape.kind == "pmf" and series.takes_any_category)
        and not all(map(is_canonical, shape.labels))
    ):
        yield Fault(
            "unknown-level",
            "names categories, but the series has none",
            "List them under `categories` in gym.yaml (for `evaluate`, with --categories).",
        )


def _differences(given: tuple[str, ...], wanted: tuple[str, ...], noun: str) -> Iterator[Fault]:
    remedy = f"Give exactly these: {', '.join(wanted)}."
    for position, label in enumerate(given):
        if label not in wanted:
            problem = f"has {noun} {label}, which the series does not use"
            yield Fault("unknown-level", problem, suggestion(label, wanted) + remedy, (position,))
    if missing := [label for label in wanted if label not in given]:
        yield Fault("missing-level", f"lacks {noun} {', '.join(missing)}", remedy)


def _outside(forecast: Forecast, minimum: str | None, maximum: str | None) -> Iterator[Fault]:
    for bound, sign, extreme, side in ((minimum, 1, min, "below the minimum"), (maximum, -1, max, "above the maximum")):
        if bound is None:
            continue
        value, (numerator, denominator) = extreme(forecast.values), _bound(bound).as_integer_ratio()
        if sign * (value * denominator - numerator * 10**forecast.places) < 0:
            position = forecast.values.index(value)
            problem = f"has {forecast.text.split(SEPARATOR)[position]}, {side} of {bound}"
            yield Fault("out-of-range", problem, "Keep every value within the range.", (position,))

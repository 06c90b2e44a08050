"""Quantile loss for many forecasts at once, in 128-bit integers.

It takes only what it can do without rounding or overflow, and says which forecasts it left
for `scores.score`. Property tests hold the two equal.
"""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forecast_gym.exact.forms import Form
from forecast_gym.exact.scores import Score, steps

_DIGITS = 9
_MOST_PLACES = 24


def places_for(form: Form) -> int:
    """As many decimal places as keep every sum below 2**127, since polars wraps in silence."""
    _, per_loss, per_error = steps(form, 0)
    # A difference is below twice a value, a weight at most the unit, and each term is added to one other.
    growth = 4 * max(per_loss * form.unit * len(form.weights), per_error) * 10**_DIGITS
    return min(_MOST_PLACES, len(str(2**127 // growth)) - 1)


def _times(numbers: pl.Series, factor: int) -> pl.Series:
    return numbers * pl.Series([factor], dtype=pl.Int128)


def _where(mask: pl.Series) -> NDArray[np.int64]:
    return mask.arg_true().to_numpy().astype(np.int64)


def _integers(texts: pl.Series, places: int) -> tuple[pl.Series, NDArray[np.int64]]:
    """The numbers, and where not to believe them: a cast rounds in silence unless the text is plain and fits."""
    plain = texts.str.contains(rf"\A-?[0-9]{{1,{_DIGITS}}}(?:\.[0-9]{{1,{places}}})?\z")
    numbers = texts.cast(pl.Decimal(38, places), strict=False).to_physical()
    return numbers.fill_null(0), _where(~(plain & numbers.is_not_null()))


def score_many(form: Form, values: pl.Series, outcomes: Sequence[str]) -> list[Score | None]:
    """`values` is the text of one forecast after another, each in the form's order. None marks one that was left."""
    count, places, forecasts = len(form.weights), places_for(form), len(outcomes)
    if not forecasts:
        return []
    flat, odd_values = _integers(values, places)
    observed, odd_outcomes = _integers(pl.Series(outcomes, dtype=pl.String), places)
    if form.kind == "sample":
        # Floats sort much faster. Draws that they cannot tell apart may fall, and are then left.
        ranks = flat.cast(pl.Float64).to_numpy().reshape(-1, count).argsort(axis=1)
        flat = flat.gather((ranks + count * np.arange(forecasts)[:, None]).ravel())
    falls = _where(flat[1:] < flat[:-1]) + 1

    def total(terms: pl.Series, factors: NDArray[np.int64]) -> pl.Series:
        return _times((terms * pl.Series(factors.ravel())).reshape((forecasts, count)).arr.sum(), per_loss)

    scale, per_loss, per_error = steps(form, places)
    excess = flat - observed.gather(np.repeat(np.arange(forecasts, dtype=np.uint32), count))
    above, weights = (excess > 0).to_numpy().reshape(-1, count), np.array(form.weights)
    at_most = count - above.sum(axis=1)
    below = at_most - np.bincount(_where(excess == 0) // count, minlength=forecasts)
    # The loss at the centre is linear in the values, since all of their differences have known signs.
    slopes = form.unit * (np.arange(count) > form.centre) - weights
    slopes[form.centre] -= slopes.sum()
    totals = total(excess, np.where(above, form.unit - weights, -weights))
    widths = total(flat, np.tile(slopes, forecasts))
    overs = (totals - widths) * pl.Series(at_most <= form.centre).cast(pl.Int128)
    errors: Iterable[int | None] = repeat(None)
    if form.middle:
        twice = excess.gather_every(count, form.middle[0]) + excess.gather_every(count, form.middle[1])
        errors = _times(twice, per_error).to_list()
    columns = totals.to_list(), widths.to_list(), overs.to_list(), errors, below.tolist(), at_most.tolist()
    scores: list[Score | None] = list(map(Score, repeat(form), repeat(scale), *columns))
    for left in np.concatenate([odd_outcomes, odd_values // count, falls[falls % count > 0] // count]).tolist():
        scores[left] = None
    return scores

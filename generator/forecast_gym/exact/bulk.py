"""Quantile loss for many forecasts at once, in 128-bit integers.

It takes only what it can do without rounding or overflow, and says which forecasts it left
for `scores.score`. Property tests hold the two equal.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forecast_gym.exact.forms import Form
from forecast_gym.exact.scores import Score, from_losses

_DIGITS = 9
_MOST_PLACES = 24


def places_for(form: Form) -> int:
    """As many decimal places as keep every sum below 2**127, since polars wraps in silence."""
    # A difference is below twice a value, a weight at most the unit, and each term is added to one other.
    growth = 4 * form.unit * len(form.weights) * 10**_DIGITS
    return min(_MOST_PLACES, len(str(2**127 // growth)) - 1)


def _integers(texts: pl.Series, places: int) -> pl.Series:
    """Null unless the text is a plain decimal that fits, since a cast would round in silence."""
    plain = pl.col("text").str.contains(rf"\A-?[0-9]{{1,{_DIGITS}}}(?:\.[0-9]{{1,{places}}})?\z")
    exact = pl.when(plain).then(pl.col("text").cast(pl.Decimal(38, places), strict=False).to_physical())
    return texts.to_frame("text").select(exact).to_series()


def score_many(form: Form, values: pl.Series, outcomes: Sequence[str]) -> list[Score | None]:
    """`values` is the text of one forecast after another, each in the form's order. None marks one that was left."""
    count, places, forecasts = len(form.weights), places_for(form), len(outcomes)
    if not forecasts:
        return []
    flat, observed = _integers(values, places), _integers(pl.Series(outcomes, dtype=pl.String), places)
    valid = flat.is_not_null().to_numpy().reshape(-1, count).all(axis=1) & observed.is_not_null().to_numpy()
    flat, observed = flat.fill_null(0), observed.fill_null(0)
    if form.kind == "sample":
        # Floats sort much faster. Draws that they cannot tell apart may fall, and are then left.
        ranks = flat.cast(pl.Float64).to_numpy().reshape(-1, count).argsort(axis=1)
        flat = flat.gather((ranks + count * np.arange(forecasts)[:, None]).ravel())
    falls = (flat < flat.shift()).fill_null(False).to_numpy().reshape(-1, count)
    valid &= ~falls[:, 1:].any(axis=1)

    def total(terms: pl.Series, factors: NDArray[np.int64]) -> list[int]:
        products = terms * pl.Series(factors.ravel()).cast(pl.Int128)
        return products.reshape((forecasts, count)).arr.sum().to_list()

    excess = flat - observed.gather(np.repeat(np.arange(forecasts), count))
    above, below = ((side.to_numpy().reshape(-1, count)) for side in (excess > 0, excess < 0))
    weights = np.array(form.weights)
    # The loss at the centre is linear in the values, since all of their differences have known signs.
    slopes = form.unit * (np.arange(count) > form.centre) - weights
    slopes[form.centre] -= slopes.sum()
    low, high = form.middle or (0, 0)
    errors = excess.gather_every(count, low) + excess.gather_every(count, high)
    columns = (
        total(excess, form.unit * above - weights),
        total(flat, np.tile(slopes, forecasts)),
        errors.to_list() if form.middle else [None] * forecasts,
        below.sum(axis=1).tolist(),
        (count - above.sum(axis=1)).tolist(),
    )
    scores: list[Score | None] = list(map(partial(from_losses, form, places), *columns))
    for left in np.flatnonzero(~valid):
        scores[left] = None
    return scores

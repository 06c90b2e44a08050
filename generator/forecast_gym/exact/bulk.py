"""Quantile loss for many forecasts at once, in 128-bit integers.

It takes only what it can do without rounding or overflow, and says which forecasts it left
for `scores.score`. Property tests hold the two equal.
"""

from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from forecast_gym.exact.forms import Form
from forecast_gym.exact.scores import Score, from_losses

_DIGITS = 9
_MOST_PLACES = 24
_MOST_VALUES = 500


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


def score_many(form: Form, order: Sequence[int], values: pl.Series, outcomes: Sequence[str]) -> list[Score | None]:
    """Score lists of text, which `order` puts in the order of the form's levels. None marks one that was left."""
    count, places = len(form.weights), places_for(form)
    if count > _MOST_VALUES:
        return [None] * len(outcomes)
    flat = _integers(values.explode(), places)
    if form.kind == "sample":
        flat = flat.reshape((len(values), count)).arr.sort().explode()
        order = range(count)
    columns = {f"v{level}": flat.gather_every(count, position) for level, position in enumerate(order)}
    frame = pl.DataFrame(columns | {"y": _integers(pl.Series(outcomes, dtype=pl.String), places)})
    rows = frame.select(_losses(form, [pl.col(name) for name in columns], pl.col("y")))
    return [
        from_losses(form, places, loss, least, error if form.middle else None, below, at_most) if valid else None
        for valid, loss, least, error, below, at_most in zip(*(column.to_list() for column in rows), strict=True)
    ]


def _losses(form: Form, values: list[pl.Expr], outcome: pl.Expr) -> list[pl.Expr]:
    def whole(number: int) -> pl.Expr:
        return pl.lit(number, dtype=pl.Int128)

    def total(terms: list[pl.Expr]) -> pl.Expr:
        return pl.sum_horizontal(terms, ignore_nulls=False)

    # The loss at the centre is linear in the values, since all of their differences have known signs.
    slopes = [form.unit * (level > form.centre) - weight for level, weight in enumerate(form.weights)]
    slopes[form.centre] -= sum(slopes)
    pinball = [
        (outcome - value) * pl.when(value > outcome).then(whole(weight - form.unit)).otherwise(whole(weight))
        for value, weight in zip(values, form.weights, strict=True)
    ]
    loss = total(pinball)
    rising = [low <= high for low, high in pairwise(values)]
    low, high = form.middle or (0, 0)
    return [
        pl.all_horizontal([*rising, values[0].is_not_null(), outcome.is_not_null()]).alias("valid"),
        loss.alias("loss"),
        total([value * whole(slope) for value, slope in zip(values, slopes, strict=True)]).alias("least"),
        (values[low] + values[high] - outcome - outcome).alias("error"),
        total([(value < outcome).cast(pl.Int16) for value in values]).alias("below"),
        total([(value <= outcome).cast(pl.Int16) for value in values]).alias("at_most"),
    ]

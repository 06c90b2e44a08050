"""Proper scores, in integers. Lower is better.

Gneiting and Raftery (2007) define the interval score (section 6.2), CRPS (4.2) and the
quadratic score (3.1); Bracher et al. (2021) define WIS.
"""

from bisect import bisect_left, bisect_right
from fractions import Fraction
from functools import cache, lru_cache
from operator import mul

from msgspec import Struct

from forecast_gym.exact.forms import SEPARATOR, Form
from forecast_gym.exact.numbers import is_canonical, scaled


class Forecast(Struct, frozen=True, gc=False):
    """Values in the order of the form's levels. An interval is lower, then any median, then upper."""

    form: Form
    text: str
    values: list[int]
    places: int
    # Sample ids, which tie the draws of one trajectory together across targets.
    draws: str = ""

    @classmethod
    def of(cls, form: Form, text: str, draws: str = "") -> "Forecast":
        return cls(form, text, *scaled(text.split(SEPARATOR)), draws)

    @property
    def at(self) -> str:
        """Its `at` cell in a ledger: a sample's ids, and otherwise where its form is given."""
        return self.draws or self.form.at


class Score(Struct, frozen=True, gc=False):
    """A score and its parts, each an integer over `scale`."""

    form: Form
    scale: int
    total: int
    # total = width + over + under, for the kinds that are scored by quantile loss.
    width: int | None = None
    over: int = 0
    # The point forecast minus the outcome.
    error: int | None = None
    # How many of the forecast's values lie below, and at or below, the outcome.
    below: int = 0
    at_most: int = 0
    # For probabilities, the forecast and the position of the category that happened.
    chances: Forecast | None = None
    happened: int = 0

    @property
    def value(self) -> Fraction:
        return Fraction(self.total, self.scale)

    def covers(self, alpha: str) -> bool:
        """Whether the central interval at this miss rate holds the outcome. Its ends count."""
        lower, upper = self.form.intervals[alpha]
        return lower < self.at_most and self.below <= upper


def score(forecast: Forecast, outcome: str, categories: tuple[str, ...] = ()) -> Score | None:
    """Score a forecast; None if the outcome is not of the kind that it speaks about.

    >>> from forecast_gym.exact.forms import form
    >>> interval = Forecast.of(form("interval", "1/4"), "10|20")
    >>> score(interval, "15").value, score(interval, "26").value
    (Fraction(10, 1), Fraction(58, 1))
    >>> score(Forecast.of(form("quantile", "0.15|0.5|0.85"), "10|14|20"), "15").value
    Fraction(4, 3)
    """
    kind = forecast.form.kind
    if kind == "pmf":
        return _brier_of_categories(forecast, outcome)
    if kind == "cdf":
        return _ranked_probability(forecast, outcome, categories)
    if kind == "probability":
        return _brier(forecast, outcome)
    number = outcome_number(outcome)
    if number is None:
        return None
    observed, outcome_places = number
    values, places = forecast.values, max(forecast.places, outcome_places)
    if places > forecast.places:
        step = 10 ** (places - forecast.places)
        values = [value * step for value in values]
    observed *= 10 ** (places - outcome_places)
    if kind == "mean":
        error = values[0] - observed
        return Score(forecast.form, 100**places, error * error, error=error * 10**places)
    return _quantile_loss(forecast.form, values, observed, places)


@lru_cache(maxsize=4096)
def outcome_number(outcome: str) -> tuple[int, int] | None:
    if not is_canonical(outcome):
        return None
    (value,), places = scaled([outcome])
    return value, places


def _quantile_loss(form: Form, values: list[int], observed: int, places: int) -> Score:
    """Winkler, WIS, CRPS and absolute error: one sum, under different levels and factors."""
    if form.kind == "sample":
        values = sorted(values)
    middle = form.middle_of(len(values))
    twice_point = None if middle is None else values[middle[0]] + values[middle[1]]
    if form.kind == "interval":
        values = [values[0], values[-1]]
    weighted, weight = sum(map(mul, form.weights, values)), sum(form.weights)

    def loss(at: int, first_above: int) -> int:
        excess = sum(values[first_above:]) - (len(values) - first_above) * at
        return weight * at - weighted + form.unit * excess

    at_most = bisect_right(values, observed)
    scale, per_loss, per_error = steps(form, places)
    total, width = per_loss * loss(observed, at_most), per_loss * loss(values[form.centre], form.centre + 1)
    return Score(
        form,
        scale,
        total,
        width,
        total - width if at_most <= form.centre else 0,
        None if twice_point is None else (twice_point - 2 * observed) * per_error,
        bisect_left(values, observed),
        at_most,
    )


@cache
def steps(form: Form, places: int) -> tuple[int, int, int]:
    """A score's scale, and how many of its steps make one of summed quantile loss, and one of twice the error."""
    numerator, denominator = form.factor.as_integer_ratio()
    return 2 * denominator * form.unit * 10**places, 2 * numerator, denominator * form.unit


def _brier(forecast: Forecast, outcome: str) -> Score | None:
    if outcome not in ("0", "1"):
        return None
    one, happened = 10**forecast.places, int(outcome)
    gap = forecast.values[0] - happened * one
    return Score(forecast.form, one * one, gap * gap, error=gap * one, chances=forecast, happened=happened)


def _brier_of_categories(forecast: Forecast, outcome: str) -> Score:
    labels, one = forecast.form.labels, 10**forecast.places
    # A category that the forecast leaves out has probability 0: leaving it out must not void a loss.
    happened = labels.index(outcome) if outcome in labels else -1
    given = forecast.values[happened] if happened >= 0 else 0
    total = sum(value * value for value in forecast.values) - 2 * given * one + one * one
    return Score(forecast.form, one * one, total, chances=forecast, happened=happened)


def _ranked_probability(forecast: Forecast, outcome: str, categories: tuple[str, ...]) -> Score | None:
    """The sum of the Brier scores at each threshold (Epstein 1969)."""
    labels, one = forecast.form.labels, 10**forecast.places
    if categories:
        if not {outcome, *labels} <= set(categories):
            return None
        happened = sum(categories.index(label) < categories.index(outcome) for label in labels)
    elif all(map(is_canonical, (outcome, *labels))):
        happened = bisect_left(labels, Fraction(outcome), key=Fraction)
    else:
        return None
    total = sum((value - one * (index >= happened)) ** 2 for index, value in enumerate(forecast.values))
    return Score(forecast.form, one * one, total, chances=forecast, happened=happened)

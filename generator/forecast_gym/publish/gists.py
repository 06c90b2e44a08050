"""What evidence bands need of each reveal, kept as the receipts are written, so that no reveal is read again."""

from collections.abc import Callable, Iterable
from functools import cache

from forecast_gym.book.state import Sealed
from forecast_gym.book.view import View
from forecast_gym.exact.forms import SEPARATOR, Form, form
from forecast_gym.exact.numbers import scaled
from forecast_gym.exact.scores import Forecast
from forecast_gym.publish.revealed import Stated
from forecast_gym.records.reveals import Answers


class Gists:
    """A proposer's newest forecast in a series is published whole. Its earlier ones count only by their middle
    and their interval at the series' alpha."""

    def __init__(self, view: View, whole: Callable[[Sealed], Answers]) -> None:
        self._whole, self._kept = whole, dict[Sealed, Answers]()
        newest = {
            (sealed.proposer, state.record.series.name): sealed
            for state in view.rounds()
            for sealed in view.commits(state)
            if sealed.ruling and sealed.ruling.forecasts and not sealed.forfeited
        }
        self._newest = set(newest.values())
        self._alphas: dict[str, set[str]] = {}
        for state in view.rounds():
            self._alphas.setdefault(state.record.series.name, set()).add(state.record.series.alpha)

    def add(self, sealed: Sealed, forecasts: Iterable[Stated]) -> None:
        # Where a series has changed its alpha, an old forecast is judged at the new one.
        alpha, *others = self._alphas[sealed.round.record.series.name]
        if sealed.scorings and sealed not in self._newest and not others:
            self._kept[sealed] = [(own.target, _gist(own, alpha)) for own in forecasts if own.layout.middle]

    def answers(self, sealed: Sealed) -> Answers:
        return self._kept[sealed] if sealed in self._kept else self._whole(sealed)


def _gist(stated: Stated, alpha: str) -> Forecast:
    shape, places = _needed(stated.layout.form, alpha)
    return Forecast(shape, "", *scaled([stated.values[place] for place in places] if places else stated.values))


@cache
def _needed(shape: Form, alpha: str) -> tuple[Form, list[int]]:
    if shape.kind != "quantile" or alpha not in shape.intervals:
        return shape, []
    places = sorted({*shape.intervals[alpha], *(shape.middle or ())})
    return form("quantile", SEPARATOR.join(shape.labels[place] for place in places)), places

"""A page for each series, and its forecasts and outcomes in a few files that the page loads as it needs them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from forecast_gym.book.outcomes import Vintage
from forecast_gym.book.state import RoundState
from forecast_gym.book.view import View
from forecast_gym.exact.numbers import is_canonical, short
from forecast_gym.publish import fans, routes, wording
from forecast_gym.publish.charts import delivery, milliseconds
from forecast_gym.publish.rankings import Ranking
from forecast_gym.publish.revealed import Stated
from forecast_gym.publish.theme import Theme
from forecast_gym.records.settings import HORIZON, Series
from forecast_gym.records.targets import Target

MAX_KEYS = 1000
MAX_ROUNDS = 500
MAX_FILES = 64

_Subject = tuple[str, ...]
_milliseconds = lru_cache(maxsize=4096)(milliseconds)


class Revision(NamedTuple):
    target: Target
    vintages: list[Vintage]
    counts: Vintage | None


class Charted(NamedTuple):
    labels: list[str]
    names: set[str]
    # The lists of categories that were forecast; none in a series of numbers.
    lists: list[tuple[str, ...]]
    per_file: int
    omits: bool
    # The key and the round that the page opens on.
    place: int
    key: fans.Key
    asked: fans.Asked


class SeriesPage:
    """Told of each reveal as the receipts are written, so that none is read twice."""

    def __init__(self, view: View, series: Series, slug: str, states: Sequence[RoundState]) -> None:
        self.series, self.slug, self.states, self._view = series, slug, states, view
        self.path = f"series/{slug}.html"
        self._charted = set(states[-MAX_ROUNDS:])
        # By whether they are of categories, then by key, round and proposer: one forecast for each time.
        self._forecasts: dict[bool, dict[_Subject, dict[RoundState, dict[str, dict[int, Any]]]]] = {
            kind: defaultdict(lambda: defaultdict(lambda: defaultdict(dict))) for kind in (False, True)
        }
        self._lists: dict[tuple[str, ...], int] = {}
        self._places = {t: (t.subject, _milliseconds(t.time)) for state in self._charted for t in state.targets}

    def add(self, state: RoundState, name: str, forecasts: Iterable[Stated]) -> None:
        for stated in forecasts if state in self._charted else ():
            (subject, time), (shape, claimed, outer, inner, middle) = self._places[stated.target], stated.layout
            own = self._forecasts[middle is None][subject][state][name]
            if time in own and not self.series.ranks(shape):
                continue
            if middle is None:
                labels = tuple(f"up to {label}" for label in shape.labels) if shape.kind == "cdf" else shape.labels
                chances = [float(value[:7]) for value in stated.values]
                own[time] = fans.Chances(time, self._lists.setdefault(labels, len(self._lists)), chances)
            else:
                centre = (float(stated.values[middle[0]]) + float(stated.values[middle[1]])) / 2
                ends = *_ends(stated.values, outer), *_ends(stated.values, inner)
                own[time] = fans.Spread(time, short(centre), claimed, *ends)

    def chart(self) -> tuple[Charted | None, list[routes.File]]:
        """Once every reveal has been added: what the page needs, and the files that it loads."""
        wanted = self.series.ranked_kind in ("pmf", "cdf")
        categorical = wanted if self._forecasts[wanted] else not wanted
        if not (keys := self._keys(categorical)):
            return None, []
        per_file = -(-len(keys) // MAX_FILES)
        files = [
            delivery(f"series/{self.slug}/{start // per_file}.js", keys[start : start + per_file])
            for start in range(0, len(keys), per_file)
        ]
        place, asked = max(
            ((p, a) for p, key in enumerate(keys) for a in key.rounds),
            key=lambda own: _interest(own[1], history=self.states[-1].record.imported),
        )
        charted = Charted(
            labels=[key.label for key in keys],
            names={name for key in keys for own in key.rounds for name in own.forecasts},
            lists=list(self._lists) if categorical else [],
            per_file=per_file,
            omits=len(self.states) > MAX_ROUNDS or len(self._forecasts[categorical]) > MAX_KEYS,
            place=place,
            key=keys[place],
            asked=asked,
        )
        return charted, files

    def pages(
        self, theme: Theme, paths: Sequence[str], rankings: Sequence[Ranking], charted: Charted | None
    ) -> Iterator[routes.File]:
        boards = [own for own in rankings if own.board.series == self.series.name]
        context = {"page": self, "boards": boards, "revisions": self._revisions(), "charted": charted}
        if charted:
            ranked = [row.name for own in boards for row in own.board.proposers if row.name in charted.names]
            names = list(dict.fromkeys([*ranked, *sorted(charted.names)]))
            there = [name for name in names if name in charted.asked.forecasts]
            # The leader, beside the baseline.
            chosen = list(dict.fromkeys([there[0], *(n for n in there if n == self.series.baseline), *there]))[:2]
            figure = (
                fans.chances(charted.key, charted.asked, chosen, charted.lists)
                if charted.lists
                else fans.fan(charted.key, charted.asked, chosen, self.series.units)
            )
            choice: dict[str, object] = {
                "round": charted.asked.round,
                "proposers": chosen,
                "folder": self.slug,
                "lists": charted.lists,
            }
            choice |= {"shapes": fans.SHAPES, "per_file": charted.per_file, "before": fans.BEFORE, "after": fans.AFTER}
            context |= {"names": names, "figure": figure, "choice": choice}
        yield from (theme.render(path, "series.html", **context) for path in paths)

    def _keys(self, categorical: bool) -> list[fans.Key]:
        forecasts = self._forecasts[categorical]
        newest = sorted(forecasts, key=lambda own: (max(state.record.closes for state in forecasts[own]), own))
        targets: dict[_Subject, list[Target]] = defaultdict(list)
        for state in self.states:
            for target in state.targets if state in self._charted else ():
                targets[self._places[target][0]].append(target)
        keys = []
        for subject in sorted(newest[-MAX_KEYS:]):
            labels = {_milliseconds(target.time): wording.when(target.time) for target in targets[subject]}
            rounds = [
                fans.Asked(
                    state.record.id,
                    _milliseconds(state.record.closes),
                    {time: labels[time] for time in sorted({time for own in by_name.values() for time in own})},
                    {name: list(own.values()) for name, own in by_name.items()},
                )
                for state, by_name in forecasts[subject].items()
            ]
            first = targets[subject][0]
            label = wording.keys_of(replace(first, keys={k: v for k, v in first.keys.items() if k != HORIZON}))
            keys.append(fans.Key(label, self._outcomes(targets[subject], categorical), rounds))
        return keys

    def _outcomes(self, targets: Sequence[Target], categorical: bool) -> list[fans.Outcome]:
        first, last = min(target.closes for target in targets), max(target.time for target in targets)
        known = [time for time, _ in self._view.history(targets[0])]
        around = [*[t for t in known if t <= first][-fans.BEFORE :], *[t for t in known if t > last][: fans.AFTER]]
        times = {*around, *(time for time in known if first < time <= last), *(target.time for target in targets)}
        found = [
            fans.Outcome(
                _milliseconds(time),
                wording.when(time),
                [
                    (
                        _milliseconds(own.known_at),
                        own.value if own.value and (categorical or is_canonical(own.value)) else None,
                    )
                    for own in self._view.vintages(replace(targets[0], time=time))
                ],
            )
            for time in sorted(times)
        ]
        return [own for own in found if own.vintages]

    def _revisions(self) -> list[Revision]:
        targets = {(target.time, target.subject): target for state in self.states for target in state.targets}
        found = (
            Revision(t, self._view.vintages(t), self._view.outcome(t)) for _, t in sorted(targets.items(), reverse=True)
        )
        return [own for own in found if len(own.vintages) > 1 or any(v.reason for v in own.vintages)]


def _interest(asked: fans.Asked, *, history: bool) -> tuple[int, int, float]:
    """A page opens on a round of full length, the newest unless all is history, and on the largest forecasts."""
    middles = (own[0].middle if isinstance(own[0], fans.Spread) else 1 for own in asked.forecasts.values())
    return len(asked.times), 0 if history else asked.closes, sum(map(abs, middles))


def _ends(values: Sequence[str], places: tuple[int, int] | None) -> tuple[float | None, float | None]:
    return (short(float(values[places[0]])), short(float(values[places[1]]))) if places else (None, None)


def series_pages(view: View) -> dict[str, SeriesPage]:
    states: dict[str, list[RoundState]] = {series.name: [] for series in view.settings.series}
    for state in view.rounds():
        states.setdefault(state.record.series.name, []).append(state)
    return {
        name: SeriesPage(view, view.settings.series_named(name) or own[-1].record.series, slug, own)
        for (name, own), slug in zip(states.items(), routes.slugs(states), strict=True)
    }

"""A page for each proposer, and the calibration pages that set them side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from forecast_gym.book.state import Sealed
from forecast_gym.book.view import View
from forecast_gym.publish import receipts, routes
from forecast_gym.publish.admission_figures import admission_figures, imported_steps, live_steps
from forecast_gym.publish.calibration_figures import NAMES, PLOTS, calibration_figures, everyone
from forecast_gym.publish.charts import Figure
from forecast_gym.publish.rankings import MENU_BOARDS, Ranking
from forecast_gym.publish.record_figures import Records
from forecast_gym.publish.revealed import Revealed
from forecast_gym.publish.rounds import entered
from forecast_gym.publish.theme import Theme
from forecast_gym.records.targets import Result
from forecast_gym.rules.replay import Progress
from forecast_gym.verdicts.board import Board, Standing
from forecast_gym.verdicts.confidence import Confidence
from forecast_gym.verdicts.outlooks import Outlook

RECENT_COMMITS = 12
CHARTED_BOARDS = 12


class Miss(NamedTuple):
    sealed: Sealed
    line: receipts.Line
    score: float


class Section(NamedTuple):
    """One proposer on one board."""

    ranking: Ranking
    row: Standing
    calibration: list[Figure]
    record: list[Figure]
    admission: list[Figure]
    # A series' admission and band are the same on each of its boards, and are told on the first.
    first_of_series: bool
    worst: list[Miss]


def band_on(outlooks: Mapping[str, Outlook], own: Board, name: str) -> Confidence | None:
    """A band belongs to the grade of its proposer's newest forecast, and to no other."""
    found = outlooks[name].by_series.get(own.series)
    return found.forecast_confidence if found and found.forecast.grade == own.grade else None


class Proposers:
    def __init__(self, theme: Theme, view: View, rankings: Sequence[Ranking], read: Callable[[str], bytes]) -> None:
        self._theme, self._view, self._rankings = theme, view, rankings
        self._states = {state.record.id: state for state in view.rounds()}
        self._stated = lru_cache(maxsize=8)(lambda sealed: Revealed(read, sealed).stated)
        self._sections: dict[str, list[Section]] = defaultdict(list)
        for ranking in rankings:
            records = Records(ranking)
            for row in ranking.board.proposers:
                self._sections[row.name].append(self._section(ranking, row, records))

    def draw(self, progress: Progress) -> None:
        for done, sections in enumerate(self._sections.values()):
            progress("Drawing charts", done, len(self._sections))
            for figure in (figure for own in sections for figure in (*own.calibration, *own.record, *own.admission)):
                self._theme.draw(figure)

    def pages(self, outlooks: Mapping[str, Outlook]) -> Iterator[routes.File]:
        proposers = self._view.proposers()
        commits: dict[str, list[Sealed]] = defaultdict(list)
        for state in self._states.values():
            for sealed in self._view.commits(state):
                commits[sealed.proposer].append(sealed)
        for name, proposer in proposers.items():
            folder, every = (
                routes.proposer_folder(proposers, name),
                [entered(self._view, own) for own in commits[name][::-1]],
            )
            yield (forecast := f"{folder}forecast.json"), msgspec.json.encode(outlooks[name])
            yield self._theme.render(f"{folder}commits.html", "commits.html", proposer=proposer, entered=every)
            yield self._theme.render(
                routes.proposer(name),
                "proposer.html",
                proposer=proposer,
                # For a gym whose own template was written for an earlier release.
                sections=[(own.ranking.board, own.row, []) for own in self._sections[name]],
                records=self._sections[name],
                commits=commits[name][::-1][:RECENT_COMMITS],
                entered=every[:RECENT_COMMITS],
                total=len(commits[name]),
                forecast=forecast,
            )

    def calibration_pages(self) -> Iterator[routes.File]:
        scored = [own for own in self._rankings if own.board.targets]
        shared = {"rankings": scored[:MENU_BOARDS], "plots": PLOTS, "plot_names": NAMES}
        if not scored:
            yield self._theme.render("calibration.html", "calibration.html", ranking=None, **shared)
        for ranking in scored:
            rows = [
                own for row in ranking.board.proposers for own in self._sections[row.name] if own.ranking is ranking
            ]
            kinds = list(dict.fromkeys(figure.kind for own in rows for figure in own.calibration))
            context = shared | {"ranking": ranking, "rows": rows, "kinds": kinds, "overview": everyone(ranking.board)}
            for path in (ranking.calibration_path, *(["calibration.html"] if ranking is scored[0] else [])):
                yield self._theme.render(path, "calibration.html", **context)

    def _section(self, ranking: Ranking, row: Standing, records: Records) -> Section:
        own, earlier = ranking.board, self._sections[row.name]
        alike = (own.series, row.certificate.enforced)
        first = all((other.ranking.board.series, other.row.certificate.enforced) != alike for other in earlier)
        if len(earlier) >= CHARTED_BOARDS:
            return Section(ranking, row, [], [], [], first, [])
        entrant = next(entrant for entrant in ranking.contest.source.entrants if entrant.name == row.name)
        steps = (
            live_steps(self._view.events(own.series, row.name), row.certificate)
            if row.certificate.enforced
            else imported_steps(entrant.results, row.certificate)
        )
        return Section(
            ranking,
            row,
            calibration_figures(own, row),
            records.figures(row),
            admission_figures(list(steps), row.certificate) if first else [],
            first,
            [self._miss(row.name, result) for result in records.worst(row)],
        )

    def _miss(self, name: str, result: Result) -> Miss:
        target = result.target
        sealed = self._states[target.round].standing[name]
        asked = receipts.ask(self._view, target, 0, {})
        line = receipts.line(result, self._stated(sealed).behind(result), asked)
        return Miss(sealed, line, float(result.score.value) if result.score else 0)

"""The one way to read a ledger: as of a moment."""

from fractions import Fraction

from forecast_gym.book.index import Book, live_grade
from forecast_gym.book.outcomes import VOID, Vintage, counting, newest
from forecast_gym.book.state import Admission, Declared, Event, Judged, Logged, RoundState, Sealed, admission, current
from forecast_gym.exact.numbers import is_canonical
from forecast_gym.records.rows import Grade, Proposer, Ruling
from forecast_gym.records.settings import Settings
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import Time


class View:
    """What was known at `moment`. No method can be asked about a later time."""

    def __init__(self, book: Book, moment: Time) -> None:
        self._book = book
        self.moment = moment
        self._histories: dict[tuple[str, tuple[str, ...]], list[tuple[Time, Fraction]]] = {}

    def rewound(self, as_of: Time) -> "View":
        """What was known at an earlier moment. A later one gives this view again."""
        return View(self._book, min(as_of, self.moment))

    @property
    def settings(self) -> Settings:
        known = [settings for settings, moment in self._book.settings_history if moment.time <= self.moment]
        return known[-1] if known else Settings(name=self._book.settings.name)

    @property
    def grade(self) -> Grade:
        return live_grade(self._book.identity, self.settings)

    def log(self) -> list[Logged]:
        return [logged for logged in self._book.log if logged.entry.time <= self.moment]

    def proposers(self) -> dict[str, Proposer]:
        declared = {name: self._declarations(name) for name in sorted(self._book.proposers)}
        return {name: versions[-1].proposer for name, versions in declared.items() if versions}

    def rounds(self) -> list[RoundState]:
        known = (state for state in self._book.rounds.values() if state.moment.time <= self.moment)
        return sorted(known, key=lambda state: (state.record.closes, state.record.id))

    def commits(self, state: RoundState) -> list[Sealed]:
        """The commit that counts for each proposer in a round."""
        return list({sealed.proposer: sealed for sealed in state.commits if sealed.moment.time <= self.moment}.values())

    def ruling(self, sealed: Sealed) -> Ruling | None:
        return sealed.ruling if sealed.ruled and sealed.ruled.time <= self.moment else None

    def results(self, sealed: Sealed) -> list[Result]:
        return current([scoring for scoring in sealed.scorings if scoring.moment.time <= self.moment])

    def verdicts(self, series: str, proposer: str) -> list[Judged]:
        return [
            judged for judged in self._book.verdicts.get((series, proposer), ()) if judged.moment.time <= self.moment
        ]

    def admission(self, series: str, proposer: str) -> Admission:
        return admission(self.verdicts(series, proposer), self._declarations(proposer))

    def events(self, series: str, proposer: str) -> list[Event]:
        return [event for event in self._book.events.get((series, proposer), ()) if event.moment.time <= self.moment]

    def outcome(self, target: Target) -> Vintage | None:
        """The vintage that counts for this target, unless it is void."""
        history = self._book.history(target.series.name, target.subject, target.time)
        recorded = [vintage for vintage in history if vintage.recorded_at <= self.moment]
        # A delay ends for the ledger only once an entry is dated after it.
        now = min(self.moment, self._book.log[-1].entry.time) if self._book.log else self.moment
        vintage = counting(recorded, target.series.vintage, target.time, now)
        return vintage if vintage and vintage.value != VOID else None

    def vintages(self, target: Target) -> list[Vintage]:
        """Every value that this target's outcome has been given so far, oldest first."""
        history = self._book.history(target.series.name, target.subject, target.time)
        return [vintage for vintage in history if vintage.known_at <= self.moment]

    def history(self, target: Target) -> list[tuple[Time, Fraction]]:
        """The numeric outcomes known of this target's subject, oldest first, each in its newest vintage."""
        if (key := (target.series.name, target.subject)) not in self._histories:
            by_time = self._book.outcomes[target.series.name].get(target.subject, {})
            known = (
                (time, newest([v for v in by_time[time] if v.known_at <= self.moment])) for time in sorted(by_time)
            )
            self._histories[key] = [(time, Fraction(v.value)) for time, v in known if v and is_canonical(v.value)]
        return list(self._histories[key])

    def _declarations(self, name: str) -> list[Declared]:
        return [declared for declared in self._book.proposers.get(name, ()) if declared.moment.time <= self.moment]


def as_of(book: Book, moment: Time) -> View:
    return View(book, moment)

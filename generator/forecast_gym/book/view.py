"""The one way to read a ledger: as of a moment."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from operator import attrgetter

from forecast_gym.book.index import Book, Subject, live_grade
from forecast_gym.book.outcomes import VOID, Vintage, counting, newest
from forecast_gym.book.state import (
    Admission,
    Declared,
    Event,
    Judged,
    Logged,
    RoundState,
    Sealed,
    admission,
    by_close,
    current,
)
from forecast_gym.book.studies import StudyState
from forecast_gym.book.tables import History, Row
from forecast_gym.exact.numbers import is_canonical
from forecast_gym.records.names import suggestion
from forecast_gym.records.refusals import refused
from forecast_gym.records.rows import Grade, Proposer, Ruling
from forecast_gym.records.settings import Settings
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import Time


class View:
    """What was known at `moment`. No method can be asked about a later time."""

    def __init__(self, book: Book, moment: Time) -> None:
        self._book = book
        self.moment = moment
        # What a model has read, and what it says that it fitted. A backtest checks both.
        self.tables_read: set[str] = set()
        self.reported: dict[str, object] = {}
        self._extra: Mapping[str, History] = {}
        self._histories: dict[tuple[str, tuple[str, ...]], list[tuple[Time, Fraction]]] = {}

    def rewound(self, as_of: Time) -> "View":
        """What was known at an earlier moment. A later one gives this view again."""
        view = View(self._book, min(as_of, self.moment))
        view.tables_read, view._extra = self.tables_read, self._extra
        return view

    def with_tables(self, tables: Mapping[str, History]) -> "View":
        """This view and some derived tables, which are read through the same filter."""
        view = self.rewound(self.moment)
        view._extra, view.reported = {**self._extra, **tables}, self.reported
        return view

    def table(self, name: str) -> list[Row]:
        """The rows that were recorded, knowable and not yet superseded. Every cell is text."""
        return self._table(name).rows(self.moment)

    def versions(self, name: str) -> list[Row]:
        """Every version of every row so far, oldest first, with the time at which each was superseded."""
        return self._table(name).every_row(self.moment)

    def outcomes(self, series: str) -> list[Row]:
        """A series' outcomes, each in its newest vintage: its keys, `time`, `value` and `known_at`."""
        columns = (*self._book.subject_keys.get(series, ()), "time", "value", "known_at")
        if self._book.settings.series_named(series) is None:
            raise refused("unknown-series", f"There is no series {series}.", "Use `target.series.name`.")
        return [
            dict(zip(columns, (*subject, time, vintage.value, vintage.known_at), strict=True))
            for subject in sorted(self._book.outcomes[series])
            for time, vintage in self._known(series, subject)
        ]

    def report(self, **fitted: object) -> None:
        """Tell a backtest what was fitted at this date, such as `likelihood_share`. Live, it goes nowhere."""
        self.reported.update(fitted)

    def studies(self) -> list[StudyState]:
        states = (state for _, state in sorted(self._book.studies.items()))
        return [state.until(self.moment) for state in states if state.steps[0].moment.time <= self.moment]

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
        return by_close(known)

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
        history = self._unsealed(target.series.name, target.subject, target.time)
        recorded = [vintage for vintage in history if vintage.recorded_at <= self.moment]
        # A delay ends for the ledger only once an entry is dated after it.
        now = min(self.moment, self._book.log[-1].entry.time) if self._book.log else self.moment
        vintage = counting(recorded, target.series.vintage, target.time, now)
        return vintage if vintage and vintage.value != VOID else None

    def vintages(self, target: Target) -> list[Vintage]:
        """Every value that this target's outcome has been given so far, oldest first."""
        history = self._unsealed(target.series.name, target.subject, target.time)
        return [vintage for vintage in history if vintage.known_at <= self.moment]

    def history(self, target: Target) -> list[tuple[Time, Fraction]]:
        """The numeric outcomes known of this target's subject, oldest first, each in its newest vintage."""
        if (key := (target.series.name, target.subject)) not in self._histories:
            self._histories[key] = [(time, Fraction(v.value)) for time, v in self._known(*key) if is_canonical(v.value)]
        return list(self._histories[key])

    def last_known(self, target: Target) -> Fraction | None:
        """The last value of `history`, without the cost of the rest."""
        series, subject = target.series.name, target.subject
        times = sorted(self._book.outcomes[series].get(subject, ()))
        newest_first = self._known(series, subject, reversed(times[: bisect_right(times, self.moment)]))
        return next((Fraction(own.value) for _, own in newest_first if is_canonical(own.value)), None)

    def _known(
        self, series: str, subject: Subject, times: Iterable[Time] | None = None
    ) -> Iterator[tuple[Time, Vintage]]:
        by_time, moment = self._book.outcomes[series].get(subject, {}), self.moment
        for time in sorted(by_time) if times is None else times:
            history = self._unsealed(series, subject, time) if self._book.studies else by_time[time]
            if len(history) == 1:
                vintage = history[0] if history[0].known_at <= moment else None
            else:
                vintage = newest(sorted((own for own in history if own.known_at <= moment), key=attrgetter("known_at")))
            if vintage and vintage.value != VOID:
                yield time, vintage

    def _unsealed(self, series: str, subject: Subject, time: Time) -> Sequence[Vintage]:
        book = self._book
        return () if book.studies and book.is_sealed(series, subject, time) else book.history(series, subject, time)

    def _table(self, name: str) -> History:
        if name not in self._extra and name not in self._book.tables:
            names = sorted({*self._extra, *self._book.tables})
            remedy = f"{suggestion(name, names)}`forecast-gym load` adds one; there are: {', '.join(names) or 'none'}."
            raise refused("unknown-table", f"There is no table {name}.", remedy)
        self.tables_read.add(name)
        return self._extra.get(name) or self._book.tables[name].history

    def _declarations(self, name: str) -> list[Declared]:
        return [declared for declared in self._book.proposers.get(name, ()) if declared.moment.time <= self.moment]


def as_of(book: Book, moment: Time) -> View:
    return View(book, moment)

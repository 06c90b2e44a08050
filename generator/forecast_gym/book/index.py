"""The index of everything logged. It checks nothing: the rules run before it is told."""

from collections import defaultdict
from collections.abc import Sequence

from forecast_gym.book.outcomes import Vintage, counting
from forecast_gym.book.state import (
    Admission,
    Declared,
    Event,
    Judged,
    Logged,
    Moment,
    RoundState,
    Scoring,
    Sealed,
    admission,
    current,
)
from forecast_gym.book.studies import StudyState
from forecast_gym.book.tables import LoggedTable
from forecast_gym.records.experiments import Study
from forecast_gym.records.observations import Batch, subject_keys
from forecast_gym.records.paths import Place
from forecast_gym.records.reveals import Binding
from forecast_gym.records.rows import Commit, Grade, Identity, Round, Ruling
from forecast_gym.records.settings import Series, Settings
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import END_OF_TIME, Time

Subject = tuple[str, ...]


class Book:
    def __init__(self) -> None:
        self.identity: Identity | None = None
        self.settings_history: list[tuple[Settings, Moment]] = []
        self.log: list[Logged] = []
        self.hashes: dict[str, str] = {}
        self.proposers: dict[str, list[Declared]] = {}
        self.rounds: dict[str, RoundState] = {}
        self.commits: dict[str, Sealed] = {}
        self.outcomes: dict[str, dict[Subject, dict[Time, list[Vintage]]]] = defaultdict(dict)
        # The key columns of each series' outcomes, fixed by its first round or observation.
        self.subject_keys: dict[str, tuple[str, ...]] = {}
        self.units: dict[str, str] = {}
        # By series and proposer.
        self.verdicts: dict[tuple[str, str], list[Judged]] = defaultdict(list)
        self.events: dict[tuple[str, str], list[Event]] = defaultdict(list)
        self.tables: dict[str, LoggedTable] = {}
        self.studies: dict[str, StudyState] = {}
        # Rounds in which something may fall due, so that a sweep never looks at the others.
        self.active: dict[str, RoundState] = {}
        self._asking: dict[tuple[str, Time], list[RoundState]] = defaultdict(list)

    @property
    def settings(self) -> Settings:
        return self.settings_history[-1][0] if self.settings_history else Settings(name="A new gym")

    @property
    def gym_id(self) -> str:
        return self.identity.id if self.identity else ""

    @property
    def live_grade(self) -> Grade:
        return live_grade(self.identity, self.settings)

    def binding(self, state: RoundState, proposer: str, seq: int) -> Binding:
        return Binding(self.gym_id, state.sha256, proposer, str(seq))

    def admission(self, series: str, proposer: str) -> Admission:
        return admission(self.verdicts.get((series, proposer), ()), self.proposers.get(proposer, ()))

    def history(self, series: str, subject: Subject, time: Time) -> Sequence[Vintage]:
        return self.outcomes[series].get(subject, {}).get(time, ())

    def outcome(self, target: Target, now: Time) -> str | None:
        """The value that counts now: None while there is none, and empty once voided."""
        history = self.history(target.series.name, target.subject, target.time)
        vintage = counting(history, target.series.vintage, target.time, now)
        return None if vintage is None else vintage.value

    def studied(self, series: Series, asked: Subject) -> str | None:
        """The value that a backtest is scored against. Here a declared vintage does say when a value came."""
        history = sorted(self.history(series.name, asked[:-1], asked[-1]), key=lambda vintage: vintage.known_at)
        dated = [vintage._replace(recorded_at=vintage.known_at) for vintage in history]
        vintage = counting(dated, series.vintage, asked[-1], END_OF_TIME)
        return vintage.value if vintage and vintage.value else None

    def is_asked(self, series: str, subject: Subject, time: Time) -> bool:
        states = self._asking.get((series, time), ())
        return any(target.time == time and target.subject == subject for state in states for target in state.targets)

    def is_sealed(self, series: str, subject: Subject, time: Time) -> bool:
        """Whether a study holds this outcome back. One that a round asks about is public, whatever its cycle."""
        return any(
            state.study.series.name == series and state.is_sealed((*subject, time)) for state in self.studies.values()
        ) and not self.is_asked(series, subject, time)

    def add_study(self, state: StudyState, study: Study) -> None:
        self.studies[study.name] = state
        self.subject_keys.setdefault(study.series.name, subject_keys(study.series.keys))

    def add_round(self, record: Round, sha256: str, moment: Moment) -> None:
        state = RoundState(record, sha256, moment, "imported" if record.imported else self.live_grade)
        self.rounds[record.id] = self.active[record.id] = state
        self.subject_keys.setdefault(record.series.name, subject_keys(record.series.keys))
        self.units[record.series.name] = record.series.units
        for time in {target["time"] for target in record.targets}:
            self._asking[record.series.name, time].append(state)

    def add_commit(self, commit: Commit, place: Place, moment: Moment) -> None:
        state = self.rounds[place.round]
        verdicts = () if state.record.imported else self.verdicts.get((state.record.series.name, place.proposer), ())
        version = self.proposers[place.proposer][-1].proposer.version
        sealed = Sealed(commit, state, place.proposer, place.seq, moment, version, len(verdicts))
        self.commits[commit.id] = state.standing[place.proposer] = sealed
        state.commits.append(sealed)

    def add_observations(self, batch: Batch, path: str, moment: Moment) -> None:
        self.subject_keys.setdefault(batch.series, batch.keys)
        known = self.outcomes[batch.series]
        for row in batch.rows:
            vintage = Vintage(row.value, row.reason, moment.time, row.vintage or moment.time, path)
            known.setdefault(row.subject, {}).setdefault(row.time, []).append(vintage)
        for time in {row.time for row in batch.rows}:
            self.active.update((state.record.id, state) for state in self._asking.get((batch.series, time), ()))

    def close(self, state: RoundState, moment: Moment) -> None:
        state.closed = True
        for sealed in state.standing.values():
            self._note(Event(moment, sealed, "closed"))

    def add_ruling(self, ruling: Ruling, moment: Moment) -> None:
        sealed = self.commits[ruling.commit]
        sealed.ruling, sealed.ruled = ruling, moment
        self._note(Event(moment, sealed, "ruled"))

    def add_results(self, sealed: Sealed, results: list[Result], moment: Moment) -> Event:
        first: dict[Target, int] = {}
        for scoring in sealed.scorings:
            first = {result.target: scoring.moment.entry for result in scoring.results} | first
        again = first.keys() & {result.target for result in results} if first else set()
        replaced = (
            [(first[old.target], old) for old in current(sealed.scorings) if old.target in again] if again else []
        )
        sealed.scorings.append(Scoring(moment, results))
        return self._note(Event(moment, sealed, "scored", results, replaced))

    def _note(self, event: Event) -> Event:
        # Admission of imported history is shown, never enforced, so the ledger does not follow it.
        record = event.sealed.round.record
        if not record.imported:
            self.events[record.series.name, event.sealed.proposer].append(event)
        return event


def live_grade(identity: Identity | None, settings: Settings) -> Grade:
    return "replay" if identity and identity.replay else "witnessed" if settings.witness else "self-timed"

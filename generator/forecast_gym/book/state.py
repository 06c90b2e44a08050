"""What the index keeps about each round, commit and proposer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from forecast_gym.records import paths
from forecast_gym.records.rows import Beacon, Commit, Entry, Grade, Proposer, Round, Ruling, Verdict
from forecast_gym.records.targets import Result, Target, targets_of
from forecast_gym.records.times import Time

Admission = Literal["admitted", "deadmitted", "probation"]


class Moment(NamedTuple):
    """When a log entry took effect."""

    entry: int
    time: Time
    # Deadlines are judged by this: the later of the entry's time and its token's.
    latest: Time


class Logged(NamedTuple):
    entry: Entry
    sha256: str


class Declared(NamedTuple):
    proposer: Proposer
    moment: Moment


class Judged(NamedTuple):
    verdict: Verdict
    moment: Moment


class Scoring(NamedTuple):
    """The results that one log entry gave one commit."""

    moment: Moment
    results: list[Result]


@dataclass(eq=False)
class RoundState:
    record: Round
    sha256: str
    moment: Moment
    grade: Grade
    commits: list[Sealed] = field(default_factory=list)
    # Each proposer's highest seq, which is the commit that counts.
    standing: dict[str, Sealed] = field(default_factory=dict)
    closed: bool = False
    beacon: Beacon | None = None

    @cached_property
    def targets(self) -> list[Target]:
        return targets_of(self.record)


@dataclass(eq=False)
class Sealed:
    commit: Commit
    round: RoundState
    proposer: str
    seq: int
    moment: Moment
    version: str
    # The number of verdicts on its proposer when it landed: odd during probation.
    epoch: int
    envelope: bool = False
    revealed: Moment | None = None
    ruling: Ruling | None = None
    ruled: Moment | None = None
    # The outcome of each of the round's targets when this commit was last scored.
    settled: Sequence[str | None] = ()
    scorings: list[Scoring] = field(default_factory=list)

    @property
    def ranked(self) -> bool:
        return self.epoch % 2 == 0

    @property
    def forfeited(self) -> bool:
        return self.ruling is not None and self.ruling.status != "revealed"

    @property
    def reveal_path(self) -> str:
        return paths.reveal(self.round.record.id, self.proposer, self.seq)

    @property
    def envelope_path(self) -> str:
        return paths.envelope(self.round.record.id, self.proposer, self.seq)


class Event(NamedTuple):
    """A step in a commit's life that admission follows, in ledger order."""

    moment: Moment
    sealed: Sealed
    kind: Literal["closed", "ruled", "scored"]
    results: Sequence[Result] = ()
    # For each target that is scored again: the entry that first scored it, and the results now replaced.
    replaced: Sequence[tuple[int, Result]] = ()


def by_close(states: Iterable[RoundState]) -> list[RoundState]:
    return sorted(states, key=lambda state: (state.record.closes, state.record.id))


def current(scorings: Sequence[Scoring]) -> list[Result]:
    """The results that no later scoring has superseded."""
    results: list[Result] = []
    seen: set[Target] = set()
    for position, scoring in reversed(list(enumerate(scorings))):
        results[:0] = [result for result in scoring.results if result.target not in seen] if seen else scoring.results
        if position:
            seen.update(result.target for result in scoring.results)
    return results


def admission(verdicts: Sequence[Judged], declarations: Sequence[Declared]) -> Admission:
    """A deadmitted proposer is on probation from when it declares a version that it has not used before."""
    if len(verdicts) % 2 == 0:
        return "admitted"
    used = {declared.proposer.version for declared in declarations[: verdicts[-1].verdict.proposer_records]}
    return "deadmitted" if declarations[-1].proposer.version in used else "probation"

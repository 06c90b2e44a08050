"""Rules for commits, their envelopes and their reveals."""

from collections.abc import Iterator
from typing import NamedTuple

from forecast_gym.book.index import Book
from forecast_gym.book.state import Moment, RoundState, Sealed
from forecast_gym.records.canonical import sha256
from forecast_gym.records.names import suggestion
from forecast_gym.records.paths import Place
from forecast_gym.records.refusals import Refusal, refused
from forecast_gym.records.rows import Commit
from forecast_gym.records.times import Time
from forecast_gym.rules.setup import misplaced


class Arrival(NamedTuple):
    """A commit, and all that is known of how it came."""

    commit: Commit
    place: Place
    round: RoundState
    moment: Moment
    git_time: Time | None


def round_named(round_id: str, book: Book, where: str = "") -> RoundState:
    if round_id not in book.rounds:
        remedy = f"{suggestion(round_id, book.rounds)}`forecast-gym status` lists the open rounds."
        raise refused("unknown-round", f"There is no round {round_id}.", remedy, where)
    return book.rounds[round_id]


def commit_at(place: Place, book: Book) -> Sealed:
    if place.commit_id not in book.commits:
        problem = f"There is no commit {place.commit_id} in the log."
        raise refused("unknown-commit", problem, "Only a commit that a sweep took before the close counts.")
    return book.commits[place.commit_id]


def matches_its_place(arrival: Arrival, book: Book) -> Iterator[Refusal]:
    commit, place, due = arrival.commit, arrival.place, arrival.round.record.first_target_time
    if (commit.id, commit.target) != (place.commit_id, place.round):
        yield misplaced(f"{commit.id[:210]!r} for {commit.target[:110]!r}", place.commit_id)
    if commit.target_time != due:
        yield Refusal(
            code="wrong-target-time",
            problem=f"The commit gives {commit.target_time[:40]!r} as its target's time, "
            f"but the round's first is {due}.",
            remedy="Seal again.",
        )


def proposer_has_joined(arrival: Arrival, book: Book) -> Iterator[Refusal]:
    name = arrival.place.proposer
    if name not in book.proposers:
        remedy = f"{suggestion(name, book.proposers)}Otherwise run `forecast-gym join {name}` first."
        yield Refusal(code="unknown-proposer", problem=f"{name} has not joined this gym.", remedy=remedy)


def precedes_the_close(arrival: Arrival, book: Book) -> Iterator[Refusal]:
    """Three times must precede the close. The author sets the first two, so only the log's is proof."""
    record = arrival.round.record
    if record.imported:
        late = ["its round is imported history"] if arrival.moment.entry != arrival.round.moment.entry else []
    else:
        times = {
            "was made": arrival.commit.made_at,
            "is dated by git": arrival.git_time,
            "reaches the log": arrival.moment.latest,
        }
        late = [f"it {how} at {time}" for how, time in times.items() if time is not None and time >= record.closes]
    if late:
        yield Refusal(
            code="late-commit",
            problem=f"{record.id} closed at {record.closes}, but {' and '.join(late)}.",
            remedy="A commit is on time only once a sweep has logged it. Withdraw this one, and enter an open round.",
        )


def follows_the_opening(arrival: Arrival, book: Book) -> Iterator[Refusal]:
    record = arrival.round.record
    if not record.imported and arrival.commit.made_at < record.opened:
        yield Refusal(
            code="backdated-commit",
            problem=f"The commit claims {arrival.commit.made_at}, but {record.id} did not exist until {record.opened}.",
            remedy="Set your clock right and seal again.",
        )


def is_the_newest(arrival: Arrival, book: Book) -> Iterator[Refusal]:
    standing = arrival.round.standing.get(arrival.place.proposer)
    if standing and standing.seq >= arrival.place.seq:
        yield Refusal(
            code="stale-commit",
            problem=f"{standing.commit.id} is logged already, and only a higher seq replaces it.",
            remedy="Update your copy of the gym and seal again.",
        )


def proposer_is_admitted(arrival: Arrival, book: Book) -> Iterator[Refusal]:
    name, record = arrival.place.proposer, arrival.round.record
    if not record.imported and book.admission(record.series.name, name) == "deadmitted":
        since = book.verdicts[record.series.name, name][-1].moment
        yield Refusal(
            code="deadmitted-proposer",
            problem=f"{name} was deadmitted from {record.series.name} in entry {since.entry}, for covering too seldom.",
            remedy=f"Recalibrate, then start probation with `forecast-gym join {name} --version NEW`.",
        )


def commit_refusals(arrival: Arrival, book: Book) -> Iterator[Refusal]:
    for rule in (
        matches_its_place,
        proposer_has_joined,
        precedes_the_close,
        follows_the_opening,
        is_the_newest,
        proposer_is_admitted,
    ):
        yield from rule(arrival, book)


def envelope_comes_with_its_commit(place: Place, book: Book, moment: Moment) -> Iterator[Refusal]:
    """An envelope that could follow later would be a choice made after the close."""
    sealed = book.commits.get(place.commit_id)
    if sealed is None or sealed.moment.entry != moment.entry or sealed.round.record.lock is None:
        yield Refusal(
            code="stray-envelope",
            problem="An envelope lands only together with its commit, in a round that has a time-lock.",
            remedy="Remove it, or send it with a commit that is accepted.",
        )


def reveal_matches_its_hash(sealed: Sealed, data: bytes) -> Iterator[Refusal]:
    if sha256(data) != sealed.commit.sha256:
        yield Refusal(
            code="tampered-reveal",
            problem=f"The reveal hashes to {sha256(data)[:16]}..., "
            f"but {sealed.commit.id} pinned {sealed.commit.sha256[:16]}....",
            remedy="Reveal the file that was sealed, byte for byte: `forecast-gym reveal` restores it.",
        )


def reveal_is_of_the_standing_commit(sealed: Sealed) -> Iterator[Refusal]:
    standing = sealed.round.standing[sealed.proposer]
    if standing is not sealed:
        yield Refusal(
            code="replaced-commit",
            problem=f"{sealed.commit.id} was replaced by {standing.commit.id}.",
            remedy="Reveal the newest commit.",
        )


def reveal_follows_the_close(sealed: Sealed, moment: Moment) -> Iterator[Refusal]:
    record = sealed.round.record
    if not record.imported and moment.time < record.closes:
        yield Refusal(
            code="early-reveal",
            problem=f"{record.id} is open until {record.closes}, so rivals could still copy this forecast.",
            remedy="Reveal once the round has closed.",
        )


def reveal_is_in_time(sealed: Sealed, moment: Moment) -> Iterator[Refusal]:
    record = sealed.round.record
    if sealed.ruling or (not record.imported and moment.latest >= record.reveal_by):
        yield Refusal(
            code="late-reveal",
            problem=f"Reveals for {record.id} had to be logged before {record.reveal_by}.",
            remedy="The commit forfeits. Remove the file, and reveal sooner next time.",
        )

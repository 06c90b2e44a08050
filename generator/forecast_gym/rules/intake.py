"""Take one file into the book: parse it, hold it to its rules, and index it."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial

from forecast_gym.book.index import Book
from forecast_gym.book.state import Declared, Moment, Sealed
from forecast_gym.book.tables import LoggedTable
from forecast_gym.proof.trust import Trust
from forecast_gym.records import paths
from forecast_gym.records.canonical import MAX_FILE_BYTES, from_json, sha256
from forecast_gym.records.loads import read_load
from forecast_gym.records.observations import read_observations
from forecast_gym.records.paths import Place
from forecast_gym.records.refusals import Refusal, Refused, raise_any, refused
from forecast_gym.records.reveals import Answers, read_reveal
from forecast_gym.records.rows import FORMAT, Beacon, Commit, Identity, Proposer, Round
from forecast_gym.records.settings import Settings
from forecast_gym.records.times import END_OF_TIME, Time
from forecast_gym.rules import commits, observations, setup, tables
from forecast_gym.rules.experiments import take_step


class Intake:
    """`read` gives the bytes of a file that was taken earlier."""

    def __init__(self, book: Book, read: Callable[[str], bytes], trust: Trust) -> None:
        self.book, self.read, self.trust = book, read, trust
        # A reveal is read when it lands and again as each horizon matures.
        self.answers = lru_cache(maxsize=128)(self._logged_answers)
        self._offered: dict[Sealed, bytes] = {}

    def take(self, path: str, data: bytes, moment: Moment, git_time: Time | None, *, judge: bool) -> Time:
        """Index the file, or raise and leave the book as it was. Returns the deadline that it had to meet."""
        try:
            if len(data) > MAX_FILE_BYTES:
                raise oversize(len(data), MAX_FILE_BYTES)
            deadline = self._take(path, paths.place(path), data, moment, git_time, raise_any if judge else _trust)
        except Refused as error:
            raise error.at(path) from None
        self.book.hashes[path] = sha256(data)
        return deadline or END_OF_TIME

    def _take(
        self,
        path: str,
        place: Place,
        data: bytes,
        moment: Moment,
        git_time: Time | None,
        hold: Callable[[Iterable[Refusal]], None],
    ) -> Time | None:
        book = self.book
        if place.kind == "identity":
            book.identity = _identity(data)
        elif book.identity is None:
            raise refused("missing-file", f"{paths.IDENTITY} must be logged first.", "Restore it from git.")
        elif place.kind == "settings":
            settings = from_json(data, Settings)
            hold(setup.witness_is_kept(settings, book))
            hold(r for series in settings.series if series.keys for r in setup.keys_are_kept(series, book))
            hold(r for series in settings.series for r in setup.units_are_kept(series, book))
            book.settings_history.append((settings, moment))
        elif place.kind == "proposer":
            proposer = from_json(data, Proposer)
            hold(setup.proposer_refusals(proposer, place, book))
            book.proposers.setdefault(proposer.name, []).append(Declared(proposer, moment))
        elif place.kind == "round":
            round_ = from_json(data, Round)
            hold(setup.round_refusals(round_, place, book, moment, self.trust))
            book.add_round(round_, sha256(data), moment)
            return None if round_.imported else round_.closes
        elif place.kind == "commit":
            commit, state = from_json(data, Commit), commits.round_named(place.round, book)
            hold(commits.commit_refusals(commits.Arrival(commit, place, state, moment, git_time), book))
            book.add_commit(commit, place, moment)
            return None if state.record.imported else state.record.closes
        elif place.kind == "envelope":
            hold(commits.envelope_comes_with_its_commit(place, book, moment))
            commits.commit_at(place, book).envelope = True
        elif place.kind == "beacon":
            beacon, state = from_json(data, Beacon), commits.round_named(place.round, book)
            hold(self._beacon_refusals(beacon, state.record))
            state.beacon = beacon
        elif place.kind == "reveal":
            return self._take_reveal(commits.commit_at(place, book), data, moment, judge=hold is raise_any)
        elif place.kind == "observations":
            batch = read_observations(data)
            hold(observations.observation_refusals(batch, path, book, moment))
            book.add_observations(batch, path, moment)
        elif place.kind == "table":
            read = cache(partial(read_load, data))
            hold(tables.load_refusals(read, path, book, moment))
            book.tables.setdefault(place.round, LoggedTable()).add(read, moment.time)
        elif place.kind == "experiment":
            take_step(path, data, book, moment, hold)
        else:
            raise stray_file()
        return None

    def _take_reveal(self, sealed: Sealed, data: bytes, moment: Moment, *, judge: bool) -> Time | None:
        deadline = None
        if judge:
            late = list(commits.reveal_is_in_time(sealed, moment))
            # A good envelope counts as revealed at the close, whenever it is opened.
            excused = late and not sealed.ruling and self.opened(sealed) == data
            raise_any(
                [
                    *commits.reveal_matches_its_hash(sealed, data),
                    *commits.reveal_is_of_the_standing_commit(sealed),
                    *commits.reveal_follows_the_close(sealed, moment),
                    *([] if excused else late),
                ]
            )
            self._offered = {sealed: data}
            self.answers(sealed)
            deadline = None if excused or sealed.round.record.imported else sealed.round.record.reveal_by
        sealed.revealed = moment
        return deadline

    def _logged_answers(self, sealed: Sealed) -> Answers:
        return self._answers_in(self._offered.pop(sealed, b"") or self.read(sealed.reveal_path), sealed)

    def _answers_in(self, data: bytes, sealed: Sealed) -> Answers:
        binding = self.book.binding(sealed.round, sealed.proposer, sealed.seq)
        return read_reveal(
            data, binding, sealed.round.targets, sealed.reveal_path, history=sealed.round.record.imported
        )

    def opened(self, sealed: Sealed) -> bytes | str:
        """The valid reveal that a commit's envelope holds, or the reason that it gives none."""
        lock, beacon = sealed.round.record.lock, sealed.round.beacon
        if not (sealed.envelope and lock and beacon):
            return "it has no envelope, or its round no beacon"
        from forecast_gym.proof.envelopes import open_reveal  # noqa: PLC0415 - most commands open nothing

        try:
            data = open_reveal(self.read(sealed.envelope_path), lock, bytes.fromhex(beacon.signature))
            raise_any(commits.reveal_matches_its_hash(sealed, data))
            self._answers_in(data, sealed)
        except ValueError as error:
            return str(error)
        except Refused as error:
            return error.refusals[0].problem.rstrip(".")
        return data

    def _beacon_refusals(self, beacon: Beacon, round_: Round) -> Iterable[Refusal]:
        from forecast_gym.proof.ibe import is_beacon  # noqa: PLC0415 - as above

        lock = round_.lock
        if not (
            lock
            and beacon.round == lock.round
            and is_beacon(self.trust.chain(lock.chain), lock.round, bytes.fromhex(beacon.signature))
        ):
            yield Refusal(
                code="bad-beacon",
                problem=f"This is not the chain's signature for the close of {round_.id}.",
                remedy="Remove it; the next sweep fetches the beacon again.",
            )


def _trust(refusals: Iterable[Refusal]) -> None:
    """What is logged was judged when it landed. The rules are generators, so here they never run."""


def _identity(data: bytes) -> Identity:
    # A later format may have other fields, and must still be named.
    declared = from_json(data, dict[str, object]).get("format", FORMAT)
    if declared != FORMAT:
        problem = f"This ledger is in format {str(declared)[:20]}, and this release reads format {FORMAT}."
        raise refused("newer-format", problem, "Install a newer forecast-gym.")
    return from_json(data, Identity)


def oversize(size: int, limit: int, where: str = "") -> Refused:
    return refused(
        "oversize-file", f"The file has {size:,} bytes, past the limit of {limit:,}.", "Put less in one file.", where
    )


def stray_file() -> Refused:
    return refused(
        "stray-file",
        "No kind of ledger record lives at this path.",
        "Check the spelling of its folders, or move it out of ledger/.",
    )

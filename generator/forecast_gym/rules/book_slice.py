"""As much of a ledger as one submission needs, so that judging it costs no replay."""

from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Protocol

from forecast_gym.book.index import Book
from forecast_gym.book.state import Judged, Moment
from forecast_gym.proof.trust import Trust
from forecast_gym.records import paths
from forecast_gym.records.canonical import from_json
from forecast_gym.records.refusals import Refused
from forecast_gym.records.rows import Verdict
from forecast_gym.rules.intake import Intake


class Base(Protocol):
    """The ledger that a submission would join."""

    def read(self, path: str) -> bytes | None: ...

    def listing(self, folder: str) -> Sequence[str]:
        """The names directly in a folder."""


def book_slice(base: Base, names: Sequence[str], rounds: set[str], trust: Trust) -> Intake:
    """Only what bears on these proposers in these rounds, found by path and not by a replay."""
    book, earlier = Book(), Moment(0, "", "")
    intake = Intake(book, lambda path: base.read(path) or b"", trust)

    def take(path: str) -> None:
        if (data := base.read(path)) is not None and paths.place(path).kind != "unknown":
            intake.take(path, data, earlier, None, judge=False)

    def inside(folder: str) -> list[str]:
        return sorted(
            (f"{paths.LEDGER}/{folder}/{name}" for name in base.listing(f"{paths.LEDGER}/{folder}")),
            key=paths.taking_order,
        )

    take(paths.IDENTITY)
    book.proposers = {name: [] for name in base.listing(f"{paths.LEDGER}/proposers")}
    for round_id in sorted(rounds):
        take(paths.round_file(round_id))
    for round_id in sorted(rounds - book.rounds.keys()):
        # The round that was probably meant, so that the refusal can name it.
        for likely in get_close_matches(
            round_id, set(base.listing(f"{paths.LEDGER}/rounds")) - book.rounds.keys(), n=1
        ):
            take(paths.round_file(likely))
    for name in names:
        for path in inside(f"proposers/{name}"):
            take(path)
        for path in inside(f"verdicts/{name}"):
            for verdict in from_json(base.read(path) or b"", list[Verdict]):
                book.verdicts[verdict.series, name].append(
                    Judged(verdict, earlier._replace(entry=paths.place(path).seq))
                )
    for round_id in book.rounds:
        for path in inside(f"rounds/{round_id}/commits"):
            if (owner := paths.place(path).proposer) in names and book.proposers.get(owner):
                # A refused file may still be lying there; it counts for nothing.
                with suppress(Refused):
                    take(path)
        take(paths.beacon(round_id))
    return intake

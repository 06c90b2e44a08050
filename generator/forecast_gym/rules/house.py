"""The house's names are the sweep's alone. This decides what is let in, and never whether a ledger is valid."""

from collections.abc import Iterator

from forecast_gym.book.index import Book
from forecast_gym.records import paths
from forecast_gym.records.canonical import from_json
from forecast_gym.records.refusals import Refusal, Refused
from forecast_gym.records.rows import Proposer
from forecast_gym.records.settings import HOUSE_NAMES


def is_the_houses(name: str, book: Book) -> bool:
    """Unless a person's account holds it already: a ledger may be older than the house."""
    records = book.proposers.get(name, ())
    return name.lower() in HOUSE_NAMES.values() and not any(own.proposer.github_ids for own in records)


def house_name(name: str, where: str) -> Refusal:
    return Refusal(
        code="house-name",
        where=where,
        problem=f"{name} is the name of a house proposer, which only the sweep joins and enters.",
        remedy=f"Choose another name. House proposers are switched on with `house` in {paths.CONFIG}.",
    )


def keeps_off_house_names(path: str, data: bytes, book: Book) -> Iterator[Refusal]:
    """A house proposer lists no account, so no pull request can be its own. Imported history may bear its name."""
    place = paths.place(path)
    if place.kind in ("proposer", "commit") and is_the_houses(place.proposer, book):
        if place.kind == "commit":
            intrudes = place.round in book.rounds and not book.rounds[place.round].record.imported
        else:
            try:
                intrudes = bool(from_json(data, Proposer).github_ids)
            except Refused as error:
                yield from error.at(path).refusals
                return
        if intrudes:
            yield house_name(place.proposer, path)

"""The ledger's two byte formats: JSON for records, CSV under a short preamble for rows."""

import csv
import hashlib
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import msgspec

from forecast_gym.records.refusals import Refused, refused

Record = TypeVar("Record")

MAX_FILE_BYTES = 50 * 2**20
csv.field_size_limit(MAX_FILE_BYTES)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def malformed(problem: object, where: str = "") -> Refused:
    return refused(
        "malformed-file",
        f"This is not a valid ledger file: {problem}.",
        "Delete it, and write it again with the forecast-gym command that makes it.",
        where,
    )


def to_json(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record, order="sorted"), indent=2) + b"\n"


def from_json(data: bytes, shape: type[Record]) -> Record:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise malformed(error) from error


def to_csv(rows: Iterable[Sequence[object]], preamble: Mapping[str, str] | None = None) -> bytes:
    text = io.StringIO()
    text.writelines(f"# {name}: {value}\n" for name, value in (preamble or {}).items())
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def from_csv(data: bytes) -> tuple[dict[str, str], list[str], list[list[str]]]:
    """The preamble, the header and the rows. Each row is one line, as long as the header."""
    try:
        *lines, last = data.decode().split("\n")
        preamble: dict[str, str] = {}
        for line in lines:
            if not line.startswith("# "):
                break
            name, _, value = line[2:].partition(": ")
            if name in preamble:
                raise ValueError(f"its preamble repeats {name[:40]!r}")
            preamble[name] = value
        table = list(csv.reader(lines[len(preamble) :], strict=True))
        if last or b"\r" in data or b"\0" in data or not table or len(table) + len(preamble) != len(lines):
            raise ValueError("it must have a header and one row a line, each ending in a line feed alone")
        if any(len(row) != len(table[0]) for row in table):
            raise ValueError("a row is longer or shorter than the header")
    except (ValueError, csv.Error) as error:
        raise malformed(error) from error
    return preamble, table[0], table[1:]

"""The one reader of tables as people save them."""

import csv
import io
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from forecast_gym.records.canonical import MAX_FILE_BYTES
from forecast_gym.records.names import FORMULA_STARTS, column_name, suggestion
from forecast_gym.records.refusals import Refusal, Refused, raise_any, refused

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "null", "NULL"})
TIME_COLUMNS = ("time", "target_time", "target_end_date", "target_date", "date")

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_HEADER_WORDS = frozenset(
    {*TIME_COLUMNS, "value", "lower", "upper", "level", "probability", "output_type", "outcome", "observed"}
    | {"observation", "oracle_value", "median", "mean"}
)

Row = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """Cells are text, trimmed. Each row carries its line in the file."""

    name: str
    columns: tuple[str, ...]
    rows: list[Row]
    header_line: int = 1

    def cells(self, column: str) -> list[str]:
        position = self.columns.index(column)
        return [cells[position] for _, cells in self.rows]

    def first_of(self, names: Iterable[str | None]) -> str | None:
        return next((name for name in names if name in self.columns), None)

    def require(self, *names: str) -> str:
        """The first of these columns that the table has."""
        if found := self.first_of(names):
            return found
        raise self.refused(
            "missing-column",
            f"The table has no column {names[0]}; its columns are {', '.join(self.columns)}.",
            f"{suggestion(names[0], self.columns)}Name a column {names[0]}.",
        )

    def renamed(self, sources: Mapping[str, str]) -> "Table":
        """Give each column in `sources.values()` the name of its key; it displaces any column of that name."""
        new_names = {self.require(column_name(old)): column_name(new) for new, old in sources.items()}
        taken = set(new_names.values())
        columns = tuple(new_names.get(old, f"original_{old}" if old in taken else old) for old in self.columns)
        return Table(self.name, columns, self.rows, self.header_line)

    def keeping(self, rows: Iterable[Row]) -> "Table":
        return Table(self.name, self.columns, list(rows), self.header_line)

    def refused(self, code: str, problem: str, remedy: str) -> Refused:
        return refused(code, problem, remedy, f"{self.name}:{self.header_line}")


def decoded(data: bytes, name: str) -> str:
    try:
        # macOS may write é as two characters, which would be another key.
        return unicodedata.normalize("NFC", data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise refused(
            "unreadable-file", "The file is not UTF-8 text.", "Save it as CSV in UTF-8.", f"{name}:{line}"
        ) from error


def read_table(data: bytes, name: str, expected: Collection[str] = (), *, strict: bool = False) -> Table:
    """Read CSV under any common separator, below any title. `expected` helps to find the header.

    A program's output is read `strict`ly: there a short row or an open quote is damage, not habit.
    """
    text = decoded(data, name)
    separator, skipped = _find_header(text, _HEADER_WORDS.union(map(column_name, expected)))
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(islice(lines, skipped, None), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        rows = [(skipped + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        where = f"{name}:{skipped + reader.line_num}"
        remedy = f"Save it again as CSV, with cells under {MAX_FILE_BYTES // 2**20} MB."
        raise refused("unreadable-file", f"The file is not valid CSV: {error}.", remedy, where) from error
    if strict and (short := [line for line, cells in rows if any(cells) and len(cells) != len(rows[0][1])]):
        raise refused("ragged-row", "The row is not as long as the header.", "Correct it.", f"{name}:{short[0]}")
    if any(f"'{start}" in text for start in FORMULA_STARTS):
        rows = [
            (line, [cell[1:] if cell[:1] == "'" and cell.startswith(FORMULA_STARTS, 1) else cell for cell in cells])
            for line, cells in rows
        ]
    return table_of(name, rows)


def table_of(name: str, rows: Iterable[Row]) -> Table:
    """A table from rows of text, of which the first that is not empty is the header."""
    filled = [row for row in rows if any(row[1])]
    if not filled:
        raise refused("empty-table", "The file is empty.", "Give a header and at least one row.", name)
    (header_line, header), *body = filled
    names = [column_name(cell) for cell in header]
    # Spreadsheets, R and pandas write row numbers under an empty or a made-up heading.
    kept = [position for position, column in enumerate(names) if column not in ("", "unnamed:_0")]
    table = Table(name, tuple(names[position] for position in kept), [], header_line)
    if repeated := [column for column in table.columns if table.columns.count(column) > 1]:
        raise table.refused("duplicate-column", f"Two columns are named {repeated[0]}.", "Remove or rename one.")
    raise_any(
        Refusal(
            code="ragged-row",
            where=f"{name}:{line}",
            problem=f"The row has {len(cells)} cells, and the header names {kept[-1] + 1}.",
            remedy="Quote any cell that holds the separator, such as a number with a decimal comma.",
        )
        for line, cells in body
        if kept and any(cells[kept[-1] + 1 :])
    )
    if len(kept) == len(names) and all(len(cells) == len(names) for _, cells in body):
        return table.keeping(body)
    return table.keeping(
        (line, [cells[position] if position < len(cells) else "" for position in kept]) for line, cells in body
    )


def table_of_records(name: str, records: Iterable[Mapping[str, object]]) -> Table:
    rows = list(records)
    columns = list({column: None for row in rows for column in row})
    cells = (["" if row.get(column) is None else str(row[column]).strip() for column in columns] for row in rows)
    return table_of(name, [(1, columns), *enumerate(cells, 2)])


def _find_header(text: str, words: Collection[str]) -> tuple[str, int]:
    """The separator, and the number of lines above the header: the line that names most known columns."""
    best = (0, 0, 0), ",", 0
    for number, line in enumerate(islice(io.StringIO(text[:100_000], newline=None), _TITLE_LINES)):
        for separator in _SEPARATORS:
            names = [column_name(cell.strip().strip('"')) for cell in line.split(separator)]
            known = sum(name in words for name in names)
            if known and (fit := (known, -number, len(names))) > best[0]:
                best = fit, separator, number
    return best[1:]

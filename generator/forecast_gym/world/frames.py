"""Tables in bulk, with every cell as text."""

from functools import lru_cache
from pathlib import Path

import polars as pl

from forecast_gym.records.names import column_name
from forecast_gym.records.refusals import refused
from forecast_gym.records.tables import Table, table_of


def read_frame(file: Path) -> pl.DataFrame:
    try:
        if file.suffix.lower() == ".csv":
            frame = pl.read_csv(file.read_bytes(), infer_schema=False)
        else:
            frame = as_text(pl.read_ipc(file) if file.suffix.lower() == ".arrow" else pl.read_parquet(file, glob=False))
        renamed = _renamed(tuple(frame.columns))
        return frame.rename(renamed) if renamed else frame
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        problem = f"The table cannot be read: {first_line(error)}."
        raise refused("unreadable-file", problem, "Save it again as CSV in UTF-8, or as Parquet.", str(file)) from error


@lru_cache(maxsize=256)
def _renamed(header: tuple[str, ...]) -> dict[str, str]:
    return {column: name for column in header if (name := column_name(column)) != column}


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """A double becomes its shortest decimal that reads back the same, which is what its author saw."""
    return frame.with_columns([_text(column) for column in frame])


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Date and len(column):
        # Spelling a date is slow, and a column holds few.
        days = column.unique()
        return column.replace_strict(days, days.cast(pl.String))
    return column.cast(pl.String)


def table_from(frame: pl.DataFrame, name: str) -> Table:
    """Lines count as they would in a CSV file, where the header is the first."""
    cells = frame.select(pl.all().fill_null("").str.strip_chars()).iter_rows()
    return table_of(name, [(1, frame.columns), *enumerate(cells, 2)])


def first_line(error: BaseException) -> str:
    """polars follows it with advice for programmers."""
    return str(error).partition("\n")[0][:200]

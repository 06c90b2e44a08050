"""Read one download from an outcome source. Any fault refuses it whole: half a file is how wrong outcomes get in."""

import json
from zoneinfo import ZoneInfo

from forecast_gym.records.names import column_name
from forecast_gym.records.observations import Observation
from forecast_gym.records.outcome_tables import own_rows, read_outcomes
from forecast_gym.records.refusals import refused
from forecast_gym.records.settings import Series, Source
from forecast_gym.records.tables import Table, decoded, read_table, table_of_records
from forecast_gym.records.times import duration, instant, time_of


def read_snapshot(data: bytes, source: Source, series: Series, keys: tuple[str, ...]) -> list[Observation]:
    name = source.url or source.file or ""
    table = (
        _json_table(data, source, name) if source.format == "json" else read_table(data, name, source.columns.values())
    )
    for column, wanted in source.where.items():
        position = table.columns.index(table.require(column_name(column)))
        table = table.keeping(row for row in table.rows if row[1][position] == wanted)
    table = table.renamed(source.columns)
    constants = {column_name(column): value for column, value in source.constants.items()}
    table = Table(
        name, (*constants, *table.columns), [(line, [*constants.values(), *cells]) for line, cells in table.rows]
    )
    zone = ZoneInfo(source.zone)
    rows = read_outcomes(own_rows(table, series), series, keys, zone=zone, missing=source.missing).rows
    if not rows:
        raise refused("empty-table", "The source holds no outcome.", "Check its `where` and `columns`.", name)
    return [row._replace(time=time_of(instant(row.time).astimezone(zone) + duration(source.offset))) for row in rows]


def _json_table(data: bytes, source: Source, name: str) -> Table:
    """`rows` is a dotted path to a list of objects, or to an object of equally long lists."""
    try:
        # Numbers stay text, so that no float rounds them.
        found = json.loads(decoded(data, name), parse_float=str, parse_int=str, parse_constant=str)
        for step in filter(None, source.rows.split(".")):
            found = found[int(step) if isinstance(found, list) else step]
        if isinstance(found, dict):
            lists = {column: cells for column, cells in found.items() if isinstance(cells, list)}
            found = [dict(zip(lists, cells, strict=True)) for cells in zip(*lists.values(), strict=True)]
        records = [_flat(record) for record in found]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        problem = f"The source is not JSON with rows at `{source.rows}` ({type(error).__name__}: {str(error)[:100]})."
        raise refused("unreadable-file", problem, "Check the source's `rows`.", name) from error
    return table_of_records(name, records)


def _flat(record: dict[str, object], prefix: str = "") -> dict[str, object]:
    cells: dict[str, object] = {}
    for key, value in record.items():
        cells |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return cells

"""Reveals, read again to be shown. The replay has judged them, and judging them twice costs five times as much."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from msgspec import Struct

from forecast_gym.book.state import RoundState, Sealed
from forecast_gym.exact.forms import SEPARATOR, Form, Kind, claim, form
from forecast_gym.exact.numbers import percent
from forecast_gym.records.canonical import from_csv
from forecast_gym.records.targets import Result, Target

_BINDING_LINES = 5
_Places = tuple[int, int]


class Layout(NamedTuple):
    """Which of a forecast's values to show: the interval that it is held to, its 50% interval, and its middle."""

    form: Form
    claimed: str
    outer: _Places | None
    inner: _Places | None
    middle: _Places | None


class Stated(Struct, gc=False):
    target: Target
    layout: Layout
    # Samples are in rising order.
    values: list[str]
    line: int


@cache
def _layout(kind: Kind, at: str, count: int, series_alpha: str) -> Layout:
    shape = form(kind, at)
    if kind == "interval":
        return Layout(shape, percent(at), (0, -1), None, shape.middle_of(count))
    alpha = claim(shape, series_alpha)
    if kind == "sample":
        alpha = series_alpha if series_alpha in shape.intervals else "1/5"
    outer, inner = shape.intervals.get(alpha), shape.intervals.get("1/2") if alpha != "1/2" else None
    middle = shape.middle or outer or (count // 2, count // 2)
    return Layout(shape, percent(alpha) if outer else "", outer, inner, None if kind in ("pmf", "cdf") else middle)


@lru_cache(maxsize=64)
def _named(state: RoundState) -> dict[tuple[str, ...], Target]:
    return {target.cells: target for target in state.targets}


class Revealed:
    def __init__(self, read: Callable[[str], bytes], sealed: Sealed) -> None:
        self.data, self.stated = read(sealed.reveal_path), Statements()
        preamble, rows = _rows(self.data)
        # What a proposer sealed beside its forecasts, such as prompts, or why it abstained.
        self.remarks = dict(list(preamble.items())[_BINDING_LINES:])
        named, alpha = _named(sealed.round), sealed.round.record.series.alpha
        for line, (*cells, kind, given, text) in enumerate(rows, len(preamble) + 2):
            target, at, values = named[tuple(cells)], given, text.split(SEPARATOR)
            if kind == "sample":
                at, values = str(len(values)), sorted(values, key=float)
            layout = _layout(kind, at, len(values), alpha)
            self.stated[target, kind, at if kind == "interval" else ""] = Stated(target, layout, values, line)


def _rows(data: bytes) -> tuple[dict[str, str], list[list[str]]]:
    """Without a quote there is nothing for the CSV reader to do, and it is most of the cost."""
    head, _, body = data.partition(b"time,kind,at,values\n")
    if b'"' in data or b"time,kind,at,values\n" in body:
        preamble, _, rows = from_csv(data)
        return preamble, rows
    return from_csv(head + b"time\n")[0], [row.split(",") for row in body.decode().split("\n")[:-1]]


class Statements(dict[tuple[Target, str, str], Stated]):
    def behind(self, result: Result) -> Stated:
        return self[result.target, result.kind, result.alpha if result.kind == "interval" else ""]

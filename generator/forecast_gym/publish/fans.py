"""Forecasts over their outcomes. This draws the first choice of key, round and proposers; series.js the rest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from forecast_gym.publish.charts import Figure, Row
from forecast_gym.publish.wording import figure

# Outcomes shown before the close, and after the last target.
BEFORE, AFTER = 24, 3
SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross")


class Spread(Struct, array_like=True, gc=False):
    """Times are in milliseconds, throughout."""

    time: int
    middle: float
    claimed: str
    low: float | None
    high: float | None
    inner_low: float | None
    inner_high: float | None


class Chances(Struct, array_like=True, gc=False):
    time: int
    # Its categories, as a place in the series' list of such lists.
    labels: int
    values: list[float]


class Outcome(NamedTuple):
    time: int
    label: str
    # When each value became known, oldest first. None is a voiding.
    vintages: list[tuple[int, str | None]]


class Asked(Struct):
    """One round's forecasts of one key."""

    round: str
    closes: int
    times: dict[int, str]
    forecasts: dict[str, list[Spread] | list[Chances]]


class Key(Struct):
    label: str
    outcomes: list[Outcome]
    rounds: list[Asked]


def _value(outcome: Outcome, known_by: float = float("inf")) -> str | None:
    return next((value for known, value in reversed(outcome.vintages) if known <= known_by), None)


def _style(place: int, count: int) -> Row:
    return {"who": place, "colour": f"var(--c{place + 1})", "shape": SHAPES[place], "offset": place - (count - 1) / 2}


def fan(key: Key, asked: Asked, names: Sequence[str], units: str) -> Figure:
    before = [own for own in key.outcomes if own.time <= asked.closes][-BEFORE:]
    after = [own for own in key.outcomes if own.time > asked.closes]
    shown = [*before, *after[: sum(own.time <= max(asked.times) for own in after) + AFTER]]
    now = {own.time: (own.label, float(value)) for own in shown if (value := _value(own)) is not None}
    then = {own.time: float(value) for own in shown if (value := _value(own, asked.closes)) is not None}
    rows, held = [], []
    for place, name in enumerate(names):
        spreads = [own for own in asked.forecasts[name] if isinstance(own, Spread)]
        for own in spreads:
            ends = f", {own.claimed}% from {figure(own.low)} to {figure(own.high)}" if own.claimed else ""
            row = {"low": own.low, "high": own.high, "inner_low": own.inner_low, "inner_high": own.inner_high}
            tip = f"{name}, {asked.times[own.time]}: {figure(own.middle)}{ends}"
            rows.append(
                row
                | _style(place, len(names))
                | {"x": own.time, "y": own.middle, "alone": len(spreads) == 1, "tip": tip}
            )
            if own.low is not None and own.high is not None and own.time in now:
                held.append(own.low <= now[own.time][1] <= own.high)
    revised = sum(time not in now or now[time][1] != value for time, value in then.items())
    finding = (
        f"Outer bands that held their outcome: {sum(held)} of {len(held)}. "
        if held
        else "No band here has an outcome yet. "
    ) + (
        f"Outcomes known at the close that have changed since: {revised or 'none'} of {len(then)}."
        if then
        else "The ledger has no outcome as it was known at the close."
    )
    data: dict[str, list[Row]] = {
        "rows": rows,
        "now": [
            {"x": time, "y": value, "tip": f"Outcome, {label}: {figure(value, 6)}"}
            for time, (label, value) in now.items()
        ],
        "then": [{"x": time, "y": value} for time, value in then.items()],
        "close": [{"x": asked.closes}],
    }
    legend = ("ink line", "outcome as known now"), ("faint", "as known at the close")
    units = f"Middle forecasts, claimed intervals and any 50% ones{', ' + units if units else ''}"
    return Figure("fan", _title(key, asked), units, finding, data, legend=legend, height=300, wide=True)


def chances(key: Key, asked: Asked, names: Sequence[str], lists: Sequence[Sequence[str]]) -> Figure:
    times = sorted(asked.times)
    happened = {own.time: value for own in key.outcomes if own.time in asked.times and (value := _value(own))}
    given = [
        (place, name, own)
        for place, name in enumerate(names)
        for own in asked.forecasts[name]
        if isinstance(own, Chances)
    ]
    categories = list(dict.fromkeys(label for *_, own in given for label in lists[own.labels]))
    rows: list[Row] = [
        _style(place, len(names))
        | {"x": times.index(own.time), "y": categories.index(label), "chance": value}
        | {"tip": f"{name}, {asked.times[own.time]}: {figure(100 * value, 3)}% for {label}"}
        for place, name, own in given
        for label, value in zip(lists[own.labels], own.values, strict=True)
    ]
    now = [
        {"x": times.index(time), "y": categories.index(value), "tip": f"Outcome, {asked.times[time]}: {value}"}
        for time, value in happened.items()
        if value in categories
    ]
    top: Mapping[str, float] = max(rows, key=lambda row: row["chance"])
    return Figure(
        "chances",
        _title(key, asked),
        "The area of a mark is the probability given",
        f"The surest forecast: {top['tip']}. Outcomes known: {len(happened) or 'none yet'}.",
        {"rows": rows, "now": now},
        {"labels": [asked.times[time] for time in times], "categories": categories, "count": len(names) + 1},
        (("box", "what happened"),),
        height=min(max(300, 18 * len(categories) + 40), 900),
        wide=True,
    )


def _title(key: Key, asked: Asked) -> str:
    return f"Round {asked.round}{': ' + key.label if key.label else ''}"

"""Replay eight years of a real series through the real seal, sweep, reveal and score path."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from forecast_gym.book.view import as_of
from forecast_gym.commands import sweep
from forecast_gym.commands.build import build
from forecast_gym.commands.gym import Gym
from forecast_gym.commands.init import create, settings_text
from forecast_gym.commands.join import Joining, join
from forecast_gym.commands.open_round import open_round
from forecast_gym.commands.record import Boards, Question, record
from forecast_gym.commands.resolve import resolve
from forecast_gym.commands.reveal import reveal
from forecast_gym.commands.seal import seal
from forecast_gym.models import Model, monthly
from forecast_gym.records import paths
from forecast_gym.records.canonical import from_csv, from_json
from forecast_gym.records.refusals import Refused, raise_any
from forecast_gym.records.rows import Identity
from forecast_gym.records.schedule import Planned
from forecast_gym.records.tables import Table, table_of_records
from forecast_gym.records.times import END_OF_TIME, Time
from forecast_gym.rules.next_entry import NextEntry
from forecast_gym.rules.replay import Progress, silent
from forecast_gym.world import bundled

SERIES = "Niño 1+2"
REGION = "nino-1+2"
FIRST_YEAR = 2003
HORIZONS = (1, 2, 3, 6)

_ENTRANTS: Mapping[str, tuple[Model, str]] = {
    "persistence": (monthly.persistence, "the last value, with the spread of past changes"),
    "climatology": (monthly.climatology, "the same calendar month in earlier years"),
    "damped-anomaly": (monthly.damped_anomaly, "climatology plus a regression on the current anomaly"),
    "overconfident": (
        monthly.overconfident,
        "the forced dumb baseline: the long-run mean, with a tenth of the real spread",
    ),
}
_SETTINGS = {
    "units": "°C",
    "alpha": "1/5",
    "keys": ["region", "horizon"],
    "levels": ["0.025", "0.05", "0.1", "0.25", "0.5", "0.75", "0.9", "0.95", "0.975"],
    "admission": "anytime",
    "baseline": "persistence",
}
_DESCRIPTION = (
    "Monthly mean sea surface temperature off Peru and Ecuador, forecast 1, 2, 3 and 6 months ahead. "
    "Data: NOAA Climate Prediction Center, ERSST.V3B, public domain."
)


class Demo(Boards, kw_only=True):
    gym: str
    site: str


def _start(month: int, clock: str = "00:00") -> Time:
    """Months count from year 0. A month's mean is known, at the earliest, when the next one starts."""
    return f"{month // 12}-{month % 12 + 1:02}-01T{clock}:00Z"


def _temperatures() -> dict[int, str]:
    rows = from_csv((bundled.PACKAGE / "commands" / "templates" / "nino12.csv").read_bytes())[2]
    return {int(year) * 12 + month + 1: value for year, *values in rows for month, value in enumerate(values)}


def _outcomes(values: Mapping[int, str]) -> Table:
    return table_of_records(
        "NOAA", ({"region": REGION, "time": _start(month), "value": value} for month, value in values.items())
    )


def demo(out: Path, progress: Progress = silent) -> Demo:
    gym, temperatures = Gym(out), _temperatures()
    first, last = FIRST_YEAR * 12, max(temperatures)
    _clear_earlier_demo(Gym(out))
    create(
        gym, settings_text("El Niño replay", {SERIES: _SETTINGS}, offline=True, description=_DESCRIPTION), replay=True
    )
    state = gym.read(recompute=False)

    def land(entry: NextEntry) -> None:
        raise_any(entry.refusals)
        sweep.land(gym, sweep.complete(gym, entry)[0])

    for month in range(first, last + 1):
        progress("Replaying months", month - first, last + 1 - first)
        entry, previous = NextEntry(state, _start(month, "00:10")), state.book.rounds.get(_start(month - 1)[:7])
        if month == first:
            entry.take_waiting({})
            for name, (_, method) in _ENTRANTS.items():
                join(gym, entry, Joining(name, f"{method[0].upper()}{method[1:]}. From Forecast Gym's demo."))
        series, round_id = state.book.settings.series[0], _start(month)[:7]
        for name in previous.standing if previous else ():
            reveal(gym, entry, _start(month - 1)[:7], name)
        resolve(
            gym, entry, series, _outcomes({m: v for m, v in temperatures.items() if m == month or m < month == first})
        )
        targets = [
            {"region": REGION, "horizon": str(h), "time": _start(month + h)} for h in HORIZONS if month + h <= last
        ]
        if targets:
            open_round(gym, entry, series, Planned(round_id, _start(month, "01:00"), series.keys, targets, {}))
        land(entry)
        if targets:
            land(_enter(gym, NextEntry(state, _start(month, "00:30")), round_id))
    site = build(gym, out / "_site").site
    return Demo(boards=record(gym, END_OF_TIME).boards(Question()).boards, gym=str(out), site=site)


def _clear_earlier_demo(gym: Gym) -> None:
    """Only a demo that nobody has added to: anything else is refused as a folder in use."""
    if (
        (gym.root / ".git").is_dir()
        and (identity := gym.folder.read(paths.IDENTITY))
        and from_json(identity, Identity).replay
    ):
        subjects = gym.repository.run("log", "--all", "--format=%s").splitlines()
        if all(s.startswith(("Start the gym", "Log entry")) for s in subjects) and not gym.repository.run(
            "status", "--porcelain"
        ):
            shutil.rmtree(gym.root)


def _enter(gym: Gym, entry: NextEntry, round_id: str) -> NextEntry:
    view = as_of(entry.book, entry.moment.time)
    for name, (model, _) in _ENTRANTS.items():
        try:
            seal(gym, entry, round_id, name, table_of_records(name, model(view, entry.book.rounds[round_id].targets)))
        except Refused as error:
            raise_any(refusal for refusal in error.refusals if refusal.code != "deadmitted-proposer")
    return entry

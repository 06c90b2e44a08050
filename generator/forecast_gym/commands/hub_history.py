"""Turn a hub's rows into targets and forecasts, counting all that cannot be. `evaluate` and `import-hub` share it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from forecast_gym.commands.record import Unscored
from forecast_gym.exact.forms import KINDS, Form, Kind
from forecast_gym.exact.numbers import canonical
from forecast_gym.exact.scores import Forecast
from forecast_gym.records.forecasts import form_faults
from forecast_gym.records.hub_config import STEP_DAYS, HubSeries
from forecast_gym.records.layouts import Draft, Misshapen, arrange, finish
from forecast_gym.records.names import check_text, counted
from forecast_gym.records.refusals import Refused, refused
from forecast_gym.records.settings import HORIZON
from forecast_gym.records.spellings import Dates
from forecast_gym.records.tables import MISSING, TIME_COLUMNS, Table
from forecast_gym.records.targets import Target, is_nowcast
from forecast_gym.records.times import Time, instant, shifted
from forecast_gym.records.truth import Truth, vintage_warnings
from forecast_gym.verdicts.selection import Condition, passes
from forecast_gym.world.hub import Hub, RoundRows

_KINDS: dict[str | None, Kind] = {kind: kind for kind in KINDS[1:]}


class Found(NamedTuple):
    """A forecast whose target and form are known. Its values are still in the round's frame, at `row`."""

    row: int
    proposer: str
    target: Target
    form: Form
    order: tuple[int, ...]


class HubHistory:
    def __init__(self, hub: Hub, outcomes: Table | None, as_of: Time | None, where: Sequence[Condition]) -> None:
        self.hub, self._as_of = hub, as_of
        self.table = outcomes or hub.target_data(vintages=as_of is not None)
        # Only whole series and proposers are left out here, so that admission sees a whole record.
        self._by_proposer = [condition for condition in where if condition.column == "proposer"]
        self.chosen = {
            own.series.name
            for own in hub.series
            if passes(named := {"series": own.series.name} | own.series.labels, [c for c in where if c.column in named])
        }
        self._dates = Dates()
        self._truths: dict[str, Truth | None] = {}
        self._borrowing: list[str] = []
        self._unscored: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], str] = {}
        self._oddities: Counter[str] = Counter()
        self._shape = cache(self._arranged)

    def forecasts(self, rows: RoundRows) -> Iterator[Found]:
        self.hub.warnings += rows.unreadable
        frame, targets = rows.forecasts, dict[tuple[str | None, ...], tuple[Target | str | None, str, list[str]]]()
        made: dict[tuple[str, ...], Target] = {}
        wanted = [passes({"proposer": own.proposer}, self._by_proposer) for own in rows.files]
        seen = set()
        cells = zip(*(frame[column].to_list() for column in self.hub.task_ids), strict=True)
        columns = frame["file"].to_list(), cells, frame["output_type"].to_list(), frame["ids"].list.join("\n").to_list()
        for row, (file, task, output_type, ids) in enumerate(zip(*columns, strict=True)):
            target, series, oddities = targets.get(task) or targets.setdefault(task, self._target(rows.id, task, made))
            if target is None or not wanted[file]:
                continue
            proposer = rows.files[file].proposer
            shape = target if isinstance(target, str) else self._shape(series, output_type, ids)
            if isinstance(shape, str) or isinstance(target, str):
                self.leave_out(str(shape), series, rows, row)
            elif (slot := (proposer, target, output_type)) in seen:
                self.leave_out("given twice; the first is scored", series, rows, row)
            else:
                seen.add(slot)
                if oddities or shape[2]:
                    self._oddities.update([*oddities, *shape[2]])
                yield Found(row, proposer, target, shape[0], shape[1])

    def exactly(self, wanted: Sequence[Found], rows: RoundRows) -> Iterator[tuple[Found, Forecast]]:
        """The forecasts, by the same rules as any table's. Those that cannot be scored are counted."""
        cells = rows.forecasts.select("ids", "values")[[found.row for found in wanted]]
        for found, (ids, values) in zip(wanted, cells.iter_rows(), strict=True):
            draft = Draft(found.form.kind, "", [label.strip() for label in ids], values, [0] * len(values))
            try:
                yield found, finish(draft, found.target.series, "", "", canonical, history=True)
            except Refused as error:
                self.leave_out(f"invalid ({error.refusals[0].code})", found.target.series.name, rows, found.row)

    def leave_out(self, reason: str, series: str, rows: RoundRows | None = None, row: int = 0) -> None:
        self._unscored[reason, series] += 1
        if rows and (reason, series) not in self._examples:
            self._examples[reason, series] = (
                f"{rows.files[rows.forecasts['file'][row]].file.name}:{rows.forecasts['line'][row]}"
            )

    def note(self, oddity: str, forecasts: int) -> None:
        self._oddities[oddity] += forecasts

    @property
    def unscored(self) -> list[Unscored]:
        return sorted(Unscored(*key, count, self._examples.get(key)) for key, count in self._unscored.items())

    @property
    def warnings(self) -> list[str]:
        found = [
            f"{counted(count, 'forecast')} taken as written, though {oddity}."
            for oddity, count in sorted((+self._oddities).items())
        ]
        if self.table is None:
            found.append("The hub has no target data, so nothing is scored. Give a table with --outcomes.")
        return [*self.hub.warnings, *found, *vintage_warnings(filter(None, self._truths.values()), self._as_of)]

    def truth(self, target: Target) -> Truth | None:
        series = target.series
        if series.name not in self._truths:
            table, timed = self.table, series.time_column is not None
            self._truths[series.name] = None
            if table is not None and series.labels.keys() - set(table.columns):
                # The table does not say which target it measures, so it can serve only one: a dated number.
                if not timed or series.ranked_kind == "pmf" or not table.first_of([series.time_column, *TIME_COLUMNS]):
                    return None
                self._borrowing.append(series.name)
                if len(self._borrowing) > 1:
                    column = next(iter(series.labels))
                    problem = (
                        f"The outcomes have no {column} column, and could be those of {' or '.join(self._borrowing)}."
                    )
                    raise table.refused(
                        "ambiguous-target", problem, f"Add that column, or choose with --where '{column}=...'."
                    )
            if table is not None:
                self._truths[series.name] = Truth(table, series, series.keys, timed=timed, as_of=self._as_of)
        return self._truths[series.name]

    def _arranged(self, name: str, output_type: str | None, ids: str) -> tuple[Form, tuple[int, ...], list[str]] | str:
        series = next(own.series for own in self.hub.series if own.series.name == name)
        kind = _KINDS.get(output_type and output_type.strip().lower())
        if kind is None:
            return "unknown output type"
        try:
            form, order = arrange(kind, "", tuple(label.strip() for label in ids.split("\n")), series.categories)
        except Misshapen as error:
            return f"invalid ({error.fault.code})"
        unlisted = any(form_faults(form, series))
        return form, order, ["their output type or levels are not those in tasks.json"] if unlisted else []

    def _target(
        self, round_id: str, task: tuple[str | None, ...], made: dict[tuple[str, ...], Target]
    ) -> tuple[Target | str | None, str, list[str]]:
        """The target, or why there is none, or None if it was filtered out; its series; and what is odd about it."""
        texts = (cell.strip() if cell else "" for cell in task)
        cells = {column: "" if text in MISSING else text for column, text in zip(self.hub.task_ids, texts, strict=True)}
        own = next((own for own in self.hub.series if own.series.labels.items() <= cells.items()), None)
        if own is None:
            return "its target is not in tasks.json" if len(self.chosen) == len(self.hub.series) else None, "", []
        series = own.series
        if series.name not in self.chosen:
            return None, series.name, []
        keys = {key: cells[key] or "NA" for key in series.keys}
        try:
            for key, value in keys.items():
                check_text(value, key)
            stated = cells.get(series.round_column or "")
            if stated and stated != round_id and self._dates.read(stated)[:10] != round_id:
                return "its round is not its file's", series.name, []
            time, implied = self._times(own, cells, round_id)
        except (ValueError, OverflowError):
            return "a date or a key cannot be read", series.name, []
        oddities = [
            f"their {key} is not listed in tasks.json" for key in series.keys if cells[key] not in own.allowed[key]
        ]
        oddities += [f"their {series.time_column} disagrees with their horizon"] if implied not in (None, time) else []
        closes = self.closes(own, round_id)
        labels = series.labels | ({series.round_column: round_id} if series.round_column else {})
        target = Target(series, round_id, closes, time, keys, labels, is_nowcast(series, closes, time))
        return made.setdefault((series.name, *target.cells), target), series.name, oddities

    def _times(self, own: HubSeries, cells: dict[str, str], round_id: str) -> tuple[Time, Time | None]:
        """The target's time, and the one that its horizon implies."""
        if own.series.time_column is None:
            # A season's peak has no date. It is settled, at the earliest, after the last round.
            return shifted(max(self.closes(own, name) for name in self.hub.rounds), timedelta(seconds=1)), None
        implied = None
        if own.origin and own.time_unit in STEP_DAYS and cells.get(HORIZON):
            with suppress(ValueError):
                steps = timedelta(days=int(cells[HORIZON]) * STEP_DAYS[own.time_unit])
                implied = shifted(self._dates.read(cells[own.origin] or round_id), steps)
        written = cells.get(own.series.time_column)
        time = self._dates.read(written or "") if written or implied is None else implied
        instant(time)
        return time, implied

    def closes(self, own: HubSeries, round_id: str) -> Time:
        """The end of the last day for submissions, or of the round's own date if that comes first."""
        days = [own.due[round_id]] if round_id in own.due else []
        with suppress(ValueError):
            days.append(date.fromisoformat(round_id))
        if not days:
            problem = f"The round {round_id} is not a date, and tasks.json gives it no deadline."
            raise refused("bad-hub", problem, "List it in tasks.json, with its submissions_due.", str(self.hub.root))
        warning = "tasks.json takes submissions after a round's own date; each round is taken to close on that date."
        if days[0] > min(days) and warning not in self.hub.warnings:
            self.hub.warnings.append(warning)
        return f"{min(days)}T23:59:59Z"

"""Score a table of forecasts against a table of outcomes, with no gym."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import PurePath

from msgspec.structs import replace

from forecast_gym.commands.record import Scored, Unscored
from forecast_gym.exact.forms import KINDS
from forecast_gym.exact.numbers import share
from forecast_gym.records.layouts import VALUE_COLUMNS, Draft, Layout, finish
from forecast_gym.records.names import check_text
from forecast_gym.records.outcome_tables import OUTCOME_COLUMNS
from forecast_gym.records.refusals import Refusal, Refused, raise_any, refused
from forecast_gym.records.settings import HORIZON, Series
from forecast_gym.records.spellings import Dates
from forecast_gym.records.tables import MISSING, TIME_COLUMNS, Row, Table
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import Time, shifted
from forecast_gym.records.truth import Truth, vintage_warnings
from forecast_gym.verdicts.fields import NO_OUTCOME, history_field
from forecast_gym.verdicts.results import result_of
from forecast_gym.verdicts.selection import Condition

PROPOSER_COLUMNS = ("proposer", "model_id", "model")
ROUND_COLUMNS = ("round", "reference_date", "origin_date", "forecast_date")
_TIE = "0.5"


@dataclass(frozen=True)
class Reading:
    """How to read the tables. `columns` maps the names that the gym uses to those in the files."""

    alpha: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    keys: Sequence[str] = ()
    categories: Sequence[str] = ()


def evaluate_table(
    forecasts: Table,
    outcomes: Table | None,
    reading: Reading,
    as_of: Time | None,
    where: Sequence[Condition],
    by: Sequence[str],
) -> tuple[Scored, list[Condition]]:
    """The results, and the filters that name no column of either table and so are left for the board."""
    columns = {*forecasts.columns, *(outcomes.columns if outcomes else ())}
    for source in reading.columns.values():
        if source not in columns:
            forecasts.require(source)
    forecasts, outcomes = _prepared(forecasts, reading, where, by), outcomes and _prepared(outcomes, reading, where, by)
    columns |= {*forecasts.columns, *(outcomes.columns if outcomes else ())}
    if not forecasts.rows:
        raise forecasts.refused("empty-table", "No forecast is left to score.", "Check the table, and any --where.")
    scoring = _Scoring(forecasts, outcomes, reading, as_of, by)
    return scoring.run(), [condition for condition in where if condition.column not in columns]


def _prepared(table: Table, reading: Reading, where: Sequence[Condition], by: Sequence[str]) -> Table:
    """Filtered by its own column names, then renamed, then filtered by the new ones."""
    renamed = table.renamed({new: old for new, old in reading.columns.items() if old in table.columns})
    rows = table.rows
    for condition in where:
        if source := next((own for own in (table, renamed) if condition.column in own.columns), None):
            position = source.columns.index(condition.column)
            rows = [row for row in rows if condition.accepts(row[1][position])]
    # A column that was renamed can still be sliced by its old name.
    kept = [table.columns.index(column) for column in by if column in table.columns and column not in renamed.columns]
    rows = [(line, [*cells, *(cells[position] for position in kept)]) for line, cells in rows] if kept else rows
    return Table(
        table.name, (*renamed.columns, *(table.columns[position] for position in kept)), rows, table.header_line
    )


class _Scoring:
    def __init__(
        self, table: Table, outcomes: Table | None, reading: Reading, as_of: Time | None, by: Sequence[str]
    ) -> None:
        self._table, self._as_of, self._refusals = table, as_of, list[Refusal]()
        self._at = {column: position for position, column in enumerate(table.columns)}
        self._stem = PurePath(table.name).stem
        self._proposer, self._round, self._time = map(table.first_of, (PROPOSER_COLUMNS, ROUND_COLUMNS, TIME_COLUMNS))
        # In the hubverse's layout, `target` is the quantity, and quantities have different units.
        self._series = table.first_of(["series", "target" if "output_type" in table.columns else None])
        self._dates = Dates(cell for column in (self._time, self._round) if column for cell in table.cells(column))
        self._layout = Layout(table, reading.alpha)
        self._keys = self._choose_keys(outcomes, reading, by)
        self._outcomes = outcomes or self._own_outcomes()
        self._template = self._series_from(reading)
        self._targets: dict[tuple[str, ...], Target] = {}
        self._all_series: dict[str, Series] = {}
        self._closes = self._round_closes()

    def _choose_keys(self, outcomes: Table | None, reading: Reading, by: Sequence[str]) -> list[str]:
        """Columns that neither find an outcome nor tell forecasts apart, such as notes, are not keys."""
        table = self._table
        special = {self._proposer, self._time, self._series, *VALUE_COLUMNS, *OUTCOME_COLUMNS}
        others = [column for column in table.columns if column not in special]
        always = {self._round, *by}
        if reading.keys:
            return [column for column in others if column in always | {table.require(key) for key in reading.keys}]
        if outcomes is None:
            return others
        narrow = [column for column in others if column in {*always, HORIZON, *outcomes.columns}]
        fixed = [column for column in (self._proposer, self._time, self._series) if column]
        distinct = [len(set(zip(*map(table.cells, [*fixed, *keys]), strict=True))) or 1 for keys in (narrow, others)]
        return narrow if distinct[0] == distinct[1] else others

    def _own_outcomes(self) -> Table:
        column = self._table.first_of(OUTCOME_COLUMNS[1:])
        if column is None:
            remedy = "Pass --outcomes FILE, add a column named outcome, or name yours with --column outcome=NAME."
            raise self._table.refused("missing-column", "There are no outcomes to score against.", remedy)
        return self._table.renamed({"value": column})

    def _series_from(self, reading: Reading) -> Series:
        stated = set(self._table.cells("alpha")) if "alpha" in self._at else set()
        alpha = "1/5"
        with suppress(ValueError):
            alpha = str(share(reading.alpha or (stated.pop() if len(stated) == 1 else alpha)))
        has_categories = "output_type" in self._at and "pmf" in map(str.lower, self._table.cells("output_type"))
        try:
            return Series(
                name="table",
                alpha=alpha,
                kinds=KINDS if has_categories or reading.categories else (),
                categories=tuple(reading.categories),
                ordered=bool(reading.categories),
                time_column=self._time if self._time != "time" else None,
            )
        except ValueError as error:
            raise refused("bad-name", f"{error}.", "Check --categories.", self._table.name) from error

    def _round_closes(self) -> dict[str, Time]:
        """A round named by a date closes then; any other, just before its first target."""
        closes: dict[str, Time] = {}
        names = self._table.cells(self._round) if self._round else []
        for name, time in set(
            zip(names, self._table.cells(self._time) if self._time else [""] * len(names), strict=False)
        ):
            try:
                closes[name] = self._dates.read(name)
            except ValueError:
                with suppress(ValueError):
                    before = shifted(self._dates.read(time), timedelta(seconds=-1))
                    closes[name] = min(closes.get(name, before), before)
        return closes

    def _key_of(self, row: Row) -> tuple[str, Target] | None:
        line, cells = row

        def cell(column: str | None, otherwise: str = "") -> str:
            return cells[self._at[column]] if column else otherwise

        proposer, name = cell(self._proposer, self._stem), cell(self._series, self._stem)
        try:
            if not proposer:
                raise ValueError("The row names no proposer")
            time = "" if cell(self._time) in MISSING else self._dates.read(cell(self._time))
            if name not in self._all_series:
                labels = {"target": name} if self._series == "target" else {}
                check_text(name, "A series' name")
                self._all_series[name] = replace(self._template, name=name, labels=labels)
        except ValueError as error:
            code, remedy = (
                ("bad-time", "Write dates as year-month-day.") if proposer and name else ("bad-key", "Fill it in.")
            )
            self._refusals.append(
                Refusal(code=code, where=f"{self._table.name}:{line}", problem=f"{error}.", remedy=remedy)
            )
            return None
        identity = name, time, *(cell(key) for key in self._keys)
        if identity not in self._targets:
            series, round_id = self._all_series[name], cell(self._round, time or str(len(self._targets)))
            closes = self._closes.get(round_id, "") if self._round else time
            keys = dict(zip(self._keys, identity[2:], strict=True))
            nowcast = bool(self._round and time and time <= closes)
            self._targets[identity] = Target(series, round_id, closes, time, keys, series.labels, nowcast)
        return proposer, self._targets[identity]

    def run(self) -> Scored:
        results: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
        unscored: Counter[tuple[str, str]] = Counter()
        drafts = list(self._layout.drafts(self._key_of, self._refusals))
        truths: dict[str, Truth] = {}
        for name, series in self._all_series.items():
            try:
                truths[name] = Truth(
                    self._truth_table(), series, self._keys, timed=self._time is not None, as_of=self._as_of
                )
            except Refused as error:
                self._refusals += [refusal for refusal in error.refusals if refusal not in self._refusals]
        for (proposer, target), draft in drafts:
            found = self._result(target, draft, truths.get(target.series.name))
            if isinstance(found, Result):
                results[target.series.name][proposer].append(found)
            else:
                unscored[found, target.series.name] += 1
        raise_any(self._refusals)
        fields = [history_field(series, results[name]) for name, series in self._all_series.items()]
        return Scored(fields, [Unscored(*key, count) for key, count in unscored.items()], self._warnings(truths))

    def _truth_table(self) -> Table:
        """Where the forecasts name no series, a `series` column of the outcomes selects nothing."""
        outcomes = self._outcomes
        return (
            outcomes.renamed({"outcome_series": "series"})
            if not self._series and "series" in outcomes.columns
            else outcomes
        )

    def _result(self, target: Target, draft: Draft, truth: Truth | None) -> Result | str:
        try:
            forecast = finish(draft, target.series, target, self._table.name, self._layout.numbers.read)
        except Refused as error:
            self._refusals += error.refusals
            return "invalid"
        outcome = truth and truth.outcome(target.keys, target.time)
        if not outcome:
            return NO_OUTCOME
        result = result_of(target, forecast, outcome)
        if result.score is None and (draft.kind, outcome) == ("probability", _TIE):
            return "the outcome is a tie (0.5)"
        if result.score is None:
            wanted = "0 or 1" if draft.kind == "probability" else "a number or one of its categories"
            problem = f"The outcome of {target} is {outcome[:40]!r}, and a {draft.kind} forecast needs {wanted}."
            where = f"{self._table.name}:{draft.lines[0]}"
            self._refusals.append(
                Refusal(code="bad-outcome", where=where, problem=problem, remedy="Correct the outcome.")
            )
        return result

    def _warnings(self, truths: Mapping[str, Truth]) -> list[str]:
        found = vintage_warnings(truths.values(), self._as_of)
        alike: dict[str, list[str]] = defaultdict(list)
        for name in sorted(set(self._table.cells(self._proposer))) if self._proposer else ():
            alike[unicodedata.normalize("NFKC", name).casefold().strip(". ")].append(name)
        found += [
            f"{' and '.join(map(repr, names))} are scored as different proposers."
            for names in alike.values()
            if names[1:]
        ]
        if not self._round and not self._time and len(self._targets) > 1:
            found.append(
                "No column gives a round or a time, so errors take targets as independent. "
                "Name one with --column round=NAME."
            )
        return found

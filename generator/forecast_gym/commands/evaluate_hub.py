"""Score a hubverse folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from forecast_gym.commands.hub_history import Found, HubHistory
from forecast_gym.commands.record import Scored
from forecast_gym.exact.bulk import score_many
from forecast_gym.exact.forms import Form
from forecast_gym.exact.scores import Score
from forecast_gym.records.tables import Table
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import Time
from forecast_gym.rules.replay import Progress, silent
from forecast_gym.verdicts.fields import NO_OUTCOME, WRONG_OUTCOME, history_field
from forecast_gym.verdicts.results import result_of, with_score
from forecast_gym.verdicts.selection import Condition
from forecast_gym.world.hub import Hub, RoundRows


def evaluate_hub(
    root: Path,
    outcomes: Table | None,
    as_of: Time | None,
    where: Sequence[Condition],
    alpha: str | None,
    progress: Progress = silent,
) -> Scored:
    history = HubHistory(Hub(root, alpha), outcomes, as_of, where)
    results: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for done, rows in enumerate(history.hub.read_rounds()):
        progress("Scoring rounds", done, len(history.hub.rounds))
        for proposer, result in _results(history, rows):
            results[result.target.series.name][proposer].append(result)
    fields = [
        history_field(own.series, results[own.series.name]) for own in history.hub.series if own.series.name in results
    ]
    return Scored(fields, history.unscored, history.warnings)


def _results(history: HubHistory, rows: RoundRows) -> Iterator[tuple[str, Result]]:
    known: dict[Target, str] = {}
    alike: dict[tuple[Form, tuple[int, ...], str], list[Found]] = defaultdict(list)
    for found in history.forecasts(rows):
        target = found.target
        if target not in known:
            truth = history.truth(target)
            known[target] = (truth and truth.outcome(target.keys, target.time)) or ""
        if known[target]:
            alike[found.form, found.order, target.series.name].append(found)
        else:
            history.leave_out(NO_OUTCOME, target.series.name)
    for (form, order, series), group in alike.items():
        values = rows.forecasts["values"].gather([found.row for found in group])
        note_ranges(history, rows, group)
        outcomes = [known[found.target] for found in group]
        scores: Sequence[Score | None] = (
            score_many(form, order, values, outcomes) if form.weights else [None] * len(group)
        )
        left = [found for found, score in zip(group, scores, strict=True) if score is None]
        for found, outcome, score in zip(group, outcomes, scores, strict=True):
            if score is not None:
                yield found.proposer, with_score(found.target, form, outcome, score)
        for found, forecast in history.exactly(left, rows):
            result = result_of(found.target, forecast, known[found.target])
            if result.score:
                yield found.proposer, result
            else:
                history.leave_out(WRONG_OUTCOME, series, rows, found.row)


def note_ranges(history: HubHistory, rows: RoundRows, forecasts: Sequence[Found]) -> None:
    """Only a warning rests on this, so floats will do."""
    bounded: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
    for found in forecasts:
        if found.form.kind not in ("pmf", "cdf"):
            bounded[found.target.series.minimum, found.target.series.maximum].append(found.row)
    for (minimum, maximum), own in bounded.items():
        if minimum or maximum:
            numbers = rows.forecasts["values"].gather(own).cast(pl.List(pl.Float64), strict=False)
            outside = (numbers.list.min() < float(minimum or "-inf")) | (numbers.list.max() > float(maximum or "inf"))
            history.note("a value is outside the range in tasks.json", int(outside.sum()))

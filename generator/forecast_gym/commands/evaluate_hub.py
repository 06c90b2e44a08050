"""Score a hubverse folder."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from forecast_gym.commands.hub_history import Batch, HubHistory
from forecast_gym.commands.record import Scored
from forecast_gym.exact.bulk import score_many
from forecast_gym.records.tables import Table
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import Time
from forecast_gym.rules.replay import Progress, silent
from forecast_gym.verdicts.fields import NO_OUTCOME, WRONG_OUTCOME, history_field
from forecast_gym.verdicts.results import result_of, with_score
from forecast_gym.verdicts.selection import Condition
from forecast_gym.world.hub import Hub
from forecast_gym.world.round_rows import RoundRows


def evaluate_hub(
    root: Path,
    table: Table | None,
    as_of: Time | None,
    where: Sequence[Condition],
    alpha: str | None,
    progress: Progress = silent,
) -> Scored:
    history = HubHistory(Hub(root, alpha), table, as_of, where)
    results: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for done, rows in enumerate(history.hub.read_rounds()):
        progress("Scoring rounds", done, len(history.hub.rounds))
        for proposer, result in _round(history, rows):
            results[result.target.series.name][proposer].append(result)
    fields = [
        history_field(own.series, results[own.series.name]) for own in history.hub.series if results[own.series.name]
    ]
    return Scored(fields, history.unscored, history.warnings)


def _round(history: HubHistory, rows: RoundRows) -> list[tuple[str, Result]]:
    known: dict[Target, str] = {}
    found: list[tuple[str, Result]] = []
    for batch in history.batches(rows):
        truth = history.truth(batch.series)
        for target in set(batch.targets).difference(known):
            known[target] = (truth and truth.outcome(target.keys, target.time)) or ""
        outcomes = [known[target] for target in batch.targets]
        history.leave_out(NO_OUTCOME, batch.series.name, rows, batch.forecasts[[not own for own in outcomes]])
        if any(outcomes):
            found += _score(history, rows, batch.keeping(outcomes), list(filter(None, outcomes)))
    # In an imported round's order, so that even the estimates, which add floats, are the gym's to the last bit.
    place = {target: at for at, target in enumerate(sorted(known, key=lambda target: target.cells))}
    return sorted(found, key=lambda own: place[own[1].target])


def _score(history: HubHistory, rows: RoundRows, batch: Batch, outcomes: list[str]) -> list[tuple[str, Result]]:
    """In bulk where that is exact, and one by one for the rest."""
    history.note_range(batch, rows)
    form, results = batch.form, []
    if form.weights:
        scores = score_many(form, rows.values(batch.forecasts, batch.order), outcomes)
        results = [
            (proposer, with_score(target, form, outcome, score))
            for proposer, target, outcome, score in zip(batch.proposers, batch.targets, outcomes, scores, strict=True)
            if score
        ]
        if len(results) == len(scores):
            return results
        left = [score is None for score in scores]
        batch, outcomes = batch.keeping(left), list(compress(outcomes, left))
    for at, forecast in history.exactly(batch, rows):
        result = result_of(batch.targets[at], forecast, outcomes[at])
        if result.score:
            results.append((batch.proposers[at], result))
        else:
            history.leave_out(WRONG_OUTCOME, batch.series.name, rows, batch.forecasts[at : at + 1])
    return results

"""Backtests, the holdout ledger and the gate's decisions, as tables in a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from forecast_gym.cli.terminal import Terminal, with_error
from forecast_gym.publish import wording as words
from forecast_gym.records.names import counted

if TYPE_CHECKING:
    from forecast_gym.backtest.figures import Figures
    from forecast_gym.backtest.summary import Backtest
    from forecast_gym.commands.backtest import Backtests
    from forecast_gym.commands.batches import Gated
    from forecast_gym.commands.studies import HoldoutLedger

_BRIEF = ("crps", "wis", "winkler", "brier", "rps", "log_score", "coverage_80")
_CALIBRATION = ("coverage_", "tail_frequency", "ece")
_TEXT = ("", "Cycle", "Status", "Slice", "Held out", "Metric", "Condition", "Finding", "Reason", "Chosen", "Aggregate")


def print_backtests(report: "Backtests", *, verbose: bool) -> None:
    """`verbose` prints every metric and slice."""
    terminal = Terminal(_TEXT)
    for backtest in report.backtests:
        _backtest(terminal, backtest, verbose)
    terminal.say_each(report.notes)


def print_holdout(report: "HoldoutLedger") -> None:
    terminal = Terminal(_TEXT)
    for study, cycles in groupby(report.cycles, key=lambda cycle: cycle.study):
        terminal.say(study, "bold")
        terminal.table(
            ["Cycle", "Status", "Specifications", "Looks", "First evaluated", "Unsealed", "Reason"],
            (
                [
                    *(own.name, own.status, f"{own.specifications} of {own.limit}", str(own.looks)),
                    *(cell or "" for cell in (own.first_evaluated, own.unsealed, own.reason)),
                ]
                for own in cycles
            ),
        )
        terminal.say(report.studies[study])
    if not report.cycles:
        terminal.say("This gym has no study. `forecast-gym study FILE` registers one.")
    terminal.say_each(report.notes)


def print_gate(report: "Gated") -> None:
    terminal = Terminal(_TEXT)
    shown, marks = report.experiment, {True: "pass", False: "FAIL", None: "open"}
    terminal.say(f"{shown.name}: against {shown.champion} on {counted(len(shown.cycles), 'cycle')}.", "bold")
    for own in shown.challengers:
        terminal.say()
        terminal.say(f"{own.name} ({own.model}): {own.status}", "bold")
        terminal.table(["Condition", "", "Finding"], ([c.name, marks[c.passed], c.finding] for c in own.conditions))
        if own.differences:
            gains = (f"{cycle} {gain:+.3g}" for cycle, gain in own.differences.items())
            terminal.say(f"Gain by cycle: {', '.join(gains)}")
    terminal.say()
    terminal.say_each([*shown.notes, report.message, *report.notes])


def _backtest(terminal: Terminal, own: "Backtest", verbose: bool) -> None:
    terminal.say(f"{own.model} on {own.study}: {'VOID' if own.void else 'a backtest, not a forecast'}", "bold")
    tiers = "; ".join(
        f"{t.nearest} ahead" if t.nearest == t.within else f"every {t.every} from {t.nearest} to {t.within} ahead"
        for t in own.grid
    )
    terminal.say(
        f"Design: {own.design}. Grid: {tiers}. {counted(own.fits, 'fit')}. Specification {own.specification[:12]}."
    )
    if not own.void:
        _results(terminal, own, verbose)
    terminal.say()
    for canary in own.canaries:
        if verbose or not canary.passed:
            terminal.say(f"Canary, {canary.name}: {'passed' if canary.passed else 'FAILED'}. {canary.finding}")
    if not verbose and all(canary.passed for canary in own.canaries):
        terminal.say(f"All {len(own.canaries)} canaries passed.")
    for leak in own.leaks:
        if verbose or leak.status not in ("clear", "unused"):
            terminal.say(f"{leak.id}, {leak.name}: {leak.status}. {leak.finding}")
    terminal.say_each(own.notes)
    terminal.say()


def _results(terminal: Terminal, own: "Backtest", verbose: bool) -> None:
    every = list(dict.fromkeys(name for cycle in own.cycles for name in cycle.figures.metrics))
    names = [
        name for name in every if name in _BRIEF or (name.startswith("coverage_") and "coverage_80" not in every)
    ] or every[:1]
    rows = [
        (
            [c.name, c.status, f"{c.likelihood_share:.0%}{'' if c.share_is_reported else '*'}"],
            c.figures,
        )
        for c in own.cycles
    ]
    total = [(["All citable", "", ""], own.overall)] if own.overall else []
    _figures(terminal, ["Cycle", "Status", "Likelihood"], names, [*rows, *total])
    if not all(cycle.share_is_reported for cycle in own.cycles):
        terminal.say("* Assumed from the number of earlier cycles, since the model reports no likelihood_share.")
    if headline := own.headline_calibration:
        found = [f"{n} {with_error(e)}" for n, e in headline.metrics.items() if n.startswith(_CALIBRATION)]
        cycles = counted(headline.cycles, "cycle")
        terminal.say(f"Calibration, on the {cycles} with enough likelihood: {', '.join(found) or 'none is claimed'}.")
    for cost in own.costs:
        terminal.say(
            f"Cost of {cost.shortcut}, against {counted(cost.fits, f'{cost.against} fit')}: {with_error(cost.added)} "
            f"on a {cost.score} of {words.figure(cost.reference)}; forecasts move by {words.figure(cost.shift, 2)}."
        )
    if own.live_model:
        chosen = (f"{c.name} {max(c.chosen, key=c.chosen.__getitem__)}" for c in own.cycles)
        terminal.say(f"Chosen most: {'; '.join(chosen)}. Today it would be {own.live_model}.")
    folds = [([fold.held_out, "without"] if fold.with_it else [fold.held_out, ""], fold.figures) for fold in own.folds]
    folds += [([fold.held_out, "with"], fold.with_it) for fold in own.folds if fold.with_it]
    _figures(terminal, ["Held out", ""], names, sorted(folds, key=lambda row: row[0]))
    _figures(terminal, ["Aggregate"], ["mae", "coverage_80", "brier"], [([n], f) for n, f in own.aggregates.items()])
    if verbose and own.overall:
        terminal.say()
        terminal.table(["Metric", "Value"], ([name, with_error(e)] for name, e in own.overall.metrics.items()))
        _figures(terminal, ["Slice", ""], names, _flat(own.slices))


def _flat(slices: Mapping[str, Mapping[str, "Figures"]]) -> list[tuple[list[str], "Figures"]]:
    return [([column, value], figures) for column, groups in slices.items() for value, figures in groups.items()]


def _figures(
    terminal: Terminal, header: Sequence[str], names: Sequence[str], rows: Iterable[tuple[Sequence[str], "Figures"]]
) -> None:
    cells = [
        [*start, f"{figures.n:,}", *(with_error(figures.metrics[n]) if n in figures.metrics else "" for n in names)]
        for start, figures in rows
    ]
    if cells:
        terminal.say()
        terminal.table([*header, "n", *names], cells)

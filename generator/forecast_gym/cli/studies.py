"""Commands for backtests, the holdout ledger and the promotion gate."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forecast_gym.cli import options
from forecast_gym.cli.frame import FILE, Command, Invocation, Printed, command, parsed

if TYPE_CHECKING:
    from forecast_gym.commands.backtest import Machines

# As in records.loads and records.experiments, which --help has no time to import.
_KINDS = (
    "inputs",
    "revised",
    "classifications",
    "candidates",
    "totals",
    "estimates",
    "sources",
    "aliases",
    "post-outcome",
)
_DESIGNS = ("rolling", "leave-one-out", "geographic", "office", "terminal")


def _lag(text: str) -> str:
    from forecast_gym.records.times import duration
    from forecast_gym.records.typed_values import typed_duration

    if duration(spelt := "0s" if text.strip() == "0" else typed_duration(text)).days < 0:
        raise ValueError("a lag cannot be negative")
    return spelt


def _zone(name: str) -> object:
    from zoneinfo import ZoneInfo

    from forecast_gym.records.typed_values import zone_named

    return ZoneInfo(zone_named(name))


def _moment(text: str) -> str:
    from forecast_gym.records.spellings import as_of_time

    return "" if text.strip().lower() in ("now", "today") else as_of_time(text)


def _typed(file: Path) -> bytes:
    from forecast_gym.records.documents import MAX_YAML_BYTES
    from forecast_gym.world.inputs import read_input

    return read_input(file, MAX_YAML_BYTES)


def _column(name: str, about: str) -> Callable[[Command], Command]:
    return click.option(name, callback=parsed(lambda text: options.columns([[text]])[0]), metavar="COL", help=about)


def _list(name: str, parameter: str, metavar: str, about: str) -> Callable[[Command], Command]:
    return click.option(name, parameter, multiple=True, callback=parsed(options.listed), metavar=metavar, help=about)


def _machine_options(function: Command) -> Command:
    workers = click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="By default, all cores.")
    return workers(click.option("--dask", metavar="ADDRESS", help="Fit on this Dask scheduler's workers.")(function))


def _machines(workers: int | None, dask: str | None) -> "Machines":
    from forecast_gym.commands.backtest import Machines
    from forecast_gym.world.pools import all_cores

    if workers and dask:
        raise click.UsageError("Give --workers or --dask, not both.")
    return Machines(workers or all_cores(), dask)


@command("Backtest")
@click.argument("file", type=FILE)
@click.option("--table", metavar="NAME", help="Load a model's inputs into this table.")
@click.option("--series", metavar="NAME", help="Load past outcomes of this series.")
@_list("--key", "keys", "COL,COL", "The columns that tell one row from another.")
@_column("--known-at", "When each row could be known. A date means its end.")
@click.option("--lag", callback=parsed(_lag), metavar="DELAY", help="Add this to that time, such as 3d.")
@_column("--recorded-at", "When its source recorded each row or revision.")
@_column("--until", "When each row stopped being true, if it did.")
@_column("--about", "The time that each row describes.")
@click.option("--kind", type=click.Choice(_KINDS), help="What the table is of, for the leak detectors.")
@_list("--columns", "columns", "COL,COL", "Keep only these, and the keys.")
@click.option("--withdraw", is_flag=True, help="Take the rows with these keys out of view.")
@click.option("--history", is_flag=True, help="Count rows as recorded when they were knowable, as in a first load.")
@click.option("--date-format", "formats", multiple=True, metavar="PATTERN", help="For strptime, such as %m/%d/%y.")
@click.option("--zone", callback=parsed(_zone), metavar="ZONE", help="Of times that name none. By default, UTC.")
def load(call: Invocation, file: Path, table: str | None, series: str | None, **given: Any) -> object:
    """Load dated inputs, or past outcomes, for models to read.

    \b
      forecast-gym load polls.csv --table polls --key poll_id --known-at published
      forecast-gym load results.csv --series margin --lag 45d
    """
    from datetime import UTC

    from forecast_gym.commands.load import Dating, Loading, load
    from forecast_gym.commands.load_outcomes import load_outcomes
    from forecast_gym.records.input_tables import Reading
    from forecast_gym.world.inputs import load_table

    reading = Reading(given.pop("formats"), given.pop("zone") or UTC)
    dating = Dating(given.pop("known_at"), given.pop("lag"), given.pop("recorded_at"), reading)
    keys, given["columns"] = options.columns(given.pop("keys")), options.columns(given["columns"])
    if (table is None) == (series is None):
        raise click.UsageError("Give --table NAME for inputs, or --series NAME for outcomes.")
    if series is not None and (extra := [name for name, value in given.items() if value]):
        raise click.UsageError(f"--{extra[0]} goes with --table.")
    gym, rows = call.gym(), load_table(file, [*keys, *filter(None, [dating.known_at, dating.recorded_at])])
    if series is not None:
        return load_outcomes(gym, rows, series, tuple(keys), dating)
    return load(gym, rows, Loading(table or "", keys, **given), dating)


@command("Backtest")
@click.argument("name")
@click.option("--as-of", required=True, callback=parsed(_moment), metavar="DATE", help="A time, a date's end, or now.")
@options.where
@click.option("--versions", is_flag=True, help="Also show a table's superseded rows.")
def read(call: Invocation, name: str, as_of: str, where: Any, versions: bool) -> object:
    """Print a table, or a series' outcomes, as it was known at a date.

    \b
      forecast-gym read admissions --as-of 2025-02-05 --where location=US
    """
    from forecast_gym.commands.read import read

    return Printed(
        read(call.gym(), name, as_of or None, where, versions=versions),
        lambda rows: click.echo(rows.as_csv(), nl=False),
    )


@command("Backtest")
@click.argument("file", type=FILE)
def study(call: Invocation, file: Path) -> object:
    """Register or amend a study: targets, cycles and a grid of dates.

    \b
      forecast-gym study elections.yaml
    """
    from forecast_gym.commands.studies import register_study

    return register_study(call.gym(), _typed(file), file)


@command("Backtest")
@click.argument("study")
@click.option("--model", "models", required=True, multiple=True, metavar="FILE.py:FUNCTION", help="One or more.")
@click.option("--design", type=click.Choice(_DESIGNS), default="rolling", show_default=True)
@_list("--cycles", "cycles", "A,B", "By default, all that are complete and not sealed.")
@click.option("--screen", type=click.IntRange(1, 2), metavar="1|2", help="Only this many, and keep the rest unseen.")
@click.option("--metrics", is_flag=True, help="Print every metric and every slice. JSON always has them.")
@_machine_options
def backtest(call: Invocation, study: str, models: tuple[str, ...], metrics: bool, **given: Any) -> object:
    """Walk a model through a study, given by its name or file. It spends holdout.

    \b
      forecast-gym backtest elections --model model.py:forecast --screen 2
      forecast-gym backtest elections.yaml --model "model.py:forecast(half_life=tune(3, 7, 14))"
    """
    from forecast_gym.cli.study_tables import print_backtests
    from forecast_gym.commands.backtest import Choice, backtest
    from forecast_gym.commands.studies import register_study

    choice = Choice(given["design"], [name for names in given["cycles"] for name in names], given["screen"])
    if sum(map(bool, (choice.cycles, choice.screen, choice.design == "terminal"))) > 1:
        raise click.UsageError("Each of --cycles, --screen and --design terminal chooses the cycles. Give one.")
    gym, machines, notes = call.gym(), _machines(given["workers"], given["dask"]), list[str]()
    if study.lower().endswith((".yaml", ".yml")):
        registered = register_study(gym, _typed(Path(study)), Path(study))
        study, notes = registered.study, [registered.message, *registered.notes] if registered.files else []
    report = backtest(gym, study, models, Path.cwd(), choice, machines)
    report.notes[:0] = notes
    return Printed(report, partial(print_backtests, verbose=metrics))


@command("Backtest")
@click.argument("study", required=False)
def holdout(call: Invocation, study: str | None) -> object:
    """Show which cycles are sealed, open for validation, or burned.

    \b
      forecast-gym holdout
    """
    from forecast_gym.cli.study_tables import print_holdout
    from forecast_gym.commands.studies import holdout_ledger

    return Printed(holdout_ledger(call.gym(), study), print_holdout)


@command("Backtest")
@click.argument("study")
@click.argument("cycle")
@click.option("--reason", required=True, help="Why. It is logged, and published.")
def unseal(call: Invocation, study: str, cycle: str, reason: str) -> object:
    """Open a sealed cycle, for good.

    \b
      forecast-gym unseal elections 2022 --reason "final test of the frozen model"
    """
    from forecast_gym.commands.studies import unseal

    return unseal(call.gym(), study, cycle, reason)


@command("Backtest")
@click.argument("study")
@click.argument("file", type=FILE)
def register(call: Invocation, study: str, file: Path) -> object:
    """Register a batch of challengers, before any is evaluated.

    \b
      forecast-gym register elections spring.yaml
    """
    from forecast_gym.commands.batches import register

    return register(call.gym(), study, _typed(file), file)


@command("Backtest")
@click.argument("study")
@click.argument("batch")
@click.option("--withdraw", multiple=True, metavar="NAME", help="Give up a challenger. It counts as a loser.")
@_machine_options
def gate(call: Invocation, study: str, batch: str, withdraw: tuple[str, ...], **given: Any) -> object:
    """Evaluate a registered batch, and decide every condition.

    \b
      forecast-gym gate elections spring
    """
    from forecast_gym.cli.study_tables import print_gate
    from forecast_gym.commands.batches import gate

    return Printed(gate(call.gym(), study, batch, withdraw, _machines(**given)), print_gate)


@command("Backtest")
@click.argument("study")
@click.argument("batch")
@click.argument("challenger")
@click.option("--review", default="", metavar="ID", help="The adversarial review that failed to break it. Required.")
def promote(call: Invocation, study: str, batch: str, challenger: str, review: str) -> object:
    """Decide again, and make a challenger its family's champion.

    \b
      forecast-gym promote elections spring house-effects --review R-17
    """
    from forecast_gym.commands.batches import promote

    return promote(call.gym(), study, batch, challenger, review)

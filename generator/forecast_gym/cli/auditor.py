"""Commands for scoring and checking."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forecast_gym.cli import options
from forecast_gym.cli.frame import FOLDER, PATH, Invocation, Printed, command

if TYPE_CHECKING:
    from forecast_gym.commands.record import Question, Scored

_GYM = click.argument("folder", required=False, type=FOLDER)


def _scored(call: Invocation, source: Path | None, given: dict[str, Any]) -> tuple["Scored", "Question"]:
    """From the gym here if there is no source."""
    from forecast_gym.commands.evaluate import evaluate
    from forecast_gym.commands.evaluate_table import Reading
    from forecast_gym.commands.record import Question, record
    from forecast_gym.records.paths import LEDGER
    from forecast_gym.records.times import END_OF_TIME

    question = Question(
        given["where"], options.columns(given["by"]), given.get("baseline"), given.get("calibration", False)
    )
    if source is None or (source / LEDGER).is_dir():
        return record(call.gym(source), given["as_of"] or END_OF_TIME), question
    reading = Reading(given["alpha"], dict(given["column"]), options.columns(given["key"]), given["categories"] or ())
    return evaluate(source, given["outcomes"], question, reading, given["as_of"], call.progress)


def _boards(call: Invocation, source: Path | None, given: dict[str, Any]) -> object:
    from forecast_gym.cli.boards import print_boards

    scored, question = _scored(call, source, given)
    return Printed(scored.boards(question), partial(print_boards, detailed=given["metrics"]))


@command("Score and check")
@_GYM
@options.board_options
def record(call: Invocation, folder: Path | None, **given: Any) -> object:
    """Print a gym's board, recomputed from its ledger.

    \b
      forecast-gym record --by horizon --where location!=US
    """
    return _boards(call, call.gym(folder).root, given)


@command("Score and check")
@click.argument("forecasts", type=PATH)
@options.table_options
@options.board_options
def evaluate(call: Invocation, forecasts: Path, **given: Any) -> object:
    """Print the board for a table or a hubverse folder, with no gym.

    \b
      forecast-gym evaluate forecasts.csv --outcomes outcomes.csv --alpha 1/5
      forecast-gym evaluate my-hub --where "target=wk inc flu hosp" --by horizon
      forecast-gym evaluate games.csv --column probability=prob1 --column outcome=won
    """
    return _boards(call, forecasts, given)


@command("Score and check")
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.argument("source", required=False, type=PATH)
@options.table_options
@options.where
@options.by
@options.as_of
def compare(call: Invocation, first: str, second: str, source: Path | None, **given: Any) -> object:
    """Give the paired evidence on two proposers.

    SOURCE is a gym, a hub or a table; by default, the gym here.

    \b
      forecast-gym compare elm fir --by horizon
    """
    from forecast_gym.cli.boards import print_comparisons

    scored, question = _scored(call, source, given)
    return Printed(scored.compare(first, second, question), print_comparisons)


@command("Score and check")
@_GYM
@click.option("--since", metavar="RECEIPT", help="A receipt, or a file that holds one, that the ledger must extend.")
def verify(call: Invocation, folder: Path | None, since: str | None) -> object:
    """Recheck the chain, and every token, seal, time, score and verdict.

    \b
      forecast-gym verify
      forecast-gym verify rain-gym --since receipt.txt
    """
    from forecast_gym.commands.verify import verify
    from forecast_gym.records.tables import decoded
    from forecast_gym.world.inputs import read_input

    held = decoded(read_input(Path(since)), since) if since and os.path.isfile(since) else since
    return verify(call.gym(folder), held)


@command("Score and check", trust=False)
def battery(call: Invocation) -> object:
    """Show every rule refusing, beside the nearest case it accepts.

    \b
      forecast-gym battery
    """
    from forecast_gym.battery import run_battery
    from forecast_gym.cli.boards import print_battery

    return Printed(run_battery(call.progress), print_battery)

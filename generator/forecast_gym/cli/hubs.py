"""Commands that carry a history into a gym from a hubverse folder, and out to one."""

from pathlib import Path
from typing import Any

import click

from forecast_gym.cli import options
from forecast_gym.cli.frame import FOLDER, NEW_PATH, Invocation, command


@command("Run a gym", trust=False)
@click.argument("hub", type=FOLDER)
@click.option("--out", required=True, type=NEW_PATH, metavar="GYM", help="A new folder.")
@options.outcomes
@options.as_of
@options.where
@options.baseline
@options.alpha
@click.option("--online", is_flag=True, help="Have later rounds witnessed and time-locked. The import stays offline.")
def import_hub(call: Invocation, hub: Path, out: Path, **given: Any) -> object:
    """Make a gym of a hubverse hub's history.

    \b
      forecast-gym import-hub my-hub --out my-gym
      forecast-gym import-hub my-hub --out my-gym --where "target=wk inc flu hosp" --as-of 2025-07-05
    """
    from forecast_gym.commands.import_hub import Importing, import_hub

    return import_hub(hub, out.resolve(), Importing(**given), call.progress)


@command("Score and check")
@click.argument("folder", required=False, type=FOLDER)
@click.option("--out", required=True, type=NEW_PATH, metavar="DIR", help="A new folder.")
def export(call: Invocation, folder: Path | None, out: Path) -> object:
    """Write a gym as a hubverse folder, with scores as CSV and Parquet.

    \b
      forecast-gym export --out ../my-hub
    """
    from forecast_gym.commands.export import export

    return export(call.gym(folder), out.resolve())

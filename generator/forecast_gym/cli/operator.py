"""Commands for running a gym."""

from pathlib import Path
from typing import Any

import click

from forecast_gym.cli import options
from forecast_gym.cli.completion import SHELLS, script
from forecast_gym.cli.frame import FILE, NEW_PATH, Invocation, Printed, cli, command, parsed

_KINDS = ("interval", "quantile", "sample", "median", "mean", "probability", "pmf", "cdf")


@command("Try it", trust=False)
@click.option(
    "--out", type=NEW_PATH, default="demo-gym", show_default=True, help="A new folder, or an earlier demo to replace."
)
def demo(call: Invocation, out: Path) -> object:
    """Replay eight years of El Niño forecasts, and build their site.

    \b
      forecast-gym demo --out demo-gym
    """
    from forecast_gym.cli.boards import print_boards
    from forecast_gym.commands.demo import demo

    return Printed(demo(out.resolve(), call.progress), print_boards)


@command("Try it", trust=False)
@click.argument("shell", type=click.Choice(SHELLS))
def completion(call: Invocation, shell: str) -> object:
    """Print the script that lets a shell complete this command.

    \b
      forecast-gym completion bash >> ~/.bashrc
      forecast-gym completion fish > ~/.config/fish/completions/forecast-gym.fish
    """
    return Printed({"shell": shell, "script": script(cli, shell)}, lambda own: click.echo(own["script"]))


@command("Run a gym", trust=False)
@click.argument("folder", type=NEW_PATH)
@click.option("--series", default="main", show_default=True, help="The name of its first series.")
@options.alpha
@click.option(
    "--keys",
    callback=parsed(options.listed),
    metavar="COL,COL",
    help="What names a target. By default, the first round's columns.",
)
@click.option(
    "--kind", "kinds", multiple=True, type=click.Choice(_KINDS), help="Allow only these; the first is ranked."
)
@click.option("--units", help="Such as mm.")
@click.option("--name", help="The gym's title. By default, the folder's name.")
@click.option("--offline", is_flag=True, help="No time-stamp authority and no time-lock.")
def init(call: Invocation, folder: Path, series: str, name: str | None, offline: bool, **fields: Any) -> object:
    """Make a gym: a git repository with a ledger, workflows and a verifier.

    \b
      forecast-gym init rain-gym --offline --series rain --alpha 1/4
    """
    from forecast_gym.commands.gym import Gym
    from forecast_gym.commands.init import init

    title = name or folder.resolve().name
    if not name and not title.isprintable():
        raise click.UsageError(f"The folder's name, {title!a}, is not text in this locale. Give the title with --name.")
    fields |= {"alpha": fields["alpha"] or "1/5", "admission": "binomial", "vintage": "first"}
    return init(Gym(folder.resolve()), title, series, fields, offline=offline)


@command("Run a gym", "open")
@click.argument("round_id", metavar="ROUND")
@click.argument("targets", type=FILE)
@click.option(
    "--closes", required=True, callback=parsed(options.closing_time), metavar="TIME", help="The deadline for commits."
)
@options.series
def open_round(call: Invocation, round_id: str, targets: Path, closes: str, series: str | None) -> object:
    """Open a round from a table of keys and times.

    \b
      forecast-gym open week-9 targets.csv --closes 2031-03-01T18:00:00Z
    """
    from forecast_gym.commands.gym import choose_series
    from forecast_gym.commands.open_round import open_round, plan_from
    from forecast_gym.world.inputs import load_table

    gym = call.gym()
    with gym.drafting() as entry:
        chosen = choose_series(entry.book.settings, series)
        return open_round(
            gym, entry, chosen, plan_from(load_table(targets, chosen.keys), entry, chosen, round_id, closes)
        )


@command("Run a gym")
@click.argument("outcomes", type=FILE)
@options.series
@click.option("--correct", metavar="REASON", help="Supersede what was recorded, under any vintage rule.")
@click.option("--void", metavar="REASON", help="Take these targets out of every score and record.")
@click.option("--history", is_flag=True, help="Also keep rows that no round asks about.")
def resolve(
    call: Invocation, outcomes: Path, series: str | None, correct: str | None, void: str | None, history: bool
) -> object:
    """Record outcomes from a table of keys, times and values.

    \b
      forecast-gym resolve outcomes.csv
      forecast-gym resolve fixed.csv --correct "the gauge was misread"
    """
    from forecast_gym.commands.gym import choose_series
    from forecast_gym.commands.resolve import resolve
    from forecast_gym.world.inputs import load_table

    if correct is not None and void is not None:
        raise click.UsageError("Give --correct or --void, not both.")
    gym, reason = call.gym(), void if correct is None else correct
    with gym.drafting() as entry:
        chosen = choose_series(entry.book.settings, series)
        return resolve(
            gym, entry, chosen, load_table(outcomes, chosen.keys), reason=reason, void=void is not None, history=history
        )


@command("Run a gym")
@click.option("--github", is_flag=True, help="Also land pull requests, push, and leave receipts.")
def sweep(call: Invocation, github: bool) -> object:
    """Log what waits and what is due, in one git revision.

    \b
      forecast-gym sweep
      forecast-gym sweep --github
    """
    if github:
        from forecast_gym.commands.sweep_github import sweep_github

        return sweep_github(call.gym())
    from forecast_gym.commands.sweep import sweep

    return sweep(call.gym())


@command("Run a gym")
@click.option("--out", type=NEW_PATH, help="Where to write it. By default, _site in the gym.")
def build(call: Invocation, out: Path | None) -> object:
    """Recompute the ledger and write its site.

    \b
      forecast-gym build --out public
    """
    from forecast_gym.commands.build import build

    gym = call.gym()
    return build(gym, out or gym.root / "_site")


@command("Run a gym")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
def serve(call: Invocation, port: int) -> None:
    """Build the site and serve it to this machine.

    \b
      forecast-gym serve --port 8080
    """
    from contextlib import suppress

    from forecast_gym.cli.output import show
    from forecast_gym.commands.build import build
    from forecast_gym.world.server import listen

    gym = call.gym()
    with listen(gym.root / "_site", port) as server, suppress(KeyboardInterrupt):
        built = build(gym, gym.root / "_site")
        built.message = f"Serving http://127.0.0.1:{server.server_port}/ until Ctrl-C."
        show(built, call.as_json)
        server.serve_forever()


@command("Run a gym")
def upgrade(call: Invocation) -> object:
    """Refresh the gym's workflows, generator and verify.py.

    \b
      forecast-gym upgrade
    """
    from forecast_gym.commands.init import upgrade

    return upgrade(call.gym())

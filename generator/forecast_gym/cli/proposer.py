"""Commands for entering a gym."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forecast_gym.cli import options
from forecast_gym.cli.frame import FILE, Command, Invocation, Printed, command

if TYPE_CHECKING:
    from forecast_gym.commands.enter import Entering
    from forecast_gym.commands.gym import Gym

_GITHUB_ID = click.IntRange(1, 2**53 - 1)


def _by_pull_request(gym: "Gym", local: bool, fork: str | None) -> bool:
    from forecast_gym.world.remotes import Remote

    remote = None if local else Remote.upstream(gym.repository)
    return bool(remote and (fork or remote.full_name))


@command("Enter one")
@click.argument("name")
@click.option("--attribution", help="Who stands behind it, and its method. By default, git's user.name.")
@click.option("--version", help="Declare a new version. After a deadmission, this starts probation.")
@click.option(
    "--github-id",
    multiple=True,
    type=_GITHUB_ID,
    metavar="ID",
    help="A GitHub account, by number, that may submit for it.",
)
@click.option("--drop-github-id", multiple=True, type=_GITHUB_ID, metavar="ID", help="One that no longer may.")
@options.local
@options.fork
def join(
    call: Invocation,
    name: str,
    attribution: str | None,
    version: str | None,
    github_id: tuple[int, ...],
    drop_github_id: tuple[int, ...],
    local: bool,
    fork: str | None,
) -> object:
    """Register a proposer; by pull request, if the gym is on GitHub.

    \b
      forecast-gym join elm --attribution "Elm Lab: quantile regression"
    """
    from forecast_gym.commands.join import Joining, join

    gym, joining = call.gym(), Joining(name, attribution, version, github_id, drop_github_id)
    if _by_pull_request(gym, local, fork):
        from forecast_gym.commands.submit import submit_join
        from forecast_gym.commands.upstream import Upstream

        return submit_join(Upstream(gym, fork), joining)
    with gym.drafting() as entry:
        return join(gym, entry, joining)


@command("Enter one")
@click.option("--as", "name", metavar="NAME", help="Show all of this proposer's commits.")
@click.option("--local", is_flag=True, help="Read this copy, without fetching the gym.")
def status(call: Invocation, name: str | None, local: bool) -> object:
    """Show what is open, what has landed and what is still to reveal.

    \b
      forecast-gym status --as elm
    """
    from forecast_gym.cli.status import print_status
    from forecast_gym.commands.status import status

    return Printed(status(call.gym(), name, local=local), print_status)


@command("Enter one")
@click.argument("round_id", metavar="ROUND")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A new file. By default, standard output.")
@click.option("--local", is_flag=True, help="Read this copy, without fetching the gym.")
def template(call: Invocation, round_id: str, out: Path | None, local: bool) -> object:
    """Write a round's table, for you to fill in.

    \b
      forecast-gym template week-9 > forecast.csv
    """
    from forecast_gym.commands.template import Template, template

    made = template(call.gym(), round_id, out, local=local)
    return Printed(made, lambda own: click.echo(own.csv.encode(), nl=False)) if isinstance(made, Template) else made


def _entry_arguments(function: Command) -> Command:
    """What to enter, which `seal` and `submit` take alike."""
    for parameter in (
        options.proposer,
        click.option("--open-rounds", is_flag=True, help="With --model: every open round that NAME has not entered."),
        click.option("--series", metavar="NAME", help="With --open-rounds: only this series' rounds."),
        click.option("--model", metavar="FILE.py:FUNCTION", help="Run this model, in place of a table."),
        click.argument("forecast", type=FILE, required=False),
        click.argument("round_id", metavar="[ROUND]", required=False),
    ):
        function = parameter(function)
    return function


@dataclass(frozen=True)
class _Entry:
    name: str
    round_id: str | None
    forecast: Path | None
    model: str | None
    open_rounds: bool
    series: str | None

    def __post_init__(self) -> None:
        if self.open_rounds == (self.round_id is not None):
            raise click.UsageError("Give either a ROUND or --open-rounds.")
        if (self.forecast is None) == (self.model is None):
            wanted = "--open-rounds needs --model." if self.open_rounds else "Give either a FORECAST or --model."
            raise click.UsageError(wanted)
        if self.series and not self.open_rounds:
            raise click.UsageError("--series goes with --open-rounds.")

    def entering(self, gym: "Gym") -> "Entering":
        from forecast_gym.commands.enter import Entering

        return Entering(gym, self.model or "", self.name, self.round_id, self.series)


@command("Enter one")
@_entry_arguments
@options.fork
def submit(call: Invocation, fork: str | None, **given: Any) -> object:
    """Validate and seal a forecast, and open its pull request.

    \b
      forecast-gym submit week-9 forecast.csv --as elm
      forecast-gym submit week-9 --model model.py:forecast --as elm
      forecast-gym submit --open-rounds --model model.py:forecast --as elm
    """
    wanted = _Entry(**given)
    if wanted.round_id is None or wanted.forecast is None:
        return wanted.entering(call.gym()).submit(fork)
    from forecast_gym.commands.submit import submit
    from forecast_gym.commands.upstream import Upstream
    from forecast_gym.world.inputs import load_table

    table = load_table(wanted.forecast)
    return submit(Upstream(call.gym(), fork), wanted.round_id, wanted.name, table)


@command("Enter one")
@_entry_arguments
def seal(call: Invocation, **given: Any) -> object:
    """Validate and seal a forecast, and leave its commit here.

    \b
      forecast-gym seal week-9 forecast.csv --as elm
      forecast-gym seal week-9 --model model.py:forecast --as elm
    """
    wanted = _Entry(**given)
    if wanted.round_id is None or wanted.forecast is None:
        return wanted.entering(call.gym()).seal()
    from forecast_gym.commands.seal import seal
    from forecast_gym.world.inputs import load_table

    gym, table = call.gym(), load_table(wanted.forecast)
    with gym.drafting() as entry:
        return seal(gym, entry, wanted.round_id, wanted.name, table)


@command("Enter one")
@click.argument("round_id", metavar="ROUND")
@options.proposer
@click.option("--file", type=FILE, help="The reveal, if another clone sealed it.")
@options.local
@options.fork
def reveal(call: Invocation, round_id: str, name: str, file: Path | None, local: bool, fork: str | None) -> object:
    """Reveal a forecast by hand, once its round has closed.

    \b
      forecast-gym reveal week-9 --as elm
    """
    from forecast_gym.commands.reveal import reveal
    from forecast_gym.world.inputs import read_input

    gym, data = call.gym(), read_input(file) if file else None
    if _by_pull_request(gym, local, fork):
        from forecast_gym.commands.submit import submit_reveal
        from forecast_gym.commands.upstream import Upstream

        return submit_reveal(Upstream(gym, fork), round_id, name, data)
    with gym.drafting() as entry:
        return reveal(gym, entry, round_id, name, data)


@command("Enter one")
@click.option("--base", required=True, metavar="REF", help="The gym's default branch.")
@click.option("--head", required=True, metavar="REF", help="The submission.")
@click.option(
    "--author-id", type=_GITHUB_ID, metavar="ID", help="Its author's GitHub id. In Actions, taken from the event."
)
def check(call: Invocation, base: str, head: str, author_id: int | None) -> object:
    """Judge a branch as the sweep would, reporting every problem.

    \b
      forecast-gym check --base origin/main --head my-entry
    """
    from forecast_gym.commands.check import check

    return check(call.gym(), base, head, author_id)

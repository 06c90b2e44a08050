"""The command that prints a public post."""

from typing import TYPE_CHECKING

import click

from forecast_gym.cli import options
from forecast_gym.cli.frame import Invocation, Printed, command

if TYPE_CHECKING:
    from forecast_gym.commands.announce import Announcement
    from forecast_gym.verdicts.selection import Condition


@command("Score and check")
@click.argument("name", required=False)
@click.option("--series", metavar="NAME", help="By default, the one in which the proposer revealed last.")
@options.where
@options.as_of
def announce(
    call: Invocation, name: str | None, series: str | None, where: list["Condition"], as_of: str | None
) -> object:
    """Print a proposer's newest revealed forecast as a short post.

    It fits in 280 characters, and has an evidence band only if the record supports one. A band is not a
    probability. NAME may be left out for a gym's only proposer, or for house-ensemble.

    \b
      forecast-gym announce elm --where location=oslo
    """
    from forecast_gym.commands.announce import announce
    from forecast_gym.records.times import END_OF_TIME

    return Printed(announce(call.gym(), name, series, as_of or END_OF_TIME, where), _print_post)


def _print_post(made: "Announcement") -> None:
    """Standard output is the post alone, ready to be piped."""
    click.echo(made.post)
    for reason in () if made.forecast_confidence.label else made.forecast_confidence.explanation[:1]:
        click.echo(reason, err=True)

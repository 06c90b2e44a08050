"""Options that several commands take, and how their text is read."""

from typing import TYPE_CHECKING

import click

from forecast_gym.cli.frame import PATH, Command, parsed

if TYPE_CHECKING:
    from forecast_gym.verdicts.selection import Condition


def _alpha(text: str) -> str:
    from forecast_gym.records.typed_values import typed_share

    return str(typed_share(text))


def _condition(text: str) -> "Condition":
    from forecast_gym.verdicts.selection import Condition

    return Condition.parse(text)


def _as_of(text: str) -> str:
    from forecast_gym.records.spellings import as_of_time

    return as_of_time(text)


def _column(text: str) -> str:
    from forecast_gym.records.names import column_name

    return column_name(text)


def _mapping(text: str) -> tuple[str, str]:
    ours, equals, theirs = text.partition("=")
    if not (ours and equals and theirs):
        raise ValueError(f"{text!r} is not like probability=prob1")
    return _column(ours), _column(theirs)


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def columns(given: list[list[str]]) -> list[str]:
    return [_column(name) for names in given for name in names]


def closing_time(text: str) -> str:
    from forecast_gym.records.spellings import Dates
    from forecast_gym.records.times import time_of

    moment = Dates().parse(text)
    if moment.tzinfo is None:
        raise ValueError(f"{text!r} names no time zone; write it like 2031-03-01T18:00:00Z or 2031-03-01T19:00+01:00")
    return time_of(moment)


alpha = click.option("--alpha", callback=parsed(_alpha), metavar="RATE", help="The intervals' miss rate: 1/5 for 80%.")
as_of = click.option(
    "--as-of",
    callback=parsed(_as_of),
    metavar="DATE",
    help="Use only what was known by then (a date means its end, UTC).",
)
baseline = click.option("--baseline", metavar="NAME", help="The proposer whose relative skill is 1.")
by = click.option(
    "--by",
    multiple=True,
    callback=parsed(listed),
    metavar="COL",
    help="A board for each value: a key, round, year, quarter, month or week.",
)
outcomes = click.option("--outcomes", type=PATH, help="A table of outcomes. A hub's own target data is the default.")
proposer = click.option("--as", "name", required=True, metavar="NAME", help="The proposer.")
series = click.option("--series", metavar="NAME", help="Needed if the gym has several.")
where = click.option(
    "--where", multiple=True, callback=parsed(_condition), metavar="COL=A,B", help="Keep these; with != drop them."
)
local = click.option("--local", is_flag=True, help="Leave the file here for a sweep, even if the gym is on GitHub.")
fork = click.option("--fork", metavar="REMOTE", help="The git remote to push the branch to.")


def board_options(function: Command) -> Command:
    metrics = click.option(
        "--metrics", is_flag=True, help="Print every metric with its standard error. JSON always has them."
    )
    curves = click.option("--calibration", is_flag=True, help="Add calibration curves with bands, and the PIT.")
    return where(by(baseline(as_of(metrics(curves(function))))))


def table_options(function: Command) -> Command:
    column = click.option(
        "--column",
        multiple=True,
        callback=parsed(_mapping),
        metavar="OURS=YOURS",
        help="Read a column under another name, as in probability=prob1.",
    )
    key = click.option(
        "--key", multiple=True, callback=parsed(listed), metavar="COL", help="The columns that name a target."
    )
    ordered = click.option("--categories", callback=parsed(listed), metavar="A,B,C", help="The categories, in order.")
    return outcomes(alpha(column(key(ordered(function)))))

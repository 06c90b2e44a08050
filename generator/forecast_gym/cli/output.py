"""Print a report: as one JSON document, or for a person. Users' text is never markup or a control sequence."""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click
import msgspec

from forecast_gym.commands.reports import Report, reasons_block
from forecast_gym.records.canonical import to_csv
from forecast_gym.records.names import counted, inert, printable, printable_line
from forecast_gym.records.refusals import Refusal
from forecast_gym.world import actions

if TYPE_CHECKING:
    from forecast_gym.commands.status import Status

_MOST_REFUSALS = 50


class Failure(msgspec.Struct):
    refusals: list[Refusal]


def show(report: Any, as_json: bool) -> None:
    refusals: list[Refusal] = getattr(report, "refusals", [])
    # By name, so that printing one kind of report does not import every command.
    kind = type(report).__name__
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(report), indent=2, allow_nan=False))
    elif kind == "Template":
        click.echo(report.csv.encode(), nl=False)
    elif kind == "Rows":
        table = [report.columns, *([inert(row[column]) for column in report.columns] for row in report.rows)]
        click.echo(to_csv(table), nl=False)
    elif kind in ("Backtests", "Verbose", "HoldoutLedger", "Gated"):
        from forecast_gym.cli.study_tables import show_study

        show_study(report)
    elif isinstance(report, Report):
        _say([report.message, *report.notes])
    elif kind == "Status":
        _say(list(_status_lines(report)))
    elif not isinstance(report, Failure):
        from forecast_gym.cli.boards import show_tables

        show_tables(report)
    if not as_json:
        for refusal in refusals[:_MOST_REFUSALS]:
            place = f"{refusal.where}: " if refusal.where else ""
            _say([f"Refused: {place}{refusal.code}", f"  {refusal.problem}", f"  {refusal.remedy}"], err=True)
        if len(refusals) > _MOST_REFUSALS:
            _say([f"...and {len(refusals) - _MOST_REFUSALS:,} more, which --json lists."], err=True)
    if actions.is_running() and isinstance(report, Report | Failure):
        _tell_actions(report, refusals, as_json)
    sys.stdout.flush()


def _say(lines: Sequence[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(printable_line(line), err=err)


def _tell_actions(report: Report | Failure, refusals: Sequence[Refusal], as_json: bool) -> None:
    """Annotations, of which GitHub shows ten, and a summary that has the rest."""
    for refusal in refusals:
        file, _, line = refusal.where.partition(":")
        fields = {"title": refusal.code, "file": file, "line": line if line.isdigit() else ""}
        escaped = (
            f"{name}={_escaped(text).replace(':', '%3A').replace(',', '%2C')}" for name, text in fields.items() if text
        )
        click.echo(f"::error {','.join(escaped)}::{_escaped(f'{refusal.problem} {refusal.remedy}')}", err=as_json)
    lines = [report.message, *report.notes] if isinstance(report, Report) else ["Refused."]
    actions.add_to_summary(
        "\n".join(["### Forecast Gym", "", *(f"    {printable(line)}" for line in lines), "", reasons_block(refusals)])
    )


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")


def _status_lines(status: "Status") -> Iterator[str]:
    yield from status.notes
    yield "Open rounds:" if status.open_rounds else "No round is open."
    for round_ in status.open_rounds:
        sealed = f"sealed by {', '.join(round_.sealed_by)}" if round_.sealed_by else "no commits yet"
        yield f"  {round_.id}: {counted(round_.targets, 'target')} of {round_.series}, closes {round_.closes}, {sealed}"
    yield from ["Commits:"] if status.commits else []
    for entered in status.commits:
        by_hand = entered.state in ("landed", "to reveal")
        yield f"  {entered.commit}: {entered.state}{f'; reveal by hand before {entered.reveal_by}' if by_hand else ''}"
    yield from ["Waiting for a sweep:"] if status.waiting else []
    yield from (f"  {path}" for path in status.waiting)

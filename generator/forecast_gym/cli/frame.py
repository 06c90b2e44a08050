"""What every command shares: --json, --trust, finding the gym, progress, and turning refusals into exit 1."""

import functools
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from forecast_gym.commands.gym import Gym

Command = Callable[..., Any]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
PATH = click.Path(exists=True, path_type=Path)
NEW_PATH = click.Path(path_type=Path)

_SECTIONS: dict[str, list[str]] = {"Try it": [], "Run a gym": [], "Enter one": [], "Score and check": [], "Backtest": []}


class _Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in (section for section in _SECTIONS.items() if section[1]):
            with formatter.section(title):
                formatter.write_dl([(f"{name:<10}", self.commands[name].get_short_help_str(70)) for name in names])


@click.group(cls=_Sectioned, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("-C", "folder", type=click.Path(exists=True, file_okay=False), help="Run as if started in this folder.")
@click.version_option(package_name="forecast-gym")
def cli(folder: str | None) -> None:
    """A forecasting competition that lives in a git repository, and that a stranger can check.

    \b
      forecast-gym demo
      forecast-gym evaluate forecasts.csv --outcomes outcomes.csv
      forecast-gym init rain-gym --series rain
    """
    if folder:
        os.chdir(folder)


class Invocation:
    """One run of one command."""

    def __init__(self, trusted: tuple[Path, ...], as_json: bool, stack: ExitStack) -> None:
        self._trusted, self.as_json, self._stack = trusted, as_json, stack
        self._report: Callable[[str, int, int], None] | None = None

    def gym(self, start: Path | None = None) -> "Gym":
        from forecast_gym.commands.gym import Gym
        from forecast_gym.world.inputs import load_trust

        return Gym.find(start or Path.cwd(), load_trust(self._trusted), self.progress)

    def progress(self, task: str, done: int, total: int) -> None:
        from forecast_gym.cli.progress import reporter

        self._report = self._report or self._stack.enter_context(reporter())
        self._report(task, done, total)


def command(section: str, name: str | None = None, *, trust: bool = True) -> Callable[[Command], click.Command]:
    """The function takes an Invocation and its options, and returns a report."""

    def register(function: Command) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, trusted: tuple[Path, ...] = (), **options: object) -> None:
            from forecast_gym.cli.output import Failure, show
            from forecast_gym.records.refusals import Refused, refused

            try:
                with ExitStack() as stack:
                    report = function(Invocation(trusted, as_json, stack), **options)
            except Refused as error:
                report = Failure([refusal.at(f"forecast-gym {made.name}") for refusal in error.refusals])
            except BrokenPipeError:
                raise
            except OSError as error:
                remedy = "Free some space or fix the permissions, and run the command again."
                report = Failure(
                    refused("file-error", f"{error.strerror or error}.", remedy, str(error.filename or "")).refusals
                )
            if report is not None:
                show(report, as_json)
            sys.exit(1 if getattr(report, "refusals", None) else 0)

        made = cli.command(name or function.__name__.replace("_", "-"))(run)
        if trust:
            about = "Also trust this time-stamp root (PEM) or drand chain (JSON). Or set FORECAST_GYM_TRUST."
            made.params.append(click.Option(["--trust", "trusted"], type=FILE, multiple=True, help=about))
        made.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."))
        _SECTIONS[section].append(made.name or "")
        return made

    return register


def parsed(parse: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, Any], object]:
    """A callback that turns a parser's ValueError into a usage error."""

    def convert(context: click.Context, parameter: click.Parameter, given: str | tuple[str, ...] | None) -> object:
        try:
            return (
                None if given is None else [parse(text) for text in given] if isinstance(given, tuple) else parse(given)
            )
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return convert

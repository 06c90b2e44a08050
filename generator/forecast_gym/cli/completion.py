"""Shell completion. click completes commands, options and paths; this adds a gym's rounds and proposers."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

SHELLS = ("bash", "zsh", "fish")
_FOLDERS = {
    "round_id": "rounds",
    "--as": "proposers",
    "--baseline": "proposers",
    "first": "proposers",
    "second": "proposers",
}


def script(group: click.Command, shell: str) -> str:
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind is not None
    return kind(group, {}, "forecast-gym", "_FORECAST_GYM_COMPLETE").source()


def complete_names(command: click.Command) -> None:
    for parameter in command.params:
        if folder := _FOLDERS.get(parameter.opts[0]):
            parameter.shell_complete = partial(_names, folder)  # type: ignore[method-assign]


def _names(folder: str, context: click.Context, typed: str) -> "list[CompletionItem]":
    """From the ledger's folders alone, since a key press cannot wait for a replay."""
    from click.shell_completion import CompletionItem

    from forecast_gym.records.paths import LEDGER

    start = Path(context.find_root().params.get("folder") or ".").resolve()
    found = next((own for root in (start, *start.parents) if (own := root / LEDGER / folder).is_dir()), None)
    names = sorted(child.name for child in found.iterdir() if child.is_dir()) if found else []
    return [CompletionItem(name) for name in names if name.startswith(typed)]

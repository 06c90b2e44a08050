"""HOLDOUT_LEDGER.md, which the sweep writes beside the ledger whenever a study's record changes."""

import re
from collections.abc import Iterable

from forecast_gym.book.index import Book
from forecast_gym.records import paths
from forecast_gym.records.experiments import MAX_SPECIFICATIONS
from forecast_gym.records.names import printable
from forecast_gym.verdicts.holdout import Holdout, holdout

PAGE = "HOLDOUT_LEDGER.md"


def _text(cell: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#!@$])", r"\\\1", printable("" if cell is None else str(cell)))


def holdout_markdown(studies: Iterable[Holdout]) -> str:
    lines = [
        "# Holdout ledger",
        "",
        "Generated from `ledger/experiments/`, so an edit here is lost. A cycle that more than "
        f"{MAX_SPECIFICATIONS} specifications have been evaluated on is burned, and cannot be cited.",
    ]
    for study in studies:
        lines += ["", f"## {_text(study.study)}", "", study.summary, ""]
        lines += ["| Cycle | Status | Specifications | Looks | First evaluated | Unsealed | Reason |", "|---" * 7 + "|"]
        for own in study.cycles:
            cells = own.name, own.status, own.specifications, own.looks, own.first_evaluated, own.unsealed, own.reason
            lines.append(f"| {' | '.join(map(_text, cells))} |")
    return "\n".join([*lines, ""])


def holdout_page(book: Book, logged: Iterable[str]) -> dict[str, bytes]:
    """The page, if any of these new files changes it."""
    if not any(paths.place(path).kind == "experiment" for path in logged):
        return {}
    return {PAGE: holdout_markdown(holdout(state) for _, state in sorted(book.studies.items())).encode()}

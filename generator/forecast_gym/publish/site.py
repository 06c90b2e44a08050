"""Gather what the site shows, then render it. The same ledger gives the same bytes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import jinja2
import markdown
import nh3
from markupsafe import Markup

from forecast_gym.book.state import Logged, Sealed
from forecast_gym.book.view import View
from forecast_gym.publish import wording
from forecast_gym.publish.charts import calibration_chart
from forecast_gym.records import paths
from forecast_gym.records.canonical import to_json
from forecast_gym.records.refusals import refused
from forecast_gym.records.tables import decoded
from forecast_gym.verdicts.board import Board, Standing, board
from forecast_gym.verdicts.calibration import Point
from forecast_gym.verdicts.contests import contests
from forecast_gym.verdicts.fields import gym_fields

MARKER = "head.json"
ENTRIES_A_PAGE = 50
RECENT_COMMITS = 12
CHARTED_BOARDS = 12

File = tuple[str, bytes]


class Figure(NamedTuple):
    path: str
    title: str
    finding: str


def site_files(
    view: View, receipt: str, theme: Mapping[str, bytes], verifier: bytes, progress: Callable[[str, int, int], None]
) -> Iterator[File]:
    boards = [board(contest, with_calibration=True) for field in gym_fields(view) for contest in contests(field)]
    log, proposers = view.log(), view.proposers()
    commits: dict[str, list[Sealed]] = {name: [] for name in proposers}
    for state in view.rounds():
        for sealed in view.commits(state):
            commits[sealed.proposer].append(sealed)
    pages = _Pages(theme, view, receipt)
    yield from ((path, data) for path, data in theme.items() if path.startswith("static/"))
    yield MARKER, to_json({"receipt": receipt, "entries": len(log), "grade": view.grade})
    yield "board.json", to_json({"boards": boards})
    yield "verify.py", verifier
    yield pages.render("index.html", "board.html", boards=boards)
    for path, text in pages.markdown_pages.items():
        yield pages.render(path, "page.html", title=pages.titles[path], body=as_html(text))
    for done, (name, proposer) in enumerate(proposers.items()):
        progress("Drawing charts", done, len(proposers))
        sections: list[tuple[Board, Standing, list[Figure]]] = []
        for number, own in enumerate(boards, 1):
            for row in (row for row in own.proposers if row.name == name):
                drawn = list(_figures(own, row, f"charts/{name}-{number}")) if len(sections) < CHARTED_BOARDS else []
                yield from ((figure.path, data) for figure, data in drawn)
                sections.append((own, row, [figure for figure, _ in drawn]))
        recent = commits[name][::-1][:RECENT_COMMITS]
        yield pages.render(
            f"proposers/{name}.html",
            "proposer.html",
            proposer=proposer,
            sections=sections,
            commits=recent,
            total=len(commits[name]),
        )
    yield from _ledger_pages(pages, log)


def as_html(text: str) -> Markup:
    """Markdown, with nothing left that runs or loads."""
    return Markup(
        nh3.clean(markdown.markdown(text, extensions=["tables", "fenced_code"]), tags=nh3.ALLOWED_TAGS - {"img"})
    )


def entry_link(number: int) -> str:
    """Pages fill from the first entry, so an entry's address never changes."""
    return f"ledger/{(number - 1) // ENTRIES_A_PAGE + 1}.html#entry-{number}"


class _Pages:
    def __init__(self, theme: Mapping[str, bytes], view: View, receipt: str) -> None:
        def texts(folder: str) -> dict[str, str]:
            return {
                path.removeprefix(folder): decoded(data, f"site/{path}")
                for path, data in theme.items()
                if path.startswith(folder)
            }

        self.markdown_pages = {
            name.removesuffix(".md") + ".html": text for name, text in texts("pages/").items() if name.endswith(".md")
        }
        self.titles = {
            path: text.strip().partition("\n")[0].lstrip("# ") or path for path, text in self.markdown_pages.items()
        }
        self._templates = jinja2.Environment(
            loader=jinja2.DictLoader(texts("templates/")),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters |= {"figure": wording.figure, "percentage": wording.percentage, "markdown": as_html}
        self._templates.globals |= {
            "gym": view.settings,
            "grade": view.grade,
            "receipt": receipt,
            "words": wording,
            "pages": self.titles,
            "entry_link": entry_link,
        }

    def render(self, path: str, template: str, **context: object) -> File:
        try:
            return path, self._templates.get_template(template).render(
                here=path, root="../" * path.count("/"), **context
            ).encode()
        except jinja2.TemplateError as error:
            name, line = getattr(error, "name", None) or template, getattr(error, "lineno", 1)
            raise refused(
                "bad-template", f"{error}.", "Correct the template, or delete it.", f"site/templates/{name}:{line}"
            ) from error


def _figures(own: Board, row: Standing, stem: str) -> Iterator[tuple[Figure, bytes]]:
    if row.calibration is None:
        return
    if points := row.calibration.coverage:
        figure = Figure(
            f"{stem}-coverage.svg",
            "Do its intervals hold what they claim?",
            _finding(points, "Its {claimed} intervals held {observed} of outcomes"),
        )
        yield figure, calibration_chart(points, "Claimed coverage", "Outcomes inside the interval")
    if (points := row.calibration.reliability) and own.kind in ("probability", "pmf", "cdf"):
        figure = Figure(
            f"{stem}-reliability.svg",
            "Do things happen as often as it says?",
            _finding(points, "What it gave {claimed} happened {observed} of the time"),
        )
        yield figure, calibration_chart(points, "Stated probability", "How often it happened")
    elif points:
        figure = Figure(
            f"{stem}-reliability.svg",
            "Does it lean high or low?",
            _finding(points, "{observed} of outcomes were at or below its {claimed} quantile"),
        )
        yield figure, calibration_chart(points, "Quantile level", "Outcomes at or below it")


def _finding(points: Sequence[Point], sentence: str) -> str:
    worst = max(points, key=lambda point: abs(point.observed - point.claimed))
    said = sentence.format(claimed=f"{100 * worst.claimed:.3g}%", observed=wording.percentage(worst.observed))
    return f"{said}{', its largest gap' if len(points) > 1 else ''}."


def _ledger_pages(pages: _Pages, log: Sequence[Logged]) -> Iterator[File]:
    chunks = [log[start : start + ENTRIES_A_PAGE] for start in range(0, len(log), ENTRIES_A_PAGE)]
    shared = {"count": len(chunks), "size": ENTRIES_A_PAGE, "total": len(log), "contents": paths.contents}
    yield pages.render("ledger/index.html", "ledger.html", entries=log[::-1][:ENTRIES_A_PAGE], page=None, **shared)
    for number, chunk in enumerate(chunks, 1):
        yield pages.render(f"ledger/{number}.html", "ledger.html", entries=chunk[::-1], page=number, **shared)

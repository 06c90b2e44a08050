"""Gather what the site shows, then render it. The same ledger gives the same bytes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from forecast_gym.book.state import Logged
from forecast_gym.book.view import View
from forecast_gym.publish import rankings, rounds, routes
from forecast_gym.publish.charts import Kit, delivery
from forecast_gym.publish.downloads import board_table, ledger_tables
from forecast_gym.publish.feed import feed
from forecast_gym.publish.gists import Gists
from forecast_gym.publish.links import Links
from forecast_gym.publish.open_rounds import open_rounds_document
from forecast_gym.publish.proposers import Proposers, band_on
from forecast_gym.publish.routes import File
from forecast_gym.publish.series import Charted, SeriesPage, series_pages
from forecast_gym.publish.studies import study_pages
from forecast_gym.publish.theme import Theme
from forecast_gym.records import paths
from forecast_gym.records.canonical import sha256, to_json
from forecast_gym.records.names import counted
from forecast_gym.rules.replay import Progress
from forecast_gym.verdicts.bands import NOT_A_PROBABILITY
from forecast_gym.verdicts.evidence import Reader
from forecast_gym.verdicts.outlooks import Outlook, outlooks


@dataclass(frozen=True)
class Sources:
    view: View
    receipt: str
    # The bytes of a logged file, and the forecasts in a commit's reveal.
    read: Callable[[str], bytes]
    answers: Reader
    theme: Mapping[str, bytes]
    kit: Kit
    verifier: bytes
    # The battery's report, which only the Verify page's template reads.
    battery: object
    tokens: int


class _FromReveals(NamedTuple):
    links: Links
    evidence: dict[str, Outlook]
    charted: dict[str, Charted | None]


Write = Callable[[str, bytes], None]
Aside = Callable[[Callable[[], _FromReveals]], AbstractContextManager[Callable[[], _FromReveals]]]


def write_site(sources: Sources, write: Write, aside: Aside, progress: Progress) -> int:
    """Returns the number of pages. It refuses after the last file if a link is broken, so publish none until then.

    `aside` starts some work and gives a function that waits for it. All that reads reveals is done so, which
    is about half of a large site.
    """
    view, log, links = sources.view, sources.view.log(), Links()
    keep, series = partial(_keep, links, write), series_pages(view)
    shared = {"gym": view.settings, "grade": view.grade, "receipt": sources.receipt, "head": log[-1] if log else None}
    theme = Theme(sources.theme, sources.kit, shared | {"all_series": series, "not_a_probability": NOT_A_PROBABILITY})
    with aside(partial(_from_reveals, sources, theme, series, write)) as wait:
        in_ledger_order = rankings.rankings(view)
        ranked = rankings.in_order_of_interest(in_ledger_order)
        proposers, tables = Proposers(theme, view, ranked, sources.read), list(ledger_tables(view, series.values()))
        proposers.draw(progress)
        keep(theme.static)
        keep(_documents(sources, in_ledger_order))
        keep(proposers.calibration_pages())
        keep(rounds.round_lists(theme, view))
        keep(_ledger_pages(theme, log))
        keep(study_pages(theme, view))
        keep(_verify_page(theme, sources))
        theirs, evidence, charted = wait()
    links.join(theirs)
    theme.share(band_on=partial(band_on, evidence), folder_of=partial(routes.proposer_folder, evidence))
    keep(_board_pages(theme, view, ranked))
    keep(_series_pages(theme, series.values(), ranked, charted))
    keep(proposers.pages(evidence))
    tables.insert(0, board_table(in_ledger_order, evidence))
    keep((table.path, table.data) for table in tables)
    keep([theme.render("downloads.html", "downloads.html", tables=tables)])
    for path, page in theme.pages.items():
        keep([theme.render(path, "page.html", title=page.title, body=page.body)])
    keep(sources.kit.scripts(theme.drawn))
    links.check()
    return links.pages


def _keep(links: Links, write: Write, files: Iterable[File]) -> None:
    for path, data in files:
        links.note(path, data)
        write(path, data)


def _from_reveals(sources: Sources, theme: Theme, series: Mapping[str, SeriesPage], write: Write) -> _FromReveals:
    """This draws no chart: the engine that does so does not survive a fork."""
    links, gists, charted = Links(), Gists(sources.view, sources.answers), {}
    _keep(links, write, rounds.round_pages(theme, sources.view, sources.read, series, gists))
    for name, page in series.items():
        charted[name], files = page.chart()
        _keep(links, write, files)
    return _FromReveals(links, outlooks(sources.view, gists.answers), charted)


def _documents(sources: Sources, ranked: Sequence[rankings.Ranking]) -> Iterator[File]:
    view = sources.view
    yield routes.MARKER, to_json({"receipt": sources.receipt, "entries": len(view.log()), "grade": view.grade})
    yield "board.json", to_json({"boards": [own.board for own in ranked]})
    yield "rounds.json", to_json(open_rounds_document(view))
    yield "feed.xml", feed(view, sources.receipt.partition(":")[0])


def _board_pages(theme: Theme, view: View, ranked: Sequence[rankings.Ranking]) -> Iterator[File]:
    render = partial(
        theme.render,
        template="ranking.html",
        boards=[own.board for own in ranked],
        rankings=ranked[: rankings.MENU_BOARDS],
        open=[state for state in view.rounds() if rounds.is_open(state)],
        headline=rankings.headline,
        is_tied=rankings.is_tied,
        ruler_of=rankings.Ruler,
    )
    yield render("index.html", template="board.html", ranking=ranked[0] if ranked else None, part=None)
    for own in ranked:
        yield render(own.path, ranking=own, part=None)
        yield from (render(part.path, ranking=own, part=part) for part in (*own.horizons, *own.periods))


def _series_pages(
    theme: Theme, pages: Iterable[SeriesPage], ranked: Sequence[rankings.Ranking], charted: Mapping[str, Charted | None]
) -> Iterator[File]:
    leading = ranked[0].board.series if ranked else None
    in_order = sorted(pages, key=lambda page: page.series.name != leading)
    for page in in_order:
        addresses = [page.path, *(["series.html"] if page is in_order[0] else [])]
        yield from page.pages(theme, addresses, ranked, charted[page.series.name])
    if not in_order:
        yield theme.render("series.html", "series.html", page=None)


def _ledger_pages(theme: Theme, log: Sequence[Logged]) -> Iterator[File]:
    size = routes.ENTRIES_A_PAGE

    def page_about(path: str) -> str | None:
        place = paths.place(path)
        if place.kind in ("round", "rulings", "scores", "beacon"):
            return routes.round_page(place.round)
        if place.kind in ("commit", "envelope", "reveal"):
            return routes.receipt_of(place.round, place.proposer, place.seq)
        if place.kind in ("proposer", "verdicts"):
            return routes.proposer(place.proposer)
        return "experiments.html" if place.kind == "experiment" else None

    chunks = [log[start : start + size] for start in range(0, len(log), size)]
    render = partial(
        theme.render,
        template="ledger.html",
        count=len(chunks),
        size=size,
        total=len(log),
        contents=_contents,
        page_about=page_about,
    )
    yield render("ledger/index.html", entries=log[::-1][:size], page=None)
    yield from (render(f"ledger/{n}.html", entries=chunk[::-1], page=n) for n, chunk in enumerate(chunks, 1))


def _contents(added: Iterable[str]) -> str:
    files = list(added)
    return paths.contents(files) or counted(len(files), "file")


def _verify_page(theme: Theme, sources: Sources) -> Iterator[File]:
    commits = [sealed for state in sources.view.rounds() for sealed in state.commits]
    known = [
        [sealed.round.sha256[:16], sealed.commit.id, sealed.commit.sha256, sealed.moment.entry] for sealed in commits
    ]
    counts = {"commits": len(commits), "scores": sum(len(sources.view.results(sealed)) for sealed in commits)}
    yield "verify.py", sources.verifier
    yield delivery("static/commits.js", known)
    yield theme.render(
        "verify.html",
        "verify.html",
        battery=sources.battery,
        script_hash=sha256(sources.verifier),
        counts=counts | {"tokens": sources.tokens},
    )

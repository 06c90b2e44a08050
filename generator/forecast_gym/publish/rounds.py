"""What is open, every past round, and each commit's receipt."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from forecast_gym.book.state import RoundState, Sealed
from forecast_gym.book.view import View
from forecast_gym.models.absences import absences
from forecast_gym.publish import routes, wording
from forecast_gym.publish.gists import Gists
from forecast_gym.publish.receipts import asked_in, receipt_page
from forecast_gym.publish.revealed import Revealed
from forecast_gym.publish.series import SeriesPage
from forecast_gym.publish.theme import Theme

SHOWN_TARGETS = 250


class Entered(NamedTuple):
    sealed: Sealed
    # For each kind of score: its name, how many, and their mean.
    scores: list[tuple[str, int, float]]


def is_open(state: RoundState) -> bool:
    """As of the newest entry: a site has no clock."""
    return not state.closed and not state.record.imported


def stage(view: View, state: RoundState) -> str:
    if is_open(state):
        return "open"
    commits = view.commits(state)
    if not commits:
        return "no entries"
    if not all(sealed.ruling for sealed in commits):
        return "awaiting reveals"
    known = sum(value is not None for value in max((sealed.settled for sealed in commits), key=len))
    return "scored" if known == len(state.targets) else "partly scored" if known else "awaiting outcomes"


def round_lists(theme: Theme, view: View) -> Iterator[routes.File]:
    every = view.rounds()
    past = [(state, stage(view, state)) for state in every if not is_open(state)]
    size = routes.ROUNDS_A_PAGE
    shared = {"count": -(-len(past) // size), "size": size, "total": len(past)}
    opened = [state for state in every if is_open(state)]
    yield theme.render("rounds.html", "rounds.html", open=opened, past=past[::-1][:size], page=None, **shared)
    for number, start in enumerate(range(0, len(past) if len(past) > size else 0, size), 1):
        chunk = past[start : start + size][::-1]
        yield theme.render(f"past-rounds/{number}.html", "rounds.html", open=[], past=chunk, page=number, **shared)


def round_pages(
    theme: Theme, view: View, read: Callable[[str], bytes], series: Mapping[str, SeriesPage], gists: Gists
) -> Iterator[routes.File]:
    entries = {added.path: logged.entry.number for logged in view.log() for added in logged.entry.files}
    for state in view.rounds():
        asked, page = asked_in(view, state, entries), series[state.record.series.name]
        answered = {}
        for sealed in state.commits:
            revealed = Revealed(read, sealed) if sealed.revealed else None
            yield receipt_page(theme, view, sealed, revealed, asked)
            if revealed:
                page.add(state, sealed.proposer, revealed.stated.values())
                gists.add(sealed, revealed.stated.values())
                answered[sealed.proposer] = {own.target for own in revealed.stated.values()}
        commits = sorted(state.commits, key=lambda sealed: (sealed.proposer.lower(), sealed.seq))
        yield theme.render(
            routes.round_page(state.record.id),
            "round.html",
            state=state,
            stage=stage(view, state),
            series_path=page.path,
            absences=absences(view, state, answered),
            entered=[entered(view, sealed) for sealed in commits],
            targets=[(asked[target], view.outcome(target)) for target in state.targets[:SHOWN_TARGETS]],
        )


def entered(view: View, sealed: Sealed) -> Entered:
    scores: dict[tuple[str, str], list[float]] = {}
    for result in view.results(sealed):
        if score := result.score:
            scores.setdefault((score.form.kind, score.form.alpha), []).append(score.total / score.scale)
    return Entered(sealed, [(wording.score_title(*key), len(own), sum(own) / len(own)) for key, own in scores.items()])

"""The boards that the site shows, their slices, and what each says in a breath."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from forecast_gym.book.view import View
from forecast_gym.publish import routes, wording
from forecast_gym.records.names import counted
from forecast_gym.records.settings import HORIZON
from forecast_gym.verdicts.board import Board, Standing, board, clearly_behind
from forecast_gym.verdicts.comparison import MIN_BLOCKS
from forecast_gym.verdicts.contests import Contest, Field, contests
from forecast_gym.verdicts.fields import gym_fields
from forecast_gym.verdicts.selection import columns_of

# Any proposer can start a board, by a new alpha or new levels. The rest are listed on their series' page.
MENU_BOARDS = 24
MAX_HORIZONS = 24
MAX_PERIODS = 12


class Slice(NamedTuple):
    label: str
    path: str
    board: Board


@dataclass
class Ranking:
    contest: Contest
    board: Board
    slug: str = ""
    horizons: list[Slice] = field(default_factory=list)
    periods: list[Slice] = field(default_factory=list)

    @property
    def path(self) -> str:
        return f"boards/{self.slug}.html"

    @property
    def calibration_path(self) -> str:
        return f"calibration/{self.slug}.html"


def rankings(view: View) -> list[Ranking]:
    fields = [(own, [Ranking(c, board(c, with_calibration=True)) for c in contests(own)]) for own in gym_fields(view)]
    found = [ranking for _, own in fields for ranking in own]
    names = (f"{own.board.series[:30]} {own.board.kind} {own.board.grade}" for own in found)
    for ranking, name in zip(found, routes.slugs(names), strict=True):
        ranking.slug = name
    for source, own in fields:
        for column, ranking, slices in _sliced(source, own):
            if column == HORIZON:
                ranking.horizons = slices[:MAX_HORIZONS]
            else:
                ranking.periods = slices[-MAX_PERIODS:]
    return found


def in_order_of_interest(found: list[Ranking]) -> list[Ranking]:
    """Those with scores first, and among them the witnessed."""
    return sorted(found, key=lambda own: (not own.board.targets, own.board.grade != "witnessed"))


def _sliced(source: Field, own: list[Ranking]) -> Iterator[tuple[str, Ranking, list[Slice]]]:
    described = [columns_of(target) for target in {target.time: target for target in source.targets}.values()]
    periods = [p for p in ("week", "month", "quarter") if len({row[p] for row in described}) <= MAX_PERIODS]
    horizons = [HORIZON] if source.targets and HORIZON in source.targets[0].keys else []
    for column in (*horizons, [*periods, "year"][0]):
        parts = list(contests(source, by=[column]))
        for ranking in own:
            alike = [part for part in parts if part.shape == ranking.contest.shape]
            if len(alike) > 1:
                labels = [part.slice[column] for part in alike]
                names = routes.slugs(f"{column} {label}" for label in labels)
                yield (
                    column,
                    ranking,
                    [
                        Slice(label, f"boards/{ranking.slug}/{name}.html", board(part))
                        for label, name, part in zip(labels, names, alike, strict=True)
                    ],
                )


class Headline(NamedTuple):
    title: str
    # Whether the lead is real: in a word or three, then why.
    answer: str = ""
    reason: str = ""
    real: bool = False


def headline(own: Board) -> Headline:
    ranked = [row for row in own.proposers if row.rank]
    if not ranked:
        scored = any(row.n for row in own.proposers)
        return Headline(
            "Nobody is ranked yet" if scored else "Nothing has been scored yet", reason=own.summary * scored
        )
    first = [row.name for row in ranked if row.rank == 1]
    title = f"{first[0]} leads" if len(first) == 1 else f"{wording.listed(first)} share first place"
    close = [row for row in ranked[1:] if not clearly_behind(row)]
    if len(ranked) == 1:
        return Headline(title, "It is untested.", "No other proposer has a rank yet.")
    if not close:
        return Headline(title, "Yes.", "Its lead over every other ranked proposer is more than noise.", True)
    versus = [row.versus_leader for row in close if row.versus_leader]
    if versus and not any(own.interval for own in versus):
        longest = max(versus, key=lambda own: own.rounds)
        needed = MIN_BLOCKS * longest.block_length
        # A late entrant can lead on a few rounds.
        of_all = f" of the {own.rounds:,} here" if 2 * longest.rounds <= own.rounds else ""
        needs = f"A test needs {counted(needed, 'round')} shared with a rival"
        reason = f"{needs}, and it has {longest.rounds:,}{of_all}. The order may be luck."
        return Headline(title, "Too early to tell.", reason)
    reason = f"It is not distinguishable from {wording.listed([row.name for row in close])}: the gap may be noise."
    return Headline(title, "Not proven.", reason)


def is_tied(own: Board, row: Standing) -> bool:
    """Whether a test that had enough rounds could not put it behind the leader."""
    if row.rank == 1:
        return any(is_tied(own, other) for other in own.proposers if other.rank != 1)
    versus = row.versus_leader
    return bool(row.rank and versus and versus.interval and not clearly_behind(row))


class Ruler:
    """Where a skill lies, from 0 to 100, on the logarithmic axis that a board's rows share."""

    def __init__(self, own: Board) -> None:
        ends = [end for row in own.proposers if row.rank for end in row.skill_interval or ()]
        values = [0.9, 1.1, *ends, *(wording.skill(own, row) or 1 for row in own.proposers)]
        # One hopeless proposer is drawn at the edge, and does not squeeze the rest.
        self._low, self._high = math.log(max(min(values), 0.01)), math.log(min(max(values), 10))

    def __call__(self, value: float) -> str:
        share = (math.log(max(value, 1e-9)) - self._low) / (self._high - self._low)
        return f"{6 + 88 * min(max(share, 0), 1):.1f}%"

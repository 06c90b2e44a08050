"""Tables to take away. No cell is one that a spreadsheet would run."""

import gzip
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from forecast_gym.book.view import View
from forecast_gym.publish import wording
from forecast_gym.publish.proposers import band_on
from forecast_gym.publish.rankings import Ranking
from forecast_gym.publish.series import SeriesPage
from forecast_gym.records.canonical import to_csv
from forecast_gym.records.names import inert
from forecast_gym.records.observations import subject_keys
from forecast_gym.verdicts.outlooks import Outlook

# A larger table is gzipped.
PLAIN_BYTES = 5_000_000
_BOARD_COLUMNS = """
    series grade forecasts  rank proposer attribution  skill skill_low skill_high against_leader
    score_name score score_se n  claimed_coverage observed_coverage  participation forfeits admission
    evidence_band band_note
"""


class Table(NamedTuple):
    path: str
    holds: str
    data: bytes


def board_table(rankings: Sequence[Ranking], outlooks: Mapping[str, Outlook]) -> Table:
    return _table("board.csv", "Every board, a row for each proposer", _inert(_boards(rankings, outlooks)))


def ledger_tables(view: View, series: Iterable[SeriesPage]) -> Iterator[Table]:
    yield _table("downloads/commits.csv", "Every commit, with its hash and times", _inert(_commits(view)))
    for page in (page for page in series if page.states):
        name = page.series.name
        yield _table(f"downloads/{page.slug}-scores.csv", f"Every score in {name}", _scores(view, page))
        yield _table(
            f"downloads/{page.slug}-outcomes.csv",
            f"Every vintage of each outcome asked in {name}",
            _inert(_outcomes(view, page)),
        )


def _table(path: str, holds: str, rows: Iterable[Sequence[object]]) -> Table:
    # The mark makes Excel read it as UTF-8.
    data = b"\xef\xbb\xbf" + to_csv(rows)
    small = len(data) <= PLAIN_BYTES or path == "board.csv"
    return Table(path, holds, data) if small else Table(f"{path}.gz", holds, gzip.compress(data, 1, mtime=0))


def _inert(rows: Iterable[Sequence[object]]) -> Iterator[list[object]]:
    return ([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _boards(rankings: Sequence[Ranking], outlooks: Mapping[str, Outlook]) -> Iterator[Sequence[object]]:
    yield _BOARD_COLUMNS.split()
    for own in (ranking.board for ranking in rankings):
        claim = wording.headline_claim(own)
        for row in own.proposers:
            band = band_on(outlooks, own, row.name)
            who = row.rank, row.name, outlooks[row.name].attribution
            skill = wording.skill(own, row), *(row.skill_interval or (None, None)), wording.against_leader(row)
            score = own.score_name, row.score, row.score_se, row.n
            held = claim and float(claim) / 100, row.coverage.get(claim or "")
            record = row.participation, row.forfeits, row.admission
            evidence = (band.label, band.note) if band and band.label else (None, None)
            yield own.series, own.grade, wording.forecasts_of(own), *who, *skill, *score, *held, *record, *evidence


def _commits(view: View) -> Iterator[Sequence[object]]:
    yield [
        *("round", "series", "grade", "closes", "proposer", "seq", "version", "made_at"),
        *("logged_at", "entry", "sha256", "state"),
    ]
    for state in view.rounds():
        for sealed in state.commits:
            yield [
                *(state.record.id, state.record.series.name, state.grade, state.record.closes),
                *(sealed.proposer, sealed.seq, sealed.version, sealed.commit.made_at, sealed.moment.time),
                *(sealed.moment.entry, sealed.commit.sha256, wording.state_of(sealed)),
            ]


def _scores(view: View, page: SeriesPage) -> Iterator[Sequence[object]]:
    """Decimals, since a spreadsheet takes 4/3 for a date. Receipts and the ledger have the fractions."""
    keys = page.states[-1].record.series.keys
    yield [
        "round",
        "proposer",
        *map(inert, keys),
        "time",
        "kind",
        "claimed_coverage",
        "outcome",
        "status",
        "covered",
        "score",
    ]
    for state in page.states:
        cells = {target: [*(inert(target.keys[key]) for key in keys), target.time] for target in state.targets}
        for sealed in view.commits(state):
            for own in view.results(sealed):
                yield (
                    *(state.record.id, sealed.proposer, *cells[own.target], own.kind, _coverage(own.alpha)),
                    *(inert(own.outcome), own.status, own.covered, own.score and own.score.total / own.score.scale),
                )


def _outcomes(view: View, page: SeriesPage) -> Iterator[Sequence[object]]:
    keys = subject_keys(page.states[-1].record.series.keys)
    yield [*keys, "time", "value", "known_at", "reason", "counts"]
    targets = {(target.time, target.subject): target for state in page.states for target in state.targets}
    for (time, subject), target in sorted(targets.items()):
        counts = view.outcome(target)
        yield from (
            [*subject, time, own.value, own.known_at, own.reason, own is counts] for own in view.vintages(target)
        )


@cache
def _coverage(alpha: str) -> float | None:
    return float(1 - Fraction(alpha)) if alpha else None

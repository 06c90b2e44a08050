"""Boards, comparisons and the battery, as tables in a terminal."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from forecast_gym.cli.terminal import Terminal, with_error
from forecast_gym.commands.record import Boards, Comparisons
from forecast_gym.publish import wording as words
from forecast_gym.records.names import counted
from forecast_gym.verdicts.blocks import Estimate
from forecast_gym.verdicts.board import Board
from forecast_gym.verdicts.calibration import Point

if TYPE_CHECKING:
    from forecast_gym.battery import Battery

_TEXT_COLUMNS = ("Proposer", "Against the leader", "Admission", "Metric", "Curve", "", "Refused", "With", "Accepted")


def print_boards(report: Boards, *, detailed: bool = False) -> None:
    terminal = Terminal(_TEXT_COLUMNS)
    for board in report.boards:
        _board(terminal, board)
        if detailed:
            _metrics(terminal, board)
        _calibration(terminal, board)
        terminal.say()
    if not report.boards:
        terminal.say("Nothing has been scored.")
    for left in report.unscored:
        terminal.say(left.told("Not on a board"))
    for warning in report.warnings:
        terminal.say(f"Warning: {warning}")
    if site := getattr(report, "site", None):
        terminal.say(f"Open {Path(site, 'index.html').as_uri()}")
        terminal.say(f"Or serve it: {shlex.quote(sys.argv[0])} -C {shlex.quote(str(Path(site).parent))} serve")


def _board(terminal: Terminal, board: Board) -> None:
    terminal.say(f"{words.title_of(board)} ({board.grade})", "bold")
    claim = words.headline_claim(board)
    columns = {
        "#": [str(row.rank or "") for row in board.proposers],
        "Proposer": [row.name + "*" * row.provisional for row in board.proposers],
        "n": [f"{row.n:,}" for row in board.proposers],
        words.SCORE_TITLES[board.score_name]: [
            with_error(Estimate(row.score, row.score_se)) for row in board.proposers
        ],
        "Skill": [words.skill_of(board, row) if len(board.proposers) > 1 else "" for row in board.proposers],
        "95% interval": [words.interval_of(board, row) for row in board.proposers],
        "Against the leader": [words.against_leader(row) for row in board.proposers],
        f"In {claim}%": [words.percentage(row.coverage.get(claim)) if claim else "" for row in board.proposers],
        "Entered": [words.percentage(row.participation) for row in board.proposers],
        "Withheld": [str(row.withheld or "") for row in board.proposers],
        "Admission": [row.admission if claim or row.certificate.enforced else "" for row in board.proposers],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    if shown:
        terminal.table(list(shown), zip(*shown.values(), strict=True))
    terminal.say(board.summary)
    if any(row.provisional for row in board.proposers):
        terminal.say("* Provisional: it forecast too few of the targets since its first commit.")
    terminal.say(
        words.GRADES[board.grade]
        + (f" Nowcasts: {board.nowcasts:,} of its {counted(board.targets, 'target')}." if board.nowcasts else "")
    )
    for row in board.proposers:
        certificate = row.certificate
        if certificate.enforced and (certificate.history or (certificate.claims and len(board.proposers) <= 3)):
            terminal.say(f"{row.name}: {' '.join(certificate.history) or certificate.sentence}")
        if (zeros := row.metrics.get("zero_probability")) and zeros.value:
            count = round(zeros.value * (row.n - row.forfeits))
            terminal.say(
                f"{row.name} gave probability 0 to what happened {counted(count, 'time')}, "
                "so its log score is infinite."
            )


def _metrics(terminal: Terminal, board: Board) -> None:
    terminal.say()
    rows = [(row.name, name, with_error(estimate)) for row in board.proposers for name, estimate in row.metrics.items()]
    terminal.table(["Proposer", "Metric", "Value ± standard error"], rows)


def _calibration(terminal: Terminal, board: Board) -> None:
    def cells(point: Point) -> list[str]:
        return [f"{point.claimed:.3f}", f"{point.observed:.3f}", " to ".join(f"{end:.3f}" for end in point.band or ())]

    rows = []
    for row in board.proposers:
        if own := row.calibration:
            rows += [[row.name, "coverage", *cells(point)] for point in own.coverage]
            rows += [[row.name, "reliability", *cells(point)] for point in own.reliability]
            rows += [
                [row.name, f"PIT tenth {at}", "0.100", with_error(share), ""] for at, share in enumerate(own.pit, 1)
            ]
    if rows:
        terminal.say()
        terminal.table(["Proposer", "Curve", "Claimed", "Observed", "95% band"], rows)


def print_comparisons(report: Comparisons) -> None:
    terminal = Terminal(_TEXT_COLUMNS)
    for found in report.comparisons:
        own = found.comparison
        terminal.say(
            ", ".join([found.series, found.kind, *(f"{c} {v}" for c, v in found.slice.items())]) + f" ({found.grade})",
            "bold",
        )
        terminal.say(own.sentence)
        if own.shared_targets:
            interval = f", 95% interval {' to '.join(map(words.figure, own.interval))}" if own.interval else ""
            terminal.say(
                f"  Shared: {counted(own.shared_targets, 'target')} in {counted(own.rounds, 'round')}, "
                f"making {counted(own.blocks, 'block')} of {own.block_length}."
            )
            terminal.say(f"  {own.first} / {own.second}: {words.figure(own.ratio)}. Lower is better.")
            terminal.say(f"  {own.first} minus {own.second}: {words.figure(own.difference)}{interval}.")
            terminal.say(f"  Rounds: {own.first} won {own.rounds_won:,} and lost {own.rounds_lost:,}.")
    if not report.comparisons:
        terminal.say("They are on no board together, so they cannot be compared.")


def print_battery(report: "Battery") -> None:
    terminal = Terminal(_TEXT_COLUMNS)
    rows = [("ok" if own.passed else "FAILED", own.refused, own.code, own.accepted) for own in report.controls]
    terminal.table(["", "Refused", "With", "Accepted"], rows)
    for check in report.known_answers:
        terminal.say(f"{'ok' if check.passed else 'FAILED'}: {check.claim}")
    terminal.say(report.message)

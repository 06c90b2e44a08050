"""The small real hub, against independent references."""

import pytest
from references import assert_matches_published, assert_matches_summary, quantile_board, rows_of

from support import run_json

TARGETS = [("ili", "ILI ED visits"), ("pct", "Flu ED visits pct")]


@pytest.fixture
def hub(shared):
    return shared / "data" / "metrocast-2025"


@pytest.mark.parametrize(("short", "target"), TARGETS)
def test_evaluate_matches_scoringutils(hub, short, target):
    report = run_json("evaluate", hub, "--where", f"target={target}", "--baseline", "epiENGAGE-baseline")

    assert_matches_summary(quantile_board(report), hub / "reference" / f"summary-{short}.csv")
    assert report["unscored"] == []


@pytest.mark.parametrize(("short", "target"), TARGETS)
def test_each_round_matches_the_hubs_dashboard(hub, short, target):
    published = rows_of(hub / "reference" / f"published-{short}-by-round.csv")

    boards = run_json("evaluate", hub, "--where", f"target={target}", "--by", "reference_date")["boards"]

    assert len(boards) > 1
    for board in boards:
        day = board["slice"]["reference_date"]
        assert_matches_published(board, [row for row in published if row["reference_date"] == day])

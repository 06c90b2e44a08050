"""A made-up ledger in each released format, with every kind of record. Never write these files again."""

from support import ROOT, run_json, verify_py

GYM = ROOT / "tests/frozen/format-1"
TRUST = "--trust", GYM / "root.pem", "--trust", GYM / "chain.json"
RECEIPT = "1b4b80dae2ebd8c0d960fbc3679950a9:11:e5ea098bc721e21aacf683a6c146023135313ec5915771701d2597e964944748"


def test_format_1_verifies_and_scores_the_same():
    for report in (run_json("verify", GYM, *TRUST), verify_py(GYM, *TRUST)):
        assert (report["receipt"], report["waiting"]) == (RECEIPT, [])
    boards = run_json("record", GYM, *TRUST)["boards"]
    assert {
        (board["kind"], row["name"]): (row["score_exact"], row["admission"])
        for board in boards
        for row in board["proposers"]
    } == {
        ("interval", "elm"): ("95", "probation"),
        ("interval", "oak"): ("190", "deadmitted"),
        ("pmf", "fir"): ("9/50", "admitted"),
        ("pmf", "oak"): ("9/25", "deadmitted"),
        ("cdf", "fir"): ("5/8", "admitted"),
        ("mean", "fir"): ("361", "admitted"),
        ("median", "fir"): ("18", "admitted"),
        ("probability", "fir"): ("1/100", "admitted"),
        ("quantile", "fir"): ("323/60", "admitted"),
        ("sample", "fir"): ("5799/800", "admitted"),
    }

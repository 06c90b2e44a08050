"""Made-up ledgers that between them hold every kind of record of each released format. Never write them again."""

from typing import get_args

from forecast_gym.records import paths
from forecast_gym.records.canonical import from_json
from forecast_gym.records.experiments import AnyStep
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


def test_format_1_with_tables_a_study_the_house_and_an_abstention():
    gym = ROOT / "tests/frozen/format-1-studies"
    receipt = "330b8f90b268f80d0705a8d18f90350f:16:bcff07e3e82262c18716e83520e866038ade821ee1c489dfb5efca5e9c911055"
    for report in (run_json("verify", gym), verify_py(gym)):
        assert (report["receipt"], report["waiting"], report["decisions"]) == (receipt, [], 1)
    rows = [row for board in run_json("record", gym)["boards"] for row in board["proposers"] if row["n"]]
    assert [(row["name"], row["score_exact"]) for row in rows] == [("house-persistence", "16")]
    assert [cycle["specifications"] for cycle in run_json("holdout", cwd=gym)["cycles"]] == [4, 3, 3, 3, 3, 3]
    polls = [run_json("read", "polls", "--as-of", day, cwd=gym)["rows"] for day in ("2025-02-28", "now")]
    assert [len(own) for own in polls] == [72, 71]


def test_the_frozen_ledgers_hold_every_kind_of_record():
    files = {file.relative_to(gym).as_posix(): file for gym in GYM.parent.iterdir() for file in gym.rglob("*.*")}
    assert {paths.place(path).kind for path in files} - {"unknown"} == paths._PATTERNS.keys()
    steps = (file for path, file in files.items() if paths.place(path).kind == "experiment" and file.suffix == ".json")
    assert {type(from_json(file.read_bytes(), AnyStep)) for file in steps} == set(get_args(AnyStep))

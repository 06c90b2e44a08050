"""More machines change nothing but the time, and a run survives its own death."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time

import msgspec
import pytest

from forecast_gym.commands import fitting
from gyms import refusals_of
from support import COMMAND, ROOT, codes, run_json

NOISY = """
import os, sys, random, numpy
from helpers import WIDTH

def model(view, targets, seed=0, warm=None, shift=0):
    print("fit", os.getpid(), file=sys.__stderr__, flush=True)
    noise = random.random() + numpy.random.rand() + numpy.random.default_rng(seed).random()
    return polled(view, targets, WIDTH, round(shift + noise, 6))
"""
CALL = "model(shift=tune(0, -1.5))"


def figures(result):
    return msgspec.to_builtins(result) | {"look": "", "entry": 0}


@pytest.fixture
def noisy(lab):
    (lab.folder / "helpers.py").write_text("WIDTH = 3")
    lab.write(NOISY)
    return lab


def fitters(capfd):
    return {line for line in capfd.readouterr().err.splitlines() if line.startswith("fit ")}


def test_two_workers_give_the_same_result_as_one(noisy, capfd):
    alone = figures(noisy.backtest(CALL))
    assert fitters(capfd) == {f"fit {os.getpid()}"}
    assert figures(noisy.backtest(CALL, workers=2)) == alone
    assert f"fit {os.getpid()}" not in (found := fitters(capfd))
    assert found


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers on loopback, in a folder that does not hold the model."""
    pytest.importorskip("distributed")
    home, dask = tmp_path / "cluster", [sys.executable, "-m", "dask"]
    home.mkdir()
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "s.json",
    ]
    commands = [
        [*dask, "scheduler", "--port", "0", *local],
        *[[*dask, "worker", "--nthreads", "2", "--no-nanny", *local]] * 2,
    ]
    with (home / "log").open("w") as log:
        started = [subprocess.Popen(command, cwd=home, stderr=log) for command in commands]
    try:
        for _ in range(900):
            if (home / "log").read_text().count("Registered to") == 2:
                break
            time.sleep(0.1)
        yield json.loads((home / "s.json").read_text())["address"], home / "log", {own.pid for own in started[1:]}
    finally:
        for own in started:
            own.kill()
            own.wait()


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_result(noisy, cluster):
    address, log, workers = cluster
    report = run_json("backtest", "past", "--model", f"models.py:{CALL}", "--dask", address, cwd=noisy.folder)
    assert report["backtests"][0] | {"look": "", "entry": 0} == json.loads(json.dumps(figures(noisy.backtest(CALL))))
    assert all(f"fit {pid}" in log.read_text() for pid in workers)


def test_no_scheduler_is_a_refusal_that_costs_no_look(lab, monkeypatch):
    monkeypatch.setattr("forecast_gym.world.pools._CONNECT_SECONDS", 0.2)
    assert [own.code for own in refusals_of(lab.backtest, "plain", dask="tcp://127.0.0.1:1")] == ["no-cluster"]
    assert lab.cycles()["2011"].looks == 0


def test_a_worker_is_sent_only_what_was_knowable_at_its_date(lab, monkeypatch):
    sent, fit_once = [], fitting.fit_once
    monkeypatch.setattr(fitting, "fit_once", lambda task: sent.append(task) or fit_once(task))
    lab.backtest("polled")
    assert len(sent) > 16
    for task in sent:
        year, data = int(task.targets[0].time[:4]), pickle.dumps(task)
        assert f"{year}-p00-05".encode() in data
        assert not any(text.encode() in data for text in (f"{year}-p00-30", f"{year}-11-11", f"{year + 1}-", "north"))


def test_a_killed_run_resumes_without_repeating_a_fit(lab, tmp_path):
    lab.write(
        f"""
        import os, sys
        def model(view, targets):
            if view.moment > "2015" and not os.path.exists({str(tmp_path / "again")!r}):
                os.kill(os.getpid(), 9)
            print("fit", view.moment)
            return polled(view, targets)
        """
    )
    command = [COMMAND, "backtest", "past", "--model", "models.py:model", "--workers", "1", "--json"]
    first = subprocess.run(command, cwd=lab.folder, capture_output=True, text=True, check=False)
    (tmp_path / "again").touch()
    second = subprocess.run(command, cwd=lab.folder, capture_output=True, text=True, check=True)
    dates = [[line for line in own.stderr.splitlines() if line.startswith("fit ")] for own in (first, second)]
    assert (first.returncode, len(dates[0]), dates[1][0]) == (-signal.SIGKILL, 8, "fit 2015-10-12T00:00:00Z")
    (resumed,) = json.loads(second.stdout)["backtests"]
    assert resumed["notes"][-1] == "Resumed with 8 saved fits."
    assert resumed["overall"] == figures(lab.backtest("polled"))["overall"]


def test_a_worker_that_dies_is_reported_with_its_date(lab):
    lab.write("import os\ndef model(view, targets):\n    os._exit(3)")
    report = run_json("backtest", "past", "--model", "models.py:model", "--workers", "2", cwd=lab.folder, expect=1)
    assert (codes(report), "as of 2011-10-12" in report["refusals"][0]["problem"]) == (["lost-worker"], True)


@pytest.mark.slow
def test_the_elections_example(shared, tmp_path):
    command = [
        sys.executable,
        ROOT / "examples/elections/run.py",
        shared / "data/us-polls/raw-polls.csv",
        "--out",
        tmp_path / "gym",
    ]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    result = json.loads(printed.splitlines()[-1])
    for form in (result, result["fast"]):
        assert form["races"] == 530
        assert 0.06 <= form["brier"] <= 0.075
        assert form["crps"] <= 3.7
        assert 0.72 <= form["coverage_80"] <= 0.86
    assert "peeks_at_later_polls. L1" in printed
    assert "L3: A forecast depends on outcomes" in next(
        line for line in printed.splitlines() if "house_effects" in line
    )
    assert run_json("holdout", cwd=tmp_path / "gym")["cycles"][-1]["unsealed"]
    assert run_json("verify", cwd=tmp_path / "gym")["refusals"] == []


@pytest.mark.parametrize("workers", [1, 2])
def test_a_warm_state_may_hold_the_models_own_classes(lab, workers):
    lab.write(
        """
        from dataclasses import dataclass

        @dataclass
        class State:
            width: int

        def model(view, targets, warm=None):
            return plain(view, targets, ({} if warm is None else warm).setdefault("state", State(4)).width)

        def unsaved(view, targets, warm=None):
            warm["state"] = lambda: 4
            return []
        """
    )
    report = lab.backtests("model", "unsaved", workers=workers, screen=1)
    assert report.backtests[0].overall.metrics["width"].value == 8
    assert "only what can be pickled" in report.refusals[0].problem

"""Every command that the README and the guides show is run, on the files that they show."""

import os
import re
from pathlib import Path

import pytest

from github.conftest import authority, github, ready, scene  # noqa: F401 - fixtures
from github.scene import FORECAST, later
from guides import blocks, commands, do, guide, set_clock, write
from hubs.small_hubs import HEADER, make_hub, rows, task
from services.language_models import Chat
from studies.lab import as_csv, contests
from support import ROOT, git

TARGETS = "target,time\noslo,2031-03-02T00:00:00Z\n"
OUTCOMES = "target,time,value\noslo,2031-03-02T00:00:00Z,26\n"
MODEL = """
def forecast(view, targets, half_life=1):
    return [{**target.keys, "lower": 10, "upper": 20 + half_life} for target in targets]
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def at(monkeypatch):
    set_clock(monkeypatch, "2031-03-01T12:00:00Z")
    return lambda time: set_clock(monkeypatch, time)


def an_open_round():
    write({"targets.csv": TARGETS})
    do("forecast-gym init rain-gym --offline --series rain && cd rain-gym")
    for line in ("join elm", "open week-9 ../targets.csv --closes 2031-03-01T18:00:00Z", "sweep"):
        do(f"forecast-gym {line}")


def test_every_page_with_commands_is_followed_here():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]
    shown = {page.relative_to(ROOT).as_posix() for page in pages if commands(page)}
    assert shown == set(re.findall(r'guide\("(.*?)"\)', Path(__file__).read_text()))


def test_the_readme_then_an_auditor_and_a_post(at):
    header, _, cells = re.search(r"(?m)^\| targets.csv.*\n.*\n.*\n.*", (ROOT / "README.md").read_text())[0].split(
        "\n", 2
    )
    columns = zip(*(re.findall("`(.*?)`", line) for line in cells.split("\n")), strict=True)
    write({name: "\n".join(lines) for name, lines in zip(re.findall(r"\S+\.csv", header), columns, strict=True)})
    with guide("README.md") as follow:
        follow(6)
        at("2031-03-01T18:00:00Z")
        follow()
        at("2031-03-02T00:00:00Z")
        assert "58" in follow(3)
        receipt = follow(2).split()[-1]
        os.chdir("..")
        assert "58" in follow()
        assert "controls refused" in follow()
    with guide("docs/auditor.md") as follow:
        follow(2, {"path/to/gym": "rain-gym"})
        os.chdir("rain-gym")
        assert "extends the receipt" in follow(1, {"RECEIPT": receipt})
    with guide("docs/bands.md") as follow:
        assert "oslo" in follow(1, {"location=": "target="})


@pytest.mark.slow
def test_the_operators_guide(at, monkeypatch):
    monkeypatch.setattr("socketserver.BaseServer.serve_forever", lambda server: None)
    with guide("docs/operator.md") as follow:
        follow()
        # No authority or beacon can be reached from here; tests/github follows a gym that has them.
        write({"ledger/gym.yaml": "name: rain\nseries: {rain: {}}", "targets.csv": TARGETS, "outcomes.csv": OUTCOMES})
        write({"fixed.csv": OUTCOMES.replace("26", "16"), "called-off.csv": TARGETS})
        follow()
        do("forecast-gym sweep")
        at("2031-03-02T00:00:00Z")
        assert "3 files of outcomes" in follow(4)
        assert "Serving" in follow(1, {"serve": "serve --port 0"})
    with guide("docs/site.md") as follow:
        assert "Serving" in follow(2, {"serve ": "serve --port 0 "})


@pytest.mark.slow
def test_the_proposers_guide_and_a_bots(scene, monkeypatch):  # noqa: F811
    for name, value in scene.env(scene.elm).items():
        monkeypatch.setenv(name, value)
    os.chdir(scene.clone())
    git("remote", "rename", "origin", "upstream", cwd=".")
    write({"../model.py": MODEL})
    swaps = {"week-9": "week-1"}
    with guide("docs/bots.md") as follow:
        assert "week-1/elm.1" in follow(1, swaps)
        follow(2)
    with guide("docs/proposer.md") as follow:
        follow(3, swaps)
        assert Path("../forecast.csv").read_text().count("\n") == 3
        write({"../forecast.csv": FORECAST})
        follow(1, swaps)
        pull = scene.github.pulls[-1]
        git("fetch", "upstream", f"refs/pull/{pull.number}/head:my-branch", cwd=".")
        assert not scene.sweep().refusals
        with monkeypatch.context() as patch:
            set_clock(patch, later(days=2, hours=1))
            follow(1, swaps)
        follow(1, {"upstream/main": "main"})


def test_the_bot_starters_page(at):
    an_open_round()
    write({"../my-bot/model.py": MODEL})
    do("forecast-gym join my-bot")
    with guide("examples/bot/README.md") as follow:
        assert "week-9/my-bot.1" in follow()


@pytest.mark.slow
def test_the_campaigns_page(at, monkeypatch):
    an_open_round()
    monkeypatch.setenv("MODEL_KEY_1", "a key for a stand-in")
    with Chat() as chat, guide("docs/campaigns.md") as follow:
        write(
            {
                "campaigns/models.yaml": blocks("docs/campaigns.md", "yaml")[0].replace(
                    "http://localhost:8080/v1", chat.url
                )
            }
        )
        write({"campaigns/model.py": MODEL, "campaigns/ask.sh": """#!/bin/sh\necho '{"lower": 1, "upper": 2}'"""})
        Path("campaigns/ask.sh").chmod(0o755)
        follow()
        follow(1, {"models.yaml": "models.yaml --yes"})
        assert "3 commits" in follow()


def test_the_tables_page():
    forecasts = "proposer,target,lower,upper\nelm,oslo,10,20\nfir,oslo,0,30\nnaive,oslo,0,99\n"
    write({"forecasts.csv": forecasts, "outcomes.csv": "target,value\noslo,26\n"})
    write({"games.csv": "game,season,prob1,won\n1,2030,0.7,1\n2,2030,0.4,0\n"})
    with guide("docs/tables.md") as follow:
        assert "naive" in follow()
        assert "0.125" in follow()
        assert "not distinguishable" in follow().lower()


def test_the_hubs_page(tmp_path):
    names = "wk inc flu hosp", "ILI ED visits"
    outcomes = "date,target,location,value\n" + "".join(f"2025-01-18,{name},01,26\n" for name in names)
    forecasts = {"team-model": "".join(rows(target=name) for name in names)}
    make_hub(tmp_path, forecasts, list(map(task, names)), {"target-data/truth.csv": outcomes}).rename("my-hub")
    with guide("docs/hubs.md") as follow:
        follow(3)
        os.chdir("my-gym")
        write({"targets.csv": "reference_date,horizon,location,target_end_date\n2091-01-11,1,01,2091-01-18\n"})
        write({"2091-01-11-team-model.csv": f"{HEADER}\n{rows(target=names[1])}".replace("2025", "2091")})
        assert "Sealed 2091-01-11/team-model.1" in follow(3, {"2031": "2091"})


@pytest.mark.slow
def test_inputs_then_backtests_then_the_gate():
    polls, results = contests()
    races = [
        {"state": own["place"].replace("p00", "AZ"), "time": own["time"], "value": own["value"]}
        | {"year": own["time"][:4], "region": own["region"], "office": own["office"]}
        for own in results
    ]
    do("forecast-gym init gym --offline --series margin --keys state && cd gym")
    write({"races.csv": as_csv(races), "results.csv": as_csv(races)})
    polls = [
        {"poll_id": own["id"], "state": own["place"].replace("p00", "AZ"), "method": "web"}
        | {"margin": own["lead"], "published": own["published"]}
        for own in polls
    ]
    write({"polls.csv": as_csv(polls)})
    with guide("docs/inputs.md") as follow:
        assert follow(3).count(",AZ,") == 27
    write(
        {"elections.yaml": blocks("docs/backtests.md", "yaml")[0], "model.py": blocks("docs/backtests.md", "python")[0]}
    )
    write({"live.csv": "state,time\nAZ,2090-11-01\n"})
    with guide("docs/backtests.md") as follow:
        assert "All 6 canaries passed" in follow(2)
        assert "1 sealed" in follow()
        for line in ("join elm", "open 2026-general live.csv --closes 2090-10-01T00:00:00Z", "sweep"):
            do(f"forecast-gym {line}")
        assert "Sealed" in follow()
    better = """
def forecast(view, targets, house_effects=True):
    last = {poll["state"]: float(poll["margin"]) * house_effects for poll in view.table("polls")}
    width = 4 if house_effects else 13
    return [t.keys | {"lower": last[t.keys["state"]] - width, "upper": last[t.keys["state"]] + width} for t in targets]
"""
    write({"model.py": better, "spring.yaml": blocks("docs/gate.md", "yaml")[0]})
    write({"elections.yaml": "targets: races.csv\ncycle: year\ngrid: 1d"})
    do("forecast-gym study elections.yaml")
    with guide("docs/gate.md") as follow:
        assert "house-effects is the champion" in follow(3)


@pytest.mark.slow
def test_the_install_page():
    with guide("docs/install.md") as follow:
        assert "version" in follow()
        assert "forecast-gym seal" in follow()
        assert "house-conformal" in follow()

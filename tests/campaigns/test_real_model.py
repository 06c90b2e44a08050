"""A campaign against SmolLM2-135M-Instruct, served by llama.cpp on loopback."""

import json

import pytest

from campaigns.lab import KEY, Lab, files_holding, transcript
from forecast_gym.commands.campaign import reveal_campaign
from services.language_models import real_model
from support import codes, run_json, verify_py


@pytest.fixture
def url(tmp_path_factory):
    with real_model(KEY, tmp_path_factory.mktemp("server") / "log") as address:
        yield address


@pytest.mark.slow
def test_a_real_model_is_asked_sealed_revealed_and_scored(tmp_path, url):
    lab = Lab(tmp_path, places=("oslo",))
    model = {"url": url, "id": "SmolLM2-135M-Instruct", "key_env": "LAB_KEY", "retries": 0}
    # Held to a schema, a model this small can fill in two numbers. Left free, it talks.
    held = model | {"schema": True, "settings": {"temperature": 0, "max_tokens": 40}}
    free = model | {"prompt": "What is the capital of Norway?", "settings": {"temperature": 0, "max_tokens": 20}}
    past = "{% for past in history[-3:] %}{{ past.value }} {% endfor %}"
    lab.write({"held": held, "free": free}, prompt=f"Rain in {{{{ keys.place }}}}: {past}\n{{{{ instruction }}}}")

    def campaign(key, expect):
        return run_json("campaign", "r1", lab.file, "--yes", cwd=lab.root, env={"LAB_KEY": key}, expect=expect)

    assert codes(campaign("not-the-key", 1)) == ["model-unreachable"] and lab.published() == []
    assert [own["forecasts"] for own in campaign(KEY, 0)["models"]] == [1, 0]
    lab.sweep()
    lab.ahead = 700
    reveal_campaign(lab.gym, "r1", lab.file)
    lab.observe({lab.due: "15"})

    held, free = (transcript((lab.root / f"ledger/rounds/r1/reveals/{n}.1.csv").read_bytes()) for n in ("held", "free"))
    reply = json.loads(held["questions"][0]["attempts"][0]["reply"])
    assert held["questions"][0]["prompt"].startswith("Rain in oslo: 14 16 13.5")
    assert [float(value) for value in held["values"][0].split("|")] == [reply["lower"], reply["upper"]]
    assert "Oslo" in free["questions"][0]["attempts"][0]["reply"] and "abstained" in free
    assert verify_py(lab.root)["scores"] == 1 and files_holding(KEY, tmp_path) == []

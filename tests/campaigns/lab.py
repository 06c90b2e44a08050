"""A gym with one open round and some history, and the ways that tests put a campaign to it."""

import json
from datetime import timedelta

from forecast_gym.commands.campaign import run_campaign
from forecast_gym.commands.gym import Gym
from forecast_gym.commands.init import create
from forecast_gym.commands.resolve import observations_file
from forecast_gym.commands.sweep import sweep
from forecast_gym.records.canonical import from_csv
from forecast_gym.records.observations import Observation
from forecast_gym.records.times import shifted
from forecast_gym.world import clock
from gyms import open_with

KEY = "sk-test-Zq81/vK3+xW7pLm5Rt92"
HISTORY = ["12", "14.5", "11", "13", "15", "12.5", "14", "16", "13.5"]


class Lab:
    """Its clock runs with the real one, `ahead` seconds before it. A round closes in ten minutes."""

    def __init__(self, folder, series="alpha: 1/4", places=("oslo", "rome"), settings="", trust=None):
        self.folder, self.ahead, self.places, self.file = folder, 0, places, folder / "models.yaml"
        self.gym = Gym(folder / "gym", clock=lambda: self.time(self.ahead))
        self.gym.trust, self.root = trust or self.gym.trust, self.gym.root
        create(self.gym, f"name: Rain\n{settings}series:\n  rain: {{units: mm, {series}}}\n".encode())
        self.open("r1")
        if "categories" not in series and "probability" not in series:
            self.observe({f"2025-01-{day:02}T00:00:00Z": value for day, value in enumerate(HISTORY, 1)})

    def time(self, seconds):
        return shifted(clock.now(), timedelta(seconds=seconds))

    def open(self, name):
        self.due = self.time(self.ahead + 660)
        targets = "place,time\n" + "".join(f"{place},{self.due}\n" for place in self.places)
        open_with(self, targets, name, self.time(self.ahead + 600))
        self.sweep()

    def observe(self, values):
        rows = [Observation((place,), time, value, "") for place in self.places for time, value in values.items()]
        with self.gym.drafting() as entry:
            self.gym.leave(entry, observations_file(entry, entry.book.settings.series[0], ("place",), rows, {}))
        self.sweep()

    def sweep(self):
        swept = sweep(self.gym)
        assert not swept.refusals
        return swept

    def write(self, models, **shared):
        self.file.write_text(json.dumps({"models": models, **shared}))
        return self.file

    def run(self, models=None, *, again=False, **shared):
        file = self.write(models, **shared) if models else self.file
        return run_campaign(self.gym, "r1", file, lambda plan: None, again=again)

    def published(self):
        """All that git would add, and any revision that is not a sweep's."""
        return self.gym.repository.run("status", "--porcelain", "--untracked-files=all").splitlines()

    def sealed(self, name, seq=1, round_id="r1"):
        (file,) = self.gym.vault.folder.glob(f"{round_id}/*/{name}.{seq}.csv")
        return transcript(file.read_bytes())

    def failures(self, name):
        return [[attempt.get("failure") for attempt in own["attempts"]] for own in self.sealed(name)["questions"]]


def transcript(reveal):
    preamble, _, rows = from_csv(reveal)
    questions = [json.loads(line) for name, line in preamble.items() if name.startswith("question-")]
    return {**preamble, "questions": questions, "values": [row[-1] for row in rows]}


def files_holding(text, folder):
    return [file for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]

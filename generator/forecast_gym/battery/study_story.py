"""A study in memory, through the real rules. Its models are only names: a story gives their forecasts."""

from collections.abc import Sequence

from msgspec.structs import replace

from forecast_gym.battery.story import Story, later
from forecast_gym.exact.forms import form
from forecast_gym.exact.scores import Forecast
from forecast_gym.records import paths
from forecast_gym.records.canonical import sha256, to_json
from forecast_gym.records.experiments import AnyStep, Batch, Decision, Entrant, Look, Promotion, Study, Tier
from forecast_gym.records.observations import Observation
from forecast_gym.records.runs import Made, Run, write_run
from forecast_gym.rules.batches import decided_now

CYCLES = tuple(map(str, range(2016, 2022)))
_OUTCOMES = {"oslo": "10", "rome": "11", "lima": "12", "baku": "30"}
_DAY = 86400


def entrant(name: str) -> Entrant:
    return Entrant(name=name, model=name, specification=sha256(name.encode()), mechanism="x", complexity=1, cost="x")


GOOD = entrant("good")


class StudyStory(Story):
    """Six yearly cycles. Every model covers three targets of four; one whose name starts "good" does it narrowly."""

    def __init__(self) -> None:
        super().__init__()
        targets = [
            {"target": name, "time": f"{year}-06-01T00:00:00Z", "cycle": year} for year in CYCLES for name in _OUTCOMES
        ]
        self.observe([Observation((own["target"],), own["time"], _OUTCOMES[own["target"]]) for own in targets])
        series = replace(self.read().book.settings.series[0], keys=("target",))
        grid = (Tier(nearest="1d", within="1d", every="1d"),)
        self.study = Study(name="past", series=series, targets=tuple(targets), grid=grid)
        self.step(self.study)
        self.sweep()

    def step(self, record: AnyStep | bytes) -> int:
        """Leave a record to wait, and return its number."""
        name = record.name if isinstance(record, Study) else self.study.name
        number = len(self.files.listing(f"{paths.LEDGER}/experiments/{name}")) + 1
        suffix, data = ("csv", record) if isinstance(record, bytes) else ("json", to_json(record))
        self.files[paths.experiment(name, number, suffix)] = data
        return number

    def look(self, model: Entrant, cycles: Sequence[str], batch: str | None = None) -> int:
        return self.step(
            Look(
                specification=model.specification,
                model=model.model,
                design="rolling",
                cycles=tuple(cycles),
                batch=batch,
            )
        )

    def register(
        self,
        challengers: Sequence[Entrant],
        name: str = "b1",
        cycles: Sequence[str] = CYCLES[:-1],
        *,
        sweep: bool = True,
    ) -> Batch:
        batch = Batch(
            name=name, family="rain", champion=entrant("plain"), challengers=tuple(challengers), cycles=tuple(cycles)
        )
        self.step(batch)
        if sweep:
            self.sweep()
        return batch

    def run(self, batch: Batch, model: Entrant) -> None:
        forecast = Forecast.of(form("interval", "1/4"), "9|20" if model.name.startswith("good") else "0|20")
        made = [
            Made((own["target"], own["time"]), later(own["time"], -_DAY), forecast, {"place": own["target"]})
            for own in self.study.targets
            if own["cycle"] in batch.cycles
        ]
        self.step(write_run(Run(self.look(model, batch.cycles, batch.name), "", made), self.study))

    def decision(self, batch: Batch) -> Decision:
        book = self.read().book
        state = book.studies[self.study.name]
        return decided_now(state.batches[batch.name], state, book)

    def gate(self, challengers: Sequence[Entrant]) -> Batch:
        batch = self.register(challengers)
        for own in batch.entrants:
            self.run(batch, own)
        self.sweep()
        self.step(self.decision(batch))
        self.sweep()
        return batch

    def promote(self, batch: Batch, name: str = GOOD.name) -> None:
        self.step(Promotion(batch=batch.name, challenger=name, review="a story"))
        self.sweep()

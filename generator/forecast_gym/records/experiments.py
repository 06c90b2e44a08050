"""The records of a study, in the order that a ledger may hold them. docs/format.md describes their bytes."""

import re
from collections.abc import Iterator
from datetime import timedelta
from fractions import Fraction
from typing import Annotated, Literal, get_args

from msgspec import Meta

from forecast_gym.exact.numbers import is_canonical, share
from forecast_gym.records.names import check_keys, check_name, check_text
from forecast_gym.records.observations import subject_keys
from forecast_gym.records.rows import MAX_TARGETS, Count
from forecast_gym.records.settings import Hash, Series, Strict
from forecast_gym.records.times import duration, instant

Design = Literal["rolling", "leave-one-out", "geographic", "office", "terminal"]
DESIGNS: tuple[Design, ...] = get_args(Design)
CYCLE = "cycle"
HORIZON_SLICE = "lead"
# A cycle that more specifications than this have seen is burned.
MAX_SPECIFICATIONS = 20
MAX_LEADS = 2000
MAX_CHALLENGERS = 200

Cycles = Annotated[tuple[str, ...], Meta(min_length=1)]
Prose = Annotated[str, Meta(max_length=2000)]


class Tier(Strict, frozen=True, kw_only=True):
    """Forecasts are made `nearest` before a target's time, and at each further step of `every` up to `within`."""

    nearest: str
    within: str
    every: str

    def __post_init__(self) -> None:
        nearest, within, every = duration(self.nearest), duration(self.within), duration(self.every)
        if not timedelta(0) < nearest <= within or every <= timedelta(0):
            raise ValueError("a tier starts above zero, ends no nearer than it starts, and has a step above zero")
        if (within - nearest) // every >= MAX_LEADS:
            raise ValueError(f"a tier has more than {MAX_LEADS:,} dates")

    def leads(self) -> Iterator[timedelta]:
        nearest, every = duration(self.nearest), duration(self.every)
        return (nearest + step * every for step in range((duration(self.within) - nearest) // every + 1))


class Slice(Strict, frozen=True, kw_only=True):
    """Exactly one of: a table whose rows are counted, a table.column whose commonest value is taken, or a margin."""

    count: str | None = None
    commonest: str | None = None
    # The number from which the forecast's distance is taken.
    margin: str | None = None
    edges: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if [self.count, self.commonest, self.margin].count(None) != 2:
            raise ValueError("a slice has one of `count`, `commonest` and `margin`")
        if self.commonest is not None and "." not in self.commonest:
            raise ValueError("`commonest` names a table and its column, like polls.method")
        if not all(map(is_canonical, (*self.edges, self.margin or "0"))):
            raise ValueError("`edges` and `margin` are plain numbers")
        if bool(self.edges) == bool(self.commonest) or list(self.edges) != sorted(set(self.edges), key=Fraction):
            raise ValueError("`edges` must rise, and go with `count` or `margin`")


class Aggregate(Strict, frozen=True, kw_only=True):
    """The number of a cycle's targets that end above a threshold, such as seats won."""

    where: dict[str, str] = {}
    above: str = "0"
    # How many of them give control, by cycle. Otherwise more than half do.
    control: dict[str, Count] = {}

    def __post_init__(self) -> None:
        if not is_canonical(self.above):
            raise ValueError("`above` is a plain number")


class Step(Strict, frozen=True, tag_field="record"):
    """One record in a study's folder."""


class Study(Step, frozen=True, kw_only=True, tag="study"):
    """docs/backtests.md explains each field."""

    name: str
    series: Series
    # Each has the keys of its outcome, `time`, `cycle`, and any further columns to slice by.
    targets: Annotated[tuple[dict[str, str], ...], Meta(min_length=1, max_length=MAX_TARGETS)]
    grid: Annotated[tuple[Tier, ...], Meta(min_length=1, max_length=50)]
    by: tuple[str, ...] = ()
    slices: dict[str, Slice] = {}
    aggregates: dict[str, Aggregate] = {}
    geography: str | None = None
    office: str | None = None
    prior_cycles: Annotated[int, Meta(ge=0, le=1000)] = 3
    likelihood_share: str = "1/2"
    checks: Annotated[int, Meta(ge=1, le=1000)] = 4
    fdr: str = "1/10"
    complexity_budget: Count = 10

    def __post_init__(self) -> None:
        check_name(self.name)
        for text in (self.likelihood_share, self.fdr):
            if str(share(text)) != text:
                raise ValueError(f"{text} is not a fraction in lowest terms")
        columns, keys = self.targets[0].keys(), subject_keys(self.series.keys)
        if not columns >= {*keys, "time", CYCLE} or any(target.keys() != columns for target in self.targets):
            raise ValueError(f"every target has the same fields, among them {', '.join((*keys, 'time', CYCLE))}")
        for text in {text for target in self.targets for text in target.values()}:
            check_text(text, "a target's cell")
        for time in {target["time"] for target in self.targets}:
            instant(time)
        if len({tuple(target[key] for key in (*keys, "time")) for target in self.targets}) < len(self.targets):
            raise ValueError("a target is listed twice")
        named = {*self.by, *filter(None, [self.geography, self.office])}
        if unknown := named.union(*(own.where for own in self.aggregates.values())) - (columns - {"time"}):
            raise ValueError(f"the targets have no column {min(unknown)}; they have {', '.join(columns)}")
        check_keys((*columns - {"time"}, *self.slices, HORIZON_SLICE))
        for name in self.aggregates:
            check_text(name, "an aggregate's name")
        if any(duration(a.within) >= duration(b.nearest) for a, b in zip(self.grid, self.grid[1:], strict=False)):
            raise ValueError("each tier of the grid starts beyond the one before")


class Unsealing(Step, frozen=True, kw_only=True, tag="unsealing"):
    cycle: str
    reason: Prose


class Look(Step, frozen=True, kw_only=True, tag="look"):
    """Written before the first fit, so that it stands whatever becomes of the run."""

    specification: Hash
    model: Prose
    design: Design
    cycles: Cycles
    batch: str | None = None


class Entrant(Strict, frozen=True, kw_only=True):
    name: str
    model: Prose
    specification: Hash
    mechanism: Prose = ""
    complexity: Count | None = None
    cost: Prose = ""

    def __post_init__(self) -> None:
        check_name(self.name)


class Batch(Step, frozen=True, kw_only=True, tag="batch"):
    name: str
    family: str
    champion: Entrant
    challengers: Annotated[tuple[Entrant, ...], Meta(min_length=1, max_length=MAX_CHALLENGERS)]
    cycles: Cycles
    # Whether held-out geographies are evaluated too, as a second way to replicate.
    geographic: bool = False

    def __post_init__(self) -> None:
        check_name(self.name)
        check_name(self.family)
        if len({own.name for own in self.challengers}) < len(self.challengers):
            raise ValueError("two challengers share a name")
        if len({own.specification for own in self.entrants}) < len(self.entrants):
            raise ValueError("two of its models have the same code and settings")
        if len(set(self.cycles)) < len(self.cycles):
            raise ValueError("a cycle is listed twice")

    @property
    def entrants(self) -> tuple[Entrant, ...]:
        return self.champion, *self.challengers

    @property
    def designs(self) -> tuple[Design, ...]:
        return ("rolling", "geographic") if self.geographic else ("rolling",)


class Finding(Strict, frozen=True, kw_only=True):
    """What the gate found of one challenger. Every figure is an exact fraction."""

    challenger: str
    # Why there is nothing to compare, if there is not.
    void: str
    score: str
    # By cycle, the champion's mean score minus the challenger's.
    differences: dict[str, str]
    geographies_improved: tuple[str, ...]
    zero_probabilities: Count
    p_bootstrap: str
    p_sign_flip: str
    q: str
    slices_tested: Count
    deteriorated: tuple[str, ...]
    conditions: dict[str, bool]

    @property
    def passes(self) -> bool:
        return all(self.conditions.values())


class Decision(Step, frozen=True, kw_only=True, tag="decision"):
    batch: str
    findings: tuple[Finding, ...]


class Promotion(Step, frozen=True, kw_only=True, tag="promotion"):
    """Retires the family's champion and names the next, in one record."""

    batch: str
    challenger: str
    review: Prose


AnyStep = Study | Unsealing | Look | Batch | Decision | Promotion


def is_stated(text: str) -> bool:
    """Whether free text says anything: a dash or a row of dots is no reason."""
    return re.search(r"[^\W_]", text) is not None

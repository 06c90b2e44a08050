"""Boards: who is better, on like forecasts of like targets, and whether that is noise."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from msgspec import Struct

from forecast_gym.book.state import Admission
from forecast_gym.exact.forms import SEPARATOR, Form, Kind
from forecast_gym.exact.numbers import is_canonical, ratio_text
from forecast_gym.records.rows import Grade
from forecast_gym.records.settings import Series
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import END_OF_TIME, Time
from forecast_gym.verdicts.blocks import Blocks, Estimate
from forecast_gym.verdicts.calibration import Calibration, calibration
from forecast_gym.verdicts.certificates import Certificate
from forecast_gym.verdicts.comparison import Comparison, compare
from forecast_gym.verdicts.metrics import SCORE_NAMES, Sample, coverage, mean_score, metrics
from forecast_gym.verdicts.selection import Condition, passes, slices
from forecast_gym.verdicts.skill import Skill, skill_bands, skills

Shape = tuple[Kind, str]


@dataclass(frozen=True)
class Entrant:
    name: str
    results: list[Result]
    certificate: Certificate
    first_close: Time = END_OF_TIME
    withheld: int = 0


@dataclass(frozen=True)
class Field:
    """Everyone who forecast one series under one grade, and the targets that have an outcome."""

    series: Series
    grade: Grade
    entrants: list[Entrant]
    targets: list[Target]
    # A live gym lists its proposers before they have a score.
    lists_everyone: bool = False


class Standing(Struct, kw_only=True):
    name: str
    rank: int | None = None
    n: int
    score: float | None
    score_exact: str | None
    score_se: float | None
    coverage: dict[str, float | None]
    skill: float | None
    relative_skill: float | None
    skill_interval: tuple[float, float] | None
    participation: float | None
    provisional: bool
    note: str | None
    versus_leader: Comparison | None = None
    withheld: int
    forfeits: int
    admission: Admission
    certificate: Certificate
    metrics: dict[str, Estimate]
    calibration: Calibration | None


class Board(Struct, kw_only=True):
    series: str
    units: str
    grade: Grade
    kind: Kind
    score_name: str
    # An interval's alpha, the quantiles' levels or the thresholds: what all its forecasts have in common.
    at: list[str]
    alpha: str
    slice: dict[str, str]
    baseline: str | None
    targets: int
    nowcasts: int
    rounds: int
    summary: str
    proposers: list[Standing]


@dataclass
class Contest:
    """The results that may be ranked together."""

    source: Field
    shape: Shape
    slice: dict[str, str]
    opened: list[Target]
    results: dict[str, list[Result]] = field(default_factory=dict)

    @cached_property
    def targets(self) -> list[Target]:
        return list({result.target: None for own in self.results.values() for result in own})

    @property
    def asked(self) -> list[Target]:
        """What participation is a share of. History does not say what was opened, only what someone answered."""
        return self.targets if self.source.grade == "imported" else self.opened

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.targets)

    @cached_property
    def scale(self) -> int:
        return math.lcm(*self._scales)

    @cached_property
    def _scales(self) -> set[int]:
        return {result.score.scale for own in self.results.values() for result in own if result.score}

    @cached_property
    def totals(self) -> dict[str, dict[Target, int]]:
        step = {scale: self.scale // scale for scale in self._scales}
        return {
            name: {result.target: score.total * step[score.scale] for result in own if (score := result.score)}
            for name, own in self.results.items()
        }

    def compare(self, first: str, second: str) -> Comparison:
        return compare(first, second, self.totals, self.scale, self.blocks)


def contests(source: Field, where: Sequence[Condition] = (), by: Sequence[str] = ()) -> Iterator[Contest]:
    """The series' main contest first. Different alphas, levels and kinds never share one."""
    series, slice_of = source.series, slices(source.targets, where, by)
    main = series.ranked_kind, _main_at(series)
    entrants = [
        e for e in source.entrants if passes({"proposer": e.name}, (c for c in where if c.column == "proposer"))
    ]
    grouped: dict[tuple[Shape, tuple[str, ...]], dict[str, list[Result]]] = defaultdict(dict)
    for entrant in entrants:
        own: dict[tuple[Form | None, tuple[str, ...]], list[Result]] = defaultdict(list)
        for result in entrant.results:
            if (part := slice_of.get(result.target)) is not None and (result.score or result.counts):
                own[result.score.form if result.score else None, part].append(result)
        for (form, part), results in own.items():
            shape = main if form is None else (form.kind, "" if form.kind in ("sample", "pmf") else form.at)
            grouped[shape, part].setdefault(entrant.name, []).extend(results)
    if not grouped and source.lists_everyone and not where and not by:
        grouped[main, ()] = {}
    opened: dict[tuple[str, ...], list[Target]] = defaultdict(list)
    for target, part in slice_of.items():
        opened[part].append(target)
    sizes: dict[Shape, int] = defaultdict(int)
    for (shape, _), by_name in grouped.items():
        sizes[shape] += sum(map(len, by_name.values()))
    order = sorted(
        grouped, key=lambda key: (key[0] != main, -sizes[key[0]], key[0], [_natural(cell) for cell in key[1]])
    )
    if source.lists_everyone and order and not where and not by:
        listed = {name for by_name in grouped.values() for name in by_name}
        grouped[order[0]] |= {entrant.name: [] for entrant in entrants if entrant.name not in listed}
    for shape, part in order:
        yield Contest(source, shape, dict(zip(by, part, strict=True)), opened[part], grouped.pop((shape, part)))


def _main_at(series: Series) -> str:
    ats = {
        "interval": series.alpha,
        "quantile": SEPARATOR.join(series.levels),
        "cdf": SEPARATOR.join(series.categories),
    }
    return ats.get(series.ranked_kind, "")


def _natural(cell: str) -> tuple[int, Fraction, str]:
    return (0, Fraction(cell), "") if is_canonical(cell) else (1, Fraction(0), cell)


def board(contest: Contest, baseline: str | None = None, *, with_calibration: bool = False) -> Board:
    series, (kind, at) = contest.source.series, contest.shape
    skill = skills(contest.totals)
    baseline = baseline or series.baseline
    base = skill.get(baseline or "")
    baseline = baseline if isinstance(base, Skill) else None
    bands = skill_bands(contest.totals, contest.scale, contest.targets, contest.blocks, baseline)
    rows = [
        _standing(contest, entrant, skill[entrant.name], base, bands.get(entrant.name), with_calibration)
        for entrant in contest.source.entrants
        if entrant.name in contest.results
    ]
    summary = _rank(rows, {name: own for name, own in skill.items() if isinstance(own, Skill)}, contest)
    return Board(
        series=series.name,
        units=series.units,
        grade=contest.source.grade,
        kind=kind,
        score_name=SCORE_NAMES[kind],
        at=at.split(SEPARATOR) if at else [],
        alpha=at if kind == "interval" else series.alpha,
        slice=contest.slice,
        baseline=baseline,
        targets=len(contest.targets),
        nowcasts=sum(target.nowcast for target in contest.targets),
        rounds=len(contest.blocks.position),
        summary=summary,
        proposers=rows,
    )


def _standing(
    contest: Contest,
    entrant: Entrant,
    skill: Skill | str,
    base: Skill | str | None,
    interval: tuple[float, float] | None,
    with_calibration: bool,
) -> Standing:
    results, totals = contest.results[entrant.name], contest.totals[entrant.name]
    sample = Sample(results, contest.blocks)
    since = entrant.first_close
    opened = sum([target.closes >= since for target in contest.asked])
    share = Fraction(len(results), opened) if opened else None
    total, count = sum(totals.values()), len(totals) * contest.scale
    defined = isinstance(skill, Skill)
    return Standing(
        name=entrant.name,
        n=len(results),
        score=total / count if totals else None,
        score_exact=ratio_text(total, count) if totals else None,
        score_se=mean_score(sample).se,
        coverage={claimed: estimate.value for claimed, estimate in coverage(sample).items()},
        skill=_exp(skill.log) if isinstance(skill, Skill) else None,
        relative_skill=_exp(skill.log - base.log) if isinstance(skill, Skill) and isinstance(base, Skill) else None,
        skill_interval=interval if defined else None,
        participation=None if share is None else float(share),
        provisional=share is not None and share < Fraction(contest.source.series.participation),
        note=skill if isinstance(skill, str) else None,
        withheld=entrant.withheld,
        forfeits=len(sample.forfeits),
        admission=entrant.certificate.status,
        certificate=entrant.certificate,
        metrics=metrics(sample),
        calibration=calibration(sample) if with_calibration else None,
    )


def _exp(log: float) -> float:
    return math.exp(min(log, 700))


def _rank(rows: list[Standing], skill: dict[str, Skill], contest: Contest) -> str:
    """Put the rows in order, number them, and say what the order is worth."""
    skilled = sorted((row for row in rows if row.name in skill), key=lambda row: skill[row.name])
    others = sorted((row for row in rows if row.name not in skill), key=lambda row: (row.score is None, row.score))
    ranked = [row for row in skilled if not row.provisional]
    rows[:] = [*ranked, *(row for row in skilled if row.provisional), *others]
    for row in ranked:
        row.rank = 1 + sum(skill[other.name] < skill[row.name] for other in ranked)
    if not any(row.n for row in rows):
        return "Nothing has been scored yet."
    if not ranked:
        return f"Nobody is ranked: {rows[0].note or 'no proposer has forecast enough of the targets'}."
    leader = ranked[0]
    for row in rows[1:]:
        row.versus_leader = contest.compare(row.name, leader.name) if row.n else None
    if len(ranked) == 1:
        return f"{leader.name} is the only ranked proposer, so there is no lead to test."
    close = [row.name for row in ranked[1:] if not clearly_behind(row)]
    if not close:
        return f"{leader.name} leads, and is distinguishable from every other ranked proposer."
    named = ", ".join(close) if len(close) <= 3 else f"{len(close)} other proposers"
    return f"{leader.name} is first, but not distinguishable from {named}."


def clearly_behind(row: Standing) -> bool:
    versus = row.versus_leader
    return bool(versus and versus.distinguishable and versus.interval and versus.interval[0] > 0)

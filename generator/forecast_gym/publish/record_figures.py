"""Figures of one proposer's scores on one board: over time, by horizon, and what they were made of."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from forecast_gym.exact.numbers import short
from forecast_gym.publish import wording
from forecast_gym.publish.charts import Figure, Row, milliseconds, ratio_ticks
from forecast_gym.publish.rankings import Ranking
from forecast_gym.publish.wording import figure, percentage
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import Time
from forecast_gym.verdicts.board import Standing

Item = TypeVar("Item")

MAX_POINTS = 120
MAX_BARS = 36
WORST = 5
_PARTS = (("c1", "width"), ("c2", "too high"), ("c3", "too low"))
# A logarithmic axis has no zero, and one absurd round should not flatten the rest.
_RATIOS = 1e-3, 1e3


def runs(items: Sequence[Item], limit: int) -> list[Sequence[Item]]:
    """At most `limit` consecutive runs, of one length but for the last.

    >>> runs("abcde", 3)
    ['ab', 'cd', 'e']
    """
    length = max(1, -(-len(items) // limit))
    return [items[start : start + length] for start in range(0, len(items), length)]


class Records:
    """The figures of each proposer on one board."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking, self._board, contest = ranking, ranking.board, ranking.contest
        self._score = wording.SCORE_TITLES[self._board.score_name]
        self._scores: dict[str, dict[Target, float]] = {
            name: {r.target: r.score.total / r.score.scale for r in own if r.score}
            for name, own in contest.results.items()
        }
        every: dict[Target, list[float]] = defaultdict(list)
        for own in self._scores.values():
            for target, score in own.items():
                every[target].append(score)
        self._average = {target: sum(own) / len(own) for target, own in every.items() if len(own) > 1}

    def figures(self, row: Standing) -> list[Figure]:
        return [own for own in (self._over_time(row), self._by_horizon(row), self._parts(row)) if own]

    def worst(self, row: Standing) -> list[Result]:
        """The misses that cost most; for forecasts that claim no interval, the highest scores."""
        missed = [r for r in self._ranking.contest.results[row.name] if r.status == "scored" and not r.covered]
        return [result for result in heapq.nlargest(WORST, missed, key=_beyond_width) if _beyond_width(result)]

    def _over_time(self, row: Standing) -> Figure | None:
        baseline = self._board.baseline if self._board.baseline != row.name else None
        rival, theirs = (baseline, self._scores[baseline]) if baseline else ("the field", self._average)
        sums: dict[Time, list[float]] = defaultdict(lambda: [0, 0])
        for target, score in self._scores[row.name].items():
            if target in theirs:
                pair = sums[target.closes]
                pair[0] += score
                pair[1] += theirs[target]
        rows: list[Row] = []
        own_total = their_total = 0.0
        for closes in runs(sorted(sums), MAX_POINTS):
            own, other = (sum(sums[close][side] for close in closes) for side in (0, 1))
            own_total, their_total = own_total + own, their_total + other
            if other:
                each, so_far = own / other, own_total / their_total
                tip = f"{_rounds(closes)}: {figure(each, 3)}; so far {figure(so_far, 3)}"
                rows.append({"x": milliseconds(closes[-1]), "y": _bounded(so_far), "each": _bounded(each), "tip": tip})
        if len(rows) < 2:
            return None
        won = sum(own < other for own, other in sums.values())
        return Figure(
            "ratio_in_time",
            "Skill over time",
            f"Its {self._score} over that of {rival}. Lower is better",
            (
                f"It beat {rival} in {won:,} of {len(sums):,} rounds, "
                f"and scored {figure(own_total / their_total, 2)} times as much on their shared targets."
            ),
            {"rows": rows, "bar": [{"y": 1, "label": "baseline" if baseline else "field's mean"}]},
            {"ticks": ratio_ticks(own["each"] for own in rows)},
            (
                ("c1 line", "all rounds so far"),
                ("c1 pale", "each round" if len(sums) <= MAX_POINTS else "each run of rounds"),
            ),
        )

    def _by_horizon(self, row: Standing) -> Figure | None:
        found = [
            (own.label, skill, other.skill_interval)
            for own in self._ranking.horizons
            for other in own.board.proposers
            if other.name == row.name and own.board.baseline == self._board.baseline
            if (skill := wording.skill(own.board, other))
        ]
        if len(found) < 2 or row.name == self._board.baseline:
            return None
        rows: list[Row] = [
            {"x": place, "y": _bounded(skill), "tip": f"Horizon {label}: {figure(skill, 2)}"}
            | ({"low": _bounded(interval[0]), "high": _bounded(interval[1])} if interval else {})
            for place, (label, skill, interval) in enumerate(found)
        ]
        best, worst = (choose(found, key=lambda own: own[1]) for choose in (min, max))
        every = -(-len(found) // 8)
        return Figure(
            "ratio_by_horizon",
            "Skill by horizon",
            "Skill, with its 95% interval. Lower is better",
            f"It is best at horizon {best[0]} ({figure(best[1], 2)}) and worst at {worst[0]} ({figure(worst[1], 2)}).",
            {"rows": rows, "bar": [{"y": 1, "label": "baseline" if self._board.baseline else "the field"}]},
            {
                "labels": ["" if place % every else own[0][:8] for place, own in enumerate(found)],
                "ticks": ratio_ticks(own[end] for own in rows for end in ("y", "low", "high") if end in own),
            },
        )

    def _parts(self, row: Standing) -> Figure | None:
        sums: dict[Time, list[float]] = defaultdict(lambda: [0, 0, 0, 0])
        for result in self._ranking.contest.results[row.name]:
            if (score := result.score) and score.width is not None:
                own = sums[result.target.closes]
                own[0] += score.width / score.scale
                own[1] += score.over / score.scale
                own[2] += (score.total - score.width - score.over) / score.scale
                own[3] += 1
        whole = [sum(own[part] for own in sums.values()) for part in range(3)]
        if not sum(whole):
            return None
        rows: list[Row] = []
        bars = runs(sorted(sums), MAX_BARS)
        for closes in bars:
            *parts, count = (sum(sums[close][part] for close in closes) for part in range(4))
            top = 0.0
            for (colour, name), total in zip(_PARTS, parts, strict=True):
                low, top = top, top + total / count
                tip = f"{_rounds(closes)}: {figure(total / count, 3)} for {name}"
                rows.append(
                    {
                        "x": milliseconds(closes[0]),
                        "low": short(low),
                        "y": short(top),
                        "colour": f"var(--{colour})",
                        "tip": tip,
                    }
                )
        width, over, under = (percentage(part / sum(whole)) for part in whole)
        return Figure(
            "parts",
            "Width against misses",
            ", ".join(filter(None, [f"Mean {self._score} by round", wording.score_units(self._board)])),
            f"{width} of its score is for width, {over} for forecasting too high and {under} for too low.",
            {"rows": rows},
            {"count": len(bars)},
            _PARTS,
        )


def _rounds(closes: Sequence[Time]) -> str:
    return " to ".join(dict.fromkeys(map(wording.day, (closes[0], closes[-1]))))


def _bounded(ratio: float) -> float:
    return short(min(max(ratio, _RATIOS[0]), _RATIOS[1]))


def _beyond_width(result: Result) -> float:
    score = result.score
    return (score.total - (score.width or 0)) / score.scale if score else 0

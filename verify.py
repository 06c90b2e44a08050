#!/usr/bin/env python3
"""Check a Forecast Gym ledger with nothing but Python's standard library.

    python3 verify.py [GYM] [--trust ROOT.pem] [--since RECEIPT] [--json]

It rechecks the chain, every seal, every time, every score, every verdict and every decision
of the promotion gate, and names the first file that is wrong. It reads files only: no git history,
no network. Time stamps are checked through `openssl` if there is one. It does not open
time-locked envelopes.

This is a second implementation of the format, in one file on purpose, and imports nothing from
the package. Exit 0: verified. Exit 1: a file is wrong. Exit 2: bad usage.
"""

from __future__ import annotations

import argparse
import csv
import gc
import hashlib
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = 1
# Sigstore's time-stamp root and signer, from sigstore/root-signing at 60cf2ce.
SIGSTORE = """\
-----BEGIN CERTIFICATE-----
MIIB9zCCAXygAwIBAgIUV7f0GLDOoEzIh8LXSW80OJiUp14wCgYIKoZIzj0EAwMw
OTEVMBMGA1UEChMMc2lnc3RvcmUuZGV2MSAwHgYDVQQDExdzaWdzdG9yZS10c2Et
c2VsZnNpZ25lZDAeFw0yNTA0MDgwNjU5NDNaFw0zNTA0MDYwNjU5NDNaMDkxFTAT
BgNVBAoTDHNpZ3N0b3JlLmRldjEgMB4GA1UEAxMXc2lnc3RvcmUtdHNhLXNlbGZz
aWduZWQwdjAQBgcqhkjOPQIBBgUrgQQAIgNiAAQUQNtfRT/ou3YATa6wB/kKTe70
cfJwyRIBovMnt8RcJph/COE82uyS6FmppLLL1VBPGcPfpQPYJNXzWwi8icwhKQ6W
/Qe2h3oebBb2FHpwNJDqo+TMaC/tdfkv/ElJB72jRTBDMA4GA1UdDwEB/wQEAwIB
BjASBgNVHRMBAf8ECDAGAQH/AgEAMB0GA1UdDgQWBBSY7AHvf7tR/9SVHm+KiJhT
B4nOvzAKBggqhkjOPQQDAwNpADBmAjEAwGEGrfGZR1cen1R8/DTVMI943LssZmJR
tDp/i7SfGHmGRP6gRbuj9vOK3b67Z0QQAjEAuT2H673LQEaHTcyQSZrkp4mX7Wwk
mF+sVbkYY5mXN+RMH13KUEHHOqASaemYWK/E
-----END CERTIFICATE-----
-----BEGIN CERTIFICATE-----
MIICEDCCAZagAwIBAgIUOhNULwyQYe68wUMvy4qOiyojiwwwCgYIKoZIzj0EAwMw
OTEVMBMGA1UEChMMc2lnc3RvcmUuZGV2MSAwHgYDVQQDExdzaWdzdG9yZS10c2Et
c2VsZnNpZ25lZDAeFw0yNTA0MDgwNjU5NDNaFw0zNTA0MDYwNjU5NDNaMC4xFTAT
BgNVBAoTDHNpZ3N0b3JlLmRldjEVMBMGA1UEAxMMc2lnc3RvcmUtdHNhMHYwEAYH
KoZIzj0CAQYFK4EEACIDYgAE4ra2Z8hKNig2T9kFjCAToGG30jky+WQv3BzL+mKv
h1SKNR/UwuwsfNCg4sryoYAd8E6isovVA3M4aoNdm9QDi50Z8nTEyvqgfDPtTIwX
ItfiW/AFf1V7uwkbkAoj0xxco2owaDAOBgNVHQ8BAf8EBAMCB4AwHQYDVR0OBBYE
FIn9eUOHz9BlRsMCRscsc1t9tOsDMB8GA1UdIwQYMBaAFJjsAe9/u1H/1JUeb4qI
mFMHic6/MBYGA1UdJQEB/wQMMAoGCCsGAQUFBwMIMAoGCCqGSM49BAMDA2gAMGUC
MDtpsV/6KaO0qyF/UMsX2aSUXKQFdoGTptQGc0ftq1csulHPGG6dsmyMNd3JB+G3
EQIxAOajvBcjpJmKb4Nv+2Taoj8Uc5+b6ih6FXCCKraSqupe07zqswMcXJTe1cEx
vHvvlw==
-----END CERTIFICATE-----
"""

NAME = r"([A-Za-z0-9](?:[A-Za-z0-9_+.-]{0,98}[A-Za-z0-9_+-])?)"
SEQ = r"([1-9][0-9]{0,5})"
PLACES = {
    "identity": r"gym\.json",
    "settings": r"settings/[0-9]{6,9}\.json",
    "proposer": rf"proposers/{NAME}/{SEQ}\.json",
    "round": rf"rounds/{NAME}/round\.json",
    "commit": rf"rounds/{NAME}/commits/{NAME}\.{SEQ}\.json",
    "envelope": rf"rounds/{NAME}/commits/{NAME}\.{SEQ}\.age",
    "beacon": rf"rounds/{NAME}/beacon\.json",
    "reveal": rf"rounds/{NAME}/reveals/{NAME}\.{SEQ}\.csv",
    "observations": r"observations/[0-9]{4}-[0-9]{2}/[0-9]{8}T[0-9]{6}Z-[0-9]{3}-[0-9a-f]{8}\.csv",
    "table": rf"tables/{NAME}/{SEQ}\.csv",
    "experiment": rf"experiments/{NAME}/{SEQ}\.(?:json|csv)",
    "ruling": rf"rounds/{NAME}/rulings/[0-9]{{6,9}}\.json",
    "score": rf"scores/{NAME}/[0-9]{{6,9}}\.csv",
    "verdict": rf"verdicts/{NAME}/[0-9]{{6,9}}\.json",
}
DERIVED = ("ruling", "score", "verdict")
DECIMALS = r"\.[0-9]{1,400}(?<!0)"
NUMBER = rf"(?:-?(?:[1-9][0-9]{{0,29}}(?:{DECIMALS})?|0{DECIMALS})|0)"
is_number = re.compile(NUMBER).fullmatch
are_numbers = re.compile(rf"{NUMBER}(?:\|{NUMBER})*").fullmatch
SCORE_COLUMNS = ["kind", "alpha", "outcome", "status", "covered", "score", "width", "over", "under", "supersedes"]
MAX_SPECIFICATIONS = 20
# The kinds of forecast whose score may decide a promotion, first choice first.
DECIDING = dict.fromkeys(["probability", "pmf", "cdf"], "log score") | {
    "quantile": "WIS",
    "interval": "Winkler score",
    "sample": "CRPS",
    "median": "absolute error",
    "mean": "squared error",
}

Json = Any


class WrongError(Exception):
    def __init__(self, code: str, problem: str, where: str = "") -> None:
        self.code, self.problem, self.where = code, problem, where


def require(condition: object, code: str, problem: str, where: str = "") -> None:
    if not condition:
        raise WrongError(code, problem, where)


# Bytes, times and numbers


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def canonical_json(value: Json) -> bytes:
    return (json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False) + "\n").encode()


def read_csv(data: bytes) -> tuple[list[tuple[str, str]], list[str], list[list[str]]]:
    *lines, last = data.decode().split("\n")
    preamble = []
    while lines[0].startswith("# "):
        name, _, value = lines.pop(0)[2:].partition(": ")
        preamble.append((name, value))
    header, *rows = csv.reader(lines, strict=True)
    regular = len(rows) + 1 == len(lines) and all(len(row) == len(header) for row in rows)
    plain = not last and b"\r" not in data and b"\0" not in data and len(dict(preamble)) == len(preamble)
    require(regular and plain, "malformed-file", "It is not canonical CSV.")
    return preamble, header, rows


@lru_cache(maxsize=None)
def seconds(time: str) -> int:
    require(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", time, re.ASCII), "malformed-file", f"{time!r} is no time.")
    return int(datetime.fromisoformat(time[:-1] + "+00:00").timestamp())


def duration(text: str) -> int:
    units = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
    return sum(int(count) * units[unit] for count, unit in re.findall("([0-9]+)([wdhms])", text))


def integers(texts: list[str]) -> tuple[list[int], int]:
    """Decimals as integers, and the integer that stands for 1."""
    parts = [text.partition(".") for text in texts]
    places = max(len(part[2]) for part in parts)
    return [int(whole + decimals.ljust(places, "0")) for whole, _, decimals in parts], 10**places


# Forecasts and their scores


class Forecast(NamedTuple):
    target: int
    kind: str
    at: str
    values: list[str]


@lru_cache(maxsize=None)
def levels_of(kind: str, at: str) -> tuple[list[Fraction], list[int], int]:
    """The levels, and the same as integers over a common denominator."""
    if kind == "sample":
        levels = [Fraction(2 * draw + 1, 2 * int(at)) for draw in range(int(at))]
    else:
        texts = at.split("|") if kind != "median" else ["1/2"]
        require(
            all(re.fullmatch(r"[0-9]{1,7}/[0-9]{1,7}|0\.[0-9]{1,20}", t) for t in texts),
            "bad-level",
            f"Bad level in {at}.",
        )
        levels = [Fraction(text) for text in texts]
        require(levels == sorted(set(levels)) and levels[0] > 0 and levels[-1] < 1, "bad-level", f"Bad levels: {at}.")
        for text, level in zip(texts, levels):
            is_decimal = kind == "quantile" and 10**20 % level.denominator == 0
            is_plain = "." in text and text[-1] != "0" if is_decimal else text == str(level)
            require(is_plain and level.denominator <= 10**6, "bad-level", f"{text} is too fine, or not canonical.")
        if kind == "interval":
            require(str(levels[0]) == at, "bad-level", f"Bad alpha: {at}.")
            levels = [levels[0] / 2, 1 - levels[0] / 2]
    unit = math.lcm(*(level.denominator for level in levels))
    require(unit <= 10**9, "bad-level", "The levels have no common denominator up to 1,000,000,000.")
    return levels, [int(level * unit) for level in levels], unit


@lru_cache(maxsize=None)
def claim_of(kind: str, at: str, series_alpha: str) -> tuple[str, int, int]:
    """The miss rate claimed, and where that interval's ends are among the values."""
    if kind == "interval":
        return at, 0, -1
    levels = levels_of(kind, at)[0] if kind == "quantile" else []
    alphas = [2 * level for level in levels if 2 * level < 1 and 1 - level in levels]
    if not alphas:
        return "", 0, 0
    alpha = min(alphas, key=lambda alpha: (abs(alpha - Fraction(series_alpha)), alpha))
    return str(alpha), levels.index(alpha / 2), levels.index(1 - alpha / 2)


@lru_cache(maxsize=None)
def best_position(kind: str, at: str) -> int:
    """Which of a forecast's values would be the best outcome for it."""
    levels = levels_of(kind, at)[0]
    return math.ceil(len(levels) - sum(levels)) - 1


def check_forecast(forecast: Forecast, series: Json, imported: bool) -> None:
    _, kind, at, texts = forecast
    labels = at.split("|") if at else []
    sizes = {
        "interval": (2, 3),
        "sample": (len(texts),),
        "quantile": (len(labels),),
        "pmf": (len(labels),),
        "cdf": (len(labels),),
    }
    known = kind in sizes or (kind in ("median", "mean", "probability") and not at)
    require(known and len(texts) in sizes.get(kind, (1,)), "malformed-file", f"This is no {kind} forecast.")
    require(len(texts) <= 10_000, "malformed-file", "It has more than 10,000 values.")
    values, one = integers(texts)
    if kind in ("interval", "quantile"):
        levels_of(kind, at)
    if kind in ("pmf", "cdf"):
        require(
            "" not in labels and len(set(labels)) == len(labels), "malformed-file", "A category is empty or repeated."
        )
    if kind == "cdf" and all(map(is_number, labels)):
        require(labels == sorted(labels, key=Fraction), "malformed-file", "Its thresholds are out of order.")
    require(
        kind not in ("interval", "quantile", "cdf") or values == sorted(values), "crossed-values", "Its values fall."
    )
    chances = kind in ("probability", "pmf", "cdf")
    require(not chances or 0 <= min(values) <= max(values) <= one, "out-of-range", "A probability is outside 0 to 1.")
    if imported:
        return
    require(
        kind in (series["kinds"] or (["pmf", "cdf"] if series["categories"] else [kind])),
        "wrong-kind",
        f"No {kind} here.",
    )
    wanted = series["levels"] if kind == "quantile" else series["categories"] if kind in ("pmf", "cdf") else []
    require(not wanted or labels == wanted, "missing-level", "Its levels are not the series' own.")
    if kind == "cdf" or (kind == "pmf" and "pmf" not in series["kinds"]):
        require(wanted or all(map(is_number, labels)), "unknown-level", "The series has no categories.")
    require(kind != "pmf" or abs(sum(values) - one) * 10**6 <= one, "bad-probabilities", "They do not add up to 1.")
    low, high = (None, None) if chances else (series["minimum"], series["maximum"])
    require(low is None or Fraction(min(values), one) >= Fraction(low), "out-of-range", "A value is below the minimum.")
    require(
        high is None or Fraction(max(values), one) <= Fraction(high), "out-of-range", "A value is above the maximum."
    )


def score(forecast: Forecast, outcome: str, series: Json) -> tuple[list[Fraction], bool] | None:
    """The score, then its width, over- and underprediction where it has them; and whether its claim held."""
    _, kind, at, texts = forecast
    if kind in ("probability", "pmf", "cdf"):
        happened = events(forecast, outcome, series)
        if happened is None:
            return None
        values, one = integers(texts)
        # A pmf that leaves out what happened gave it probability 0.
        left_out = one * one if kind == "pmf" and not any(happened) else 0
        return [Fraction(left_out + sum((p - one * o) ** 2 for p, o in zip(values, happened)), one * one)], False
    if not is_number(outcome):
        return None
    (*values, y), one = integers([*texts, outcome])
    if kind == "mean":
        return [Fraction((values[0] - y) ** 2, one * one)], False
    _, low, high = claim_of(kind, at, series["alpha"])
    covered = values[low] <= y <= values[high]
    if kind == "interval":
        width = Fraction(values[-1] - values[0], one)
        over, under = (2 * Fraction(max(gap, 0), one) / Fraction(at) for gap in (values[0] - y, y - values[-1]))
        return [width + over + under, width, over, under], covered
    values.sort()
    _, weights, unit = levels_of(kind, at)
    best = values[best_position(kind, at)]
    total, least = (
        sum((unit - w) * (q - x) if q > x else w * (x - q) for w, q in zip(weights, values)) for x in (y, best)
    )
    parts = total, least, (total - least) * (y < best), (total - least) * (y > best)
    return [Fraction(2 * part, len(values) * unit * one) for part in parts], covered


def events(forecast: Forecast, outcome: str, series: Json) -> list[bool] | None:
    """For each of a forecast's probabilities, whether its event happened."""
    labels, categories = forecast.at.split("|"), series["categories"]
    if forecast.kind == "probability":
        return [outcome == "1"] if outcome in ("0", "1") else None
    if forecast.kind == "pmf":
        binned = set(series["kinds"]) - {"pmf", "cdf"} and is_number(outcome) and not any(map(is_number, labels))
        return None if binned else [label == outcome for label in labels]
    if not (set(categories) >= {outcome, *labels} if categories else all(map(is_number, [outcome, *labels]))):
        return None
    height: Any = categories.index if categories else Fraction
    lower = sum(height(label) < height(outcome) for label in labels)
    return [position >= lower for position in range(len(labels))]


def ranked_kind(series: Json) -> str:
    return str(
        (series["kinds"] or ["pmf" if series["categories"] else "quantile" if series["levels"] else "interval"])[0]
    )


def forfeit_alpha(series: Json) -> str:
    return str(series["alpha"]) if ranked_kind(series) in ("interval", "quantile") else ""


def counting(history: list[tuple[str, str, int]], vintage: str, time: str, now: float) -> str | None:
    """Of an outcome's values, each with any reason and when it came, the one that counts: empty if it is void."""
    ruled = [value for value, reason, _ in history if reason]
    if ruled and (vintage != "latest" or not ruled[-1]):
        return ruled[-1]
    if not history or vintage in ("first", "latest"):
        return history[0 if vintage == "first" else -1][0] if history else None
    cutoff = seconds(time) + duration(vintage)
    return None if now < cutoff else ([history[0]] + [row for row in history if row[2] < cutoff])[-1][0]


# Admission


@dataclass(eq=False)
class Seal:
    round: Json
    proposer: str
    seq: int
    sha256: str
    entry: int
    epoch: int
    envelope: bool = False
    revealed: bool = False
    ruling: Json = None
    # For each target: the outcome that it was last scored against, and the entry that first scored it.
    outcomes: dict[int, str] = field(default_factory=dict)
    first_scored: dict[int, int] = field(default_factory=dict)
    # For each target: the alpha of each claim and whether it held, or None for a void.
    claims: dict[int, list[tuple[str, bool | None]]] = field(default_factory=dict)

    def declared(self, scope: str) -> int | None:
        return None if self.ruling is None else int(self.ruling["claims" if scope == "all" else "claims_at_alpha"])

    def settled(self, scope: str, entry: int | None = None) -> list[tuple[str, bool | None]]:
        own = (
            c for target, claims in self.claims.items() if entry in (None, self.first_scored[target]) for c in claims
        )
        return [claim for claim in own if scope == "all" or claim[0] == self.round["series"]["alpha"]]


class Record:
    """One proposer's claims in one series since its last verdict, in one scope."""

    def __init__(self, scope: str) -> None:
        self.scope = scope
        self.results: Counter[tuple[str, bool | None]] = Counter()
        # (seal, None) when its round closes, and (seal, entry) for the claims that an entry first scored.
        self.steps: list[tuple[Seal, int | None]] = []
        self.restart()

    def restart(self) -> None:
        self.done, self.purses = 0, [Fraction(1, 3)] * 3
        self.stakes: dict[Seal, list[Fraction]] = {}

    def wealth(self) -> Fraction:
        for seal, entry in self.steps[self.done :]:
            count = seal.declared(self.scope)
            if count != 0 and entry is None:
                self.stakes[seal] = [purse * Fraction(part, 16) for purse, part in zip(self.purses, (1, 4, 12))]
                self.purses = [purse - stake for purse, stake in zip(self.purses, self.stakes[seal])]
            elif count:
                results = Counter(seal.settled(self.scope, entry)).items()
                won = sum(
                    n if held is None else Fraction(0) if held else n / Fraction(alpha) for (alpha, held), n in results
                )
                self.purses = [purse + stake * won / count for purse, stake in zip(self.purses, self.stakes[seal])]
        self.done = len(self.steps)
        return sum(self.purses, Fraction(0))


def counts(results: Counter[tuple[str, bool | None]]) -> tuple[dict[str, int], int]:
    """Claims by alpha, and misses. Voids are neither."""
    claims = {alpha: results[alpha, True] + results[alpha, False] for alpha, _ in results}
    return {alpha: n for alpha, n in claims.items() if n}, sum(n for (_, held), n in results.items() if held is False)


def tail_is_at_most_a_twentieth(claims: dict[str, int], misses: int) -> bool:
    if misses <= sum(Fraction(alpha) * n for alpha, n in claims.items()):
        return False  # The median is within one of the mean, so the tail is at least 1/2.
    ways, whole = [1], 1
    for alpha, n in claims.items():
        miss, unit = Fraction(alpha).as_integer_ratio()
        term, merged = (unit - miss) ** n, [0] * min(len(ways) + n, misses)
        for j in range(min(n + 1, misses)):
            for i, way in enumerate(ways[: misses - j]):
                merged[i + j] += way * term
            term = term * (n - j) * miss // ((j + 1) * (unit - miss))
        ways, whole = merged, whole * unit**n
    return 20 * (whole - sum(ways)) <= whole


def verdict_on(records: dict[str, Record], epoch: int, rules: set[str]) -> Json:
    if epoch % 2:
        seals = [seal for seal, entry in records["alpha"].steps if entry is None]
        scored = [own for seal in seals if len(own := seal.settled("alpha")) == seal.declared("alpha")]
        served = [own for own in scored if any(held is not None for _, held in own)]
        claims, misses = counts(Counter(claim for own in served for claim in own))
        if len(served) >= 30 * 2 ** (epoch // 2) and 4 * misses <= 5 * sum(Fraction(a) * n for a, n in claims.items()):
            return {"verdict": "readmitted", "rule": "probation", "scope": "alpha", "claims": claims, "misses": misses}
        return None
    for rule in sorted(rules):
        for scope, record in records.items():
            claims, misses = counts(record.results)
            if record.wealth() >= 20 if rule == "anytime" else tail_is_at_most_a_twentieth(claims, misses):
                return {"verdict": "deadmitted", "rule": rule, "scope": scope, "claims": claims, "misses": misses}
    return None


# Studies: the holdout ledger and the promotion gate


@dataclass
class Study:
    record: Json = None
    steps: list[Json] = field(default_factory=list)
    sealed: dict[str, bool] = field(default_factory=dict)
    sealed_from: float = math.inf
    seen_by: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    batches: dict[str, Json] = field(default_factory=dict)
    champions: dict[str, str] = field(default_factory=dict)


class Answer(NamedTuple):
    """One forecast of a batch's run, scored."""

    target: Json
    slices: list[str]
    forecast: Forecast
    loss: Fraction
    impossible: bool
    # At the series' alpha, and in the tail: each claim's bin, what happened, and its claimed chance.
    gaps: tuple[list[tuple[int, int, Fraction]], list[tuple[int, int, Fraction]]]


def outcome_keys(series: Json) -> list[str]:
    return [key for key in series["keys"] if key != "horizon"]


def targets_of(study: Json) -> dict[tuple[str, ...], Json]:
    return {tuple(own[key] for key in (*outcome_keys(study["series"]), "time")): own for own in study["targets"]}


def is_stated(text: str) -> bool:
    return re.search(r"[^\W_]", text) is not None


def mean(values: list[Fraction]) -> Fraction:
    return sum(values, Fraction(0)) / len(values)


def answer(target: Json, slices: list[str], forecast: Forecast, outcome: str, series: Json) -> Answer | None:
    _, kind, at, texts = forecast
    values = [Fraction(text) for text in texts]
    if kind not in ("probability", "pmf", "cdf"):
        scored = score(forecast, outcome, series)
        gaps = [coverage_gap(kind, at, sorted(values), outcome, a) for a in (series["alpha"], "1/10")] if scored else []
        return scored and Answer(target, slices, forecast, scored[0][0], False, (gaps[0], gaps[1]))
    happened = events(forecast, outcome, {**series, "kinds": []})
    if happened is None:
        return None
    if kind == "cdf":
        given = [*values, Fraction(1)][happened.count(False)] - [Fraction(0), *values][happened.count(False)]
    else:
        given = next(
            (p for p, own in zip(values, happened) if own), 1 - values[0] if kind == "probability" else Fraction(0)
        )
    top, bottom = (given or Fraction(1, 10**12)).as_integer_ratio()
    exact, context = Context(prec=500).divide(top, bottom), Context(prec=30)
    loss = -Fraction(context.quantize(context.ln(exact), Decimal("1e-9")))
    every = [(min(int(10 * p), 9), int(own), p) for p, own in zip(values, happened)]
    tail = [own if own[0] in (0, 9) else (own[0], 0, Fraction(0)) for own in every]
    return Answer(target, slices, forecast, loss, not given, (every, tail))


def coverage_gap(
    kind: str, at: str, values: list[Fraction], outcome: str, wanted: str
) -> list[tuple[int, int, Fraction]]:
    if kind == "sample":
        alpha = min((Fraction(1, n) for n in (2, 5, 10, 20)), key=lambda own: (abs(own - Fraction(wanted)), own))
        low, high = (math.ceil(len(values) * level) - 1 for level in (alpha / 2, 1 - alpha / 2))
    else:
        claimed, low, high = claim_of(kind, at, wanted)
        alpha = Fraction(claimed or 0)
    return [(0, values[low] <= Fraction(outcome) <= values[high], 1 - alpha)] if alpha else []


def draws(purpose: bytes, rows: int, width: int, choices: int) -> Iterator[list[int]]:
    stream = hashlib.shake_256(purpose).digest(4 * rows * width)
    words = [int.from_bytes(stream[at : at + 4], "big") * choices >> 32 for at in range(0, len(stream), 4)]
    return (words[at : at + width] for at in range(0, len(words), width))


def p_values(differences: list[Fraction]) -> tuple[Fraction, Fraction]:
    """By the cycle bootstrap, and by flipping signs."""
    n, unit = len(differences), math.lcm(*(own.denominator for own in differences))
    gains = [int(own * unit) for own in differences]
    against = sum(sum(gains[at] for at in row) <= 0 for row in draws(b"bootstrap", 1999, n, n))
    flips: Any = draws(b"sign flip", 9999, n, 2) if n > 16 else product((0, 1), repeat=n)
    reaching = sum(sum(-gain if flip else gain for gain, flip in zip(gains, row)) >= sum(gains) for row in flips)
    return Fraction(1 + against, 2000), Fraction(1 + reaching, 10000) if n > 16 else Fraction(reaching, 2**n)


def deteriorated(pairs: list[tuple[Answer, Answer]], tail: bool) -> tuple[int, list[str]]:
    """How many tests there were, and where the calibration error grew: Student's t by cycle, with Holm's correction."""
    groups: dict[str, Json] = defaultdict(lambda: [defaultdict(list), defaultdict(list)])
    for pair in pairs:
        of = "probabilities" if pair[0].forecast.kind in ("probability", "pmf", "cdf") else "coverage"
        for name in (["tail"] if tail else ["all", *pair[0].slices]) if pair[0].gaps[tail] else ():
            for side, own in zip(groups[f"{name} ({of})"], pair):
                side[own.target["cycle"]] += own.gaps[tail]

    def errors(cycles: Json) -> Iterator[tuple[Fraction, Fraction]]:
        """Each later cycle's error, signed as its bins were before it, and its variance under calibration."""
        before: dict[int, Fraction] = defaultdict(Fraction)
        for number, own in enumerate(cycles.values()):
            signs = {bin_: (total > 0) - (total < 0) for bin_, total in before.items()}
            error = Fraction(sum(signs.get(bin_, 0) * (y - p) for bin_, y, p in own), len(own))
            noise = Fraction(sum(p * (1 - p) for bin_, _, p in own if signs.get(bin_)), len(own) ** 2)
            for bin_, y, p in own:
                before[bin_] += (y - p) / len(own)
            if number:
                yield error, noise

    sure = {}  # (1 - 2p) squared, which is rational when the degrees of freedom are rounded up to even.
    for name, (old, new) in groups.items():
        steps = [(after - before, noise) for (before, _), (after, noise) in zip(errors(old), errors(new))]
        if (n := len(steps)) >= 3:
            m, half = mean([grown for grown, _ in steps]), n // 2
            observed = sum((grown - m) ** 2 for grown, _ in steps) / Fraction(n * (n - 1))
            spread = 2 * half * max(observed, mean([noise for _, noise in steps]) / n)
            c = spread / (spread + m * m) if m > 0 else Fraction(1)
            sure[name] = (1 - c) * sum(Fraction(math.comb(2 * j, j), 4**j) * c**j for j in range(half)) ** 2
    ranked = sorted(sure, key=lambda name: -sure[name])
    passed = [sure[name] >= (1 - Fraction(1, 10 * (len(sure) - at))) ** 2 for at, name in enumerate(ranked)]
    return len(sure), sorted(ranked[: [*passed, False].index(False)])


def paired(
    champion: Json, challenger: Json, column: str
) -> tuple[str, str, dict[str, Fraction], list[tuple[Answer, Answer]]]:
    """Why there is nothing to compare; or the kind that decides, the mean gain in each group, and the pairs."""
    if champion is None or challenger is None:
        return "The champion's run is void." if champion is None else "Its run is void.", "", {}, []
    if not champion:
        return "The champion has no scored forecast.", "", {}, []
    pairs = [(own, challenger.get(slot)) for slot, own in champion.items()]
    if not all(
        new and (old.forecast.at == new.forecast.at or old.forecast.kind in ("sample", "pmf")) for old, new in pairs
    ):
        return "It lacks a forecast that the champion made, or gives it at other levels.", "", {}, []
    kind, gains = min({old.forecast.kind for old, _ in pairs}, key=list(DECIDING).index), defaultdict(list)
    for old, new in pairs:
        if old.forecast.kind == kind:
            gains[old.target[column]].append(old.loss - new.loss)
    return "", kind, {group: mean(own) for group, own in gains.items()}, pairs


def findings(batch: Json, runs: dict[tuple[str, str], Json], burned: bool) -> list[Json]:
    study, entrants = batch["study"], batch["challengers"]

    def against(entrant: Json, design: str, column: str) -> Json:
        if not batch["first_seen_here"][entrant["specification"]]:
            return "It was evaluated outside this batch first.", "", {}, []
        return paired(runs[batch["champion"]["specification"], design], runs[entrant["specification"], design], column)

    compared = [against(entrant, "rolling", "cycle") for entrant in entrants]
    tests = [
        (Fraction(1),) * 2 if void else p_values([gains[cycle] for cycle in batch["cycles"] if cycle in gains])
        for void, _, gains, _ in compared
    ]
    ranked, found = sorted(map(max, tests)), []
    for entrant, (void, kind, gains, pairs), test in zip(entrants, compared, tests):
        q = min([Fraction(1), *(p * len(ranked) / rank for rank, p in enumerate(ranked, 1) if p >= max(test))])
        held_out = against(entrant, "geographic", study["geography"])[2] if batch["geographic"] else {}
        regions, values = sorted(own for own in held_out if held_out[own] > 0), list(gains.values()) or [Fraction(0)]
        (tested, slices), tails = deteriorated(pairs, False), deteriorated(pairs, True)[1]
        m, better, complexity = mean(values), sum(own > 0 for own in values), entrant["complexity"]
        conditions = {
            "valid": not void,
            "citable": not burned,
            "favoured": m > 0,
            "gain": m > 0 and (m * len(values)) ** 2 > sum((own - m) ** 2 for own in values),
            "multiplicity": q <= Fraction(study["fdr"]),
            "calibration": tested > 0 and not slices,
            "replication": better + bool(better and regions) >= 2,
            "tail": tested > 0 and not tails,
            "mechanism": is_stated(entrant["mechanism"]),
            "complexity": complexity is not None
            and complexity <= study["complexity_budget"]
            and is_stated(entrant["cost"]),
        }
        found.append(
            {
                "challenger": entrant["name"],
                "void": void,
                "score": DECIDING.get(kind, ""),
                "differences": {cycle: str(gain) for cycle, gain in gains.items()},
                "geographies_improved": regions,
                "zero_probabilities": sum(
                    own.impossible for pair in pairs for own in pair if own.forecast.kind == kind
                ),
                "p_bootstrap": str(test[0]),
                "p_sign_flip": str(test[1]),
                "q": str(q),
                "slices_tested": tested,
                "deteriorated": slices + tails,
                "conditions": conditions,
            }
        )
    return found


# Time stamps


def der_parts(data: bytes) -> list[tuple[int, bytes]]:
    parts, at = [], 0
    while at < len(data):
        tag, size, start = data[at], data[at + 1], at + 2
        if size > 127:
            size, start = int.from_bytes(data[start : start + size - 128], "big"), start + size - 128
        parts.append((tag, data[start : start + size]))
        at = start + size
    return parts


def token_contents(token: bytes) -> tuple[bytes, int, int]:
    """The digest that was stamped, the time, and the time by which it had surely happened (RFC 3161, 2.4.2)."""
    for position in (0, 1, 1, 0, 2, 1, 0, 0):  # Down through the response and its SignedData to TSTInfo.
        token = der_parts(token)[position][1]
    info = der_parts(token)
    time = int(datetime.strptime(info[4][1][:14].decode() + "+0000", "%Y%m%d%H%M%S%z").timestamp())
    accuracy = dict(der_parts(info[5][1])) if len(info) > 5 and info[5][0] == 0x30 else {}
    slack = int.from_bytes(accuracy.pop(2, b""), "big") + any(any(part) for part in accuracy.values())
    return der_parts(info[2][1])[1][1], time, time + slack + 1


# The replay


class Ledger:
    def __init__(self, root: Path, roots_file: Path) -> None:
        self.root, self.roots_file, self.openssl = root, roots_file, shutil.which("openssl")
        self.hashes: dict[str, str] = {}
        self.log: list[str] = []
        self.identity: Json = None
        self.settings: Json = {"witness": [], "series": []}
        self.versions: dict[str, list[str]] = {}
        self.rounds: dict[str, Json] = {}
        self.pending: dict[str, Json] = {}
        self.asking: dict[tuple[str, str], set[str]] = defaultdict(set)
        self.units: dict[str, str] = {}
        self.outcome_keys: dict[str, list[str]] = {}
        self.observed: dict[tuple[str, ...], list[tuple[str, str, int]]] = defaultdict(list)
        # The same, by when each value's source says that it was known.
        self.declared: dict[tuple[str, ...], list[tuple[str, str, int]]] = defaultdict(list)
        self.tables: dict[str, Json] = {}
        self.studies: dict[str, Study] = {}
        self.verdicts: dict[tuple[str, str], list[Json]] = defaultdict(list)
        self.records: dict[tuple[str, str, int], dict[str, Record]] = defaultdict(
            lambda: {s: Record(s) for s in ("all", "alpha")}
        )
        self.tally: Counter[str] = Counter()
        self.number = self.time = self.latest = 0
        self.forecasts = lru_cache(maxsize=128)(self.read_reveal)
        self.reading = ""

    def read(self, path: str) -> bytes | None:
        self.reading, file = path, self.root / path
        require(not file.is_symlink(), "not-a-regular-file", "It is a link.")
        require(not file.is_file() or file.stat().st_size <= 50 * 2**20, "oversize-file", "It is over 50 MB.")
        return file.read_bytes() if file.is_file() else None

    def logged(self, path: str) -> bytes:
        data = self.read(path)
        require(data is not None, "missing-file", "It is logged, and it is gone.")
        require(sha256(data or b"") == self.hashes[path], "changed-file", "It is not the file that was logged.")
        return data or b""

    def replay(self) -> list[str]:
        """Returns the files that are not in the log."""
        files = {
            file.relative_to(self.root).as_posix() for file in (self.root / "ledger").rglob("*") if not file.is_dir()
        }
        while (data := self.read(path := entry_path(len(self.log) + 1))) is not None:
            self.follow(path, data)
            files -= {path, path[:-5] + ".tsr"}
        gap = any(re.fullmatch(r"ledger/log/([0-9]+/)?[0-9]{6,}\.json", file) for file in files)
        require(not gap, "broken-chain", "This entry is missing, though later ones exist.")
        files -= {*self.hashes, "ledger/gym.yaml", "ledger/README.md", path[:-5] + ".tsr"}
        return sorted(file for file in files if not file.rpartition("/")[2].startswith("."))

    def follow(self, path: str, data: bytes) -> None:
        entry, self.number = json.loads(data), len(self.log) + 1
        whole = entry.keys() == {"number", "previous", "time", "files"} and entry["number"] == self.number
        require(whole and data == canonical_json(entry), "broken-chain", "It is not this entry in canonical form.")
        linked = entry["previous"] == (self.log[-1] if self.log else None)
        require(
            linked,
            "broken-chain",
            "Its hash is not the one that the next entry pins.",
            entry_path(max(1, self.number - 1)),
        )
        require(
            seconds(entry["time"]) >= self.time or not self.log,
            "broken-chain",
            "It is dated before the entry that it follows.",
        )
        self.time = self.latest = seconds(entry["time"])
        require(
            self.time <= datetime.now(timezone.utc).timestamp() + 3600, "future-entry", "It is dated in the future."
        )
        token = self.read(path[:-5] + ".tsr")
        if token is not None:
            self.check_token(token, data, path)
        claimed = {}
        for added in entry["files"]:
            found = [
                (kind, m) for kind, place in PLACES.items() if (m := re.fullmatch("ledger/" + place, added["path"]))
            ]
            require(
                found and added["path"] not in self.hashes,
                "broken-chain",
                "It adds a file twice, or out of place.",
                path,
            )
            kind, names = found[0][0], found[0][1].groups()
            self.hashes[added["path"]] = added["sha256"]
            content = self.logged(added["path"])
            require(self.identity or kind == "identity", "missing-file", "ledger/gym.json must be logged first.")
            if kind in DERIVED:
                claimed[added["path"]] = content
            else:
                getattr(self, "take_" + kind)(content, added, *names)
        require(
            token is not None or not self.settings["witness"], "missing-token", "It is missing.", path[:-5] + ".tsr"
        )
        self.compare(claimed, self.settle())
        self.log.append(sha256(data))

    def check_token(self, token: bytes, data: bytes, path: str) -> None:
        try:
            digest, time, latest = token_contents(token)
        except (IndexError, ValueError):
            raise WrongError("bad-token", "It is not an RFC 3161 response.") from None
        digests = [hashlib.new(name, data).digest() for name in ("sha256", "sha384", "sha512")]
        require(digest in digests, "bad-token", "It stamps something other than its log entry.")
        if self.openssl:
            files = [
                "-data",
                self.root / path,
                "-in",
                self.root / self.reading,
                "-CAfile",
                self.roots_file,
                "-untrusted",
                self.roots_file,
            ]
            command = [self.openssl, "ts", "-verify", "-attime", str(time), *map(str, files)]
            signed = subprocess.run(command, capture_output=True, check=False).returncode == 0
            require(
                signed,
                "bad-token",
                "No trusted authority signed it. If you trust this gym's, pass its root with --trust.",
            )
        self.tally["tokens" if self.openssl else "unchecked tokens"] += 1
        require(time - 3600 <= self.time <= time + 60, "clock-mismatch", "Its time is not its entry's.")
        self.latest = max(self.time, latest)

    def take_identity(self, data: bytes, added: Json) -> None:
        self.identity = json.loads(data)
        require(
            self.identity["format"] == FORMAT,
            "newer-format",
            f"The ledger is in format {self.identity['format']}, not {FORMAT}.",
        )

    def take_settings(self, data: bytes, added: Json) -> None:
        before, self.settings = self.settings, json.loads(data)
        require(self.settings["witness"] or not before["witness"], "witness-dropped", "A witnessed gym went offline.")

    def take_proposer(self, data: bytes, added: Json, name: str, seq: str) -> None:
        record, versions = json.loads(data), self.versions.setdefault(name, [])
        require((record["name"], len(versions) + 1) == (name, int(seq)), "misplaced-file", "Its path is not its own.")
        require(record["attribution"].strip(), "no-attribution", "It names nobody.")
        versions.append(record["version"])

    def series_named(self, name: str, keys: list[str]) -> Json:
        series = [series for series in self.settings["series"] if series["name"] == name]
        require(series, "unknown-series", f"There is no series {name}.")
        require(self.outcome_keys.setdefault(name, keys) == keys, "changed-keys", "The series' keys changed.")
        return series[0]

    def take_round(self, data: bytes, added: Json, name: str) -> None:
        round_ = json.loads(data)
        series, closes = round_["series"], seconds(round_["closes"])
        require(round_["id"] == name, "misplaced-file", "Its path is not its own.")
        keys = outcome_keys(series)
        self.series_named(series["name"], keys)
        require(self.units.get(series["name"]) in (None, "", series["units"]), "changed-units", "Its units changed.")
        self.units[series["name"]] = series["units"]
        first = min(target["time"] for target in round_["targets"])
        if not round_["imported"]:
            require(closes < seconds(first), "closes-too-late", "It closes at or after a target's time.")
            require(
                max(seconds(round_["opened"]), self.latest) < closes, "already-closed", "It was logged after its close."
            )
            require(closes < seconds(round_["reveal_by"]), "no-reveal-window", "It leaves no time to reveal.")
        round_ |= {
            "sha256": added["sha256"],
            "entry": self.number,
            "first": first,
            "seals": {},
            "closed": False,
            "beacon": False,
        }
        round_["cells"] = [(*(target[key] for key in series["keys"]), target["time"]) for target in round_["targets"]]
        round_["asks"] = [
            (series["name"], *(target[key] for key in keys), target["time"]) for target in round_["targets"]
        ]
        self.rounds[name] = self.pending[name] = round_
        for target in round_["targets"]:
            self.asking[series["name"], target["time"]].add(name)

    def take_commit(self, data: bytes, added: Json, name: str, proposer: str, seq: str) -> None:
        require(name in self.rounds, "unknown-round", "Its round is not logged.")
        commit, round_ = json.loads(data), self.rounds[name]
        require(
            commit.keys() == {"id", "target", "madeAt", "targetTime", "sha256"},
            "malformed-file",
            "Its fields are wrong.",
        )
        require(
            (commit["id"], commit["target"]) == (f"{name}/{proposer}.{seq}", name),
            "misplaced-file",
            "Its path is not its own.",
        )
        require(commit["targetTime"] == round_["first"], "wrong-target-time", "Its targetTime is not its round's.")
        require(proposer in self.versions, "unknown-proposer", "Its proposer has not joined.")
        verdicts = [] if round_["imported"] else self.verdicts[round_["series"]["name"], proposer]
        if round_["imported"]:
            require(round_["entry"] == self.number, "late-commit", "It was added to imported history.")
        else:
            times = self.latest, seconds(commit["madeAt"]), seconds(added.get("git_time", commit["madeAt"]))
            require(
                max(times) < seconds(round_["closes"]),
                "late-commit",
                f"It did not precede the close, {round_['closes']}.",
            )
            require(
                commit["madeAt"] >= round_["opened"], "backdated-commit", "It claims a time before its round existed."
            )
        before = round_["seals"].get(proposer)
        require(before is None or before.seq < int(seq), "stale-commit", "A higher seq is logged already.")
        if len(verdicts) % 2:
            *_, version = versions = self.versions[proposer]
            require(
                version not in versions[: verdicts[-1]["proposer_records"]],
                "deadmitted-proposer",
                "Its proposer is deadmitted.",
            )
        round_["seals"][proposer] = Seal(round_, proposer, int(seq), commit["sha256"], self.number, len(verdicts))
        self.tally["commits"] += 1

    def seal_at(self, name: str, proposer: str, seq: str) -> Seal:
        require(
            f"ledger/rounds/{name}/commits/{proposer}.{seq}.json" in self.hashes, "unknown-commit", "It has no commit."
        )
        seal: Seal = self.rounds[name]["seals"][proposer]
        return seal

    def take_envelope(self, data: bytes, added: Json, name: str, proposer: str, seq: str) -> None:
        seal = self.seal_at(name, proposer, seq)
        require(seal.entry == self.number and seal.round["lock"], "stray-envelope", "It did not come with its commit.")
        seal.envelope |= seal.seq == int(seq)

    def take_beacon(self, data: bytes, added: Json, name: str) -> None:
        lock = self.rounds[name]["lock"]
        require(lock and json.loads(data)["round"] == lock["round"], "bad-beacon", "It is not for its round's close.")
        self.rounds[name]["beacon"] = True

    def take_reveal(self, data: bytes, added: Json, name: str, proposer: str, seq: str) -> None:
        seal = self.seal_at(name, proposer, seq)
        round_ = seal.round
        require(seal.seq == int(seq), "replaced-commit", "Its commit was replaced.")
        require(added["sha256"] == seal.sha256, "tampered-reveal", "It does not hash to its commit's sha256.")
        require(round_["imported"] or self.time >= seconds(round_["closes"]), "early-reveal", "It precedes the close.")
        late = not round_["imported"] and self.latest >= seconds(round_["reveal_by"])
        require(
            not seal.ruling and (not late or (seal.envelope and round_["beacon"])), "late-reveal", "It came too late."
        )
        self.tally["unopened envelopes"] += late
        self.forecasts(seal)
        seal.revealed = True

    def read_reveal(self, seal: Seal) -> list[Forecast]:
        round_, series = seal.round, seal.round["series"]
        preamble, header, rows = read_csv(
            self.logged(f"ledger/rounds/{round_['id']}/reveals/{seal.proposer}.{seal.seq}.csv")
        )
        bound = [
            ("gym", self.identity["id"]),
            ("round", round_["sha256"]),
            ("proposer", seal.proposer),
            ("seq", str(seal.seq)),
        ]
        salted = preamble and preamble[0][0] == "salt" and re.fullmatch("[0-9a-f]{64}", preamble[0][1])
        require(salted and preamble[1:5] == bound, "unbound-reveal", "It is not salted and bound to its commit.")
        require(
            (rows or "abstained" in dict(preamble)) and header == [*series["keys"], "time", "kind", "at", "values"],
            "malformed-file",
            "Its header is wrong.",
        )
        positions = {cells: position for position, cells in enumerate(round_["cells"])}
        forecasts = []
        for *cells, kind, at, values in rows:
            require(
                tuple(cells) in positions and are_numbers(values), "malformed-file", "A row has a bad target or number."
            )
            texts, draws = values.split("|"), at.split("|")
            require(
                kind != "sample" or len(set(draws) - {""}) == len(draws) == len(texts),
                "malformed-file",
                "Bad sample ids.",
            )
            forecasts.append(
                Forecast(positions[tuple(cells)], kind, str(len(texts)) if kind == "sample" else at, texts)
            )
            check_forecast(forecasts[-1], series, round_["imported"])
        slots = {(f.target, f.kind, f.at if f.kind == "interval" else "") for f in forecasts}
        forms = {(f.kind, f.at) for f in forecasts if f.kind in ("interval", "quantile", "cdf")}
        require(round_["imported"] or len(forms) <= 12, "too-many-forms", "It has over 12 alphas or sets of levels.")
        require(len(slots) == len(forecasts), "malformed-file", "It holds a forecast twice.")
        return forecasts

    def take_observations(self, data: bytes, added: Json) -> None:
        lines, header, rows = read_csv(data)
        preamble = dict(lines)
        require(
            rows and header[-4:] == ["time", "value", "reason", "vintage"], "malformed-file", "Its header is wrong."
        )
        series, now = self.series_named(preamble["series"], header[:-4]), min(self.time, seconds(preamble["made"]))
        allowed = series["categories"] or (["0", "1"] if series["kinds"] == ["probability"] else [])
        for *subject, time, value, reason, vintage in rows:
            known = (not value or seconds(time) <= now) and (not vintage or seconds(vintage) <= now)
            require(known, "premature-outcome", f"The outcome for {time} was recorded before that time.")
            fits = value in allowed if allowed else "pmf" in series["kinds"] or is_number(value)
            require(fits if value else reason, "bad-outcome", f"{value!r} is no outcome of this series.")
            self.observed[(series["name"], *subject, time)].append((value, reason, self.time))
            self.declared[(series["name"], *subject, time)].append(
                (value, reason, seconds(vintage) if vintage else self.time)
            )
            self.pending.update((name, self.rounds[name]) for name in self.asking.get((series["name"], time), ()))

    def take_table(self, data: bytes, added: Json, name: str, seq: str) -> None:
        lines, header, rows = read_csv(data)
        preamble, table = dict(lines), self.tables.setdefault(name, {"files": 0, "newest": {}})
        shape, table["files"] = (header, preamble["keys"], preamble["kind"], preamble["about"]), table["files"] + 1
        require(
            rows and header[-3:] == ["known_at", "recorded_at", "withdrawn"], "malformed-file", "Its header is wrong."
        )
        require(table["files"] == int(seq), "misplaced-file", "It is not its table's next file.")
        require(
            table.setdefault("shape", shape) == shape, "changed-keys", "Its table had another kind, keys or columns."
        )
        positions = [header.index(key) for key in preamble["keys"].split("|")]
        for row in rows:
            key, recorded = tuple(row[at] for at in positions), seconds(row[-2]) if row[-2] else self.time
            since, before = max(seconds(row[-3]), recorded), table["newest"].get(key, -math.inf)
            require(recorded <= self.time, "premature-row", "A row claims to have been recorded after it was logged.")
            require(since > before or (since == before and not row[-2]), "overwritten-row", "A row replaces the past.")
            table["newest"][key] = since

    def take_experiment(self, data: bytes, added: Json, name: str, seq: str) -> None:
        study = self.studies.setdefault(name, Study())
        require(int(seq) == len(study.steps) + 1, "misplaced-file", "It is not its study's next record.")
        step = json.loads(data) if added["path"].endswith(".json") else {"record": "results"}
        require(study.record or step["record"] == "study", "unknown-study", "Its study is not registered.")
        if "cycles" in step or "cycle" in step:
            cycles = step.get("cycles") or [step["cycle"]]
            require(set(cycles) <= study.sealed.keys(), "unknown-cycle", "Its study has no such cycle.")
            is_open = not any(study.sealed[cycle] for cycle in cycles)
            require(is_open or step["record"] == "unsealing", "sealed-cycle", "It evaluates a sealed cycle.")
        if step.get("batch") is not None:
            require(step["batch"] in study.batches, "unregistered-batch", "Its batch is not registered.")
        if added["path"].endswith(".csv"):
            self.take_run(study, data)
        else:
            getattr(self, "step_" + step["record"])(study, step, name)
        study.steps.append(step)

    def step_study(self, study: Study, step: Json, name: str) -> None:
        series, targets = step["series"]["name"], targets_of(step)
        require(step["name"] == name, "misplaced-file", "Its path is not its own.")
        self.series_named(series, outcome_keys(step["series"]))
        others = [own.record["series"]["name"] for own in self.studies.values() if own is not study]
        require(series not in others, "second-study", "Another study counts the looks at its series.")
        if before := study.record:
            kept = all(targets.get(key, {}).get("cycle") == own["cycle"] for key, own in targets_of(before).items())
            require(kept and before["series"]["name"] == series, "changed-study", "It moves or drops a target.")
        ends = {own["cycle"]: seconds(own["time"]) for own in sorted(step["targets"], key=lambda own: own["time"])}
        latest = max((end for end in ends.values() if end <= self.time), default=self.time)
        study.sealed_from = min(study.sealed_from, latest)
        study.record, study.sealed = (
            step,
            {cycle: end >= study.sealed_from for cycle, end in ends.items()} | study.sealed,
        )

    def step_unsealing(self, study: Study, step: Json, name: str) -> None:
        require(study.sealed[step["cycle"]], "not-sealed", "Its cycle is not sealed.")
        require(is_stated(step["reason"]), "no-reason", "It gives no reason.")
        study.sealed[step["cycle"]] = False

    def step_look(self, study: Study, step: Json, name: str) -> None:
        if step["batch"] is not None:
            batch = study.batches[step["batch"]]
            require(batch["entry"] < self.number, "unregistered-batch", "Its batch was not logged before it.")
            planned = (step["specification"], step["design"]) in batch["owed"] and step["cycles"] == batch["cycles"]
            require(planned, "changed-batch", "Its batch did not register it.")
        for cycle in step["cycles"]:
            study.seen_by[cycle].add(step["specification"])
        for held in study.batches.values():
            if set(step["cycles"]) & set(held["cycles"]):
                held["first_seen_here"].setdefault(step["specification"], held["name"] == step["batch"])

    def step_batch(self, study: Study, step: Json, name: str) -> None:
        seen, champion = [study.seen_by[cycle] for cycle in step["cycles"]], step["champion"]["specification"]
        challengers = [own["specification"] for own in step["challengers"]]
        require(step["name"] not in study.batches, "changed-batch", "A batch of its name is registered.")
        require(not step["geographic"] or study.record["geography"], "no-such-design", "The study has no geography.")
        require(max(map(len, seen)) <= MAX_SPECIFICATIONS, "burned-cycle", "It cites a burned cycle.")
        require(set(challengers).isdisjoint(set().union(*seen)), "seen-before-registration", "A challenger had looked.")
        require(study.champions.get(step["family"], champion) == champion, "not-the-champion", "Its champion is not.")
        owed = list(product([champion, *challengers], ["rolling", "geographic"][: 1 + step["geographic"]]))
        kept = {"study": study.record, "entry": self.number, "owed": owed, "runs": {}, "first_seen_here": {}}
        study.batches[step["name"]] = step | kept

    def take_run(self, study: Study, data: bytes) -> None:
        lines, header, rows = read_csv(data)
        look = study.steps[number - 1] if 0 < (number := int(dict(lines)["look"])) <= len(study.steps) else {}
        require(look.get("record") == "look" and look["batch"], "unrecorded-look", "It answers no look of a batch.")
        batch = study.batches[look["batch"]]
        require((look["specification"], look["design"]) not in batch["runs"], "second-run", "Its model has results.")
        series, targets = batch["study"]["series"], targets_of(batch["study"])
        columns = [*outcome_keys(series), "time", "as_of", "kind", "at", "values"]
        require(
            header[: len(columns)] == columns and bool(rows) != bool(dict(lines)["void"]),
            "malformed-file",
            "It is no run.",
        )
        tiers = ([duration(tier[end]) for end in ("nearest", "within", "every")] for tier in batch["study"]["grid"])
        leads, made = {lead for first, last, step in tiers for lead in range(first, last + 1, step)}, {}
        for row in rows:
            *asked, as_of, kind, at, values = row[: len(columns)]
            target, texts = targets.get(tuple(asked)), values.split("|")
            is_asked = target and target["cycle"] in look["cycles"] and seconds(asked[-1]) - seconds(as_of) in leads
            require(is_asked, "unknown-target", "It answers a question that its look does not ask.")
            require(are_numbers(values), "malformed-file", "A row has a bad number.")
            forecast = Forecast(0, kind, str(len(texts)) if kind == "sample" else at, texts)
            check_forecast(forecast, series, False)
            slices = [f"{column.removeprefix('by_')}={cell}" for column, cell in zip(header, row)][len(columns) :]
            made[tuple(asked), as_of, kind, at if kind == "interval" else ""] = target, slices, forecast
        require(len(made) == len(rows), "malformed-file", "It holds a forecast twice.")
        batch["runs"][look["specification"], look["design"]] = made

    def decide(self, study: Study, batch: Json) -> list[Json]:
        require(
            set(batch["owed"]) == batch["runs"].keys(), "incomplete-batch", "Some of its batch's results are missing."
        )
        series = batch["study"]["series"]

        def scored(made: Json) -> Iterator[tuple[Json, Answer]]:
            for slot, (target, slices, forecast) in made.items():
                history = sorted(self.declared.get((series["name"], *slot[0]), []), key=lambda row: row[2])
                outcome = counting(history, series["vintage"], slot[0][-1], math.inf)
                if outcome and (own := answer(target, slices, forecast, outcome, series)):
                    yield slot, own

        runs = {key: dict(scored(made)) if made else None for key, made in batch["runs"].items()}
        return findings(batch, runs, any(len(study.seen_by[cycle]) > MAX_SPECIFICATIONS for cycle in batch["cycles"]))

    def step_decision(self, study: Study, step: Json, name: str) -> None:
        batch = study.batches[step["batch"]]
        is_right = "findings" not in batch and step["findings"] == self.decide(study, batch)
        require(is_right, "wrong-decision", "It is a second one, or the forecasts and outcomes decide otherwise.")
        batch["findings"] = step["findings"]
        self.tally["decisions"] += 1

    def step_promotion(self, study: Study, step: Json, name: str) -> None:
        batch = study.batches[step["batch"]]
        champion, names = batch["champion"]["specification"], [own["name"] for own in batch["challengers"]]
        require(is_stated(step["review"]), "no-review", "It names no review.")
        require(
            study.champions.get(batch["family"], champion) == champion, "not-the-champion", "The champion has changed."
        )
        require("findings" in batch, "incomplete-batch", "Its batch has not been decided.")
        require(step["challenger"] in names, "changed-batch", "Its challenger is not in its batch.")
        at = names.index(step["challenger"])
        passes = all(all(own[at]["conditions"].values()) for own in (batch["findings"], self.decide(study, batch)))
        require(passes, "gate-rejected", "Its challenger does not pass the gate.")
        study.champions[batch["family"]] = batch["challengers"][at]["specification"]

    def settle(self) -> dict[str, Json]:
        """The rulings, scores and verdicts that this entry must hold."""
        due: dict[str, Json] = defaultdict(list)
        touched: dict[tuple[str, str], set[str]] = defaultdict(set)
        closed = [r for r in self.pending.values() if r["imported"] or seconds(r["closes"]) <= self.time]
        closed.sort(key=lambda round_: (round_["closes"], round_["id"]))
        for round_ in closed:
            for seal in [] if round_["closed"] else round_["seals"].values():
                for record in self.records_of(seal):
                    record.steps.append((seal, None))
            round_["closed"] = True
        for round_ in closed:
            series, seals = round_["series"], [seal for _, seal in sorted(round_["seals"].items())]
            for seal in seals:
                if not seal.ruling and self.rule(seal):
                    due[f"ledger/rounds/{round_['id']}/rulings/{self.number:06}.json"].append(seal.ruling)
            outcomes = [
                counting(self.observed.get(ask, []), series["vintage"], ask[-1], self.time) for ask in round_["asks"]
            ]
            all_ruled = all(seal.ruling for seal in seals)
            for seal in seals:
                if seal.revealed or all_ruled:
                    new = {
                        t: value
                        for t, value in enumerate(outcomes)
                        if value is not None and seal.outcomes.get(t) != value
                    }
                    if rows := self.score_rows(seal, new, seals):
                        table = due[f"ledger/scores/{round_['id']}/{self.number:06}.csv"]
                        table += rows if table else [["commit", *series["keys"], "time", *SCORE_COLUMNS], *rows]
                        if not round_["imported"]:
                            touched[seal.proposer, series["name"]].add(series["admission"])
            delay = 0 if series["vintage"] in ("first", "latest") else duration(series["vintage"])
            if all_ruled and (not delay or self.time >= seconds(max(cells[-1] for cells in round_["cells"])) + delay):
                del self.pending[round_["id"]]
        for (proposer, name), rules in sorted(touched.items()):
            verdicts = self.verdicts[name, proposer]
            if verdict := verdict_on(self.records[name, proposer, len(verdicts)], len(verdicts), rules):
                verdicts.append(
                    verdict | {"proposer": proposer, "series": name, "proposer_records": len(self.versions[proposer])}
                )
                due[f"ledger/verdicts/{proposer}/{self.number:06}.json"].append(verdicts[-1])
                self.tally["verdicts"] += 1
        return due

    def records_of(self, seal: Seal) -> list[Record]:
        """None for imported history, whose admission is never enforced."""
        return (
            []
            if seal.round["imported"]
            else list(self.records[seal.round["series"]["name"], seal.proposer, seal.epoch].values())
        )

    def rule(self, seal: Seal) -> bool:
        round_, series = seal.round, seal.round["series"]
        if seal.revealed:
            status, alphas = "revealed", [claim_of(f.kind, f.at, series["alpha"])[0] for f in self.forecasts(seal)]
        elif self.time >= seconds(round_["reveal_by"]) and (round_["beacon"] or not seal.envelope):
            status, alphas = (
                "bad-envelope" if seal.envelope else "unrevealed",
                [forfeit_alpha(series)] * len(round_["cells"]),
            )
            self.tally["unopened envelopes"] += seal.envelope
        else:
            return False
        seal.ruling = {
            "commit": f"{round_['id']}/{seal.proposer}.{seal.seq}",
            "status": status,
            "forecasts": len(alphas),
            "claims": len(alphas) - alphas.count(""),
            "claims_at_alpha": alphas.count(series["alpha"]),
        }
        for record in self.records_of(seal):
            if seal.declared(record.scope) == 0:
                record.restart()
        return True

    def results(
        self, seal: Seal, new: dict[int, str], seals: list[Seal]
    ) -> Iterator[tuple[int, str, str, str, bool | None, list[Fraction]]]:
        """For each forecast: its target, kind, alpha and status, whether its claim held, and its score with parts."""
        series = seal.round["series"]
        if seal.revealed:
            for forecast in self.forecasts(seal):
                if forecast.target in new:
                    alpha, outcome = claim_of(forecast.kind, forecast.at, series["alpha"])[0], new[forecast.target]
                    scored = score(forecast, outcome, series) if outcome else None
                    status = "scored" if scored else "unscorable" if outcome else "void"
                    yield (
                        forecast.target,
                        forecast.kind,
                        alpha,
                        status,
                        scored[1] if scored and alpha else None,
                        scored[0] if scored else [],
                    )
            return
        kind, alpha = ranked_kind(series), forfeit_alpha(series)
        rivals = defaultdict(list)
        for rival in seals:
            for target, own_kind, own_alpha, _, _, parts in self.results(rival, new, seals) if rival.revealed else ():
                if parts:
                    rivals[target].append((own_kind == kind and (kind != "interval" or own_alpha == alpha), parts[0]))
        for target, outcome in new.items():
            penalty = [2 * max(rivals[target])[1]] if rivals[target] else []
            yield target, kind, alpha, "forfeit" if outcome else "void", False if outcome and alpha else None, penalty

    def score_rows(self, seal: Seal, new: dict[int, str], seals: list[Seal]) -> list[list[str]]:
        rows = []
        claims: dict[int, list[tuple[str, bool | None]]] = defaultdict(list)
        for target, kind, alpha, status, held, parts in self.results(seal, new, seals) if new else ():
            first = seal.first_scored.setdefault(target, self.number)
            cells = [*map(str, parts), "", "", "", ""][:4]
            covered, supersedes = "" if held is None else str(held).lower(), "" if first == self.number else str(first)
            name = f"{seal.proposer}.{seal.seq}"
            rows.append(
                [name, *seal.round["cells"][target], kind, alpha, new[target], status, covered, *cells, supersedes]
            )
            claims[target] += [(alpha, held)] if alpha else []
        seal.outcomes |= new
        records = self.records_of(seal) if rows else []
        for record in records:
            record.results.subtract(seal.settled(record.scope))
        seal.claims |= claims if records else {}
        for record in records:
            record.results.update(seal.settled(record.scope))
            record.steps.append((seal, self.number))
            if any(row[-1] for row in rows):
                record.restart()
        self.tally["scores"] += len(rows)
        return rows

    def compare(self, claimed: dict[str, bytes], due: dict[str, Json]) -> None:
        for kind in DERIVED:
            for path in sorted(path for path in {*claimed, *due} if re.fullmatch("ledger/" + PLACES[kind], path)):
                self.reading = path
                require(path in claimed, "wrong-" + kind, f"Entry {self.number} leaves it out, though it is due.")
                require(path in due, "wrong-" + kind, "Nothing in it is due: it is premature, repeated or invented.")
                if kind != "score":
                    require(
                        claimed[path] == canonical_json(due[path]),
                        "wrong-" + kind,
                        f"It should be {json.dumps(due[path])}.",
                    )
                    continue
                preamble, header, rows = read_csv(claimed[path])
                for line, (found, wanted) in enumerate(zip_longest([*preamble, header, *rows], due[path]), 1):
                    if found != wanted:
                        raise WrongError(
                            "wrong-score", f"The row should be {','.join(wanted or ['absent'])}.", f"{path}:{line}"
                        )

    def check_receipts(self, held: str) -> None:
        receipts = re.findall(r"\b([0-9a-f]{32}):([1-9][0-9]{0,8}):([0-9a-f]{64})\b", held)
        require(receipts, "bad-receipt", "It holds no receipt.", "--since")
        for gym, number, digest in receipts:
            extends = self.log[int(number) - 1 : int(number)] == [digest] and gym == self.identity["id"]
            require(
                extends,
                "second-history",
                "This ledger does not hold the entry in the receipt.",
                entry_path(int(number)),
            )

    def notes(self, waiting: list[str]) -> Iterator[str]:
        if self.identity and self.identity["replay"]:
            yield "This gym is a replay of the past, not advance forecasts: its times are simulated."
        elif self.log and not self.settings["witness"]:
            yield "This gym is self-timed: no authority witnessed its times, so they are the operator's word."
        if any(round_["imported"] for round_ in self.rounds.values()):
            yield "Some rounds are imported: their times are as their source declared them."
        if self.tally["unchecked tokens"]:
            yield (
                f"NOT CHECKED: the signatures of {self.tally['unchecked tokens']} time stamps, "
                "because openssl was not found."
            )
        if any(round_["beacon"] for round_ in self.rounds.values()):
            yield (
                "NOT CHECKED: drand beacons, "
                f"and {self.tally['unopened envelopes']} envelopes that a forfeit or a late reveal "
                "rests on. `forecast-gym verify` opens them."
            )
        yield from (f"Not in the log, so not counted: {path!a}" for path in waiting)


def entry_path(number: int) -> str:
    return f"ledger/log/{f'{number // 1000:03}/' if number >= 1000 else ''}{number:06}.json"


def verify(root: Path, trusted: list[Path], since: str | None) -> Json:
    csv.field_size_limit(2**30)
    with tempfile.TemporaryDirectory() as folder:
        roots_file = Path(folder, "roots.pem")
        given = [data for data in map(Path.read_bytes, trusted) if b"BEGIN CERTIFICATE" in data]
        roots_file.write_bytes(b"\n".join([SIGSTORE.encode(), *given]))
        ledger = Ledger(root, roots_file)
        try:
            try:
                waiting = ledger.replay()
            except (
                ValueError,
                LookupError,
                TypeError,
                AttributeError,
                ArithmeticError,
                RecursionError,
                csv.Error,
            ) as error:
                raise WrongError("malformed-file", f"It cannot be read ({type(error).__name__}: {error}).") from error
            if since is not None:
                ledger.check_receipts(since)
        except WrongError as wrong:
            remedy = "Restore the file from another copy, or do not trust this ledger."
            return {
                "refusals": [
                    {
                        "code": wrong.code,
                        "where": wrong.where or ledger.reading,
                        "problem": wrong.problem,
                        "remedy": remedy,
                    }
                ]
            }
    totals = {"entries": len(ledger.log)} | {
        name: ledger.tally[name] for name in ("tokens", "commits", "scores", "verdicts", "decisions")
    }
    receipt = f"{ledger.identity['id']}:{len(ledger.log)}:{ledger.log[-1]}" if ledger.identity else ""
    return totals | {"refusals": [], "receipt": receipt, "waiting": waiting, "notes": list(ledger.notes(waiting))}


def main() -> int:
    gc.set_threshold(200_000, 20, 100)  # A replay makes millions of small objects and almost no cycles.
    parser = argparse.ArgumentParser(description="Check a Forecast Gym ledger.")
    parser.add_argument("gym", nargs="?", type=Path, help="the gym's folder (default: this one, or the script's)")
    parser.add_argument("--trust", action="append", type=Path, default=[], help="a time-stamp root to trust, as PEM")
    parser.add_argument("--since", help="a receipt, or a file that holds one, that the ledger must extend")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    options = parser.parse_args()
    root = options.gym or (Path() if Path("ledger").is_dir() else Path(__file__).parent)
    trusted = options.trust + [
        Path(name) for name in os.environ.get("FORECAST_GYM_TRUST", "").split(os.pathsep) if name
    ]
    if not (root / "ledger").is_dir():
        parser.error(f"{root} has no ledger folder")
    try:
        since = (
            Path(options.since).read_text("utf-8", "replace") if os.path.isfile(options.since or "") else options.since
        )
        report = verify(root.resolve(), trusted, since)
    except OSError as error:
        parser.error(str(error))
    if options.json:
        print(json.dumps(report, indent=2))
    elif report["refusals"]:
        print(ascii("FAILED {where}: {code}: {problem}".format(**report["refusals"][0]))[1:-1])
    else:
        totals = (
            f"{name}: {report[name]}" for name in ("entries", "tokens", "commits", "scores", "verdicts", "decisions")
        )
        print(f"Verified ({', '.join(totals)}).")
        print(*report["notes"], *([f"Receipt: {report['receipt']}"] if report["receipt"] else []), sep="\n")
    return 1 if report["refusals"] else 0


if __name__ == "__main__":
    sys.exit(main())

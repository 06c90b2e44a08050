"""The operator's settings, as the sweep logs them."""

import re
from fractions import Fraction
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from forecast_gym.exact.forms import SEPARATOR, Form, Kind, form
from forecast_gym.exact.numbers import is_canonical
from forecast_gym.records.names import check_keys, check_name, check_text
from forecast_gym.records.times import duration

Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Url = Annotated[str, Meta(pattern=r"\Ahttps?://\S+\Z")]
Rule = Literal["binomial", "anytime"]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
HouseModel = Literal["persistence", "climatology", "conformal", "dumb", "ensemble"]

HOUSE_MODELS: tuple[HouseModel, ...] = get_args(HouseModel)
HOUSE_NAMES: dict[HouseModel, str] = {model: f"house-{model}" for model in HOUSE_MODELS}

# Two horizons that reach one time share its outcome, so this key is no part of an outcome's identity.
HORIZON = "horizon"


class Strict(Struct, frozen=True, forbid_unknown_fields=True):
    """A record that refuses fields it does not know."""


class Schedule(Strict, frozen=True, kw_only=True):
    every: Literal["hour", "day", "week", "month"]
    at: Annotated[str, Meta(pattern=r"\A([01]?[0-9]|2[0-3]):[0-5][0-9]\Z")] = "00:00"
    weekday: Weekday | None = None
    day: Annotated[int, Meta(ge=1, le=28)] | None = None
    zone: str = "UTC"
    ahead: Annotated[int, Meta(ge=1, le=100)] = 1
    targets: dict[str, Annotated[tuple[str, ...], Meta(min_length=1)]]
    horizons: Annotated[tuple[Annotated[int, Meta(ge=-1000, le=1000)], ...], Meta(min_length=1)] = (1,)
    step: Literal["hour", "day", "week", "month"] | None = None
    offset: str = "0s"
    target_zone: str | None = None

    def __post_init__(self) -> None:
        duration(self.offset)
        check_keys((*self.targets, HORIZON))
        if (self.every == "week") != (self.weekday is not None):
            raise ValueError("`weekday` goes with `every: week`, and only with it")
        if (self.every == "month") != (self.day is not None):
            raise ValueError("`day` goes with `every: month`, and only with it")


class Source(Strict, frozen=True, kw_only=True):
    url: Url | None = None
    file: str | None = None
    format: Literal["csv", "json"] = "csv"
    rows: str = ""
    columns: dict[str, str] = {}
    constants: dict[str, str] = {}
    where: dict[str, str] = {}
    missing: tuple[str, ...] = ()
    zone: str = "UTC"
    offset: str = "0s"

    def __post_init__(self) -> None:
        duration(self.offset)
        if (self.url is None) == (self.file is None):
            raise ValueError("a source has either a `url` or a `file`")


class Series(Strict, frozen=True, kw_only=True):
    """docs/settings.md explains each field."""

    name: str
    units: str = ""
    alpha: str = "1/5"
    keys: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    levels: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    ordered: bool = False
    minimum: str | None = None
    maximum: str | None = None
    admission: Rule = "binomial"
    vintage: str = "first"
    reveal_window: str | None = None
    span: str = "0s"
    baseline: str | None = None
    participation: str = "4/5"
    labels: dict[str, str] = {}
    round_column: str | None = None
    time_column: str | None = None
    schedule: Schedule | None = None
    sources: tuple[Source, ...] = ()

    def __post_init__(self) -> None:
        check_text(self.name, "a series' name")
        check_keys((*self.keys, *self.labels, *filter(None, [self.round_column, self.time_column])))
        form("interval", self.alpha)
        if self.levels:
            form("quantile", SEPARATOR.join(self.levels))
        for category in self.categories:
            check_text(category, "a category")
            if SEPARATOR in category or self.categories.count(category) > 1:
                raise ValueError(f"the category {category!r} is repeated or holds a {SEPARATOR}")
        if not all(is_canonical(bound) for bound in (self.minimum, self.maximum) if bound is not None):
            raise ValueError("`minimum` and `maximum` are plain numbers")
        if not re.fullmatch(r"0|1|[0-9]{1,7}/[1-9][0-9]{0,6}", self.participation) or Fraction(self.participation) > 1:
            raise ValueError("`participation` is a share from 0 to 1")
        if self.baseline is not None:
            check_name(self.baseline)
        delay = None if self.vintage in ("first", "latest") else self.vintage
        if delay is not None and not delay[:1].isdigit():
            raise ValueError(f"`vintage` is first, latest or a delay like 14d, not {delay[:40]!r}")
        if any(duration(text).days < 0 for text in (delay, self.reveal_window, self.span) if text is not None):
            raise ValueError("`vintage`, `reveal_window` and `span` cannot be negative")

    @property
    def ranked_kind(self) -> Kind:
        """The kind on the series' main board."""
        return self.kinds[0] if self.kinds else "pmf" if self.categories else "quantile" if self.levels else "interval"

    @property
    def takes_any_category(self) -> bool:
        """As in multiple-choice questions, where each target has options of its own."""
        return "pmf" in self.kinds and not self.categories

    def ranks(self, shape: Form) -> bool:
        return shape.kind == self.ranked_kind and shape.alpha in ("", self.alpha)


class TimeLock(Strict, frozen=True, kw_only=True):
    chain: Hash
    relays: Annotated[tuple[Url, ...], Meta(min_length=1)]


class Settings(Strict, frozen=True, kw_only=True):
    name: str
    description: str = ""
    repository: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+\Z")] | None = None
    witness: tuple[Url, ...] = ()
    timelock: TimeLock | None = None
    house: tuple[HouseModel, ...] = ()
    series: tuple[Series, ...] = ()

    def __post_init__(self) -> None:
        check_text(self.name, "the gym's name")
        if len({series.name for series in self.series}) < len(self.series):
            raise ValueError("two series share a name")

    def series_named(self, name: str) -> Series | None:
        return next((series for series in self.series if series.name == name), None)

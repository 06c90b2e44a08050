"""Read gym.yaml. Every scalar is text, because YAML would turn NO into false and 010 into 8."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import prod
from typing import Any, TypeVar, get_args

import msgspec
import yaml

from forecast_gym.exact.forms import KINDS
from forecast_gym.exact.numbers import decimal_or_ratio
from forecast_gym.records.names import MAX_TEXT, column_name, slug, suggestion
from forecast_gym.records.refusals import Refused, refused
from forecast_gym.records.rows import MAX_TARGETS
from forecast_gym.records.settings import HOUSE_MODELS, Rule, Schedule, Series, Settings, Source, TimeLock, Weekday
from forecast_gym.records.tables import decoded
from forecast_gym.records.typed_values import typed_duration, typed_list, typed_number, typed_share, zone_named

Shape = TypeVar("Shape")
Trail = tuple[str, ...]

MAX_YAML_BYTES = 2**20
MAX_DEPTH = 12

_FIELDS = sorted({name for shape in (Settings, Series, Schedule, Source, TimeLock) for name in shape.__struct_fields__})
_OFF = ("off", "no", "false", "none", "null", "~")
_ON = ("on", "yes", "true")
_EVERY = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}


def _choice(text: str, options: Sequence[str]) -> str:
    chosen = _EVERY.get(text.lower(), text.lower())
    if chosen not in options:
        raise ValueError(f"{text[:40]!r} is none of {', '.join(options)}")
    return chosen


def _clock(text: str) -> str:
    if found := re.fullmatch(r"(?i)(0?[1-9]|1[0-2])(?:[:.]([0-5][0-9]))? ?([ap])m", text):
        return f"{int(found[1]) % 12 + 12 * (found[3].lower() == 'p'):02}:{found[2] or '00'}"
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3])[:.]([0-5][0-9])(?::00)?", text)):
        raise ValueError(f"{text[:40]!r} is not a time of day like 23:00")
    return f"{found[1]}:{found[2]}"


def _weekday(text: str) -> str:
    days = get_args(Weekday)
    return _choice(next((day for day in days if len(text) > 2 and day.startswith(text.lower())), text), days)


def _participation(text: str) -> str:
    if re.fullmatch(r"0([.,]0+|%)?", text):
        return "0"
    return "1" if re.fullmatch(r"1([.,]0+|00%)?", text) else str(typed_share(text))


def _url(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text):
        raise ValueError(f"{text[:60]!r} is not a URL that starts with https://")
    return text


_TIDY: dict[str, Callable[[Any], object]] = {
    "alpha": lambda text: str(typed_share(text)),
    "participation": _participation,
    "levels": lambda texts: sorted((decimal_or_ratio(typed_share(text)) for text in texts), key=Fraction),
    "keys": lambda texts: [column_name(text) for text in texts],
    "minimum": typed_number,
    "maximum": typed_number,
    "kinds": lambda texts: [_choice(text, KINDS) for text in texts],
    "admission": lambda text: _choice(text, get_args(Rule)),
    "every": lambda text: _choice(text, list(_EVERY.values())),
    "step": lambda text: _choice(text, list(_EVERY.values())),
    "weekday": _weekday,
    # A table's format is told from its content, so the ledger logs every one as csv.
    "format": lambda text: "json" if _choice(text, ("csv", "parquet", "xlsx", "json")) == "json" else "csv",
    "at": _clock,
    "zone": zone_named,
    "target_zone": zone_named,
    "url": _url,
    **dict.fromkeys(("vintage", "reveal_window", "span", "offset"), typed_duration),
    "ordered": lambda text: "true" if text.lower() in _ON else "false" if text.lower() in _OFF else text,
}
_LISTS = ("levels", "keys", "kinds", "categories", "horizons", "missing", "relays")


class Document:
    """YAML as dictionaries, lists and text, which remembers the line of each part."""

    def __init__(self, data: bytes, name: str, page: str = "settings", known: Sequence[str] = _FIELDS) -> None:
        """`page` is the doc that describes this kind of file, and `known` holds the names that it may use."""
        self._name, self._page, self._known = name, page, known
        self._lines: dict[Trail, int] = {}
        self._seen: set[int] = set()
        self._room = MAX_YAML_BYTES
        if len(data) > MAX_YAML_BYTES:
            raise self.refused((), f"it is past the limit of {MAX_YAML_BYTES // 2**20} MB")
        text = decoded(data, name)
        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            self._lines[()] = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
            problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
            hint = "Indent with spaces, not tabs. " if "'\\t'" in problem else ""
            raise self.refused((), f"it is not valid YAML ({problem})", hint) from error
        except (ValueError, OverflowError) as error:
            raise self.refused((), "it holds an escape that names no character") from error
        except RecursionError as error:
            raise self.refused((), f"it nests deeper than {MAX_DEPTH} levels") from error
        if not isinstance(root, yaml.MappingNode):
            raise self.refused((), "it holds no `name: value` lines")
        self.content: dict[str, Any] = self._plain(root, ())

    def _plain(self, node: yaml.Node, trail: Trail) -> Any:
        self._lines.setdefault(trail, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            self._room -= len(node.value)
            if self._room < 0:
                raise self.refused(trail, f"its aliases make the file more than {MAX_YAML_BYTES // 2**20} MB long")
            # JSON, which is YAML, writes an emoji as two halves.
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        # Aliases of lists and mappings multiply: a few lines can stand for gigabytes.
        if id(node) in self._seen or len(trail) > MAX_DEPTH:
            raise self.refused(trail, f"it uses an alias of a list or mapping, or nests deeper than {MAX_DEPTH} levels")
        self._seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*trail, str(index))) for index, item in enumerate(node.value)]
        mapping = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.refused(trail, "a name in it is a list or a mapping; quote text that starts with { or [")
            name = self._plain(key, trail)
            repeated = (*trail, name) in self._lines
            self._lines[*trail, name] = key.start_mark.line + 1
            if repeated:
                raise self.refused((*trail, name), f"`{name}` is set twice")
            is_null = isinstance(value, yaml.ScalarNode) and not value.style and value.value.lower() in ("null", "~")
            mapping[name] = "" if is_null else self._plain(value, (*trail, name))
        return mapping

    def convert(self, content: object, shape: type[Shape], trail: Trail) -> Shape:
        try:
            return msgspec.convert(content, shape, strict=False)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$")
            trail = (*trail, *re.findall(r"\w+", path))
            if unknown := re.search("unknown field `(.*)`", problem):
                raise self.refused(
                    (*trail, unknown[1]), "there is no such setting", suggestion(unknown[1], self._known)
                ) from error
            raise self.refused(trail, problem[0].lower() + problem[1:]) from error

    def settings(self, fields: object, trail: Trail) -> dict[str, Any]:
        """The `name: value` lines that give a value, with names in lower_case however they were typed."""
        if not isinstance(fields, dict):
            raise self.refused(trail, "it must hold `name: value` lines")
        named: dict[str, Any] = {}
        for name, value in fields.items():
            if column_name(name) in named:
                raise self.refused((*trail, name), f"`{column_name(name)}` is set twice")
            named[column_name(name)] = value
        return {name: value for name, value in named.items() if value != ""}

    def refused(self, trail: Trail, problem: str, hint: str = "") -> Refused:
        # A setting's name is read in any case, and a series' name as it stands.
        loose = {tuple(map(column_name, own)): line for own, line in self._lines.items()}
        starts = (trail[:end] for end in range(len(trail), -1, -1))
        line = next(
            filter(None, (self._lines.get(own) or loose.get(tuple(map(column_name, own))) for own in starts)), 1
        )
        subject = f"`{'.'.join(trail)[:MAX_TEXT]}`" if trail else "The file"
        remedy = f"{hint}docs/{self._page}.md describes every setting."
        return refused("bad-settings", f"{subject} cannot be used: {problem}.", remedy, f"{self._name}:{line}")


def read_settings(data: bytes, name: str) -> Settings:
    document = Document(data, name)
    content = document.settings(document.content, ())
    for switch in ("witness", "timelock"):
        if str(content.get(switch, "")).lower() in _OFF:
            del content[switch]
        elif str(content.get(switch, "")).lower() in _ON:
            example = "[URL of an RFC 3161 authority]" if switch == "witness" else "{chain: HASH, relays: [URL]}"
            raise document.refused(
                (switch,), f"it is `off` or {example}", "A gym that `init` makes online shows both. "
            )
    if isinstance(content.get("witness"), str):
        content["witness"] = [content["witness"]]
    if "timelock" in content:
        content["timelock"] = _tidied(document, content["timelock"], ("timelock",))
    content["house"] = _house(document, content.get("house", "off"))
    named = content.get("series", {})
    if not isinstance(named, dict):
        raise document.refused(("series",), "it must map each series' name to its settings")
    content["series"] = [_series(document, series, fields or {}) for series, fields in named.items()]
    scheduled = [slug(series.name) for series in content["series"] if series.schedule]
    if len(set(scheduled)) < len(scheduled):
        raise document.refused(
            ("series",), "two scheduled series have names so alike that their rounds would share one"
        )
    return document.convert(content, Settings, ())


def _house(document: Document, given: object) -> list[str]:
    chosen = [
        name.lower().removeprefix("house-") for name in document.convert(typed_list(given), list[str], ("house",))
    ]
    if len(chosen) == 1 and chosen[0] in (*_ON, "all", *_OFF):
        return [] if chosen[0] in _OFF else list(HOUSE_MODELS)
    for name in chosen:
        if name not in HOUSE_MODELS:
            problem = f"{name[:40]!r} is not `on`, `off` or one of {', '.join(HOUSE_MODELS)}"
            raise document.refused(("house",), problem, suggestion(name, HOUSE_MODELS))
    return [name for name in HOUSE_MODELS if name in chosen]


def _series(document: Document, name: str, fields: object) -> Series:
    trail = ("series", name)
    tidy = _tidied(document, fields, trail)
    if "schedule" in tidy:
        schedule = tidy["schedule"] = _tidied(document, tidy["schedule"], (*trail, "schedule"))
        if isinstance(targets := schedule.get("targets"), dict):
            schedule["targets"] = {column_name(key): typed_list(values) for key, values in targets.items()}
    if "sources" in tidy:
        sources = tidy["sources"] if isinstance(tidy["sources"], list) else [tidy["sources"]]
        tidy["sources"] = [_tidied(document, source, (*trail, "sources", str(at))) for at, source in enumerate(sources)]
    series = document.convert(tidy | {"name": name}, Series, trail)
    if (plan := series.schedule) and prod(map(len, [plan.horizons, *plan.targets.values()])) > MAX_TARGETS:
        problem = f"its combinations are past the limit of {MAX_TARGETS:,} targets in a round"
        raise document.refused((*trail, "schedule", "targets"), problem)
    return series


def _tidied(document: Document, fields: object, trail: Trail) -> dict[str, Any]:
    """Each setting in its one canonical spelling."""
    tidy: dict[str, Any] = {}
    for field, given in document.settings(fields, trail).items():
        value = typed_list(given) if field in _LISTS else given
        if field in _TIDY:
            document.convert(value, list[str] if field in _LISTS else str, (*trail, field))
        try:
            tidy[field] = _TIDY[field](value) if field in _TIDY else value
        except ValueError as error:
            raise document.refused((*trail, field), str(error)) from error
    return tidy

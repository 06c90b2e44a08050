"""Read gym.yaml. Every scalar is text, because YAML would turn NO into false and 010 into 8."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from importlib.resources import files
from typing import Any, TypeVar, get_args

import msgspec
import yaml

from forecast_gym.exact.forms import KINDS
from forecast_gym.exact.numbers import canonical, decimal_or_ratio, share
from forecast_gym.records.names import column_name, slug, suggestion
from forecast_gym.records.refusals import Refused, refused
from forecast_gym.records.settings import Rule, Schedule, Series, Settings, Source, TimeLock, Weekday
from forecast_gym.records.tables import decoded

Shape = TypeVar("Shape")
Trail = tuple[str, ...]

MAX_YAML_BYTES = 2**20
MAX_DEPTH = 12

_FIELDS = sorted({name for shape in (Settings, Series, Schedule, Source, TimeLock) for name in shape.__struct_fields__})
_OFF = ("off", "no", "false", "none", "null", "~")
_EVERY = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}


def _choice(text: str, options: Sequence[str]) -> str:
    chosen = _EVERY.get(text.lower(), text.lower())
    if chosen not in options:
        raise ValueError(f"{text[:40]!r} is none of {', '.join(options)}")
    return chosen


def _zone(name: str) -> str:
    """By the tzdata package's exact names, so that every machine agrees."""
    zones = files("tzdata").joinpath("zones").read_text(encoding="ascii").split()
    if name not in zones:
        raise ValueError(f"{name[:60]!r} is not a time zone like Europe/Oslo. {suggestion(name, zones)}".strip(". "))
    return name


def _clock(text: str) -> str:
    if not (found := re.fullmatch(r"((?:[01]?[0-9]|2[0-3]):[0-5][0-9])(?::00)?", text)):
        raise ValueError(f"{text[:40]!r} is not a time of day like 23:00")
    return found[1]


def _url(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text):
        raise ValueError(f"{text[:60]!r} is not a URL that starts with https://")
    return text


_TIDY: dict[str, Callable[[Any], object]] = {
    "alpha": lambda text: str(share(text.replace(",", "."))),
    "participation": lambda text: text if text in ("0", "1") else "1" if text == "100%" else str(share(text)),
    "levels": lambda texts: sorted((decimal_or_ratio(share(text)) for text in texts), key=Fraction),
    "keys": lambda texts: [column_name(text) for text in texts],
    "minimum": canonical,
    "maximum": canonical,
    "kinds": lambda texts: [_choice(text, KINDS) for text in texts],
    "admission": lambda text: _choice(text, get_args(Rule)),
    "every": lambda text: _choice(text, list(_EVERY.values())),
    "step": lambda text: _choice(text, list(_EVERY.values())),
    "weekday": lambda text: _choice(text, get_args(Weekday)),
    "format": lambda text: _choice(text, ("csv", "json")),
    "at": _clock,
    "zone": _zone,
    "target_zone": _zone,
    "url": _url,
    "vintage": str.lower,
    "ordered": lambda text: {"yes": "true", "no": "false"}.get(text.lower(), text),
}
_LISTS = ("levels", "keys", "kinds", "categories", "horizons", "missing")


class Document:
    """YAML as dictionaries, lists and text, which remembers the line of each part."""

    def __init__(self, data: bytes, name: str, page: str = "settings", known: Sequence[str] = _FIELDS) -> None:
        """`page` is the doc that describes this kind of file, and `known` holds the names that it may use."""
        self._name, self._page, self._known = name, page, known
        self._lines: dict[Trail, int] = {}
        self._seen: set[int] = set()
        if len(data) > MAX_YAML_BYTES:
            raise self.refused((), f"it is past the limit of {MAX_YAML_BYTES // 2**20} MB")
        try:
            root = yaml.compose(decoded(data, name), yaml.BaseLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            self._lines[()] = mark.line + 1 if mark else 1
            raise self.refused((), f"it is not valid YAML ({getattr(error, 'problem', None) or error})") from error
        except RecursionError as error:
            raise self.refused((), f"it nests deeper than {MAX_DEPTH} levels") from error
        if not isinstance(root, yaml.MappingNode):
            raise self.refused((), "it holds no `name: value` lines")
        self.content: dict[str, Any] = self._plain(root, ())

    def _plain(self, node: yaml.Node, trail: Trail) -> Any:
        self._lines.setdefault(trail, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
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
            name = str(key.value)
            repeated = (*trail, name) in self._lines
            self._lines[*trail, name] = key.start_mark.line + 1
            if repeated:
                raise self.refused((*trail, name), f"`{name}` is set twice")
            mapping[name] = self._plain(value, (*trail, name))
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

    def refused(self, trail: Trail, problem: str, hint: str = "") -> Refused:
        line = next((self._lines[trail[:end]] for end in range(len(trail), -1, -1) if trail[:end] in self._lines), 1)
        subject = f"`{'.'.join(trail)}`" if trail else "The file"
        remedy = f"{hint}docs/{self._page}.md describes every setting."
        return refused("bad-settings", f"{subject} cannot be used: {problem}.", remedy, f"{self._name}:{line}")


def read_settings(data: bytes, name: str) -> Settings:
    document = Document(data, name)
    content = {key: value for key, value in document.content.items() if value != ""}
    for switch in ("witness", "timelock"):
        if str(content.get(switch, "")).lower() in _OFF:
            del content[switch]
        elif str(content.get(switch, "")).lower() in ("on", "yes", "true"):
            example = "[URL of an RFC 3161 authority]" if switch == "witness" else "{chain: HASH, relays: [URL]}"
            raise document.refused(
                (switch,), f"it is `off` or {example}", "A gym that `init` makes online shows both. "
            )
    if isinstance(content.get("witness"), str):
        content["witness"] = [content["witness"]]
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


def _series(document: Document, name: str, fields: object) -> Series:
    trail = ("series", name)
    tidy = _tidied(document, fields, trail)
    if "schedule" in tidy:
        schedule = tidy["schedule"] = _tidied(document, tidy["schedule"], (*trail, "schedule"))
        if isinstance(targets := schedule.get("targets"), dict):
            schedule["targets"] = {column_name(key): _listed(values) for key, values in targets.items()}
    if "sources" in tidy:
        sources = tidy["sources"] if isinstance(tidy["sources"], list) else [tidy["sources"]]
        tidy["sources"] = [_tidied(document, source, (*trail, "sources", str(at))) for at, source in enumerate(sources)]
    return document.convert(tidy | {"name": name}, Series, trail)


def _listed(given: object) -> object:
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


def _tidied(document: Document, fields: object, trail: Trail) -> dict[str, Any]:
    """Each setting in its one canonical spelling."""
    if not isinstance(fields, dict):
        raise document.refused(trail, "it must hold `name: value` lines")
    tidy: dict[str, Any] = {}
    for field, given in fields.items():
        if given == "":
            continue
        value = _listed(given) if field in _LISTS else given
        if field in _TIDY:
            document.convert(value, list[str] if field in _LISTS else str, (*trail, field))
        try:
            tidy[field] = _TIDY[field](value) if field in _TIDY else value
        except ValueError as error:
            raise document.refused((*trail, field), str(error)) from error
    return tidy

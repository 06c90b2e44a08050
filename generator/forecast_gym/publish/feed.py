"""An Atom feed (RFC 4287) of rounds, results and verdicts. Its links are relative to its own address."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from forecast_gym.book.state import Moment, RoundState
from forecast_gym.book.view import View
from forecast_gym.publish import routes, wording
from forecast_gym.records.names import counted
from forecast_gym.verdicts.certificates import verdict_sentence

MAX_ENTRIES = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Item(NamedTuple):
    moment: Moment
    kind: str
    subject: str
    title: str
    summary: str
    link: str


def feed(view: View, gym_id: str) -> bytes:
    def add(parent: Element, **texts: str) -> Element:
        for tag, text in texts.items():
            # Without a `type`, Atom takes each of these as plain text.
            SubElement(parent, tag).text = _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text)
        return parent

    def identity(name: str) -> str:
        return uuid.uuid5(uuid.UUID(gym_id or "0" * 32), name).urn

    log, name = view.log(), view.settings.name
    root = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    add(root, id=identity("feed"), title=name, updated=log[-1].entry.time if log else "1970-01-01T00:00:00Z")
    add(root, subtitle=f"Rounds, results and verdicts. {wording.GRADES[view.grade]}")
    add(SubElement(root, "author"), name=name)
    SubElement(root, "link", rel="self", href="feed.xml")
    SubElement(root, "link", rel="alternate", href="index.html")
    for item in sorted(_items(view), reverse=True)[:MAX_ENTRIES]:
        entry = add(SubElement(root, "entry"), id=identity(f"{item.moment.entry} {item.kind} {item.subject}"))
        add(entry, title=item.title, updated=item.moment.time, summary=item.summary)
        SubElement(entry, "link", rel="alternate", href=quote(item.link))
        SubElement(entry, "category", term=item.kind)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _items(view: View) -> Iterator[Item]:
    rounds = view.rounds()
    for state in rounds:
        record, link = state.record, routes.round_page(state.record.id)
        title = f"Round {record.id} {'was imported' if record.imported else 'opened'}"
        summary = (
            f"{counted(len(record.targets), 'target')} in {record.series.name}. Its close: "
            f"{wording.moment(record.closes)}."
        )
        yield Item(state.moment, "round", record.id, title, summary, link)
        for moment, summary in _results(state):
            yield Item(moment, "results", record.id, f"Results of round {record.id}", summary, link)
    for series in sorted({state.record.series.name for state in rounds}):
        for name in view.proposers():
            for verdict, moment in view.verdicts(series, name):
                title = f"{name} is {verdict.verdict} in {series}"
                yield Item(
                    moment, "verdict", f"{name} {series}", title, verdict_sentence(verdict), routes.proposer(name)
                )


def _results(state: RoundState) -> Iterator[tuple[Moment, str]]:
    counts: dict[Moment, list[tuple[int, int, int]]] = defaultdict(list)
    for sealed in state.standing.values():
        for moment, results in sealed.scorings:
            held = [result.covered for result in results]
            counts[moment].append((len(results), held.count(True), held.count(False)))
    for moment, own in counts.items():
        total, covered, missed = map(sum, zip(*own, strict=True))
        claims = f" {covered:,} of {covered + missed:,} intervals held the outcome." if covered + missed else ""
        yield moment, f"{counted(total, 'result')} for {counted(len(own), 'proposer')}.{claims}"

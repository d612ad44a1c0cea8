"""EventStoryLine (Caselli and Vossen 2017): news articles, with links from events to times and to each other.

Only some sentences of an article are marked. A topic's articles tell one story, so the splits, which are
ours, keep each topic whole. Its plot links say that one event leads to another, and so starts first.
"""

import itertools
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

import defusedxml.ElementTree

from jtemporal.algebra.relations import Label
from jtemporal.data.corpus import DOCUMENTS, Corpus, Split
from jtemporal.data.documents import DOCUMENT_DATE, Document, Link, Mention, Span, Time, TimeType
from jtemporal.data.io import tokens
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import Folder, read_archive

FOLDER = Folder(
    name="eventstoryline",
    credit="Caselli and Vossen 2017",
    licence="CC BY 3.0",
    files="eventstoryline.json",
    packed=True,
)
_HELD_OUT: dict[str, Split] = {"37": "dev", "41": "dev", "33": "test", "35": "test"}
_TYPES: dict[str, TimeType] = {
    "TIME_DATE": "DATE",
    "TIME_OF_THE_DAY": "TIME",
    "TIME_DURATION": "DURATION",
    "TIME_REPETITION": "SET",
}
# The corpus says how the time stands to the event, and we say the reverse.
_LABELS: dict[str | None, Label] = {
    "CONTAINS": "is_included",
    "AFTER": "before",
    "BEFORE": "after",
    "OVERLAP": "includes",
    "SIMULTANEOUS": "simultaneous",
}
_PLOT: dict[str | None, Label] = {"PRECONDITION": "before", "FALLING_ACTION": "after"}


def read(split: Split) -> list[Document]:
    path = corpus_file(FOLDER.name, "eventstoryline.tar.xz")
    members = ((PurePosixPath(name), content) for name, content in sorted(read_archive(path).items()))
    return [
        _document(defusedxml.ElementTree.fromstring(content), name.name.partition(".")[0], f"{path}, {name}")
        for name, content in members
        if _HELD_OUT.get(name.parent.name, "train") == split
    ]


def _document(root: Element, name: str, place: str) -> Document:
    text, words = _text_and_words(root)
    events, times, ids, date = [], [], {}, None
    for mark in root.iterfind("Markables/*"):
        spans = [words[token] for anchor in mark if (token := anchor.attrib["t_id"]) in words]
        number, value = mark.attrib["m_id"], mark.get("value") or None
        if mark.get("DCT") == "TRUE":
            ids[number], date = DOCUMENT_DATE, date or value
        elif spans:
            (start, _), (_, end) = min(spans), max(spans)
            if "ACTION" in mark.tag:
                events.append(Mention(f"e{number}", text[start:end], start, end))
            elif mark.tag in _TYPES:
                ids[number] = f"t{number}"
                times.append(Time(ids[number], text[start:end], start, end, _TYPES[mark.tag], value))
    event_ids, time_links = {event.id for event in events}, []
    for link in root.iter("TLINK"):
        ends = {end.tag: end.get("m_id", "") for end in link}
        event, time = f"e{ends.get('target')}", ids.get(ends.get("source", ""))
        if time and event in event_ids:
            time_links.append(Link(event, time, _LABELS.get(link.get("relType"), "vague")))
    return Document(
        name,
        text,
        tuple(sorted(events, key=lambda event: event.start)),
        tuple(link for link in _plot_links(root) if len({link.source, link.target} & event_ids) == 2),
        date=date,
        origin=place,
        times=tuple(sorted(times, key=lambda time: time.start)),
        time_links=tuple(time_links),
    )


def _plot_links(root: Element) -> Iterator[Link]:
    for link in root.iter("PLOT_LINK"):
        if label := _PLOT.get(link.get("relType")):
            ends = {end.tag: end.get("m_id") for end in link}
            yield Link(f"e{ends.get('source')}", f"e{ends.get('target')}", label, starts_only=True)


def _text_and_words(root: Element) -> tuple[str, dict[str, Span]]:
    """Many articles begin with their address, which is dropped."""
    sentences = [
        list(group) for _, group in itertools.groupby(root.iter("token"), lambda t: t.get("sentence"))
    ]
    sentences = [sentence for sentence in sentences if sentence[0].text not in ("http", "https")]
    text, spans = tokens.joined([token.text or "" for token in sentence] for sentence in sentences)
    ids = (token.attrib["t_id"] for sentence in sentences for token in sentence)
    return text, dict(zip(ids, itertools.chain(*spans), strict=True))


CORPORA = [Corpus(name="eventstoryline", kind=DOCUMENTS, folders=[FOLDER], read=read)]

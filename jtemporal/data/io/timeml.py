"""TimeML (Pustejovsky et al. 2003)."""

import itertools
import os
import re
from typing import NamedTuple, cast, get_args
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString, XMLParserType

import defusedxml.ElementTree

from jtemporal import paths
from jtemporal.algebra.relations import Label
from jtemporal.data.documents import (
    DOCUMENT_DATE,
    Document,
    Link,
    Mention,
    Skipped,
    Span,
    Time,
    TimeType,
    TLink,
    resolve,
    time_link,
)
from jtemporal.data.io.text import DEEPEST, name_of, read_text
from jtemporal.data.timelines import Timeline
from jtemporal.errors import InputError, require

ENDINGS = (".tml", ".xml", ".timeml")
TO_A_TIME = "involves a time"
_NAMES: dict[Label, str] = {
    "before": "BEFORE IBEFORE",
    "after": "AFTER IAFTER",
    "includes": "INCLUDES DURING_INV BEGUN_BY ENDED_BY",
    "is_included": "IS_INCLUDED DURING BEGINS ENDS",
    "simultaneous": "SIMULTANEOUS IDENTITY EQUAL",
    "vague": "VAGUE NONE UNKNOWN OVERLAP BEFORE-OR-OVERLAP OVERLAP-OR-AFTER",
}
RELATIONS = {name: label for label, names in _NAMES.items() for name in names.split()}
_HEADER = {"DOCID", "DOCNO", "DCT", "EXTRAINFO", "LASTEXTRAINFO"}
_LINKS = {"TLINK", "SLINK", "ALINK", "MAKEINSTANCE"}
_LINE = "#line"  # the key of an element's line number; no XML attribute can have this name


def read_timeml(file: str | os.PathLike[str]) -> Document:
    """Reads a TimeML file; ``-`` is standard input. TLINKs that give no link are listed in ``skipped``.

    Raises:
        InputError: naming the file and the cause.
    """
    path = paths.as_path(file)
    return parse(read_text(path), name_of(path), path.stem)


def tlinks_of(timeline: Timeline) -> list[TLink]:
    """Its relations and its links to times, by TimeML's names. TimeML has none for ``vague``.

    The most direct links come first, since scorers leave out a link that follows from those before it.
    """
    special = {("is_included", "start"): "BEGUN_BY", ("is_included", "end"): "ENDED_BY"}
    to_times = [
        TLink(link.source, link.target, special.get((link.label, link.point), link.label.upper()))
        for link in (*timeline.time_links, *timeline.date_links)
    ]
    places = {event.id: place for place, event in enumerate(timeline.events)}
    nearest_first = sorted(timeline.relations, key=lambda r: abs(places[r.source] - places[r.target]))
    between_events = [TLink(r.source, r.target, r.label.upper()) for r in nearest_first]
    return [link for link in (*to_times, *between_events) if link.relation != "VAGUE"]


def parse(xml: str, name: str, default_id: str) -> Document:
    root = _parse(xml, name)
    require(
        root.tag == "TIMEML" or root.find(".//EVENT") is not None,
        f"{name}: is XML, but not TimeML; save its text as plain text, in a .txt file",
    )
    text, spans = _text_and_spans(root, name)
    events, (times, time_ids) = _events(root, text, spans, name), _times(root, text, spans)
    own = {event.id: event.id for event in events}
    instances = {
        element.attrib["eiid"]: event
        for element in (*root.iter("EVENT"), *root.iter("MAKEINSTANCE"))
        if "eiid" in element.attrib and (event := element.get("eventid") or _event_id(element)) in own
    }
    known = own | instances
    rows = [_link(element, number, name, known) for number, element in enumerate(root.iter("TLINK"), 1)]
    tlinks = [link for element in root.iter("TLINK") if (link := _tlink(element, known, time_ids))]
    all_times = set(time_ids.values())
    to_times = (time_link(one.source, one.target, RELATIONS[one.relation], own, all_times) for one in tlinks)
    return Document(
        id=(root.findtext(".//DOCID") or "").strip() or default_id,
        text=text,
        events=tuple(events),
        links=tuple(row for row in rows if isinstance(row, Link)),
        date=_date(root),
        skipped=tuple(row for row in rows if isinstance(row, Skipped)),
        instances=instances,
        origin=name,
        times=tuple(times),
        time_links=tuple(filter(None, to_times)),
        tlinks=tuple(tlinks),
    )


def _parse(text: str, name: str) -> Element:
    require(text.strip(), f"{name}: the file is empty")
    require(
        "<" in text,
        f"{name}: is not TimeML; the events must be marked with EVENT elements. "
        "Plain text goes in a .txt file",
    )
    # The text is decoded already, and tools often leave blank lines above the declaration.
    text = re.sub(r"\A\s*<\?xml\s[^>]*>", lambda declaration: "\n" * declaration[0].count("\n"), text)
    builder = _NumberingBuilder()
    parser = defusedxml.ElementTree.XMLParser(target=builder)
    builder.expat = parser.parser
    try:
        parser.feed(text)
        root = parser.close()
    except ParseError as error:
        line, _column = error.position
        raise InputError(f"{name}, line {line}: not valid XML: {ErrorString(error.code)}") from error
    except defusedxml.DefusedXmlException as error:
        line = builder.expat.CurrentLineNumber
        raise InputError(f"{name}, line {line}: declares XML entities, which are never expanded") from error
    return root


class _NumberingBuilder(TreeBuilder):
    """Drops namespaces and letter case, which tools vary, and notes each element's line for messages."""

    expat: XMLParserType

    def start(self, tag: str, attributes: dict[str, str]) -> Element:
        plain = {key.rpartition("}")[2].lower(): value.strip() for key, value in attributes.items()}
        return super().start(
            tag.rpartition("}")[2].upper(), plain | {_LINE: str(self.expat.CurrentLineNumber)}
        )


def _place(name: str, element: Element) -> str:
    return f"{name}, line {element.get(_LINE)}"


def _event_id(element: Element) -> str:
    return element.get("eid") or element.get("id") or element.get("eiid") or ""


def _text_and_spans(root: Element, name: str) -> tuple[str, dict[Element, Span]]:
    """The text, and where its EVENT and TIMEX3 elements are.

    The text is TEXT and any other element with events, such as a title; or else all but the header.
    """
    pieces: list[str] = []
    spans: dict[Element, Span] = {}
    length, has_body = 0, root.find(".//TEXT") is not None

    def write(piece: str | None) -> None:
        nonlocal length
        if piece:
            pieces.append(piece)
            length += len(piece)

    def visit(element: Element, inside: bool, depth: int) -> None:
        require(depth < DEEPEST, f"{_place(name, element)}: elements are nested more than {DEEPEST} deep")
        if not inside and (element.tag == "TEXT" or element.find("EVENT") is not None):
            write("\n\n" if length else "")
            inside = True
        elif element.tag in _HEADER and element.find(".//EVENT") is None:
            return
        start = length
        write(element.text if inside else "")
        for child in element:
            visit(child, inside, depth + 1)
            tail = (child.tail or "") if inside else ""
            # The white space around a link is dropped, so that a file has the same text without its links.
            spaced = not pieces or pieces[-1][-1].isspace()
            write(tail.lstrip() if child.tag in _LINKS and spaced else tail)
        if element.tag == "EVENT" or (element.tag == "TIMEX3" and inside):
            spans[element] = start, length

    visit(root, not has_body, 0)
    return "".join(pieces), spans


def _events(root: Element, text: str, spans: dict[Element, Span], name: str) -> list[Mention]:
    events = dict[str, Mention]()
    for element in root.iter("EVENT"):
        (start, end), identifier, place = spans[element], _event_id(element), _place(name, element)
        require(identifier, f"{place}: the EVENT {text[start:end]!r} has no eid")
        require(identifier not in events, f"{place}: event {identifier} is marked twice")
        require(
            text[start:end].strip(),
            f"{place}: event {identifier} marks no text. Events that are given by offsets are not read: "
            "put each EVENT element around its words, or give the text alone as a .txt file",
        )
        events[identifier] = Mention(identifier, text[start:end], start, end, element.get("class") or None)
    return list(events.values())


class _Times(NamedTuple):
    in_text: list[Time]
    ids: dict[str, str]  # ours, for each tid of the file


def _times(root: Element, text: str, spans: dict[Element, Span]) -> _Times:
    """The document's date is always ``DOCUMENT_DATE``. A time with a missing or taken tid gets a new one."""
    dates = _date_elements(root)
    times, ids = [], {date.get("tid", ""): DOCUMENT_DATE for date in dates}
    taken = {element.get("tid") for element in root.iter("TIMEX3")} | {
        _event_id(e) for e in root.iter("EVENT")
    }
    unused = (tid for number in itertools.count(1) if (tid := f"t{number}") not in taken)
    for element in root.iter("TIMEX3"):
        start, end = spans.get(element, (0, 0))
        if element in dates or not text[start:end].strip():
            continue
        tid, kind, value = element.get("tid", ""), element.get("type", "").upper(), element.get("value", "")
        ours = next(unused) if tid in ids or tid in ("", DOCUMENT_DATE) else tid
        ids.setdefault(tid, ours)
        kind = kind if kind in get_args(TimeType) else "DATE"
        is_known = value.lower() not in ("", "null")
        times.append(
            Time(ours, text[start:end], start, end, cast(TimeType, kind), value if is_known else None)
        )
    return _Times(times, {tid: ours for tid, ours in ids.items() if tid})


def _tlink(element: Element, events: dict[str, str], times: dict[str, str]) -> TLink | None:
    def end(instance: str, event: str, time: str) -> str | None:
        return times.get(element.get(time, "")) or events.get(element.get(instance) or element.get(event, ""))

    source = end("eventinstanceid", "eventid", "timeid")
    target = end("relatedtoeventinstance", "relatedtoevent", "relatedtotime")
    relation = element.get("reltype", "").upper()
    return TLink(source, target, relation) if source and target and relation in RELATIONS else None


def _link(element: Element, number: int, name: str, events: dict[str, str]) -> Link | Skipped:
    place, kind = f"{_place(name, element)}, TLINK {element.get('lid') or number}", element.get("reltype", "")
    if element.get("timeid") or element.get("relatedtotime"):
        return Skipped(place, TO_A_TIME)
    if kind.upper() not in RELATIONS:
        return Skipped(f"{place} ({kind!r})", "has an unknown relType")
    source = element.get("eventinstanceid") or element.get("eventid", "")
    target = element.get("relatedtoeventinstance") or element.get("relatedtoevent", "")
    return resolve(place, source, target, RELATIONS[kind.upper()], events)


def _date_elements(root: Element) -> list[Element]:
    times = [*root.iterfind(".//DCT//TIMEX3")]
    for function in ("CREATION_TIME", "PUBLICATION_TIME"):
        times += root.iterfind(f".//TIMEX3[@functionindocument='{function}']")
    return times


def _date(root: Element) -> str | None:
    return next((time.get("value") for time in _date_elements(root) if time.get("value")), None)

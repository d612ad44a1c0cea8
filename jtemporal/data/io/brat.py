"""Brat's standoff format: spans, the events that they name, and relations between those."""

import re
from pathlib import Path
from typing import NamedTuple

from jtemporal.data.documents import Span
from jtemporal.data.io.text import numbered_lines, read_text
from jtemporal.errors import InputError, require

_SPAN = re.compile(r"(?P<id>T\w+)\s+\S+ (?P<offsets>\d+ \d+(?:;\d+ \d+)*)\s+(?P<words>.*)")
_RELATION = re.compile(r"R\w+\s+(?P<name>\S+) \w+:(?P<source>\w+) \w+:(?P<target>\w+)")
_EVENT = re.compile(r"(?P<id>E\w+)\s+(?P<kind>[^\s:]+):(?P<span>\w+).*")
_GROUP = re.compile(r"\*\s+(?P<name>\S+)\s(?P<members>.*)")


class Relation(NamedTuple):
    place: str
    name: str
    source: str  # a span's or an event's id, as is the target
    target: str


class Event(NamedTuple):
    kind: str
    span: str  # its id


class Group(NamedTuple):
    """A relation that holds among all of its members."""

    name: str
    members: list[str]


class Standoff(NamedTuple):
    text: str
    spans: dict[str, tuple[Span, ...]]  # a discontinuous one has several parts
    relations: list[Relation]
    events: dict[str, Event]
    groups: list[Group]


def read(path: Path) -> Standoff:
    """Reads ``path``, an ``.ann`` file, and the ``.txt`` beside it. Notes and attributes are passed over."""
    return parse(read_text(path.with_suffix(".txt")), read_text(path), str(path))


def parse(text: str, annotations: str, name: str) -> Standoff:
    found = Standoff(text, spans={}, relations=[], events={}, groups=[])
    for number, line in numbered_lines(annotations):
        place = f"{name}, line {number}"
        if span := _SPAN.fullmatch(line):
            offsets = map(str.split, span["offsets"].split(";"))
            parts = tuple((int(start), int(end)) for start, end in offsets)
            words = " ".join(found.text[start:end] for start, end in parts)
            require(
                words.split() == span["words"].split(),
                f"{place}: the text has {words!r} there, not {span['words']!r}",
            )
            found.spans[span["id"]] = parts
        elif match := _RELATION.fullmatch(line):
            found.relations.append(Relation(place, **match.groupdict()))
        elif event := _EVENT.fullmatch(line):
            found.events[event["id"]] = Event(event["kind"], event["span"])
        elif group := _GROUP.fullmatch(line):
            found.groups.append(Group(group["name"], group["members"].split()))
        elif line[0] not in "#AMN":
            raise InputError(f"{place}: is neither a span nor a relation in brat's format")
    for event_id, (_, span_id) in found.events.items():
        require(span_id in found.spans, f"{name}: event {event_id} names a span that the file lacks")
    ids = found.spans.keys() | found.events.keys()
    for relation in found.relations:
        require(
            {relation.source, relation.target} <= ids,
            f"{relation.place}: relates a span that the file lacks",
        )
    return found

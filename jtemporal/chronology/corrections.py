"""The links that a user knows to hold: from Python, or from the file that ``--known`` names."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jtemporal.algebra import contradictions, inverse
from jtemporal.data.documents import DOCUMENT_DATE, Document, Link, Time
from jtemporal.data.io.link_tables import label_named
from jtemporal.data.io.records import json_records
from jtemporal.data.io.tables.rows import header_index, split_rows
from jtemporal.data.io.text import name_of, read_text
from jtemporal.errors import InputError, require

KnownLink = tuple[str, str, str] | Link | Any
_FIELDS = ("source", "target", "label")


def as_links(known: Iterable[KnownLink]) -> list[Link]:
    """Takes ``(source, target, label)``, or any object or mapping that has those three."""
    require(isinstance(known, Iterable) and not isinstance(known, str), "known must be a list of links")
    return [_link(item, f"known link {number}") for number, item in enumerate(known, 1)]


def read_known(path: Path) -> list[Link]:
    """Reads rows of source, target and label; or JSON: a list of those, or a timeline's relations."""
    text, name = read_text(path), name_of(path)
    if text.lstrip()[:1] in ("[", "{"):
        records = (
            (place, x.get("relations", x) if isinstance(x, dict) else x)
            for place, x in json_records(text, name)
        )
        return [_link(item, place) for place, record in records for item in _items(record)]
    rows = split_rows(text, name, "," if "," in text else "\t")
    rows = [row._replace(cells=row.cells[0].split()) if len(row.cells) == 1 else row for row in rows]
    header = header_index(rows, lambda cells: set(_FIELDS) <= set(map(str.lower, cells)))
    if header is None:
        return [_link(row.trimmed, row.place) for row in rows]
    names = [cell.lower() for cell in rows[header].cells]
    return [_link(dict(zip(names, row.cells, strict=False)), row.place) for row in rows[header + 1 :]]


def _items(record: object) -> list[object]:
    is_a_list_of_links = isinstance(record, list) and not any(isinstance(item, str) for item in record)
    return record if isinstance(record, list) and is_a_list_of_links else [record]


def _link(item: object, place: str) -> Link:
    match vars(item) if hasattr(item, "label") and hasattr(item, "__dict__") else item:
        case (str(source), str(target), str(label)) | {
            "source": str(source),
            "target": str(target),
            "label": str(label),
        }:
            return Link(source.strip(), target.strip(), label_named(label.strip(), place))
    raise InputError(f"{place}: expected a source, a target and a label, such as e3, e1, before")


def checked(known: Iterable[Link], document: Document, times: Iterable[Time]) -> list[Link]:
    """Each link once, with an event as its source.

    Raises:
        InputError: if a link names no event or time of the text, or the links contradict each other.
    """
    events, links = {event.id: event for event in document.events}, dict[frozenset[str], list[Link]]()
    targets = events.keys() | {DOCUMENT_DATE, *(time.id for time in times)}
    for link in known:
        place = f"{document.place}: the known link {link.source} {link.label} {link.target}"
        for name in (link.source, link.target):
            require(name in targets, f"{place} names {name}, which is no event or time of this text")
        link = link if link.source in events else Link(link.target, link.source, inverse(link.label))
        require(
            link.source in events and link.source != link.target, f"{place} must join an event to another"
        )
        links.setdefault(frozenset((link.source, link.target)), []).append(link)

    def named(name: str) -> str:
        return f"{name} ({events[name].text!r})" if name in events else name

    for cycle in contradictions((x.source, x.target, x.label) for group in links.values() for x in group):
        steps = "; ".join(f"{named(source)} {label} {named(target)}" for source, target, label in cycle)
        raise InputError(f"{document.place}: these known links contradict each other: {steps}")
    return [min(group, key=lambda link: link.label == "vague") for group in links.values()]

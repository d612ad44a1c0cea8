"""Reading corrections: from Python's values, or from the file that ``--known`` names."""

import dataclasses
import logging
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from jtemporal import paths
from jtemporal.chronology.anchors import Anchor, Anchors
from jtemporal.config import read_config
from jtemporal.data.documents import Document
from jtemporal.data.io.link_tables import label_named
from jtemporal.data.io.records import json_records
from jtemporal.data.io.saved_timelines import as_timeline, require_known_version
from jtemporal.data.io.tables.rows import header_index, split_rows
from jtemporal.data.io.text import name_of, read_text
from jtemporal.data.timelines import Timeline
from jtemporal.errors import InputError, require

logger = logging.getLogger(__name__)

VERSION = 1  # of known.json. The first release wrote a bare list
_FIELDS = ("source", "target", "label")
_QUOTE = re.compile(r"(?P<prefix>.*?)\[(?P<text>[^\[\]]+)\](?P<suffix>.*)", re.DOTALL)
_EXAMPLES = "e3, e1, before; e3, 2019-05-04, date; e3, e1, join; e3, split; or e3, remove"


class Entry(NamedTuple):
    """A correction as it was written, before its events are found in a text."""

    source: Anchor
    target: Anchor | str | None  # a string is a date
    label: str


@dataclass(frozen=True)
class Known:
    """With ``replace``, the entries are all that hold: a saved timeline's other corrections are withdrawn."""

    entries: tuple[Entry, ...] = ()
    replace: bool = False
    name: str = ""  # of the file


KnownInput = Known | os.PathLike[str] | Iterable[Any]


def as_known(known: KnownInput) -> Known:
    """Takes a file's path or its JSON; or ``(source, target, label)``, or whatever has those three."""
    if isinstance(known, Known):
        return known
    if isinstance(known, os.PathLike):
        return read_known(known)
    if isinstance(known, Mapping):
        return _from_json(dict(known), "known")
    require(
        isinstance(known, Iterable) and not isinstance(known, str),
        "known must be a list of corrections, or the Path of a file of them",
    )
    return Known(tuple(_entry(item, f"known link {number}") for number, item in enumerate(known, 1)))


def read_known(file: str | os.PathLike[str]) -> Known:
    """Reads rows of source, target and label; or JSON: the page's file, a list of rows, or a timeline."""
    path = paths.as_path(file)
    text, name = read_text(path), name_of(path)
    if path.suffix.lower() in (".json", ".jsonl") or re.match(r'\s*(?:\{|\[\s*(?:[\[\]{"]|$))', text):
        parts = [_from_json(record, place) for place, record in json_records(text, name)]
        return Known(tuple(x for part in parts for x in part.entries), any(p.replace for p in parts), name)
    rows = split_rows(text, name, "," if "," in text else "\t")
    if all(len(row.cells) == 1 for row in rows):  # as in "e3 e1 before"
        rows = [row._replace(cells=row.cells[0].split()) for row in rows]
    header = header_index(rows, lambda cells: set(_FIELDS) <= set(map(str.lower, cells)))
    if header is None:
        return Known(tuple(_entry(row.trimmed, row.place) for row in rows), name=name)
    names = [cell.lower() for cell in rows[header].cells]
    records = ((dict(zip(names, row.cells, strict=False)), row.place) for row in rows[header + 1 :])
    return Known(tuple(_entry(*record) for record in records), name=name)


def _from_json(record: object, place: str) -> Known:
    if isinstance(record, dict) and {"text", "events", "relations"} <= record.keys():
        return _from_timeline(as_timeline(record, place), place)
    if isinstance(record, dict) and (
        key := next((k for k in ("corrections", "relations") if k in record), "")
    ):
        require_known_version(record, VERSION, place)
        require(isinstance(record[key], list), f'{place}: "{key}" must be a list')
        entries = (_entry(item, f"{place}, correction {n}") for n, item in enumerate(record[key], 1))
        return Known(tuple(entries), record.get("replace") is True)
    if isinstance(record, list) and not any(isinstance(item, str) for item in record):
        return Known(tuple(_entry(item, place) for item in record))
    return Known((_entry(record, place),))


def _from_timeline(timeline: Timeline, place: str) -> Known:
    """All its relations hold, as when a user has checked and edited them."""
    if guesses := sum(relation.basis == "model" for relation in timeline.relations):
        logger.warning("%s: is a timeline, so %d guesses in it now count as your own links", place, guesses)
    events = sorted((*timeline.events, *timeline.set_aside.events), key=lambda event: event.start)
    anchors = Anchors(Document(timeline.id, timeline.text, tuple(events)), timeline.times).of_all()
    ids = {event.id for event in events}
    own = [one for one in timeline.corrections if one.target not in ids or one.label == "join"]
    entries = [_entry(link, place) for link in (*timeline.relations, *own)]

    def tied(end: Any) -> Any:
        return anchors.get(end.id, end) if isinstance(end, Anchor) else end

    return Known(tuple(Entry(tied(source), tied(target), label) for source, target, label in entries))


def _entry(item: Any, place: str) -> Entry:
    item = vars(item) if hasattr(item, "label") and hasattr(item, "__dict__") else item
    match item:
        case {"source": source, "label": str(label)}:
            target = item.get("target")
        case (source, target, str(label)):
            item = {}
        case (source, str(label)):
            target, item = None, {}
        case _:
            raise InputError(f"{place}: expected a source, a target and a label, such as {_EXAMPLES}")
    label, first = label.strip().lower(), _anchor(source, item.get("source_text"), place)
    if label in ("remove", "split"):
        require(not target, f"{place}: {label} takes one event and no target, as in e3, {label}")
        return Entry(first, None, label)
    require(target, f"{place}: expected a source, a target and a label, such as {_EXAMPLES}")
    if label == "date":
        return Entry(first, str(target).strip(), label)
    second = _anchor(target, item.get("target_text"), place)
    return Entry(first, second, label if label == "join" else label_named(label, place))


def _anchor(name: object, words: object, place: str) -> Anchor:
    """``words`` are from the column beside an id, as in our own table of relations."""
    if isinstance(name, dict):
        anchor = read_config(Anchor, name, place)
    elif not isinstance(name, str):
        raise InputError(f"{place}: expected an event's id or words, such as e3 or 'The ferry [sank]'")
    elif quote := _QUOTE.fullmatch(name.strip()):
        anchor = Anchor("", quote["text"], quote["prefix"].lstrip("…"), quote["suffix"].rstrip("…"))
    else:
        anchor = Anchor(name.strip())
    require(anchor.id or anchor.text, f"{place}: names no event")
    if isinstance(words, str) and not anchor.text:
        # The apostrophe is the one that keeps a spreadsheet from running the cell.
        return dataclasses.replace(anchor, text=re.sub(r"^'(?=[-=+@])", "", words))
    return anchor

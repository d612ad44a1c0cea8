"""Tables of links, in the layouts of TimeBank-Dense, TDDiscourse and MATRES."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jtemporal.algebra.relations import LABELS, Label
from jtemporal.data.documents import DOCUMENT_DATE, Document, Link, Skipped, resolve, time_link
from jtemporal.data.io.tables.rows import header_index, split_rows
from jtemporal.data.io.text import name_of, read_text
from jtemporal.data.io.timeml import RELATIONS, TO_A_TIME
from jtemporal.errors import require

_LABELS = RELATIONS | dict(zip(("B", "A", "I", "II", "S", "V"), LABELS, strict=True))
_HEADINGS = {"label", "relation", "reltype"}
_TIME_ID = re.compile(r"t\d")


class Row(NamedTuple):
    place: str
    source: str
    target: str
    label: Label
    starts_only: bool  # as in MATRES, whose ids are also those of instances rather than of events


def label_named(name: str, place: str) -> Label:
    require(name.upper() in _LABELS, f"{place}: {name!r} is not a label")
    return _LABELS[name.upper()]


def read_rows(path: Path) -> dict[str, list[Row]]:
    """Each document's rows: ``document, id, id, label``, or ``document, verb, verb, eiid, eiid, label``."""
    table = split_rows(read_text(path), name_of(path), "," if path.suffix.lower() == ".csv" else "\t")
    header = header_index(
        table, lambda cells: len(cells) > 3 and bool(_HEADINGS & set(map(str.lower, cells)))
    )
    rows, columns = defaultdict(list), None if header is None else _named_columns(table[header].cells)
    for row in table if header is None else table[header + 1 :]:
        cells = [row.cells[at] for at in columns if at < len(row.cells)] if columns else row.trimmed
        require(
            len(cells) in (4, 6),
            f"{row.place}: has {len(cells)} cells, not a document, two ids and a label (or MATRES's 6)",
        )
        source, target, label = cells[-3:]
        if matres := len(cells) == 6:
            source, target = (f"ei{number.removeprefix('ei')}" for number in (source, target))
        rows[cells[0]].append(Row(row.place, source, target, label_named(label, row.place), matres))
    return dict(rows)


def _named_columns(header: list[str]) -> list[int] | None:
    """The columns of the document, source, target and label; None if the header does not name them."""
    names = ["label" if name in _HEADINGS else name for name in map(str.lower, header)]
    as_in_matres = names[3:] == ["source", "target", "label"]
    if as_in_matres or not {"source", "target"} <= set(names):
        return None
    links = [names.index(name) for name in ("source", "target", "label")]
    others = [at for at, name in enumerate(names) if at not in links]
    return [next((at for at in others if names[at].startswith("doc")), others[0]), *links]


def linked(document: Document, rows: Iterable[Row]) -> Document:
    """The document with these links in place of its own."""
    events, links, skipped = {event.id: event.id for event in document.events}, [], []
    times, to_times = {DOCUMENT_DATE, *(time.id for time in document.times)}, []
    for row in rows:
        ids = document.instances if row.starts_only else events
        found = resolve(row.place, row.source, row.target, row.label, ids)
        if isinstance(found, Link):
            links.append(dataclasses.replace(found, starts_only=row.starts_only))
        elif _TIME_ID.match(row.source) or _TIME_ID.match(row.target):
            skipped.append(Skipped(row.place, TO_A_TIME))
            to_times.append(time_link(row.source, row.target, row.label, events, times))
        else:
            skipped.append(found)
    time_links = tuple(filter(None, to_times))
    return dataclasses.replace(
        document, links=tuple(links), skipped=tuple(skipped), time_links=time_links, tlinks=()
    )

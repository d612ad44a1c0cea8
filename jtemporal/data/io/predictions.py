"""Any system's predicted links, read for scoring."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from jtemporal.data.alignment import aligned_tlinks
from jtemporal.data.documents import Document, Link, TLink, links_by_pair
from jtemporal.data.io import timeml
from jtemporal.data.io.link_tables import Row, label_named, linked, read_rows
from jtemporal.data.io.records import json_records
from jtemporal.data.io.saved_timelines import as_timeline
from jtemporal.data.io.text import STANDARD_INPUT, name_of, read_text
from jtemporal.data.sources import files_at, report_skipped
from jtemporal.errors import InputError, require

logger = logging.getLogger(__name__)

_JSON = (".json", ".jsonl")
_ENDINGS = (*_JSON, *timeml.ENDINGS, ".tsv", ".csv", ".txt")


def read_predictions(path: Path, documents: Sequence[Document]) -> list[tuple[Link, ...]]:
    """The links for each of ``documents``, from a file or folder of timeline JSON, TimeML or link tables."""
    rows: dict[str, list[Row]] = {}
    for file in files_at(path, _ENDINGS):
        for name, found in _rows(file):
            rows.setdefault(name, []).extend(found)
    known: dict[str, Document] = {}
    for document in documents:
        first = known.setdefault(document.id, document)
        require(first is document, f"{document.place}: has the same id as {first.place}, {document.id}")
    require(known.keys() & rows.keys(), f"{name_of(path)}: names none of the documents, such as {min(known)}")
    for names, problem in (
        (rows.keys() - known.keys(), "are not in the data"),
        (known.keys() - rows.keys(), "have no predictions"),
    ):
        if names:
            logger.warning("%d documents %s, such as %s", len(names), problem, min(names))
    predicted = [linked(document, rows.get(document.id, [])) for document in documents]
    report_skipped(predicted)
    for document in predicted:
        _require_one_answer(document, name_of(path))
    return [document.links for document in predicted]


def read_tlinks(
    path: Path, documents: Sequence[Document], links: Sequence[Sequence[Link]]
) -> list[list[TLink]]:
    """With the links to times, from TimeML and from whole timelines. For other documents, their ``links``."""
    written, gold = {}, {document.id: document for document in documents}
    for file in files_at(path, _ENDINGS):
        if file.suffix.lower() in timeml.ENDINGS:
            document = timeml.read_timeml(file)
            written[document.id] = list(document.tlinks)
        elif file.suffix.lower() in _JSON:
            for place, record in json_records(read_text(file), name_of(file)):
                if isinstance(record, dict) and "time_links" in record and record["id"] in gold:
                    written[record["id"]] = aligned_tlinks(gold[record["id"]], as_timeline(record, place))
    return [
        written.get(document.id)
        or [TLink(link.source, link.target, link.label.upper()) for link in its_links]
        for document, its_links in zip(documents, links, strict=True)
    ]


def _rows(file: Path) -> Iterator[tuple[str, list[Row]]]:
    if file.suffix.lower() in timeml.ENDINGS:
        document = timeml.read_timeml(file)
        report_skipped([document])
        yield document.id, [Row(str(file), **vars(link)) for link in document.links]
    elif file.suffix.lower() in _JSON or file == STANDARD_INPUT:
        for place, record in json_records(read_text(file), name_of(file)):
            match record:
                case {"id": str(name), "relations": list(relations)}:
                    yield name, [_row(f"{place}, relation {n}", item) for n, item in enumerate(relations, 1)]
                case _:
                    raise InputError(
                        f'{place}: expected an object with an "id" string and a "relations" list'
                    )
    else:
        yield from read_rows(file).items()


def _row(place: str, relation: object) -> Row:
    match relation:
        case {"source": str(source), "target": str(target), "label": str(label)}:
            return Row(place, source, target, label_named(label, place), starts_only=False)
    raise InputError(f'{place}: expected an object with "source", "target" and "label" strings')


def _require_one_answer(document: Document, name: str) -> None:
    for (source, target), links in links_by_pair(document).items():
        labels = list(dict.fromkeys(link.label for link in links))
        require(
            len(labels) == 1, f"{name}: in {document.id}, {source} is both {' and '.join(labels)} to {target}"
        )

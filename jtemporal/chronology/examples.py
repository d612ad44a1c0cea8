"""Documents to learn from: corpora, TimeML, and saved timelines as far as their reader vouched for them."""

import dataclasses
import itertools
import logging
import os
from pathlib import Path

from jtemporal import paths
from jtemporal.chronology import storage
from jtemporal.chronology.assembly import document_of
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.data import Document, Link, load_documents
from jtemporal.data.corpora import registry
from jtemporal.data.corpus import Split
from jtemporal.data.io import timeml
from jtemporal.data.io.records import json_records
from jtemporal.data.io.saved_timelines import is_a_timeline
from jtemporal.data.io.text import name_of, read_text
from jtemporal.data.sources import files_at
from jtemporal.data.timelines import Dates, Timeline
from jtemporal.errors import require

logger = logging.getLogger(__name__)


def load_examples(data: str | os.PathLike[str], split: Split = "train") -> list[Document]:
    """Like ``data.load_documents``, but a file or folder may also hold saved timelines.

    Their links are those that follow from their reader's corrections alone. The model's guesses and the dates
    that it found give none, or it would learn its own mistakes.
    """
    path = paths.as_path(data)
    with paths.named_errors(path):
        if registry.find(data) or not path.exists():
            return load_documents(data, split)
    files = files_at(path, (*timeml.ENDINGS, *storage.ENDINGS))
    saved = [file for file in files if file.suffix.lower() in storage.ENDINGS]
    marked = load_documents(data, split) if len(saved) < len(files) else []
    examples = list(itertools.chain(*(_saved_in(file, named=file == path) for file in saved)))
    corrected = [document for document in examples if document.links]
    require(
        marked or corrected,
        f"{data}: holds no timeline whose reader has related or dated two events. "
        "`jtemporal timeline TEXT --known known.json --json` writes one",
    )
    if len(corrected) < len(examples):
        logger.warning(
            "left out %d × a timeline whose reader has related no two events", len(examples) - len(corrected)
        )
    return [*marked, *corrected]


def _saved_in(file: Path, named: bool) -> list[Document]:
    """A folder may hold other JSON, such as the corrections themselves."""
    return [
        vouched_for(storage.from_record(record, place), place)
        for place, record in json_records(read_text(file), name_of(file))
        if named or is_a_timeline(record)
    ]


def vouched_for(timeline: Timeline, place: str = "") -> Document:
    """Without the events that its reader removed."""
    document = dataclasses.replace(document_of(timeline), events=timeline.events, origin=place)
    entered = [one for one in timeline.corrections if one.label != "remove"]
    network = ConstraintNetwork(document, Dates(timeline.times), entered)
    relations = network.relations(network.pairs_of([]), far_too=True)
    return dataclasses.replace(document, links=tuple(Link(r.source, r.target, r.label) for r in relations))

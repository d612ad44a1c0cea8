"""Events and documents, and the files and corpora that hold them."""

from jtemporal.data.documents import Coreference, Document, Estimate, Link, Mention, Source, Time
from jtemporal.data.events import Event, EventSequence
from jtemporal.data.io.articles import read_document
from jtemporal.data.io.sequences import read_sequences
from jtemporal.data.io.timeml import read_timeml
from jtemporal.data.sources import load_documents, load_sequences
from jtemporal.data.timelines import Correction, Dates, Relation, Timeline, TimeLink

__all__ = [
    "Coreference",
    "Correction",
    "Dates",
    "Document",
    "Estimate",
    "Event",
    "EventSequence",
    "Link",
    "Mention",
    "Relation",
    "Source",
    "Time",
    "TimeLink",
    "Timeline",
    "load_documents",
    "load_sequences",
    "read_document",
    "read_sequences",
    "read_timeml",
]

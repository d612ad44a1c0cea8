"""Events and documents, and the files and corpora that hold them."""

from jtemporal.data.articles import read_document
from jtemporal.data.documents import Document, Link, Mention
from jtemporal.data.events import Event, EventSequence
from jtemporal.data.formats import read_sequences
from jtemporal.data.sources import load_documents, load_sequences
from jtemporal.data.timelines import Relation, Timeline
from jtemporal.data.timeml import read_timeml

__all__ = [
    "Document",
    "Event",
    "EventSequence",
    "Link",
    "Mention",
    "Relation",
    "Timeline",
    "load_documents",
    "load_sequences",
    "read_document",
    "read_sequences",
    "read_timeml",
]

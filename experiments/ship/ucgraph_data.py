"""What the shipped UCGraph model learns from: one graph for each text, out of several corpora."""

import dataclasses
import functools

from experiments.common.graph_runs import documents
from jtemporal.data import Document
from jtemporal.data.corpora.merging import merged
from jtemporal.data.documents import DOCUMENT_DATE

CORPORA = ("matres", "tb-dense", "tdd-man", "tdd-auto", "tempeval3")  # where they disagree, the first wins
DENSE_REPEATS = 10  # extra copies of the 22 documents that have links between far events, and vague ones
# Extra copies with one corpus's links alone, so that the other corpora do not outweigh them.
OWN_REPEATS = {"matres": 3, "tdd-auto": 20}


@functools.cache
def training_documents() -> list[Document]:
    once = merged(*(documents(corpus, "train") for corpus in CORPORA))
    dense = [document for document in once if document.id in {d.id for d in documents("tdd-auto", "train")}]
    own = [d for corpus, copies in OWN_REPEATS.items() for d in merged(documents(corpus, "train")) * copies]
    dated = {document.id: document.time_links for document in documents("tempeval3", "train")}
    return [
        _with_own_times_only(dataclasses.replace(document, time_links=dated.get(document.id, ())))
        for document in once + dense * DENSE_REPEATS + own
    ]


def _with_own_times_only(document: Document) -> Document:
    """The kind of link that the time heads will find."""
    links = (
        link for link in document.time_links if link.label == "is_included" and link.target != DOCUMENT_DATE
    )
    return dataclasses.replace(document, time_links=tuple(links))

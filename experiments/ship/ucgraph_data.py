"""What the shipped UCGraph model learns from: one graph for each text, out of several corpora."""

import dataclasses
import functools

from experiments.common.graph_runs import documents
from jtemporal.data import Document, sentences
from jtemporal.data.documents import DOCUMENT_DATE
from jtemporal.data.merging import merged
from jtemporal.data.timex.resolution import resolve

CORPORA = ("matres", "tb-dense", "tdd-man", "tdd-auto", "tempeval3")  # where they disagree, the first wins
DENSE_REPEATS = 10  # extra copies of the 22 documents that have links between far events, and vague ones
MATRES_REPEATS = 2  # extra copies with MATRES's links alone, so that the other corpora do not outweigh them


@functools.cache
def training_documents() -> list[Document]:
    far_pairs = [_far_and_firm(document) for document in documents("narrativetime", "train")]
    once = merged(*(documents(corpus, "train") for corpus in CORPORA), far_pairs)
    dense = [document for document in once if document.id in {d.id for d in documents("tdd-auto", "train")}]
    news = once + dense * DENSE_REPEATS + merged(documents("matres", "train")) * MATRES_REPEATS
    dated = {document.id: document.time_links for document in documents("tempeval3", "train")}
    news = [dataclasses.replace(document, time_links=dated.get(document.id, ())) for document in news]
    return [_with_own_times_only(d) for d in (*news, *map(_from_wikinews, documents("tdg", "train")))]


def _far_and_firm(document: Document) -> Document:
    """NarrativeTime orders near pairs that TimeBank-Dense calls vague, so only its far ones are taken."""
    numbers = dict(
        zip((event.id for event in document.events), sentences.sentence_numbers(document), strict=True)
    )
    links = (
        x for x in document.links if x.label != "vague" and abs(numbers[x.source] - numbers[x.target]) > 1
    )
    return dataclasses.replace(document, links=tuple(links))


def _from_wikinews(document: Document) -> Document:
    """TDG's "overlap" is none of our labels, and its times get their values from our grammar."""
    ahead = {
        link.source for link in document.time_links if (link.target, link.label) == (DOCUMENT_DATE, "after")
    }
    futures = [
        0.9 if any(x.target == t.id and x.source in ahead for x in document.time_links) else 0.1
        for t in document.times
    ]
    spans = [(time.start, time.end) for time in document.times]
    times = resolve(document.text, spans, document.date, sentences.starts_of(document), futures)
    return dataclasses.replace(
        document, links=tuple(x for x in document.links if x.label != "vague"), times=tuple(times)
    )


def _with_own_times_only(document: Document) -> Document:
    """The kind of link that the time heads will find."""
    links = (
        link for link in document.time_links if link.label == "is_included" and link.target != DOCUMENT_DATE
    )
    return dataclasses.replace(document, time_links=tuple(links))

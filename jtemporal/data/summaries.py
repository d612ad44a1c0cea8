"""The counts that ``jtemporal data show`` prints."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from jtemporal import algebra
from jtemporal.data.documents import Document, distinct_links, links_by_pair
from jtemporal.data.events import EventSequence

Summary = dict[str, Any]


def counted(values: Iterable[str]) -> dict[str, int]:
    """How often each value comes, the commonest first."""
    return dict(Counter(values).most_common())


def of_documents(documents: Sequence[Document]) -> Summary:
    links = [link for document in documents for link in document.links]
    pairs = [pair for document in documents for pair in links_by_pair(document).values()]
    contradictory = [
        {"document": document.id, "links": [f"{source} {label} {target}" for source, target, label in group]}
        for document in documents
        for group in algebra.contradictions((link.source, link.target, link.label) for link in document.links)
    ]
    return {
        "documents": len(documents),
        "events": sum(len(document.events) for document in documents),
        "links": len(links),
        "repeated_links": len(links) - sum(len(distinct_links(document)) for document in documents),
        "conflicting_pairs": sum(len(pair) > 1 for pair in pairs),
        "contradictory_documents": len({group["document"] for group in contradictory}),
        "labels": counted(link.label for link in links),
        "left_out": counted(row.reason for document in documents for row in document.skipped),
        "contradictions": contradictory,
    }


def of_sequences(sequences: Sequence[EventSequence]) -> Summary:
    lengths = Counter(len(sequence.events) for sequence in sequences)
    return {
        "sequences": len(sequences),
        "events": sum(len(sequence.events) for sequence in sequences),
        "repeated_sequences": len(sequences) - len({sequence.events for sequence in sequences}),
        "lengths": {str(length): lengths[length] for length in sorted(lengths)},
    }

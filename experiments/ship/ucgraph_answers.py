"""The shipped UCGraph model's blind answers on the documents that it was not trained on."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from experiments.common.graph_runs import documents
from experiments.common.runs import changed
from experiments.ship.own_texts import other_genres
from experiments.ship.ucgraph_data import CORPORA, training_documents
from jtemporal import ucgraph
from jtemporal.api.timelines import with_dates
from jtemporal.data import Dates, Document, Link, Relation
from jtemporal.data.documents import distinct_links, unmarked
from jtemporal.metrics.relations import answers, outcomes

Found = dict[str, Sequence[Relation]]  # by the document's id


class Judged(NamedTuple):
    """For each answer, its confidence and whether it is right."""

    confidence: np.ndarray
    right: np.ndarray


class Read(NamedTuple):
    """What the models make of a text and its events, before any graph is completed."""

    document: Document
    dates: Dates
    features: np.ndarray


def unseen(split: str) -> dict[str, list[Document]]:
    """Each corpus's split, without training documents. TDDiscourse trains on two of MATRES's dev ones."""
    seen = {document.id for document in training_documents()}
    return {corpus: [d for d in documents(corpus, split) if d.id not in seen] for corpus in CORPORA}


def read(model: ucgraph.Model, gold: dict[str, list[Document]]) -> list[Read]:
    """Blind: the corpora's times and links are taken away first."""
    texts = {document.id: unmarked(document) for part in gold.values() for document in part}
    dated = (with_dates(document, model) for document in texts.values())
    return [Read(text.document, dates, model.encoder.event_features(text)) for text, dates in dated]


def predictions(model: ucgraph.Model, texts: Sequence[Read], **changes: float) -> Found:
    config = changed(model.completion, **changes)
    return {
        document.id: ucgraph.predict(model, document, config, features=features, dates=dates).relations
        for document, dates, features in texts
    }


def in_text_order(document: Document) -> list[Link]:
    return [
        Link(first.id, second.id, "before") for first, second in itertools.combinations(document.events, 2)
    ]


def judged(gold: list[Document], found: Found) -> Judged:
    """The answers to the links that are not vague."""
    confidences, right = [], []
    for document in gold:
        confidence = {frozenset((r.source, r.target)): r.confidence for r in found[document.id]}
        for link, outcome in zip(
            distinct_links(document), outcomes(document, answers(found[document.id])), strict=True
        ):
            if link.label != "vague" and outcome.predicted:
                confidences.append(confidence[frozenset((link.source, link.target))])
                right.append(outcome.predicted == link.label)
    return Judged(np.array(confidences), np.array(right))


def dev_sets() -> dict[str, list[Document]]:
    return unseen("dev") | {"other genres": other_genres()}

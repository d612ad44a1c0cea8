"""How well temporal relations were predicted."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from jtemporal.algebra import LABELS, contradictions, inverse
from jtemporal.algebra.relations import START_ORDER, Label
from jtemporal.algebra.triangles import satisfiable, triangles
from jtemporal.data.documents import Document, distinct_links
from jtemporal.errors import require


class Labelled(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def label(self) -> Label: ...


Predictions = Sequence[Iterable[Labelled]]  # for each document
Answers = dict[tuple[str, str], Label]


class Outcome(NamedTuple):
    gold: Label
    predicted: Label | None


def answers(relations: Iterable[Labelled]) -> Answers:
    """Each pair's label, under both of its directions."""
    found = {}
    for relation in relations:
        found[relation.source, relation.target] = relation.label
        found[relation.target, relation.source] = inverse(relation.label)
    return found


def outcomes(document: Document, found: Answers) -> list[Outcome]:
    rows = []
    for link in distinct_links(document):
        label = found.get((link.source, link.target))
        rows.append(Outcome(link.label, START_ORDER[label] if label and link.starts_only else label))
    return rows


def vague_abstains(documents: Sequence[Document]) -> bool:
    """Where gold never says ``vague``, that answer is plainly wrong, and F1 is accuracy."""
    return any(link.label == "vague" for document in documents for link in document.links)


def tally(rows: Sequence[Outcome], abstains: bool) -> tuple[int, int, int]:
    """The numbers of right answers, of answers, and of gold links. A missing answer is a wrong one."""
    return (
        sum(gold == predicted != "vague" for gold, predicted in rows),
        sum(predicted != "vague" or not abstains for _, predicted in rows),
        sum(gold != "vague" for gold, _ in rows),
    )


def tallies(documents: Sequence[Document], predictions: Predictions) -> np.ndarray:
    """``[documents, 3]``."""
    abstains, pairs = vague_abstains(documents), zip(documents, predictions, strict=True)
    return np.array(
        [tally(outcomes(document, answers(relations)), abstains) for document, relations in pairs]
    )


def f1(counts: np.ndarray) -> np.ndarray:
    """Micro-F1 in percent, of ``[..., documents, 3]`` tallies."""
    right, answered, gold = np.moveaxis(counts.sum(-2), -1, 0)
    return 200 * right / np.maximum(answered + gold, 1)


def f1_interval(counts: np.ndarray, seed: int = 0) -> list[float]:
    """The 95% percentile interval over resampled documents."""
    resampled = np.random.default_rng(seed).choice(counts, (2000, len(counts)))
    return np.percentile(f1(resampled), [2.5, 97.5]).tolist()


def paired_p_value(first: np.ndarray, second: np.ndarray, seed: int = 0) -> float:
    """Two-sided: how often swapping two systems' answers on random documents leaves F1 as far apart."""
    swap = np.random.default_rng(seed).random((10_000, len(first), 1)) < 0.5
    gaps = f1(np.where(swap, second, first)) - f1(np.where(swap, first, second))
    return float(((np.abs(gaps) >= abs(f1(first) - f1(second)) - 1e-9).sum() + 1) / (len(gaps) + 1))


def _triangle_tally(document: Document, found: Answers) -> tuple[int, int]:
    """Of the triangles of scored pairs with no vague or missing answer: how many can hold, and all."""
    index = {event.id: number for number, event in enumerate(document.events)}
    ordered = (sorted((link.source, link.target), key=index.__getitem__) for link in document.links)
    labels = {(index[a], index[b]): found.get((a, b), "vague") for a, b in ordered}
    firm = {pair: LABELS.index(label) for pair, label in labels.items() if label != "vague"}
    sides = np.array(list(firm.values()), int)[triangles(list(firm))]
    return int(satisfiable()[tuple(sides.T)].sum()), len(sides)


def relation_scores(
    documents: Sequence[Document], predictions: Predictions, *, seed: int = 0
) -> dict[str, Any]:
    """Scores each document's predicted relations against its links. docs/ucgraph.md defines the figures."""
    require(any(document.links for document in documents), "the documents have no links to score against")
    predicted = [list(relations) for relations in predictions]
    found, counts = [answers(relations) for relations in predicted], tallies(documents, predicted)
    rows = [row for pair in zip(documents, found, strict=True) for row in outcomes(*pair)]
    right, answered, gold = counts.sum(0).tolist()
    firm = tally([row for row in rows if row.gold != "vague"], vague_abstains(documents))
    sound, all_triangles = np.sum([_triangle_tally(*pair) for pair in zip(documents, found, strict=True)], 0)
    graphs = ([(r.source, r.target, r.label) for r in relations] for relations in predicted)
    return {
        "documents": len(documents),
        "links": len(rows),
        "unanswered": sum(row.predicted is None for row in rows),
        "vague": "abstains" if vague_abstains(documents) else "wrong",
        "precision": 100 * right / max(answered, 1),
        "recall": 100 * right / max(gold, 1),
        "f1": float(f1(counts)),
        "interval": f1_interval(counts, seed),
        "f1_without_vague_gold": float(f1(np.array([firm]))),
        "consistency": float(100 * sound / all_triangles) if all_triangles else None,
        "contradictory_documents": sum(bool(contradictions(graph)) for graph in graphs),
    }

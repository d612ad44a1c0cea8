"""A document's scored pairs, and the global inference that the structured baselines run on them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jtemporal import ucgraph
from jtemporal.algebra import LABELS, decode_ilp, inverse
from jtemporal.data import Document, Link
from jtemporal.data.documents import links_by_pair
from jtemporal.ucgraph.graphs import OPEN, padded_size

ILP_SECONDS = 30  # for a document. The densest of TDD-Auto can take many minutes
PART = 10  # events. The ILP of a whole document is too slow to solve in every step of training


class Linked(NamedTuple):
    """``pairs`` is ``[links, 2]`` indices of events, the earlier in the text first."""

    pairs: np.ndarray
    labels: np.ndarray


def linked(document: Document) -> Linked:
    place, rows = {event.id: n for n, event in enumerate(document.events)}, []
    for link, *_ in links_by_pair(document).values():
        i, j = place[link.source], place[link.target]
        rows.append((min(i, j), max(i, j), LABELS.index(link.label if i < j else inverse(link.label))))
    table = np.array(sorted(rows), np.int32).reshape(-1, 3)
    return Linked(table[:, :2], table[:, 2])


def as_links(document: Document, pairs: np.ndarray, labels: np.ndarray) -> list[Link]:
    ids = [event.id for event in document.events]
    return [Link(ids[i], ids[j], LABELS[label]) for (i, j), label in zip(pairs, labels, strict=True)]


def label_bias(golds: list[Linked]) -> np.ndarray:
    """What is added to scores: it forbids the labels that training never saw."""
    seen = np.isin(np.arange(len(LABELS)), np.concatenate([gold.labels for gold in golds]))
    return np.where(seen, 0, -np.inf)


def part(pairs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The indices of the pairs among a few connected events."""
    events = pairs[rng.integers(len(pairs))].tolist()
    while len(events) < PART and len(leaving := pairs[np.isin(pairs, events).sum(1) == 1]):
        events = list({*events, *leaving[rng.integers(len(leaving))].tolist()})
    return np.flatnonzero(np.isin(pairs, events).all(1))


def consistent(pairs: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The labels of highest total score under which every triangle can hold, if time allows."""
    try:
        labels = decode_ilp([(i, j) for i, j in pairs.tolist()], scores, seconds=ILP_SECONDS)
    except TimeoutError:
        return best_first(pairs, scores)
    return np.array([LABELS.index(label) for label in labels], np.int32)


def best_first(pairs: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """From the surest pair down, each takes its best label that the pairs before it leave possible."""
    graph = ucgraph.Graph(np.zeros(padded_size(pairs.max() + 1), int), *pairs.T, np.full(len(pairs), OPEN))
    config = ucgraph.CompletionConfig(order="logits", rounds=1, samples=1, anchor=0.0, vague_bias=0.0)
    found = ucgraph.complete(lambda *_, **__: jnp.asarray(scores), graph, jax.random.key(0), config)
    return np.asarray(found.labels, np.int32)

"""A document's temporal graph as arrays, in one of a few shapes."""

import dataclasses
from typing import NamedTuple

import numpy as np
from flax import struct
from jax import Array

from jtemporal.algebra import LABELS, inverse
from jtemporal.algebra.point_order import UNSETTLED
from jtemporal.algebra.relations import START_ORDER
from jtemporal.buckets import bucket
from jtemporal.chronology.constraints import ConstraintNetwork, Pairs
from jtemporal.data.documents import Document, require_model_sized
from jtemporal.data.sentences import sentence_numbers
from jtemporal.errors import require

VAGUE, NA, OPEN, PADDING = LABELS.index("vague"), len(LABELS), len(LABELS) + 1, -1
INVERSE = np.array([*(LABELS.index(inverse(label)) for label in LABELS), NA, OPEN, PADDING])
# [starts only, a link's label, labels]: those that count as right.
ACCEPTABLE = np.array(
    [np.eye(len(LABELS), dtype=bool), [[START_ORDER[x] == label for x in LABELS] for label in LABELS]]
)

ALL_PAIRS_UP_TO, DEFAULT_WINDOW = 300, 15
MOST_EVENTS, MOST_PAIRS = 5000, 1_000_000


@struct.dataclass
class Graph:
    """Pairs of events, each held once with the earlier in the text as its source.

    Attributes:
        sentences: ``[events]``, the sentence of each.
        sources: ``[pairs]``, as are ``targets`` and ``edges``.
        edges: an index into ``algebra.LABELS``; 6 for NA, 7 for a pair that is still open, −1 for padding.
        reach: no pair is further apart than this many events. ``None`` passes messages edge by edge.
        given: for training, the edges that dates settle before the first round, and open for the other pairs.
            They are never masked.
    """

    sentences: Array | np.ndarray
    sources: Array | np.ndarray
    targets: Array | np.ndarray
    edges: Array | np.ndarray
    reach: int | None = struct.field(pytree_node=False, default=None)
    given: Array | np.ndarray | None = None


class Gold(NamedTuple):
    """A document's links, as a graph."""

    graph: Graph  # each pair has its true label, or NA
    acceptable: np.ndarray  # [pairs, 6]: the labels that count as right
    links_outside: int  # that join events outside the window


def padded_size(size: int) -> int:
    return bucket(size, 32)


def padded_nodes(features: np.ndarray, graph: Graph) -> np.ndarray:
    """``[events, width]``, with a row of zeros for each node that is padding."""
    return np.pad(features, [(0, len(graph.sentences) - len(features)), (0, 0)])


def empty_graph(document: Document, window: int | None = None) -> Graph:
    """Every pair of events within ``window`` sentences, open and padded. It does not look at the links."""
    require_model_sized(document)
    count = len(document.events)
    require(count <= MOST_EVENTS, f"{document.place}: has {count} events; the most is {MOST_EVENTS}")
    sentences, nodes = np.array(sentence_numbers(document), np.int32), padded_size(count)
    if window is None:
        window = DEFAULT_WINDOW if count > ALL_PAIRS_UP_TO else len(document.text)
    window = min(window, len(document.text))
    partners = np.searchsorted(sentences, sentences.astype(int) + window, "right") - np.arange(count) - 1
    pairs = int(partners.sum())
    require(
        pairs <= MOST_PAIRS,
        f"{document.place}: has {pairs} pairs; the most is {MOST_PAIRS}. Narrow the window",
    )
    sources = np.repeat(np.arange(count), partners)
    targets = sources + 1 + np.arange(pairs) - np.repeat(partners.cumsum() - partners, partners)
    # A small graph, or one whose window covers most of it, gets room for every pair, and so fewer shapes.
    reach = padded_size(int(partners.max(initial=0)))
    reach = nodes if nodes <= 128 or 2 * reach > nodes else reach
    every_pair = nodes * (nodes - 1) // 2
    room = every_pair if reach == nodes else min(padded_size(pairs), every_pair)

    def padded(values: np.ndarray, size: int, filler: int = 0) -> np.ndarray:
        return np.pad(values, (0, size - len(values)), constant_values=filler).astype(np.int32)

    edges = padded(np.full(pairs, OPEN), room, PADDING)
    return Graph(padded(sentences, nodes), padded(sources, room), padded(targets, room), edges, reach)


def open_pairs(graph: Graph) -> Pairs:
    return Pairs(*(np.asarray(ends, int)[graph.edges == OPEN] for ends in (graph.sources, graph.targets)))


def with_settled(graph: Graph, settled: ConstraintNetwork) -> Graph:
    """Each open pair gets the label that the user's links and the calendar settle, if they do."""
    edges, labels = np.array(graph.edges), settled.labels(open_pairs(graph))
    edges[edges == OPEN] = np.where(labels == UNSETTLED, OPEN, labels)
    return dataclasses.replace(graph, edges=edges)


def gold_graph(document: Document, window: int | None = None) -> Gold:
    """A pair has several acceptable labels if only its start points are known, or if two links disagree."""
    graph = empty_graph(document, window)
    index = {event.id: number for number, event in enumerate(document.events)}
    real = int((graph.edges != PADDING).sum())
    ends = zip(graph.sources[:real].tolist(), graph.targets[:real].tolist(), strict=True)
    places = {pair: place for place, pair in enumerate(ends)}
    edges = np.where(graph.edges == PADDING, PADDING, NA).astype(np.int32)
    acceptable, outside = np.zeros((len(edges), len(LABELS)), bool), 0
    for link in document.links:
        i, j = index[link.source], index[link.target]
        label = link.label if i < j else inverse(link.label)
        if (place := places.get((min(i, j), max(i, j)))) is None:
            outside += 1
            continue
        edges[place] = LABELS.index(label)
        acceptable[place] |= ACCEPTABLE[int(link.starts_only), edges[place]]
    return Gold(dataclasses.replace(graph, edges=edges), acceptable, outside)


def listed_graph(document: Document, window: int | None = None) -> Graph:
    """Only the pairs that have a link are open. The others are known to be NA."""
    graph = gold_graph(document, window).graph
    return dataclasses.replace(graph, edges=np.where(np.isin(graph.edges, (NA, PADDING)), graph.edges, OPEN))

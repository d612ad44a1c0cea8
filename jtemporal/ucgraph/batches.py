"""Documents with links, as batches for UCGraph."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.data import Document
from jtemporal.data.timelines import marked_dates
from jtemporal.errors import require
from jtemporal.nn import Encoder
from jtemporal.train.batching import Schedule
from jtemporal.ucgraph.config import TrainConfig
from jtemporal.ucgraph.graphs import OPEN, Gold, Graph, empty_graph, gold_graph, padded_nodes, with_settled

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class Example(NamedTuple):
    """One document. In a batch, each array has a leading axis of documents.

    Attributes:
        inputs: a frozen encoder's features, ``[events, width]``; for an encoder that learns, its tokens.
        gold: the graph with its true labels.
        acceptable: ``[pairs, 6]`` flags for the labels that count as right.
        tokens: how many the text has. Zero marks a row of the batch as padding.
    """

    inputs: Any
    gold: Graph
    acceptable: Any
    tokens: Any


class Batches:
    """Encodes the documents once, and groups those whose graphs have one shape into batches.

    A batch depends on ``config.seed`` and its number alone, so a run can resume at any step.
    """

    def __init__(self, documents: Sequence[Document], encoder: Encoder, config: TrainConfig) -> None:
        self.encoder, self._size = encoder, config.batch_size
        self.documents, self._gold = _with_links(documents, config.completion.window)
        self._passages = _once_each(encoder.cut, self.documents)
        graphs = [gold.graph for gold in self._gold]
        self._dated_share, self._seed = config.mask.dated_share, config.seed
        if self._dated_share:
            given = _once_each(
                functools.partial(_dated_edges, window=config.completion.window), self.documents
            )
            self._gold = [
                gold._replace(graph=dataclasses.replace(gold.graph, given=edges))
                for gold, edges in zip(self._gold, given, strict=True)
            ]
        shapes = [(len(graph.sentences), len(graph.edges), graph.reach) for graph in graphs]
        _, self._buckets = np.unique(np.array(shapes), axis=0, return_inverse=True)
        self._schedule = Schedule(self._buckets, config.batch_size, config.seed)
        self.per_epoch = self._schedule.steps_per_epoch
        # An untrained BiLSTM has no features worth keeping.
        self.features = [] if encoder.config.kind == "bilstm" else encoder.corpus_features(self._passages)

    def for_training(self, step: int, rows: range | None = None) -> Example:
        """The batch of a step, or some of its ``rows``. Rows past ``config.batch_size`` are padding."""
        members = np.resize(self._schedule(step), self._size)  # a short batch repeats its documents
        batch = self._batch(members, rows or range(self._size))
        if self._dated_share and np.random.default_rng([self._seed, step]).random() >= self._dated_share:
            return batch._replace(
                gold=dataclasses.replace(batch.gold, given=np.full_like(batch.gold.edges, OPEN))
            )
        return batch

    def for_scoring(self, index: int, rows: range) -> Example:
        """One of ``per_epoch`` batches that together hold each document once."""
        return self._batch(self._schedule.unshuffled[index], rows)

    def _batch(self, members: np.ndarray, rows: range) -> Example:
        same_bucket = np.flatnonzero(self._buckets == self._buckets[members[0]])
        most_passages = max(len(self._passages[index].tokens) for index in same_bucket)

        def example(row: int) -> Example:
            is_real = row < len(members)
            index = members[row if is_real else 0]
            passages, gold = self._passages[index], self._gold[index]
            inputs = (
                padded_nodes(self.features[index], gold.graph)
                if self.encoder.config.kind == "frozen"
                else self.encoder.module_input(passages, most_passages, len(gold.graph.sentences))
            )
            return Example(inputs, gold.graph, gold.acceptable, np.int32(passages.mask.sum() * is_real))

        return jax.tree.map(lambda *parts: np.stack(parts), *map(example, rows))


def _once_each(function: Callable[[Document], Result], documents: Sequence[Document]) -> list[Result]:
    """A document may be given many times, for more weight."""
    results = {key: function(document) for key, document in {id(d): d for d in documents}.items()}
    return [results[id(document)] for document in documents]


def _dated_edges(document: Document, window: int | None) -> Any:
    return with_settled(
        empty_graph(document, window), ConstraintNetwork(document, marked_dates(document))
    ).edges


def _with_links(documents: Sequence[Document], window: int | None) -> tuple[list[Document], list[Gold]]:
    """The documents that have a link to learn from, and their gold graphs."""
    graphs = _once_each(functools.partial(gold_graph, window=window), documents)
    if outside := sum(gold.links_outside for gold in graphs):
        logger.warning("%d links join events outside the window, and are not trained on", outside)
    kept = [index for index, gold in enumerate(graphs) if gold.acceptable.any()]
    require(
        kept, f"{documents[0].place if documents else 'the data'}: no document has a link between two events"
    )
    if len(kept) < len(documents):
        logger.warning(
            "%d documents have no link between two events, and are left out", len(documents) - len(kept)
        )
    return [documents[index] for index in kept], [graphs[index] for index in kept]

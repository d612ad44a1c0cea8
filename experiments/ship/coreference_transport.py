"""Aligning two articles' events by transport. Its cost is 1 less the classifier's probability."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from experiments.common.runs import cached_for
from experiments.ship.coreference_data import Article
from jtemporal import ot, ucgraph
from jtemporal.algebra.relations import START_ORDER
from jtemporal.buckets import bucket
from jtemporal.coreference.clustering import Scored
from jtemporal.data import Document
from jtemporal.files import SHIPPED

_SIGNS = {"before": 1, "after": -1}

Solver = Callable[..., np.ndarray]  # from costs, two graphs and two masks, to how far each pair is matched


def start_orders(model: ucgraph.Model, documents: Sequence[Document]) -> list[list[list[float]]]:
    """The confidence that the row's event starts first, or its negative if the column's does."""
    graphs = []
    for document in documents:
        index = {event.id: number for number, event in enumerate(document.events)}
        graph = np.zeros((len(index), len(index)))
        for r in ucgraph.predict(model, document).relations:
            graph[index[r.source], index[r.target]] = _SIGNS.get(START_ORDER[r.label], 0) * r.confidence
        graphs.append((graph - graph.T).tolist())
    return graphs


def temporal_graphs(texts: Sequence[Article]) -> list[np.ndarray]:
    documents = [article.encoding.document for article in texts]
    return [
        np.array(graph) for graph in cached_for(SHIPPED / "ucgraph", ucgraph.load, start_orders, documents)
    ]


def unbalanced(costs: Any, _x: Any, _y: Any, a: Any, b: Any, *, rho: float, epsilon: float) -> np.ndarray:
    """Each mention has the mass 1, and need not give it."""
    return np.asarray(ot.unbalanced(costs, a, b, rho=rho, epsilon=epsilon).plan)


def fused(costs: Any, x: Any, y: Any, a: Any, b: Any, *, alpha: float, epsilon: float) -> np.ndarray:
    """All mass moves, so an entry is taken as a share of the most that it could be."""
    a, b = (side / side.sum(-1, keepdims=True) for side in (a, b))
    plan = ot.fused_gromov_wasserstein(costs, x, y, a, b, alpha=alpha, epsilon=epsilon, max_iters=10).plan
    return np.asarray(plan) / np.minimum(a.max(-1), b.max(-1))[:, None, None]


def aligned(scored: Sequence[Scored], graphs: dict[range, np.ndarray], solve: Solver) -> Iterator[Scored]:
    """In the order of ``scored``. The pairs within one article keep their probabilities."""
    by_size, found = dict[int, list[int]](), dict(enumerate(scored))
    for number, one in enumerate(scored):
        if one.rows != one.columns:
            by_size.setdefault(bucket(max(one.probabilities.shape), 8, per_doubling=1), []).append(number)
    for size, numbers in by_size.items():
        problems = [
            (1 - p, graphs[rows], graphs[columns], np.ones(len(rows)), np.ones(len(columns)))
            for rows, columns, p in (scored[number] for number in numbers)
        ]
        batch = (
            np.array([np.pad(x, [(0, size - n) for n in x.shape]) for x in part], np.float32)
            for part in zip(*problems, strict=True)
        )
        for number, plan in zip(numbers, solve(*batch), strict=True):
            rows, columns, _ = scored[number]
            found[number] = Scored(rows, columns, np.minimum(plan[: len(rows), : len(columns)], 1))
    return iter(found.values())

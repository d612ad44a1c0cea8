"""BERT pairwise with a structured SVM (Han et al. 2019): an ILP finds the order whose pairs score best."""

import functools
import itertools
from collections.abc import Sequence

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from experiments.baselines import event_bert
from experiments.baselines.fitting import Training
from jtemporal.algebra import LABELS, decode_ilp
from jtemporal.data import EventSequence
from jtemporal.nn.layers import Params


def best_places(gains: np.ndarray, count: int) -> np.ndarray:
    """Each event's place, if an order earns ``gains[i, j]`` for putting i before j. Padding stays last."""
    pairs, places = list(itertools.combinations(range(count), 2)), np.arange(len(gains), dtype=np.int32)
    scores = np.full((len(pairs), len(LABELS)), -np.inf)
    scores[:, [LABELS.index("before"), LABELS.index("after")]] = [
        (gains[i, j], gains[j, i]) for i, j in pairs
    ]
    places[:count] = 0
    for (i, j), label in zip(pairs, decode_ilp(pairs, scores), strict=True):
        places[j if label == "before" else i] += 1
    return places


class Pairs(linen.Module):
    width: int = 256

    @linen.compact
    def __call__(self, vectors: Array) -> Array:
        """``[..., events, events]``: the score of the row's event coming before the column's."""
        first, second = jnp.split(linen.Dense(2 * self.width)(vectors), 2, -1)
        scores = linen.Dense(1)(linen.gelu(first[..., None, :] + second[..., None, :, :]))[..., 0]
        return scores - scores.mT

    def loss(self, vectors: Array, orders: Array) -> Array:
        """The true order must beat every other by as many points as that has pairs wrong."""
        scores, counts, size = self(vectors), (orders >= 0).sum(-1), orders.shape[1]
        gold = jnp.argsort(jnp.where(orders < 0, size, orders))

        def precedes(places: Array) -> Array:
            return (places[..., None] < places[:, None]) & (places[:, None] < counts[:, None, None])

        rival = jax.pure_callback(
            lambda gains, counts: np.stack(list(map(best_places, np.asarray(gains), counts.tolist()))),
            jax.ShapeDtypeStruct(orders.shape, jnp.int32),
            jax.lax.stop_gradient(scores) + precedes(gold).mT,
            counts,
        )
        gaps = (scores + precedes(gold).mT) * precedes(rival) - scores * precedes(gold)
        return (gaps.sum((1, 2)) / precedes(gold).sum((1, 2))).mean()


train = functools.partial(event_bert.train, Pairs())


def order(
    params: Params, training: Training, sequences: Sequence[EventSequence]
) -> list[tuple[list[int], float]]:
    """Each order, and the probability that the first event is before the second."""
    vectors = np.stack(event_bert.event_vectors(params, training, sequences))
    scores = np.asarray(Pairs().apply({"params": params["head"]}, vectors))
    return [
        (np.argsort(best_places(gains, count)[:count]).tolist(), float(jax.nn.sigmoid(gains[0, 1])))
        for gains, count in zip(scores, (len(sequence.events) for sequence in sequences), strict=True)
    ]

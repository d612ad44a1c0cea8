"""A pointer network (Vinyals et al. 2015) on BERT: an LSTM points at one event after another."""

import functools
from collections.abc import Sequence

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from experiments.baselines import event_bert
from experiments.baselines.fitting import Training, padded
from jtemporal.data import EventSequence
from jtemporal.nn.layers import Params

BEAM = 4


class Pointer(linen.Module):
    width: int = 256

    @linen.compact
    def __call__(self, vectors: Array, orders: Array, counts: Array) -> Array:
        """``[batch, steps, events]``: each next event's log-probability, after each start of ``orders``."""
        size = orders.shape[1]
        events, present = linen.Dense(self.width)(vectors), jnp.arange(size) < counts[:, None]
        chosen = jax.nn.one_hot(orders, size)
        start = (events * present[..., None]).sum(1, keepdims=True) / counts[:, None, None]
        states = linen.RNN(linen.OptimizedLSTMCell(self.width))(
            jnp.hstack([start, (chosen @ events)[:, :-1]])
        )
        queries, keys = linen.Dense(self.width)(states), linen.Dense(self.width)(events)
        scores = linen.Dense(1)(jnp.tanh(queries[:, :, None] + keys[:, None]))[..., 0]
        is_left = present[:, None] & (chosen.cumsum(1) == chosen)
        return jax.nn.log_softmax(jnp.where(is_left, scores, -1e9))

    def loss(self, vectors: Array, orders: Array) -> Array:
        log_p = self(vectors, orders, (orders >= 0).sum(-1))
        return -(log_p * jax.nn.one_hot(orders, orders.shape[1])).sum((1, 2)).mean()


train = functools.partial(event_bert.train, Pointer())
_log_probabilities = jax.jit(Pointer().apply)


def _search(head: Params, vectors: np.ndarray, count: int) -> tuple[list[int], float]:
    beam: list[tuple[float, list[int]]] = [(0.0, [])]
    for step in range(count):
        starts = [[*beam[row % len(beam)][1], -1] for row in range(BEAM)]
        inputs = np.tile(vectors, (BEAM, 1, 1)), padded(starts, -1, len(vectors)), np.full(BEAM, count)
        log_p = np.asarray(_log_probabilities({"params": head}, *inputs))[:, step]
        longer = [
            (score + log_p[row, event], [*start, event])
            for row, (score, start) in enumerate(beam)
            for event in set(range(count)) - set(start)
        ]
        beam = sorted(longer, reverse=True)[:BEAM]
    shares = special.softmax([score for score, _ in beam])
    return beam[0][1], float(shares @ [found.index(0) < found.index(1) for _, found in beam])


def order(
    params: Params, training: Training, sequences: Sequence[EventSequence]
) -> list[tuple[list[int], float]]:
    """Each order, and the probability that the first event is before the second."""
    vectors, head = event_bert.event_vectors(params, training, sequences), jax.device_put(params["head"])
    return [_search(head, x, len(sequence.events)) for x, sequence in zip(vectors, sequences, strict=True)]

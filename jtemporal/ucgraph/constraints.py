"""What the inserted edges say about all start and end points, kept closed as each goes in.

Event k starts at point 2k and ends at 2k + 1. The order is ``[points, 2, words]`` of bits: bit q of
``[p, 0]`` says p ≤ q, and of ``[p, 1]`` that p < q.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jtemporal.algebra import LABELS
from jtemporal.algebra.relations import MEANING, Precedence
from jtemporal.ucgraph.graphs import VAGUE
from jtemporal.ucgraph.loops import while_in_blocks

_BITS = 32
_PAIRS_AHEAD = 32
_BLOCKS = 16
_NOTHING = Precedence(0, 0, strict=False)
# [3, labels, 4]: each label's earlier points, later points and strictness.
_TABLE = np.array(
    [[*MEANING[label], *[_NOTHING] * (4 - len(MEANING[label]))] for label in LABELS], np.int32
).transpose(2, 0, 1)


class _Insertion(NamedTuple):
    done: Array  # how many pairs have their label
    order: Array
    labels: Array


def unordered(events: int) -> Array:
    """Knows only that each event starts before it ends."""
    points = jnp.arange(2 * events, dtype=jnp.uint32)[:, None]

    def only(point: Array) -> Array:
        return (point // _BITS == jnp.arange(-(-2 * events // _BITS))).astype(jnp.uint32) << point % _BITS

    own_end = jnp.where(points % 2 == 0, only(points + 1), 0)
    return jnp.stack([only(points) | own_end, own_end], axis=1)


def _bit(words: Array, point: Array) -> Array:
    return (words >> (point % _BITS).astype(jnp.uint32)) & 1 > 0


def _precedences(source: Array, target: Array) -> tuple[Array, Array, Array]:
    earlier, later, strict = jnp.asarray(_TABLE)
    return (*(2 * jnp.where(p < 2, source, target) + p % 2 for p in (earlier, later)), strict)


def possible_labels(order: Array, source: Array, target: Array) -> Array:
    """Flags the labels that a pair can still have. ``vague`` is always among them."""
    earlier, later, strict = _precedences(source, target)
    # Checking each precedence alone is enough: if two of them closed a cycle, one would already be refuted.
    return ~_bit(order[later, 1 - strict, earlier // _BITS], earlier).any(-1)


def _best_label(order: Array, source: Array, target: Array, scores: Array) -> tuple[Array, Array]:
    """The possible label that has the highest score, and which of its precedences are new."""
    label = jnp.where(possible_labels(order, source, target), scores, -jnp.inf).argmax()
    earlier, later, strict = (x[label] for x in _precedences(source, target))
    return label, ~_bit(order[earlier, strict, later // _BITS], later)


def _add(order: Array, source: Array, target: Array, label: Array, is_new: Array) -> Array:
    """Adds a label's new precedences, and all that follows from them."""
    earlier, later, strict = (x[label] for x in _precedences(source, target))
    new_first = (is_new.cumsum() > jnp.arange(len(is_new))[:, None]).argmax(-1)

    def add(index: Array, order: Array) -> Array:
        p, q, is_strict = (x[new_first[index]] for x in (earlier, later, strict))
        upto, before = _bit(order[:, :, p // _BITS], p).T[:, :, None]
        onward, beyond = order[q]
        before |= upto & (is_strict > 0)
        gained = jnp.where(upto, onward, 0), jnp.where(before, onward, jnp.where(upto, beyond, 0))
        return order | jnp.stack(gained, axis=1)

    # Adding a precedence twice does no harm, and a fixed count spares a GPU from asking the host.
    count = lax.platform_dependent(cpu=is_new.sum, default=lambda: jnp.asarray(len(is_new), int))
    return lax.fori_loop(0, count, add, order)


def insert(order: Array, sources: Array, targets: Array, scores: Array, count: Array) -> tuple[Array, Array]:
    """Gives each of the first ``count`` pairs the best label that those before it leave possible.

    Returns the new order, and the labels. Most labels follow from earlier ones and change nothing, so each
    step labels many pairs, and keeps the labels up to the first that is news.
    """
    most, ahead = len(sources), min(len(sources), _PAIRS_AHEAD)
    queue = [jnp.pad(x, [(0, ahead)] + [(0, 0)] * (x.ndim - 1)) for x in (sources, targets, scores)]

    def step(state: _Insertion) -> _Insertion:
        sources, targets, scores = (lax.dynamic_slice_in_dim(x, state.done, ahead) for x in queue)
        labels, is_new = jax.vmap(_best_label, (None, 0, 0, 0))(state.order, sources, targets, scores)
        is_new &= (state.done + jnp.arange(ahead) < count)[:, None]
        last = jnp.where(is_new.any(-1), jnp.arange(ahead), ahead - 1).min()
        news = jnp.where(is_new[last].any(), labels[last], VAGUE)
        return _Insertion(
            jnp.minimum(state.done + last + 1, count).astype(state.done.dtype),
            _add(state.order, sources[last], targets[last], news, is_new[last]),
            lax.dynamic_update_slice_in_dim(state.labels, labels, state.done, 0),
        )

    start = _Insertion(jnp.int32(0), order, jnp.zeros(most + ahead, int))
    end = while_in_blocks(lambda state: state.done < count, step, start, most, _BLOCKS)
    return end.order, end.labels[:most]

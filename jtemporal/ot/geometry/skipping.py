"""Passes that skip the blocks which hold no mass, for squared distances in few dimensions.

Both clouds are sorted by a k-d tree, so a block's points lie close together. Take a point c of a block of
rows, and the column y* with its largest term. For a row x of that block, the term of any column y is at most
exp(2 ⟨x − c, y − y*⟩ / ε) times as large, relative to y*'s, as it is for c. The box around the rows bounds
that product. A block is skipped only if this proves the plan's density T / a⊗b to be below ``Tree.density``
all over it, so no more than that share of any row or column is left out.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.branching import max_over_vmap
from jtemporal.ot.core.linalg import inner, safe_divide
from jtemporal.ot.core.logarithms import LOG_ZERO, Scaled, safe_log
from jtemporal.ot.core.precision import difference, map_parts

_FEWEST_POINTS, _MOST_FEATURES = 2048, 4
_LEAF = 8  # the most points that one coarse point stands for
_LEAVES_IN_BLOCK, _MOST_BLOCKS = 4, 2048
_NARROWEST = 256  # the fewest columns that are worth gathering


class Tree(NamedTuple):
    rows: Array  # [leaves, points]: each leaf's indices, filled up with some that are out of range
    columns: Array
    density: Array


def pays(kernel: Any) -> bool:
    """An accelerator does better with a few large blocks."""
    form, plain = (
        kernel.form,
        jax.default_backend() == "cpu" and not (kernel.form.mesh or kernel.form.block_size),
    )
    large = min(map(len, kernel.weights)) >= _FEWEST_POINTS
    return (
        plain
        and large
        and form.factor
        and kernel.x.centred.shape[-1] <= _MOST_FEATURES + 2 * (form.cost == "cosine")
    )


def tree_order(points: Array, real: Array) -> Array:
    """Halves each node along its widest axis, a level at a time. Padding ends up in the last leaves."""
    depth = math.ceil(math.log2(len(points) / _LEAF))
    index = jnp.arange(-(-len(points) >> depth) << depth, dtype=jnp.int32)

    def halve(level: Array, order: Array) -> Array:
        node, placed, used = index // (len(index) >> level), _taken(order, points), _taken(order, real)

        def highest(values: Array) -> Array:
            return jax.ops.segment_max(
                jnp.where(used[:, None], values, -jnp.inf), node, 2 ** (depth - 1), True
            )

        axis = (highest(placed) + highest(-placed)).argmax(-1)[node]
        keys = jnp.where(used, jnp.take_along_axis(placed, axis[:, None], -1)[:, 0], jnp.inf)
        return lax.sort((node, keys, order), is_stable=False, num_keys=2)[2]

    return lax.fori_loop(0, depth, halve, index + jnp.zeros_like(real[0], jnp.int32)).reshape(2**depth, -1)


def _taken(order: Array, values: Array, fill: float = 0) -> Array:
    return values.at[order].get(mode="fill", fill_value=values.dtype.type(fill).item())


def merged(side: Any, leaves: Array) -> tuple[Any, Callable[[Array], Array], Array]:
    """A point for each leaf; the function that pools weights likewise; and the variance that is lost."""

    def pool(weights: Array) -> Array:
        return weights.at[..., leaves].get(mode="fill", fill_value=0).sum(-1)

    weights = pool(side.weights)
    means, norms = (safe_divide(pool(side.weights * z), weights) for z in (side.centred.T, side.norms))
    spreads = ((_taken(leaves, side.centred) - means.T[:, None]) ** 2).sum(-1)
    lost = inner(_taken(leaves, side.weights), spreads).sum()
    return side._make(((means.T,), weights, 0 * weights, means.T, norms)), pool, lost


def scan(kernel: Any, function: Callable[..., Any], log_v: Array, epsilon: Array, *per_row: Array) -> Any:
    """``CloudKernel.scan``. Each block of rows gathers its columns, into the narrowest of a few widths."""
    rows, columns = (
        leaves.reshape(min(len(leaves) // _LEAVES_IN_BLOCK, _MOST_BLOCKS), -1) for leaves in kernel.tree[:2]
    )
    x, per_row = jax.tree.map(functools.partial(_taken, rows), (kernel.x, per_row))
    y, log_v = jax.tree.map(functools.partial(_taken, columns), kernel.y), _taken(columns, log_v, LOG_ZERO)
    needed, blocks = _needed(kernel, x, y, log_v, epsilon), len(columns)
    places = jnp.where(needed, jnp.cumsum(needed, -1) - 1, blocks)
    queues = (
        jnp.full(needed.shape, blocks)
        .at[jnp.arange(len(rows))[:, None], places]
        .set(jnp.arange(blocks), mode="drop")
    )
    widths = [blocks >> k for k in range(blocks.bit_length()) if not k or columns.size >> k >= _NARROWEST]
    choices = max_over_vmap(
        -(needed.sum(-1, keepdims=True) <= jnp.array(widths[1:], int)).sum(-1) + len(widths)
    )

    def on_block(width: int, x: Any, queue: Array, *rest: Array) -> tuple[Any, Any]:
        gathered = _joined(jax.tree.map(functools.partial(_taken, queue[:width]), y))
        block = kernel.block(x, gathered, _taken(queue[:width], log_v, LOG_ZERO).ravel(), epsilon)
        kept, terms = function(block, *rest)
        spread = jnp.zeros_like(log_v).at[queue[:width]]
        return kept, terms and terms._replace(values=spread.set(terms.values.reshape(width, -1), mode="drop"))

    def add(total: Any, given: tuple[Any, ...]) -> tuple[Any, Any]:
        choice, *rest = given
        kept, terms = lax.switch(
            choice - 1, [functools.partial(on_block, width) for width in widths[::-1]], *rest
        )
        return total if terms is None else total.plus(terms), kept

    total, kept = lax.scan(add, Scaled.zeros(log_v), (choices, x, queues, *per_row))
    return _unsorted(rows, kept, kernel.x.weights), total._replace(
        values=_unsorted(columns, total.values, kernel.y.weights)
    )


def _joined(side: Any) -> Any:
    return jax.tree.map(lambda values: values.reshape(-1, *values.shape[2:]), side)


def _unsorted(order: Array, values: Array, like: Array) -> Array:
    return jnp.zeros_like(like).at[order].set(values, mode="drop")


def _needed(kernel: Any, x: Any, y: Any, log_v: Array, epsilon: Array) -> Array:
    """For each block of rows and each block of columns, whether the bound leaves room for mass in it."""
    real, y = x.weights > 0, _joined(y)
    middle = safe_divide(x.centred.sum(1, where=real[..., None]), real.sum(-1, keepdims=True))
    central = jnp.where(real, ((x.centred - middle[:, None]) ** 2).sum(-1), jnp.inf).argmin(-1)
    centres = jax.tree.map(lambda values: values[jnp.arange(len(real)), central], x)
    offsets = jnp.where(
        real[..., None], difference(x.points, map_parts(lambda z: z[:, None], centres.points)), 0
    )
    features, log_b = map_parts(jnp.transpose, y.points), safe_log(y.weights)

    def of_centres(centres: Any, low: Array, high: Array) -> tuple[Array, None]:
        terms = kernel.logs(centres, y, epsilon) + log_v.ravel()
        # A search among the blocks, and then within one, is several times faster than one among all.
        tops = terms.reshape(-1, *log_v.shape).max(-1)
        block = tops.argmax(-1)
        within = jnp.take_along_axis(terms.reshape(-1, *log_v.shape), block[:, None, None], 1)[:, 0].argmax(
            -1
        )
        best, room = block * log_v.shape[1] + within, terms - log_b
        for axis, feature in enumerate(zip(*features, strict=True)):
            gaps = difference(feature, map_parts(lambda part: part[best, None], feature))
            room += jnp.maximum(low[:, axis, None] * gaps, high[:, axis, None] * gaps)
        return room.reshape(-1, *log_v.shape).max(-1) - tops.max(-1, keepdims=True), None

    box = (2 * kernel.form.factor / epsilon * z for z in (offsets.min(1), offsets.max(1)))
    room, _ = dataclasses.replace(kernel, x=centres, y=y).map_rows(of_centres, *box)
    return real.any(-1, keepdims=True) & ~(room < jnp.log(kernel.tree.density))

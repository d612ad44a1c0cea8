"""log(K exp(h)) for the kernel K = exp(−‖x − y‖²) between two grids (Solomon et al. 2015).

K is a product over the axes, so it is applied to one axis at a time. In the log domain that would take an
exponential for every term of every sum. Here the outputs are split into tiles, each of which shares the
exponentials for its centre c:

    Σ_y exp(h − (x − y)²) = Σ_y exp((c − y)² − (x − y)²) exp(h − (c − y)²).

This is a matrix product. Its first factor stays within the range of floats if the tile is narrow enough, and
its second is scaled by its maximum. So the result is precise for any h.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.branching import max_over_vmap
from jtemporal.ot.core.linalg import PRECISION

_TILES = (16, 4, 1)  # sizes of a tile, if a whole axis is too wide for one
# The widest range of the first factor's exponent. Derivatives need more room than values.
_RANGE, _RANGE_FOR_DERIVATIVES = 101.0, 60.0
_LOG_GAIN = 30.0  # moved from the first factor to the second, so that no term which matters underflows


@functools.partial(jax.jit, static_argnames="differentiable")
def log_convolve(
    h: Array,
    sources: Sequence[Array],
    targets: Sequence[Array],
    differentiable: bool = False,
) -> Array:
    """log Σ_y exp(h[k, y] − ‖x − y‖²), for y on the grid ``sources`` and x on ``targets``.

    Reverse mode needs ``differentiable``, which takes longer to compile and to run.
    """
    count, along_last_axis = len(h), _in_fixed_tiles if differentiable else _in_widest_tiles
    # Each turn moves the last axis to the front, for which the product needs no transpose.
    for y, x in zip(sources[::-1], targets[::-1], strict=True):
        span = lax.stop_gradient(jnp.maximum(x.max(), y.max()) - jnp.minimum(x.min(), y.min()))
        h = along_last_axis(h.reshape(-1, len(y)), y, x, span)
    return h.reshape(-1, count).T.reshape(count, *map(len, targets))


def _in_widest_tiles(h: Array, y: Array, x: Array, span: Array) -> Array:
    """Each tile is computed at one size, and the next overwrites the outputs that were out of its range."""
    size = min(_TILES[0], len(x))
    padded = jnp.pad(x, (0, size), mode="edge")

    def add_tile(state: tuple[Array, Array]) -> tuple[Array, Array]:
        start, outputs = state
        tile = lax.dynamic_slice_in_dim(padded, start, size)
        near = lax.cummax(tile) - lax.cummin(tile) <= _RANGE / span
        found = _on_tile(h, y, jnp.where(near, tile, tile[0]))
        return start + jnp.maximum(near.sum(dtype=jnp.int32), 1), lax.dynamic_update_slice_in_dim(
            outputs, found, start, 0
        )

    def in_tiles() -> Array:
        empty = jnp.zeros_like(h, shape=(len(padded), len(h)))
        _, outputs = lax.while_loop(
            lambda state: state[0] < len(x), add_tile, (jnp.zeros_like(x, jnp.int32, shape=()), empty)
        )
        return outputs[: len(x)]

    return lax.cond(max_over_vmap(jnp.ptp(x) * span > _RANGE), in_tiles, lambda: _on_tile(h, y, x))


@jax.checkpoint  # or the backward pass would store arrays for every branch
def _in_fixed_tiles(h: Array, y: Array, x: Array, span: Array) -> Array:
    """Reverse mode needs a fixed number of tiles, so there is a branch for each of a few sizes."""
    sizes = [len(x), *(size for size in _TILES if 2 * size < len(x) or size == 1)]
    tilings = [jnp.pad(x, (0, -len(x) % size), mode="edge").reshape(-1, size) for size in sizes]

    def on_tiles(tiles: Array) -> Array:
        found = lax.map(jax.checkpoint(lambda tile: _on_tile(h, y, tile)), tiles)
        return found.reshape(-1, len(h))[: len(x)]

    too_wide = jnp.stack([jnp.ptp(tiles, -1).max() * span > _RANGE_FOR_DERIVATIVES for tiles in tilings])
    branches = [functools.partial(on_tiles, tiles) for tiles in tilings]
    return lax.switch(max_over_vmap(too_wide.sum(dtype=jnp.int32)), branches)


def _on_tile(h: Array, y: Array, x: Array) -> Array:
    """From ``[rest, len(y)]`` to ``[len(x), rest]``."""
    # The result does not depend on the centre or on the shifts, so all derivatives go through ``squared``.
    squared = (x[:, None] - y) ** 2
    x, y = lax.stop_gradient((x, y))
    centre, middle = (x.min() + x.max()) / 2, (y.min() + y.max()) / 2
    shifted, offsets = h - (y - centre) ** 2, (x - centre)[:, None]
    top = lax.stop_gradient(shifted).max(-1)
    # (c − y)² − (x − y)², less a term of x alone that makes it zero at the middle of the sources.
    exponent = 2 * offsets * (y - middle) - (squared - lax.stop_gradient(squared))
    kernel, scalings = jnp.exp(exponent - _LOG_GAIN), jnp.exp((shifted - top[:, None]) + _LOG_GAIN)
    sums = jnp.einsum("ij,lj->il", kernel, scalings, precision=PRECISION)
    return _log(sums) + (top + offsets * (2 * (middle - centre) - offsets))


@jax.custom_jvp
def _log(sums: Array) -> Array:
    """The logarithm, with derivatives that never square ``sums``, which could overflow."""
    return jnp.log(sums)


@_log.defjvp
def _log_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (sums,), (tangent,) = primals, tangents
    scale = 1 / lax.stop_gradient(sums)
    return _log(sums), tangent * scale / (sums * scale)

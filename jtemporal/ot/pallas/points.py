"""Row sums of exp(⟨x, y⟩ + bias), with the products, the exponentials and the sums fused in one kernel.

The sums run over the columns a tile at a time, and are rescaled whenever their maximum rises, as attention's
are (Milakov and Gimelshein 2018). A sweep is two such passes: one for the rows, and one for the columns.
"""

from types import ModuleType
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jtemporal.ot.core.logarithms import LOG_ZERO
from jtemporal.ot.pallas.launch import launch
from jtemporal.ot.pallas.tile import Tile, padded


class RowSums(NamedTuple):
    """For the matrix E = exp(⟨x, y⟩ + bias − top)."""

    top: Array  # makes each row's largest entry 1
    sums: Array


def row_log_sums(x: Array, y: Array, bias: Array, mesh: Mesh | None) -> Array:
    """For one problem, with a ``bias`` for each y. Each device of ``mesh`` takes some rows."""
    devices = mesh.size if mesh else 1
    shares = padded(x, (devices, 1)).reshape(devices, -1, x.shape[-1])
    arrays = (
        jnp.zeros_like(shares[..., 0]),
        shares,
        *(jnp.broadcast_to(whole, (devices, *whole.shape)) for whole in (y, bias)),
    )
    if mesh:
        arrays = lax.with_sharding_constraint(arrays, NamedSharding(mesh, PartitionSpec(mesh.axis_names)))
    top, sums = launch(_run, (0,) * len(RowSums._fields), (devices,), *arrays)
    return (top + jnp.log(sums)).reshape(-1)[: len(x)]


def _run(device: ModuleType, interpret: bool, _like_results: Array, *arrays: Array) -> list[Array]:
    return device.row_sums(*arrays, interpret)


def no_sums(zero: Array) -> RowSums:
    return RowSums(zero + LOG_ZERO, zero)


def add(tile: Tile, sums: RowSums, products: Array, bias: Array) -> RowSums:
    """``sums``, with one more tile of columns."""
    exponents = products + tile.from_columns(bias)
    top = jnp.maximum(sums.top, tile.per_row(exponents, jnp.max))
    terms, rescale = jnp.exp(exponents - tile.from_rows(top)), jnp.exp(sums.top - top)
    return RowSums(top, rescale * sums.sums + tile.per_row(terms))

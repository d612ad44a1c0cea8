"""Calls NumPy code from a compiled program, once for each device's share of a batch.

The call is a JAX primitive, which is expanded only when it is lowered. By then the platform is known, and
``vmap`` has added its axes to the batch.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jax.sharding import PartitionSpec

from jtemporal.ot.core.problem import batch_zeros
from jtemporal.ot.frontend.sharding import split_batch

Types = tuple[jax.ShapeDtypeStruct, ...]  # of one problem's results
Fill = Callable[..., None]

_call = Primitive("transport_on_host")
_call.multiple_results = True


def call_back(function: Callable[..., Any], results: Types, *arguments: tuple[Any, int]) -> list[Array]:
    """``function(*arrays)``, with no derivatives. Each comes with its number of axes after the batch's."""

    def fill(outputs: list[np.ndarray], *arrays: np.ndarray) -> None:
        for output, found in zip(outputs, function(*arrays), strict=True):
            output[...] = found

    return fill_on_host(fill, results, *arguments)


def fill_on_host(fill: Fill, results: Types, *arguments: tuple[Any, int]) -> list[Array]:
    """``call_back`` for a function ``fill(outputs, *arrays)``, which writes its results in place."""
    # These zeros give the results their batch shape, and its sharding.
    zero = batch_zeros(np.dtype(np.int32), *(jnp.sum(x, range(-rank, 0)) for x, rank in arguments))
    arrays = (lax.broadcast_to_rank(x, zero.ndim + rank) for x, rank in arguments)
    return _call.bind(zero, *arrays, fill=fill, results=tuple(results))


def _types(zero: Any, *_: Any, results: Types, **__: Any) -> list[Any]:
    def like(result: jax.ShapeDtypeStruct) -> Any:
        sharding = zero.sharding.update(spec=PartitionSpec(*zero.sharding.spec, *[None] * result.ndim))
        return zero.update(shape=(*zero.shape, *result.shape), dtype=result.dtype, sharding=sharding)

    return [like(result) for result in results]


def _batched(arrays: Any, axes: Any, *, fill: Fill, results: Types) -> tuple[Any, Any]:
    zero, *leading = (
        x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(arrays, axes, strict=True)
    )
    return fill_on_host(fill, results, *((x, x.ndim - zero.ndim) for x in leading)), [0] * len(results)


def _shapes(batch: tuple[int, ...], results: Types) -> list[jax.ShapeDtypeStruct]:
    return [jax.ShapeDtypeStruct((*batch, *result.shape), result.dtype) for result in results]


def _filled(zero: Any, *arrays: Any, fill: Fill, results: Types) -> list[np.ndarray]:
    outputs = [np.empty(x.shape, x.dtype) for x in _shapes(zero.shape, results)]
    fill(outputs, *map(np.asarray, arrays))
    return outputs


def _from_cpu(zero: Array, *arrays: Array, fill: Fill, results: Types) -> list[Array]:
    """Not ``pure_callback``, which copies its input on the threads that run the program, and can deadlock."""

    def in_place(_: Any, outputs: Any, *inputs: Any) -> None:
        fill([np.asarray(x) for x in outputs], *map(np.asarray, inputs))

    return buffer_callback(in_place, _shapes(zero.shape, results))(*arrays)


def _from_accelerator(zero: Array, *arrays: Array, fill: Fill, results: Types) -> list[Array]:
    filled = functools.partial(_filled, fill=fill, results=results)
    return jax.pure_callback(filled, _shapes(zero.shape, results), zero, *arrays)


def _lowering(call: Callable[..., list[Array]]) -> Any:
    def expand(*arrays: Array, **parameters: Any) -> list[Array]:
        ranks = [x.ndim - arrays[0].ndim for x in arrays]
        return split_batch(functools.partial(call, **parameters), arrays, ranks)

    return mlir.lower_fun(expand, multiple_results=True)


_call.def_impl(lambda *arrays, **parameters: jax.device_put(_filled(*arrays, **parameters)))
_call.def_abstract_eval(_types)
batching.primitive_batchers[_call] = _batched
mlir.register_lowering(_call, _lowering(_from_cpu), platform="cpu")
mlir.register_lowering(_call, _lowering(_from_accelerator))

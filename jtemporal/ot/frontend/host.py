"""Moving problems between JAX and NumPy, for the work that is done on the host."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jtemporal.ot.core import problem as problems

AnyArray = Array | np.ndarray


def is_readable(*values: Any) -> bool:
    """Whether all can be converted to NumPy: none is traced, or partly on another host."""
    return not any(
        isinstance(x, jax.core.Tracer) or (isinstance(x, Array) and not x.is_fully_addressable)
        for x in values
    )


def is_on_accelerator(x: Any) -> bool:
    """For a value that is not traced."""
    return isinstance(x, Array) and next(iter(x.devices())).platform != "cpu"


class HostProblem(NamedTuple):
    cost: Any
    a: Any
    b: Any
    batch: tuple[int, ...]  # the shape that their leading axes broadcast to


def with_weights(cost: Any, a: Any, b: Any, least: int = 1) -> HostProblem:
    """Checks the shapes, and puts uniform weights in place of None. A side needs ``least`` points."""
    if cost.ndim < 2 or min(cost.shape[-2:]) < least:
        raise ValueError(f"cost must have shape [..., n, m] with n, m >= {least}, not {cost.shape}")
    weights = []
    for name, given, size in (("a", a, cost.shape[-2]), ("b", b, cost.shape[-1])):
        if given is not None and given.shape[-1:] != (size,):
            raise ValueError(f"{name} must have shape [..., {size}] to match cost, not {given.shape}")
        if given is None:
            given = np.full(size, 1 / max(size, 1), problems.working_type(cost, a, b))
        weights.append(given)
    a, b = weights
    shapes = cost.shape[:-2], a.shape[:-1], b.shape[:-1]
    try:
        return HostProblem(cost, a, b, np.broadcast_shapes(*shapes) if any(shapes) else ())
    except ValueError:
        raise ValueError(f"batch shapes of the arrays do not match: {', '.join(map(str, shapes))}") from None


class FlatBatch(NamedTuple):
    """A batch flattened to one axis. A cost that several problems share is stored once."""

    costs: np.ndarray  # [distinct costs, n, m]
    cost_index: np.ndarray  # for each problem, its index in costs
    weights: np.ndarray  # [problems, n + m]: a, and then b
    shape: tuple[int, ...]

    @staticmethod
    def of(cost: AnyArray, a: AnyArray, b: AnyArray, shape: tuple[int, ...]) -> "FlatBatch":
        (n, m), count = cost.shape[-2:], math.prod(cost.shape[:-2])
        cost_index, weights = np.empty(shape, np.int64), np.empty((*shape, n + m))
        cost_index[...], weights[..., :n], weights[..., n:] = np.arange(count).reshape(cost.shape[:-2]), a, b
        costs = np.ascontiguousarray(cost, np.float32 if cost.dtype == np.float32 else np.float64)
        return FlatBatch(costs.reshape(count, n, m), cost_index.ravel(), weights.reshape(-1, n + m), shape)

    def unflattened(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.shape + values.shape[1:])


def readable_as_numpy(*arrays: Any) -> tuple[Any, ...]:
    """The arrays as NumPy arrays if all can be converted, else unchanged."""
    return tuple(x if x is None else np.asarray(x) for x in arrays) if is_readable(*arrays) else arrays


# Several times quicker than ``device_put`` for small arrays, but compiled for each set of shapes.
device_put_small = jax.jit(lambda *arrays: arrays)


def zeros_to_share(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """NumPy zeros aligned to 64 bytes, which JAX on a CPU can use without a copy."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)

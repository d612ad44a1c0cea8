"""Outside ``jit``, problems are padded to a few sizes, since each new shape is compiled for seconds."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh

from jtemporal import buckets
from jtemporal.ot.core.problem import as_arrays
from jtemporal.ot.core.results import leaf_axes
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.compiling import compiler_options
from jtemporal.ot.frontend.sharding import mesh_of, split_batch
from jtemporal.ot.solution import Solution

Function = Callable[..., Any]

_PROGRAMS = 32  # that stay compiled; each takes memory, and some hundreds of the process's memory maps
_FREE_SIDE, _CHEAP_SIDE = 128, 512  # of a square that takes less time than a call, or far less than a compile
_SHORT_SUM, _MANY_ENTRIES = 2**15, 2**18
_MOST_ENTRIES = 2**24  # beyond this, padding could cost more than compiling
_TRIP_BYTES, _COMPILE_BYTES = 2**18, 2**27  # that a bus moves in about the time of a round trip, or a compile


class Uniform(NamedTuple):
    """The axis of weights that are uniform if they are None. Padding needs them written out."""

    axis: str


class Filled(NamedTuple):
    """The axes of an array whose padding is not zero."""

    axes: str
    value: float


class Whole(NamedTuple):
    """An array that the whole batch shares, and that is never padded."""


# The arguments that the solvers of a cost matrix share.
MATRIX_AXES: dict[str, Any] = {"cost": "nm", "a": Uniform("n"), "b": Uniform("m"), "tol": ""}


def solution_axes(plan: str) -> tuple[str, ...]:
    """The layout of a ``Solution`` whose plan has these two axes."""
    return tuple({"plan": plan, "f": plan[0], "g": plan[1]}.get(field, "") for field in Solution._fields)


def sharded(**layout: Any) -> Callable[[Function], Function]:
    """``jax.jit``, which keeps a sharded batch sharded. The ``layout`` is that of ``bucketed``."""

    def decorate(function: Function) -> Any:
        layouts = [layout.get(name) for name in inspect.signature(function).parameters]
        static = tuple(index for index, own in enumerate(layouts) if own is None)

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            def on_arrays(*arrays: Any) -> Any:
                rest = iter(arrays)
                return function(*_map(lambda _, x: x if x is None else next(rest), layouts, arguments))

            found = _Inputs(layouts, arguments).arrays
            has_mesh = any(isinstance(x, Mesh) for x in jax.tree.leaves([arguments[i] for i in static]))
            return split_batch(on_arrays, [x for _, x in found], [len(x) for x, _ in found], not has_mesh)

        return jax.jit(call, static_argnums=static)

    return decorate


def bucketed(returns: str = "", small_steps: bool = False, **layout: Any) -> Callable[[Function], Function]:
    """``sharded``, for a function that zero weights at the end of an axis leave unchanged.

    Args:
        returns: the axes of a result that is a bare array. Any other declares its own, by ``with_axes``.
        small_steps: as for ``compiler_options``, where the problems are small.
        layout: for each argument that is not static, a letter for each axis after the batch's; or a tuple of
            such. ``n`` and ``m`` are a problem's sides, ``d`` and ``*`` are never padded, and a setting has
            no letter.
    """

    def decorate(function: Function) -> Any:
        names = tuple(inspect.signature(function).parameters)
        static = tuple(index for index, name in enumerate(names) if name not in layout)
        jitted = sharded(**layout)(function)

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            if isinstance(_nothing(), jax.core.Tracer):  # the caller compiles
                return jitted(*arguments)
            inputs = _Inputs([layout.get(name) for name in names], arguments)
            if not inputs.can_be_padded():
                return jitted(*arguments)
            padded, signature = inputs.padded()
            small = small_steps and inputs.entries <= _SHORT_SUM
            program = _program(function, static, signature, inputs.concrete, small)
            result = program(*padded)
            return inputs.cropped(result, returns) if inputs.grown else result

        call.unpadded = jitted  # type: ignore[attr-defined]
        return call

    return decorate


_nothing = jax.jit(lambda: 0)


@functools.lru_cache(_PROGRAMS)
def _program(
    function: Callable[..., Any], static: tuple[int, ...], _signature: Any, concrete: bool, small_steps: bool
) -> Any:
    """JAX keeps a program for as long as its function lives, so each gets a function of its own."""

    @functools.wraps(function)
    def own(*arguments: Any) -> Any:
        return function(*arguments)

    return jax.jit(
        own, static_argnums=static, compiler_options=compiler_options(small_steps) if concrete else None
    )


def bucket(size: int, entries: int = 0) -> int:
    """Above 1,024, or in a batch of many ``entries``, the sizes are finer, since padding wastes more time."""
    return buckets.bucket(size, per_doubling=2 if size <= 1024 and entries <= _MANY_ENTRIES else 4)


def bucket_sides(n: int, m: int, problems: int | None) -> tuple[int, int]:
    """The less work a batch is, the coarser the sizes. ``problems`` is None where ``vmap`` may hide it."""
    if problems is None:
        side = max(bucket(max(n, m)), 8)
        return (side, side) if side <= _FREE_SIDE else (bucket(n), bucket(m))
    free = max(_FREE_SIDE >> ((problems - 1).bit_length() + 1) // 2, 8)
    rows, columns = (buckets.bucket(size, free, per_doubling=1) for size in (n, m))
    if problems * rows * columns <= _CHEAP_SIDE**2:
        return rows, columns
    sides = (bucket(size, problems * n * m * (problems > 1)) for size in (n, m))
    rows, columns = (size if size > 16 else buckets.bucket(size, 8) for size in sides)
    return rows, columns


class _Inputs:
    """One call's arguments, and the sizes that they have and get."""

    def __init__(self, layouts: list[Any], arguments: tuple[Any, ...]) -> None:
        self.layouts, self.arguments = layouts, arguments
        found: list[tuple[Any, Any]] = []
        _map(lambda layout, x: found.append((layout, x)), layouts, arguments)
        self.arrays = [(_axes(layout, x), x) for layout, x in found if x is not None]
        self.concrete = host.is_readable(*(x for _, x in self.arrays))
        self.sizes: dict[str, int] = {}
        self.batch: tuple[int, ...] = ()
        self.grown, self.entries = False, 0  # of one padded problem

    def can_be_padded(self) -> bool:
        """Not if the shapes are wrong, which the function will say, or if an array lies on many devices."""
        if not mesh_of([x for _, x in self.arrays if _placed(x) or isinstance(x, jax.core.Tracer)]).empty:
            return False
        for axes, x in self.arrays:
            shape = getattr(x, "shape", ())
            rank = len(shape) - len(axes)
            if rank < 0 or 0 in shape or (_placed(x) and len(x.sharding.device_set) > 1):
                return False
            for axis, size in zip(axes, shape[rank:], strict=True):
                if axis != "*" and self.sizes.setdefault(axis, size) != size:
                    return False
            try:
                self.batch = np.broadcast_shapes(self.batch, shape[:rank]) if rank else self.batch
            except ValueError:
                return False
        return True

    def padded(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """The arguments, and all that their program depends on."""
        sizes, batch, n, m = self.sizes, self.batch, self.sizes["n"], self.sizes.get("m", 1)
        if math.prod(batch) * n * m <= _MOST_ENTRIES:
            batch = tuple(bucket(size, math.prod(batch) * n * m) for size in batch)
            sizes = {axis: size if axis == "d" else bucket(size) for axis, size in sizes.items()}
            sizes["n"], sizes["m"] = bucket_sides(n, m, math.prod(batch) if self.concrete else None)
        self.grown, self.entries = (batch, sizes) != (self.batch, self.sizes), sizes["n"] * sizes.get("m", 1)
        signature = [x for layout, x in zip(self.layouts, self.arguments, strict=True) if layout is None]

        def pad(layout: Any, x: Any) -> Any:
            if x is None and isinstance(layout, Uniform):
                x = np.full(self.sizes[layout.axis], 1 / self.sizes[layout.axis], self._weight_type())
            if not getattr(x, "shape", ()):
                signature.append(x is None)
                return x
            axes = _axes(layout, x)
            own = x.shape[: x.ndim - len(axes)]
            leading = (old if old == 1 else batch[index - len(own)] for index, old in enumerate(own))
            shape = (
                *leading,
                *(sizes.get(axis, old) for axis, old in zip(axes, x.shape[len(own) :], strict=True)),
            )
            signature.append((shape, x.dtype))
            # A setting of 1 is sound for every solver.
            return x if shape == x.shape else _grown(x, shape, getattr(layout, "value", 0 if axes else 1))

        return _map(pad, self.layouts, self.arguments), tuple(signature)

    def _weight_type(self) -> np.dtype:
        wide = any(axes and x.dtype == np.float64 for axes, x in self.arrays)
        return jax.dtypes.canonicalize_dtype(np.float64 if wide else np.float32)

    def cropped(self, result: Any, axes: str) -> Any:
        """Slicing on the device would compile for each shape after all."""
        (leaves, tree), on_host = jax.tree.flatten(result), {}
        for index, (x, own) in enumerate(zip(leaves, leaf_axes(result, axes), strict=True)):
            shape = (*self.batch, *(self.sizes[axis] for axis in own))
            if x.shape[: len(shape)] == shape:
                continue
            if _is_resized_on_host(x, shape):
                on_host[index] = np.asarray(x)[tuple(map(slice, shape))]
            else:
                leaves[index] = x[tuple(map(slice, shape))]
        places = [leaves[index].sharding if _placed(leaves[index]) else None for index in on_host]
        for index, x in zip(on_host, jax.device_put(list(on_host.values()), places), strict=True):
            leaves[index] = x
        return jax.tree.unflatten(tree, leaves)


def _map(function: Callable[[Any, Any], Any], layout: Any, x: Any) -> Any:
    """Applies ``function`` to each array and its layout. One layout may stand for a whole tuple."""
    nested = not isinstance(layout, str | Uniform | Filled | Whole)
    if layout is None or (nested and x is None):
        return x
    if not isinstance(x, tuple | list):
        return function(layout, x)
    if layout == "":
        return function(layout, *as_arrays(x))  # type: ignore[arg-type]
    parts = [_map(function, *pair) for pair in zip(layout if nested else [layout] * len(x), x, strict=True)]
    return getattr(x, "_plain", type(x))._make(parts) if hasattr(x, "_make") else tuple(parts)


def _axes(layout: str | Uniform | Filled | Whole, x: Any) -> str:
    if isinstance(layout, Whole):
        return "*" * np.ndim(x)
    return layout if isinstance(layout, str) else layout[0]


def _placed(x: Any) -> bool:
    return isinstance(x, Array) and not isinstance(x, jax.core.Tracer) and x.committed


_calls: Callable[..., Iterator[int]] = functools.lru_cache(1024)(lambda *_shapes: itertools.count(1))


def _is_resized_on_host(x: Any, shape: tuple[int, ...]) -> bool:
    """An accelerator's array goes there and back, until the trips for its shape have cost one compile."""
    if isinstance(x, jax.core.Tracer):
        return False
    return (
        not host.is_on_accelerator(x)
        or next(_calls(x.shape, shape)) * (x.nbytes + _TRIP_BYTES) <= _COMPILE_BYTES
    )


def _grown(x: Any, shape: tuple[int, ...], value: float) -> Any:
    if not _is_resized_on_host(x, shape):
        return jnp.pad(
            x, [(0, new - old) for new, old in zip(shape, x.shape, strict=True)], constant_values=value
        )
    grown = host.zeros_to_share(shape, x.dtype)
    if value:
        grown[...] = value
    grown[tuple(map(slice, x.shape))] = np.asarray(x)
    return jax.device_put(grown, x.sharding) if _placed(x) else grown

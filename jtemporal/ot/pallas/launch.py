"""A kernel as a JAX primitive, whose arrays all lead with one batch axis.

A primitive is traced only for the platform that it is lowered for, and only after ``vmap`` has added its axes
to the batch. So it can then share the whole batch among the devices, which XLA cannot do for a kernel.
"""

import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jax.sharding import PartitionSpec

from jtemporal.ot.core.problem import Problem
from jtemporal.ot.pallas.tile import PROBLEM_KINDS, Kind, SmallKernel, TileProblem

_MAX_COUNT = 2**24  # a float32 counts exactly up to here

_kernel = Primitive("transport_kernel")
_kernel.multiple_results = True


def solve_small(kernel: SmallKernel, problem: Problem, f: Array, g: Array, settings: Any) -> Any:
    """Runs ``kernel`` on each problem of a batch of unit mass. ``settings`` holds scalars for each."""
    batch = problem.regularisation.shape
    # A faulty cost is not iterated on, but it still passes through the kernel.
    cost = jnp.where(problem.allowed, problem.cost, jnp.inf)
    zero = jnp.zeros_like(problem.regularisation)
    inputs = TileProblem(cost, problem.a, problem.b, f, g), jax.tree.map(lambda x: zero + x, settings)
    arrays, structure = jax.tree.flatten(inputs)
    kinds = [*PROBLEM_KINDS, Kind.SCALAR]
    like = tuple(kinds.index(kind) for kind in jax.tree.leaves(kernel.returns))
    results = launch(_Small(kernel, structure), like, batch, *arrays)
    return jax.tree.unflatten(jax.tree.structure(kernel.returns), results)


def as_counter(limit: Array) -> Array:
    return jnp.minimum(limit, _MAX_COUNT).astype(jnp.float32)


@dataclass(frozen=True)
class _Small:
    kernel: SmallKernel
    structure: Any

    def __call__(self, device: ModuleType, interpret: bool, *arrays: Array) -> list[Array]:
        return device.solve_small(self.kernel, *jax.tree.unflatten(self.structure, arrays), interpret)


def launch(
    run: Callable[..., list[Array]], like: tuple[int, ...], batch: tuple[int, ...], *arrays: Array
) -> list[Array]:
    """``run(gpu or tpu, interpret, *arrays)``, with ``batch`` as one axis. It has no derivatives.

    Each result has the type of the array whose index ``like`` gives.
    """
    if wide := {x.dtype.name for x in arrays} - {"float32"}:
        raise ValueError(f"backend='pallas' works in float32, not {wide.pop()}; use backend='xla'")
    flat = (x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in lax.stop_gradient(arrays))
    return [x.reshape((*batch, *x.shape[1:])) for x in _kernel.bind(*flat, run=run, like=like)]


def _batched(arrays: Any, axes: Any, *, run: Any, like: tuple[int, ...]) -> tuple[Any, Any]:
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    arrays = [batching.bdim_at_front(x, axis, size) for x, axis in zip(arrays, axes, strict=True)]
    return launch(run, like, arrays[0].shape[:2], *arrays), [0] * len(like)


def _on_every_device(run: Callable[..., list[Array]], mesh: Any, *arrays: Array) -> list[Array]:
    """Shares the batch among the mesh's devices. It is filled up with zeros, which ask for no sweeps."""
    count, axes = len(arrays[0]), tuple(name for name in mesh.axis_names if name not in mesh.manual_axes)
    devices = math.prod(mesh.shape[name] for name in axes)
    if (devices == 1 and not mesh.manual_axes) or (not axes and jax.__version_info__ >= (0, 12)):
        return run(*arrays)
    # Inside a caller's shard_map this may split nothing, but it turns off a check that Pallas cannot pass.
    # JAX 0.12 refuses that, so there the caller must pass check_vma=False.
    split = PartitionSpec(axes)
    filled = [jnp.pad(x, [(0, -count % devices)] + [(0, 0)] * (x.ndim - 1)) for x in arrays]
    shared = jax.shard_map(
        run, mesh=mesh, in_specs=split, out_specs=split, axis_names=set(axes), check_vma=False
    )
    return [x[:count] for x in shared(*filled)]


def _lower(module: str, interpret: bool, context: Any, *values: Any, run: Any, like: tuple[int, ...]) -> Any:
    device = importlib.import_module(f"{__package__}.{module}")  # Pallas is slow to import
    meshes = (x.sharding.mesh for x in context.avals_in)
    mesh = max(meshes, key=lambda mesh: len(mesh.axis_names))

    def expand(*arrays: Array) -> list[Array]:
        if not len(arrays[0]):
            return [arrays[index] for index in like]
        return _on_every_device(functools.partial(run, device, interpret), mesh, *arrays)

    # The compilers of kernels have no 64-bit indices.
    with jax.enable_x64(False):
        return mlir.lower_fun(expand, multiple_results=True)(context, *values)


def _eagerly(*arrays: Array, **parameters: Any) -> list[Array]:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_kernel.bind, **parameters))(*arrays)


_kernel.def_impl(_eagerly)
_kernel.def_abstract_eval(lambda *types, like, **_: [types[index] for index in like])
batching.primitive_batchers[_kernel] = _batched
mlir.register_lowering(_kernel, functools.partial(_lower, "gpu", False), platform="cuda")
mlir.register_lowering(_kernel, functools.partial(_lower, "tpu", False), platform="tpu")
mlir.register_lowering(_kernel, functools.partial(_lower, "tpu", True))

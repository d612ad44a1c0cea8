"""A batch of problems on a mesh of devices. Each device solves its own share, and exchanges nothing."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec

Axes = tuple[str, ...]  # of a mesh


def split_batch(
    function: Callable[..., Any], arrays: Sequence[Any], ranks: Sequence[int], split: bool = True
) -> Any:
    """``function(*arrays)``, whose results all lead with the batch. A sharded batch stays sharded.

    Args:
        ranks: for each array, the number of its axes after the batch's.
        split: false for a function that shares its work among the devices itself.
    """
    mesh = mesh_of(arrays)
    free = [name for name in mesh.axis_names if name not in mesh.manual_axes]
    shapes = [np.shape(x)[: max(np.ndim(x) - rank, 0)] for x, rank in zip(arrays, ranks, strict=True)]
    if not free or (not mesh.explicit_axes and mesh.size == 1):
        return function(*arrays)
    try:
        batch = np.broadcast_shapes(*shapes)
    except ValueError:
        return function(*arrays)  # which raises the error, with a better message
    typed = _typed_axes(arrays, shapes, batch)
    chosen = _with_automatic_axes(mesh, typed, batch)
    if split and any(chosen):
        specs = [_spec(chosen, shape) for shape in shapes]
        if mesh.explicit_axes:
            arrays = [
                jax.sharding.reshard(x, NamedSharding(mesh, _spec(typed, shape)))
                for x, shape in zip(arrays, shapes, strict=True)
            ]
        options: dict[str, Any] = {"in_specs": tuple(specs), "out_specs": _spec(chosen, batch)}
        return jax.shard_map(function, mesh=mesh, axis_names=set(free), check_vma=False, **options)(*arrays)
    if not mesh.explicit_axes:
        return function(*arrays)
    # The compiler shards what is inside a problem, so that no operation needs its sharding spelled out.
    results = NamedSharding(mesh, _spec(typed, batch))
    return jax.sharding.auto_axes(function, axes=mesh.explicit_axes, out_sharding=results)(*arrays)


def mesh_of(arrays: Sequence[Any]) -> AbstractMesh:
    """The mesh in use, or else the one that the arrays lie on. It is empty if there is none."""
    current = jax.sharding.get_abstract_mesh()
    meshes = (jax.typeof(x).sharding.mesh for x in arrays if isinstance(x, jax.Array))
    return next((mesh for mesh in (current, *meshes) if not mesh.empty), current)


def _typed_axes(arrays: Sequence[Any], shapes: list[tuple[int, ...]], batch: tuple[int, ...]) -> list[Axes]:
    """For each axis of the batch, the explicit mesh axes that some array's type splits it over."""
    found: list[Axes] = [()] * len(batch)
    for x, shape in zip(arrays, shapes, strict=True):
        spec = tuple(jax.typeof(x).sharding.spec) if isinstance(x, jax.Array) else ()
        for axis, entry in enumerate(spec[: len(shape)], len(batch) - len(shape)):
            names = (entry,) if isinstance(entry, str) else entry or ()
            if not found[axis] and not set(names) & set(sum(found, ())):
                found[axis] = names
    return found


def _with_automatic_axes(mesh: AbstractMesh, typed: list[Axes], batch: tuple[int, ...]) -> list[Axes]:
    """No type says what an automatic axis splits, so each gets the first batch axis that it divides."""
    chosen = list(typed)
    for name in mesh.auto_axes:
        for axis, size in enumerate(batch):
            devices = math.prod(mesh.shape[other] for other in (*chosen[axis], name))
            if size >= devices > 1 and size % devices == 0:
                chosen[axis] += (name,)
                break
    return chosen


def _spec(axes: list[Axes], shape: tuple[int, ...]) -> PartitionSpec:
    """For an array whose batch has this ``shape``. An axis that is broadcast is not split."""
    own = zip(axes[len(axes) - len(shape) :], shape, strict=True)
    return PartitionSpec(*(names if names and size > 1 else None for names, size in own))

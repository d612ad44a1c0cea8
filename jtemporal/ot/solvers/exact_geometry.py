"""``exact`` on ``Points`` or a ``Grid``: the call to the host, the sparse plan and the derivatives."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.precision import leading, map_parts
from jtemporal.ot.frontend import geometries, host
from jtemporal.ot.frontend.buckets import sharded
from jtemporal.ot.frontend.callback import call_back
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.base import ARRAY_AXES, Arrays, Geometry
from jtemporal.ot.geometry.grid import coordinates
from jtemporal.ot.geometry.sparse import SparsePlan
from jtemporal.ot.simplex.entries import Entries, rounding_of
from jtemporal.ot.solution import Solution


def exact_on(geometry: Geometry, a: Any, b: Any, progress: bool) -> Solution:
    arrays, form = geometry.parts()
    a, b = geometries.flattened("a", form, a), geometries.flattened("b", form, b)
    dtype = problems.working_type(*(leading(z) for z in (arrays.x, arrays.y) if z), a, b)
    tolerance = problems.mass_tolerance(a, b)
    a, b, _ = host.with_weights(_unformed_matrix(arrays, form, dtype), a, b)[1:]
    if host.is_readable(*jax.tree.leaves((arrays, a, b))):  # then a new shape compiles nothing
        problem = jax.tree.map(np.asarray, (arrays, a, b))
        found, *sums = _on_host(problem, _ranks(arrays), form, dtype, rounding_of(a, b), tolerance, progress)
        solution, fault = jax.device_put(_solution(found, sums, form)), found.fault
    else:
        a, b = map(narrowed_weights, (a, b))
        solution, fault = _traced(arrays, a, b, form, dtype, tolerance, progress)
    problems.raise_if_known(fault, "")
    return solution


def _unformed_matrix(arrays: Arrays, form: Any, dtype: np.dtype) -> jax.ShapeDtypeStruct:
    """The shape that the cost matrix would have."""
    if form.grid:
        return jax.ShapeDtypeStruct((math.prod(form.grid),) * 2, dtype)
    x, y = leading(arrays.x).shape, leading(arrays.y).shape
    if (
        min(len(x), len(y)) < 2
        or 0 in (x[-2], y[-2])
        or (x[-1] != y[-1] and not callable(form.cost))
        or any(p != q and 1 not in (p, q) for p, q in zip(x[-3::-1], y[-3::-1], strict=False))
    ):
        raise ValueError(f"points must have shapes [..., n, d] and [..., m, d], not {x} and {y}")
    return jax.ShapeDtypeStruct((*np.broadcast_shapes(x[:-2], y[:-2]), x[-2], y[-2]), dtype)


def _ranks(arrays: Arrays) -> tuple[Arrays, int, int]:
    """For the arrays, a and b: how many axes follow the batch's."""
    return jax.tree.map(lambda _: 2, arrays)._replace(shared=tuple(map(np.ndim, arrays.shared))), 1, 1


def _on_host(*arguments: Any) -> tuple[Entries, np.ndarray, np.ndarray]:
    """The entries, and the plan's row sums and column sums."""
    from jtemporal.ot.simplex.geometries import solve  # Numba takes long to import

    found = solve(*arguments)
    sums = []
    for indices, like in ((found.rows, found.f), (found.columns, found.g)):
        places = indices + like.shape[-1] * np.arange(found.cost.size).reshape(*found.cost.shape, 1)
        sums.append(
            np.bincount(places.ravel(), found.flows.ravel(), like.size).astype(like.dtype).reshape(like.shape)
        )
    return found, sums[0], sums[1]


def _solution(found: Entries, sums: Any, form: Any) -> Solution:
    plan = SparsePlan(found.rows, found.columns, found.flows, sums[0], sums[1], form.grid)
    f, g = geometries.shaped(form, found.f), geometries.shaped(form, found.g)
    return Solution(plan, found.cost, found.cost, f, g, found.error, found.pivots, found.converged)


@sharded(arrays=ARRAY_AXES, a="n", b="m")
def _traced(
    arrays: Arrays, a: Array, b: Array, form: Any, dtype: np.dtype, tolerance: float, progress: bool
) -> tuple[Solution, Array]:
    ranks, rounding = _ranks(arrays), rounding_of(a, b)
    problem = jax.tree.map(lambda x: x.astype(dtype), (arrays._replace(shared=()), a, b))
    leaves, tree = jax.tree.flatten(
        lax.stop_gradient((problem[0]._replace(shared=arrays.shared), *problem[1:]))
    )

    def solve(*given: np.ndarray) -> tuple[np.ndarray, ...]:
        found, *sums = _on_host(
            jax.tree.unflatten(tree, given), ranks, form, dtype, rounding, tolerance, progress
        )
        return *found, *sums

    types = Entries.types(a.shape[-1], b.shape[-1], dtype)
    *fields, rows, columns = call_back(
        solve, (*types, types.f, types.g), *zip(leaves, jax.tree.leaves(ranks), strict=True)
    )
    found = Entries(*fields)
    arrays, a, b, _ = form.checked(arrays, a, b)
    one = functools.partial(_lagrangian, form, arrays.shared)
    value = each_problem(one, found.cost.shape, arrays._replace(shared=()), a, b, found)
    found = found._replace(cost=_with_derivative_of(found.cost, value.astype(dtype)))
    return problems.mark_faults(_solution(found, (rows, columns), form), found.fault), found.fault


def _lagrangian(form: Any, shared: Any, arrays: Arrays, a: Array, b: Array, found: Entries) -> Array:
    """⟨T, C⟩ + ⟨f, a⟩ + ⟨g, b⟩. With T, f and g held fixed, it has the derivatives of the optimal cost."""
    if form.grid:
        bins = coordinates(shared)
        costs = ((bins[found.rows] - bins[found.columns]) ** 2).sum(-1)
    else:
        x, y = (
            map_parts(lambda part, k=k: _where_used(found.flows, part[k])[:, None], parts)  # type: ignore[misc]
            for parts, k in zip(form.embedded(arrays), (found.rows, found.columns), strict=True)
        )
        costs = jax.vmap(form.costs, (0, 0, None))(x, y, shared)[:, 0, 0]
    return (found.flows * costs).sum() + (found.f * a).sum() + (found.g * b).sum()


def _where_used(flows: Array, points: Array) -> Array:
    return jnp.where(flows[:, None] > 0, points, lax.stop_gradient(points))


@jax.custom_jvp
def _with_derivative_of(value: Array, _other: Array) -> Array:
    return value


_with_derivative_of.defjvp(lambda primals, tangents: (_with_derivative_of(*primals), tangents[1]))

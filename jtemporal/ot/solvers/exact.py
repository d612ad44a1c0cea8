"""Exact transport, by a network simplex on the host."""

import collections
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.rules import differentiable, linear_rule
from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.problem import Problem
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.buckets import sharded
from jtemporal.ot.frontend.callback import call_back
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.geometry.base import Geometry
from jtemporal.ot.simplex.entries import Entries, is_converged, rounding_of
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.exact_geometry import exact_on

_SMALL, _MANY_CALLS = 256**2, 200
_calls = collections.Counter[tuple[int, ...]]()


def exact(
    cost: ArrayLike | Geometry,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    progress: bool = False,
) -> Solution:
    """Minimises ⟨T, C⟩ over plans T with marginals a and b, to a vertex: at most n + m − 1 entries.

    The potentials prove it: f + g ≤ C, with equality wherever mass moves. ``iterations`` counts pivots.
    ∂cost/∂C is the plan, ∂cost/∂a is f and ∂cost/∂b is g; the plan itself is constant.

    Args:
        cost: ``[..., n, m]``, where ``+inf`` forbids a pair; or ``Points`` or a ``Grid``, for which no matrix
            is formed, and the result's ``plan`` is a sparse ``Plan``.
        a: ``[..., n]`` weights, uniform by default. A zero weight marks padding.
        b: ``[..., m]`` weights of the same total mass.
        progress: whether a solve on ``Points`` or a ``Grid`` draws a bar on the terminal.

    Raises:
        ValueError: for bad input. Where its values are traced, ``converged`` is false instead.
    """
    if isinstance(cost, Geometry):
        return exact_on(cost, a, b, progress)
    given_cost, given_a, given_b = host.readable_as_numpy(*problems.as_arrays(cost, a, b))
    dtype = problems.working_type(given_cost, given_a, given_b)
    tolerance = problems.mass_tolerance(given_a, given_b)
    cost, a, b, batch = host.with_weights(given_cost, given_a, given_b)
    if not isinstance(cost, np.ndarray) or not host.is_readable(a, b):
        solve, precision = functools.partial(_traced, dtype=dtype, tolerance=tolerance), dtype
    elif cost.dtype.kind == "f" and cost.itemsize <= 8:
        return _eager(cost, a, b, batch, dtype, tolerance)
    else:
        solve, precision = (
            functools.partial(_eager, batch=batch, dtype=dtype, tolerance=tolerance),
            np.dtype(float),
        )
    return solve_narrowed(solve, (cost, a, b), dtype=precision)


def _eager(cost: Any, a: Any, b: Any, batch: tuple[int, ...], dtype: np.dtype, tolerance: float) -> Solution:
    """Solves concrete input in NumPy and Numba alone, so a new shape compiles nothing."""
    (n, m), (found, measures) = cost.shape[-2:], _vertices(cost, a, b, batch, dtype, tolerance)
    if np.count_nonzero(fault := measures[4]):
        problems.raise_if_known(fault, "")
    shape, places = (*batch, n, m), found.places
    plan = np.zeros(shape, dtype) if len(places) * n * m <= _SMALL else host.zeros_to_share(shape, dtype)
    if batch:
        places = places + n * m * np.arange(len(places))[:, None]
    np.add.at(plan.reshape(-1), places.ravel(), found.flows.ravel().astype(dtype))
    potentials = found.potentials.reshape(*batch, n + m)
    arrays = plan, potentials[..., :n], potentials[..., n:]
    # Once a shape has come so often that ``device_put`` has cost as much as a compile, it gets one.
    _calls[shape] += plan.size <= _SMALL
    if _calls[shape] > _MANY_CALLS:
        plan, f, g, value, *rest = host.device_put_small(*arrays, *measures[:4])
    else:
        plan, f, g = jax.device_put(arrays)
        value, *rest = jax.device_put(measures[:4]) if batch else host.device_put_small(*measures[:4])
    return Solution(plan, value, value, f, g, *rest)


def _vertices(
    cost: Any, a: Any, b: Any, batch: tuple[int, ...], dtype: np.dtype, tolerance: float
) -> tuple[Any, list[np.ndarray]]:
    """The flat batch's ``Vertices``; and the last five fields of ``Entries``, in the batch's shape."""
    from jtemporal.ot.simplex import batches  # Numba takes long to import

    flat = host.FlatBatch.of(cost, a, b, batch)
    found = batches.solve(flat.costs, flat.cost_index, flat.weights, rounding_of(a, b), tolerance)
    with np.errstate(over="ignore"):
        found, value = found._replace(potentials=found.potentials.astype(dtype)), found.cost.astype(dtype)
    converged, error = is_converged(found.precise, found.error, value), found.error.astype(dtype)
    measures = value, error, found.pivots.astype(np.int32), converged, found.fault.astype(np.int32)
    return found, [x.reshape(batch) for x in measures]


def solve_on_host(cost: Any, a: Any, b: Any, dtype: np.dtype, tolerance: float) -> Entries:
    (n, m), batch = cost.shape[-2:], host.with_weights(cost, a, b).batch
    found, measures = _vertices(cost, a, b, batch, dtype, tolerance)
    places, flows, potentials = (x.reshape(*batch, n + m) for x in found[:3])
    rows, columns = np.divmod(places, m)
    return Entries(rows, columns, flows, potentials[..., :n], potentials[..., n:], *measures)


def _traced(cost: Any, a: Any, b: Any, dtype: np.dtype, tolerance: float) -> Solution:
    """Solves traced input through a callback to the host, and gives it a linear programme's derivatives."""
    solution, fault = _differentiable(*(x.astype(dtype) for x in (cost, a, b)), tolerance)
    problems.raise_if_known(fault, "")
    return solution


@sharded(cost="nm", a="n", b="m")
def _differentiable(cost: Array, a: Array, b: Array, tolerance: float) -> tuple[Solution, Array]:
    zero = problems.batch_zeros(cost.dtype, cost[..., 0, 0], a[..., 0], b[..., 0])
    a, b, one, fault = problems.validated(a + zero[..., None], b + zero[..., None], zero + 1)
    # The host equalises the masses itself, in float64. These balanced weights serve only the derivatives.
    equal_a, equal_b, mass_fault = problems.balanced(a, b, tolerance)
    solve = differentiable(functools.partial(_called_back, tolerance=tolerance), linear_rule)
    solution, cost_fault = solve(Problem(cost, equal_a, equal_b, one), (a, b))
    fault = jnp.maximum(jnp.maximum(fault, mass_fault), cost_fault)
    return problems.mark_faults(solution, fault), fault


def _called_back(problem: Problem, weights: tuple[Array, Array], tolerance: float) -> tuple[Solution, Array]:
    (n, m), batch, dtype = problem.cost.shape[-2:], problem.a.shape[:-1], problem.cost.dtype

    solve = functools.partial(solve_on_host, dtype=dtype, tolerance=tolerance)
    sides = ((side, 1) for side in weights)
    found = Entries(*call_back(solve, Entries.types(n, m, dtype), (problem.cost, 2), *sides))

    # The dense plan is built on the device, so the compiler drops it if it is not used.
    def dense(rows: Array, columns: Array, flows: Array) -> Array:
        return jnp.zeros((n, m), dtype).at[rows, columns].add(flows)

    plan = each_problem(dense, batch, found.rows, found.columns, found.flows)
    cost = found.cost
    return Solution(
        plan, cost, cost, found.f, found.g, found.error, found.pivots, found.converged
    ), found.fault

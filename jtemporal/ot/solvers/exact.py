"""Exact transport, by a network simplex on the host."""

import collections
import functools
from collections.abc import Callable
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

_SMALL, _MANY_CALLS = 256**2, 500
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
    (n, m), found = cost.shape[-2:], _vertices(cost, a, b, batch, tolerance)
    if np.count_nonzero(found.fault):
        problems.raise_if_known(found.fault.astype(int).reshape(batch), "")
    # Once a small shape has come so often that ``device_put`` has cost as much as a compile, it gets one.
    _calls[n, m] += not batch and n * m <= _SMALL
    if not batch and _calls[n, m] > _MANY_CALLS:
        with np.errstate(over="ignore"):
            return _unpacker(n, m)(np.concatenate(found, None, dtype=dtype, casting="unsafe"))
    entries, shape = _entries(found, n, batch, dtype), (*batch, n, m)
    plan = np.zeros(shape, dtype) if len(found.cost) * n * m <= _SMALL else host.zeros_to_share(shape, dtype)
    places = found.places + n * m * np.arange(len(found.cost))[:, None] if batch else found.places
    np.add.at(plan.reshape(-1), places.ravel(), entries[0].ravel())
    plan, f, g = jax.device_put((plan, *entries[1:3]))
    value, *rest = jax.device_put(entries[3:7]) if batch else host.device_put_small(*entries[3:7])
    return Solution(plan, value, value, f, g, *rest)


@functools.cache
def _unpacker(n: int, m: int) -> Callable[[np.ndarray], Solution]:
    """Makes a ``Solution`` from one problem's ``Vertices``, joined into a vector."""

    def unpack(packed: Array) -> Solution:
        places, flows, f, g, measures = jnp.split(packed, np.cumsum([n + m, n + m, n, m]))
        value, error, precise, pivots, _ = measures
        plan = jnp.zeros(n * m, packed.dtype).at[places.astype(jnp.int32)].add(flows).reshape(n, m)
        return Solution(
            plan, value, value, f, g, error, pivots.astype(jnp.int32), is_converged(precise, error, value)
        )

    return jax.jit(unpack)


def _vertices(cost: Any, a: Any, b: Any, batch: tuple[int, ...], tolerance: float) -> Any:
    from jtemporal.ot.simplex import batches  # Numba takes long to import

    flat = host.FlatBatch.of(cost, a, b, batch)
    return batches.solve(flat.costs, flat.cost_index, flat.weights, rounding_of(a, b), tolerance)


def _entries(found: Any, n: int, batch: tuple[int, ...], dtype: np.dtype) -> list[np.ndarray]:
    """The fields of ``Entries`` from ``flows`` on."""
    with np.errstate(over="ignore"):
        flows, potentials, value, error = (x.astype(dtype) for x in found[1:5])
    pivots, converged = found.pivots.astype(np.int32), is_converged(found.precise, error, value)
    fields = (
        flows,
        potentials[:, :n],
        potentials[:, n:],
        value,
        error,
        pivots,
        converged,
        found.fault.astype(np.int32),
    )
    return [x.reshape(batch + x.shape[1:]) for x in fields]


def solve_on_host(cost: Any, a: Any, b: Any, dtype: np.dtype, tolerance: float) -> Entries:
    (n, m), batch = cost.shape[-2:], host.with_weights(cost, a, b).batch
    found = _vertices(cost, a, b, batch, tolerance)
    rows, columns = np.divmod(found.places.reshape(*batch, n + m), m)
    return Entries(rows, columns, *_entries(found, n, batch, dtype))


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

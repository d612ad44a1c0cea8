"""Exact transport, by a network simplex on the host."""

import functools
from typing import Any, NamedTuple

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
from jtemporal.ot.solution import Solution

_FEASIBLE = 4e-6  # the largest marginal error that rounding the weights to float32 can explain
_MINIBATCH_SHAPES = {(2**k, 2**k) for k in range(4, 9)}  # small, and solved thousands of times in a row


def exact(cost: ArrayLike, a: ArrayLike | None = None, b: ArrayLike | None = None) -> Solution:
    """Minimises ⟨T, C⟩ over plans T with marginals a and b, to a vertex: at most n + m − 1 entries.

    The potentials prove it: f + g ≤ C, with equality wherever mass moves. ``iterations`` counts pivots.
    ∂cost/∂C is the plan, ∂cost/∂a is f and ∂cost/∂b is g; the plan itself is constant.

    Args:
        cost: ``[..., n, m]``. ``+inf`` forbids a pair.
        a: ``[..., n]`` weights, uniform by default. A zero weight marks padding.
        b: ``[..., m]`` weights of the same total mass.

    Raises:
        ValueError: for bad input. Where its values are traced, ``converged`` is false instead.
    """
    given_cost, given_a, given_b = host.readable_as_numpy(*problems.as_arrays(cost, a, b))
    dtype = problems.working_type(given_cost, given_a, given_b)
    tolerance = problems.mass_tolerance(given_a, given_b)
    cost, a, b, _ = host.with_weights(given_cost, given_a, given_b)
    solve, precision = (_eager, np.dtype(np.float64)) if host.is_readable(cost, a, b) else (_traced, dtype)
    return solve_narrowed(
        functools.partial(solve, dtype=dtype, tolerance=tolerance), (cost, a, b), dtype=precision
    )


def _eager(cost: Any, a: Any, b: Any, dtype: np.dtype, tolerance: float) -> Solution:
    """Solves concrete input in NumPy and Numba alone, so a new shape compiles nothing."""
    found = solve_on_host(cost, a, b, dtype, tolerance)
    problems.raise_if_known(found.fault, "")
    plan = host.zeros_to_share((*found.cost.shape, *cost.shape[-2:]), dtype)
    used = np.nonzero(found.flows)
    plan[(*used[:-1], found.rows[used], found.columns[used])] = found.flows[used]
    arrays, measures = (plan, found.f, found.g), (found.cost, found.error, found.pivots, found.converged)
    if plan.shape in _MINIBATCH_SHAPES:
        plan, f, g, value, *rest = host.device_put_small(*arrays, *measures)
    else:
        plan, f, g = jax.device_put(arrays)
        value, *rest = jax.device_put(measures) if found.cost.ndim else host.device_put_small(*measures)
    return Solution(plan, value, value, f, g, *rest)


class _Sparse(NamedTuple):
    """A solution whose plan is a list of n + m entries. Unused entries have zero flow."""

    rows: Any
    columns: Any
    flows: Any
    f: Any
    g: Any
    cost: Any
    error: Any
    pivots: Any
    converged: Any
    fault: Any


def solve_on_host(cost: Any, a: Any, b: Any, dtype: np.dtype, tolerance: float) -> _Sparse:
    from jtemporal.ot.simplex import batches  # Numba takes long to import

    (n, m), batch = cost.shape[-2:], host.FlatBatch.of(cost, a, b, host.with_weights(cost, a, b).batch)
    coarse = any(w.dtype.kind not in "iub" and w.dtype != np.float64 for w in (a, b))
    rounding = 2.0**-23 if coarse else 2.0**-52 * (n + m)
    found = batches.solve(batch.costs, batch.cost_index, batch.weights, rounding, tolerance)
    with np.errstate(over="ignore"):
        potentials, value = found.potentials.astype(dtype), found.cost.astype(dtype)
    converged = (found.precise > 0) & (found.error <= _FEASIBLE) & np.isfinite(value)
    fields = (
        *np.divmod(
            found.places, m, out=tuple(np.empty((2, *found.places.shape), np.int32)), casting="unsafe"
        ),
        found.flows.astype(dtype),
        potentials[:, :n],
        potentials[:, n:],
        value,
        found.error.astype(dtype),
        found.pivots.astype(np.int32),
        converged,
        found.fault.astype(np.int32),
    )
    return _Sparse(*map(batch.unflattened, fields))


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

    def like(kind: Any, *size: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(size, kind)

    entries = like(np.int32, n + m), like(np.int32, n + m), like(dtype, n + m)
    measures = like(dtype), like(dtype), like(np.int32), like(bool), like(np.int32)
    solve = functools.partial(solve_on_host, dtype=dtype, tolerance=tolerance)
    results = *entries, like(dtype, n), like(dtype, m), *measures
    found = _Sparse(*call_back(solve, results, (problem.cost, 2), *((side, 1) for side in weights)))

    # The dense plan is built on the device, so the compiler drops it if it is not used.
    def dense(rows: Array, columns: Array, flows: Array) -> Array:
        return jnp.zeros((n, m), dtype).at[rows, columns].add(flows)

    plan = each_problem(dense, batch, found.rows, found.columns, found.flows)
    cost = found.cost
    return Solution(
        plan, cost, cost, found.f, found.g, found.error, found.pivots, found.converged
    ), found.fault

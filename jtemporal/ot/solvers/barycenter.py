"""The barycenter of histograms, on a fixed support."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff import semidual
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import select
from jtemporal.ot.core.logdomain import safe_log
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.core.problem import Fault, Gradient
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import bregman
from jtemporal.ot.entropic.bregman import BarycenterProblem
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.buckets import Filled, Uniform, bucketed
from jtemporal.ot.frontend.histograms import UNEQUAL_MASSES, checked_histograms
from jtemporal.ot.frontend.narrowing import narrowed, narrowed_weights


class Barycenter(NamedTuple):
    """Every field leads with the batch dimensions.

    Attributes:
        histogram: ``[..., n]``, the barycenter. From ``grid_barycenter`` it has the grid's shape.
        cost: Σ w ⟨T, C⟩ over the plans from it to each histogram.
        objective: ``cost`` + ε Σ w Σ T log T.
        error: the largest L1 error of a plan's marginals, relative to the mass.
        iterations: the sweeps spent.
        converged: whether ``error <= tol``.
    """

    histogram: Array
    cost: Array
    objective: Array
    error: Array
    iterations: Array
    converged: Array


def barycenter(
    cost: ArrayLike,
    histograms: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
) -> Barycenter:
    """Minimises Σ w (⟨T, C⟩ + ε Σ T log T) over plans from one p to each histogram (Benamou et al. 2015).

    Args:
        cost: ``[..., n, m]``, from the barycenter's bins to the histograms'. ``+inf`` forbids a pair, so a
            row of it pads the support.
        histograms: ``[..., k, m]``, of equal mass. A bin that is empty in all of them is padding.
        weights: ``[..., k]``, uniform by default, and scaled to sum to 1. A zero marks padding.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    problem = prepared(cost, histograms, weights)
    if epsilon is None:
        epsilon = defaults.barycenter(*problem[:3])["epsilon"]
    result, fault = _barycenter(*problem, epsilon, tol, max_iters, gradient)
    problems.raise_if_known(fault, "epsilon", UNEQUAL_MASSES)
    return result


def prepared(cost: Any, histograms: Any, weights: Any) -> tuple[Any, Any, Any, Any]:
    """The input in the working type, and the constant that was subtracted from the cost before the cast."""
    cost, histograms, weights = problems.as_arrays(cost, histograms, weights)
    if min(cost.ndim, histograms.ndim) < 2 or cost.shape[-1] != histograms.shape[-1]:
        shapes = f"{cost.shape} and {histograms.shape}"
        raise ValueError(f"cost and histograms must have shapes [..., n, m] and [..., k, m], not {shapes}")
    dtype = problems.working_type(cost, histograms, weights)
    used = (np.asarray(histograms) > 0).any(-2) if host.is_readable(histograms) else histograms[..., 0, :]
    found = narrowed(cost, None, used, "constant", dtype)
    offset = 0.0 if found.rows is None else (2 * found.rows[..., 0]).astype(dtype)
    # The cast is needed for small integers too, because the cost will be padded with +inf.
    return found.cost.astype(dtype), narrowed_weights(histograms), narrowed_weights(weights), offset


@bucketed(cost=Filled("nm", np.inf), histograms="km", weights=Uniform("k"), epsilon="", tol="", offset="")
def _barycenter(
    cost: Array,
    histograms: Array,
    weights: Array | None,
    offset: Array,
    epsilon: Array,
    tol: Array,
    max_iters: int,
    gradient: str,
) -> tuple[Barycenter, Array]:
    dtype = problems.working_type(cost, histograms, weights)
    histograms, weights, epsilon, mass, fault = checked_histograms(
        histograms, weights, epsilon, dtype, cost[..., 0, 0]
    )
    used, cost = (histograms > 0).any(-2), cost.astype(dtype)
    minima = jnp.where(used, lax.stop_gradient(jnp.where(jnp.isnan(cost), -jnp.inf, cost)).min(-2), jnp.inf)
    faults = [fault > 0, jnp.isneginf(minima).any(-1), (used & jnp.isposinf(minima)).any(-1)]
    fault = jnp.select(faults, [fault, Fault.COST, Fault.ISOLATED])
    solvable = (fault == Fault.NONE) & (mass > 0)
    shift = jnp.where(solvable, minima.min(-1), 0)
    cost = jnp.where((used & solvable[..., None])[..., None, :], cost - shift[..., None, None], jnp.inf)
    problem = BarycenterProblem(
        cost, *select(solvable, (histograms, weights), (0 * histograms, 0 * weights)), epsilon
    )

    solve = functools.partial(_solve_one, max_iters=max_iters, gradient=gradient)
    p, transport_cost, value, error, iterations = semidual.each_problem(
        solve, mass.shape, problem, jnp.zeros_like(mass) + tol
    )
    shift += offset
    unit = Barycenter(p, transport_cost + shift, value + shift, error, iterations, error <= tol)
    return scaled_to_mass(unit, jnp.where(solvable, mass, 0), epsilon, fault, gradient), fault


def scaled_to_mass(unit: Barycenter, mass: Array, epsilon: Array, fault: Array, gradient: str) -> Barycenter:
    """The result for histograms of the given ``mass``, from that for mass 1, with its faults marked."""
    differentiated_mass = lax.stop_gradient(mass) if gradient == "envelope" else mass
    result = unit._replace(
        histogram=differentiated_mass[..., None] * unit.histogram,
        cost=differentiated_mass * unit.cost,
        objective=mass * (unit.objective + epsilon * safe_log(mass)),
    )
    return problems.mark_faults(unconverged_if_not_finite(result), fault)


def _solve_one(problem: BarycenterProblem, tol: Array, max_iters: int, gradient: str) -> tuple[Array, ...]:
    """One problem's barycenter, transport cost, dual objective, marginal error and sweeps."""

    def outputs(problem: BarycenterProblem, g: Array) -> tuple[Array, Array]:
        plans = problem.weights[:, None, None] * problem.plans(g)
        mean_plan = (lax.stop_gradient(plans) if gradient == "envelope" else plans).sum(0)
        return mean_plan.sum(-1), problems.transport_cost(mean_plan, problem.cost)

    if gradient == "unrolled":
        sweep = jax.checkpoint(BarycenterProblem.sweep)
        g = lax.fori_loop(0, max_iters, lambda _, g: sweep(problem, g), jnp.zeros_like(problem.histograms))
        error = lax.stop_gradient(jnp.abs(problem.plans(g).sum(-2) - problem.histograms).sum(-1).max())
        return *outputs(problem, g), problem.dual(g), error, jnp.int32(max_iters)

    found = bregman.solve(lax.stop_gradient(problem), tol, max_iters)
    g = found.g
    if gradient == "implicit":
        g = semidual.as_optimum(
            BarycenterProblem.residual, lambda p: p.weights[:, None] * p.histograms / p.epsilon, problem, g
        )
    p, cost = semidual.with_derivatives_of(outputs, (found.p, found.cost), problem, g)
    value = semidual.as_optimal_value(BarycenterProblem.dual, problem, g, found.value)
    if gradient == "implicit":
        cost = semidual.as_value_less(BarycenterProblem.regulariser, problem, g, value, cost)
    return p, cost, value, found.error, found.iterations

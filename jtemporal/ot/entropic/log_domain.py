"""Accelerated sweeps on a grid, most of which run on a coarser one (as in Schmitzer 2019).

The potentials are smooth on the scale √ε. While that spans several bins, a coarse grid finds them nearly as
well, and the given grid needs only a few sweeps to finish.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff import semidual
from jtemporal.ot.core.linalg import PRECISION, safe_divide
from jtemporal.ot.core.logdomain import masked_log
from jtemporal.ot.entropic.anderson import History
from jtemporal.ot.entropic.annealing import COOLING, initial_epsilon
from jtemporal.ot.geometry.grid import GridProblem, Rows, excess, optimal_value

_COARSENING = 4
_FEWEST_BINS = 32  # a shorter axis is not coarsened
_EARLY_TOL = 0.02


class Optimum(NamedTuple):
    """A solved ``GridProblem``, with the derivatives that were asked for."""

    g: Array
    rows: Rows
    cost: Array
    value: Array  # the dual objective
    error: Array
    iterations: Array


def solve(problem: GridProblem, tol: Array, max_iters: int, gradient: str) -> Optimum:
    if gradient == "unrolled":
        sweep = jax.checkpoint(lambda g: g + problem.epsilon * problem.column_step(g))
        g = lax.fori_loop(0, max_iters, lambda _, g: sweep(g), jnp.zeros_like(problem.b))
        error, iterations = _error(problem, problem.column_step(g)), jnp.int32(max_iters)
    else:
        g, error, iterations = _coarse_then_fine(
            lax.stop_gradient(problem), lax.stop_gradient(tol), max_iters
        )
    if gradient == "implicit":
        g = semidual.as_optimum(GridProblem.residual, GridProblem.curvature, problem, g)

    fixed, fixed_g = lax.stop_gradient((problem, g))
    rows, cost = fixed.rows_and_cost(fixed_g, differentiable=False)
    if gradient == "envelope":
        # With the plans constant, only the axes change the cost, and they change the dual just as much.
        cost = semidual.as_optimal_value(_dual_by_axes, problem, g, cost)
    else:
        rows, cost = semidual.with_derivatives_of(GridProblem.rows_and_cost, (rows, cost), problem, g)
    if gradient == "implicit":
        # The residual's derivative is zero but for the linear system's error, which is in the cost's too.
        cost = cost - semidual.with_derivatives_of(_residual_at_g, jnp.zeros_like(cost), problem, g)
    value = (GridProblem.dual if gradient == "unrolled" else optimal_value)(problem, g, rows.log_sums)
    return Optimum(g, rows, cost, value, lax.stop_gradient(error), iterations)


def _residual_at_g(problem: GridProblem, g: Array) -> Array:
    return (lax.stop_gradient(g) * problem.residual(g)).sum()


def _dual_by_axes(problem: GridProblem, g: Array) -> Array:
    return lax.stop_gradient(problem)._replace(axes=problem.axes).dual(g)


def _error(problem: GridProblem, step: Array) -> Array:
    """The largest L1 error of a plan's columns. Its rows are exact."""
    return jnp.abs(excess(masked_log(problem.b), step)).sum(-1).max()


class _State(NamedTuple):
    g: Array
    log_u: Array
    epsilon: Array
    error: Array
    iterations: Array
    done: Array
    history: History  # of the sweeps at this ε
    dual: Array  # before the last step
    plain_g: Array  # where that step would have led without acceleration


def _coarse_then_fine(problem: GridProblem, tol: Array, max_iters: int) -> tuple[Array, Array, Array]:
    """The potentials g, their error, and the sweeps spent on both grids."""
    typical_cost = jnp.stack([jnp.ptp(x) ** 2 for x in problem.axes]).sum() / 6
    g, epsilon = jnp.zeros_like(problem.b), initial_epsilon(typical_cost, problem.epsilon)
    iterations = jnp.zeros_like(tol, jnp.int32)
    if max(map(len, problem.axes)) >= _FEWEST_BINS and max_iters > 1:
        coarse = _coarsened(problem)
        coarse_tol = jnp.where(coarse.epsilon > problem.epsilon, _EARLY_TOL, jnp.maximum(0.3 * tol, 1e-4))
        first_epsilon = jnp.maximum(epsilon, coarse.epsilon)
        end = _sweeps(coarse, jnp.zeros_like(coarse.b), first_epsilon, iterations, coarse_tol, max_iters // 2)
        g = jnp.where(problem.b > 0, -coarse.epsilon * coarse.convolved(end.log_u, problem.axes), 0)
        epsilon, iterations = coarse.epsilon, end.iterations
    end = _sweeps(problem, g, epsilon, iterations, tol, max_iters)
    return end.g, end.error, end.iterations


def _coarsened(problem: GridProblem) -> GridProblem:
    """Splits each bin's mass between its neighbours on a coarser grid, in the shares that keep its mean.

    ε is raised, if need be, to the coarse grid's squared spacing.
    """
    axes, epsilon = [], problem.epsilon
    masses = problem.b if problem.a is None else jnp.concatenate([problem.b, problem.a[None]])
    masses = masses.reshape(len(masses), *map(len, problem.axes))
    for index, x in enumerate(problem.axes, 1):
        if len(x) < _FEWEST_BINS:
            axes.append(x)
            continue
        nodes, spacing = jnp.linspace(x.min(), x.max(), len(x) // _COARSENING, retstep=True)
        shares = jnp.maximum(1 - safe_divide(jnp.abs(x[:, None] - nodes), spacing), 0)
        shares /= shares.sum(-1, keepdims=True)
        masses = jnp.moveaxis(jnp.tensordot(masses, shares, (index, 0), precision=PRECISION), -1, index)
        axes.append(nodes)
        epsilon = jnp.maximum(epsilon, spacing**2)
    masses = masses.reshape(len(masses), -1)
    a = None if problem.a is None else masses[-1]
    return GridProblem(tuple(axes), a, masses[: len(problem.b)], problem.weights, epsilon)


def _sweeps(problem: GridProblem, g: Array, epsilon: Array, spent: Array, tol: Array, limit: int) -> _State:
    """Sweeps in the log domain from ``g``, and lowers ``epsilon`` in stages to the problem's."""
    target, patience = (
        problem.epsilon,
        limit // 4 * 3,
    )  # the last quarter of the sweeps is kept for the target
    metric = jnp.sqrt(problem.weights[:, None] * problem.b)

    def sweep(state: _State) -> _State:
        g, epsilon, stage = state.g, state.epsilon, problem._replace(epsilon=state.epsilon)
        rows = stage.rows(stage.log_v(g))
        step = jnp.where(problem.b > 0, -g / epsilon - stage.convolved(rows.log_u), 0)
        error, dual, iterations = _error(problem, step), stage.dual(g, rows.log_sums), state.iterations + 1
        done = ((epsilon <= target) & (error <= tol)) | (iterations >= limit)

        # A plain sweep always raises the dual. An accelerated one that lowered it is taken back.
        rounding = 8 * jnp.finfo(g.dtype).eps * (epsilon + (metric**2 * jnp.abs(g)).sum())
        failed = (state.history.length > 1) & ~(dual >= state.dual - rounding)
        plain_g = jnp.where(failed, state.plain_g, g + epsilon * step)
        history = state.history.add(plain_g, jnp.where(failed, 0, metric * step))
        cooled = jnp.where(epsilon < 1.001 * COOLING * target, target, epsilon / COOLING)
        cooled = jnp.where(error <= jnp.maximum(tol, _EARLY_TOL), cooled, epsilon)
        cooled = jnp.where(iterations >= patience, target, cooled)
        afresh = failed | (cooled < epsilon)
        moved = jnp.where(afresh, plain_g, history.extrapolated().reshape(g.shape))
        history = history._replace(length=jnp.where(afresh, 0, history.length))
        done |= ~failed & jnp.isnan(error)
        return _State(
            jnp.where(done, g, moved), rows.log_u, cooled, error, iterations, done, history, dual, plain_g
        )

    epsilon, zero, empty = (
        jnp.where(spent >= patience, target, epsilon),
        jnp.zeros_like(tol),
        problem.b.sum() == 0,
    )
    start = _State(g, g, epsilon, zero, spent, empty, History.empty(g), zero, g)
    return lax.while_loop(lambda state: ~state.done, sweep, start)

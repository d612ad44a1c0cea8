"""The loop for any geometry: accelerated sweeps in the log domain, while ε falls in stages.

The potentials are smooth on the scale √ε. While that spans several points, a coarser geometry finds them
nearly as well, so the first stages run on one where there is one (as in Schmitzer 2019).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.logarithms import masked_log, safe_log
from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.core.results import recorded
from jtemporal.ot.entropic.acceleration import Acceleration
from jtemporal.ot.entropic.annealing import COOLING, initial_epsilon
from jtemporal.ot.entropic.transport import Sweep, Transport
from jtemporal.ot.geometry.base import EARLY_TOL, Coarser

_MAX_SYMMETRIC_SWEEPS = 40  # each more than halves the error


class Progress(NamedTuple):
    iterations: Array
    error: Array  # the largest L1 distance from a plan's columns to their next update. Its rows are exact
    history: Array | None


class Found(NamedTuple):
    problem: Transport  # whose kernel has absorbed some of the potentials
    g: Array
    sweep: Sweep
    progress: Progress


def search(
    problem: Transport, init: Array | None, progress: Progress, tol: Array, limit: int, again: bool = True
) -> Found:
    """Solves a problem whose kernel is quick. From ``init`` it skips the stages."""
    kernel = problem.kernel
    epsilon = initial_epsilon(kernel.scale, problem.epsilon) if init is None else problem.epsilon
    start = None if init is None else Potential.of(init)
    if init is None and again and limit > 1 and (coarser := problem.coarser()):
        start, epsilon, progress = _from_coarser(problem, coarser, progress, tol, limit // 2)
    kernel, g = kernel.started(start)
    g = jnp.where(problem.real, g, 0)
    return _sweeps(problem._replace(kernel=kernel), g, epsilon, progress, tol, limit)


def _from_coarser(
    problem: Transport, coarser: Coarser, progress: Progress, tol: Array, limit: int
) -> tuple[Potential, Array, Progress]:
    """The potential to start from, and the ε that it is for."""
    rows = problem.rows._replace(weights=coarser.pool_rows(problem.rows.weights))
    columns = problem.columns._replace(weights=coarser.pool_columns(problem.columns.weights))
    epsilon = jnp.maximum(problem.epsilon, coarser.epsilon)
    # Near the target ε, the slowest errors are cheaper to remove here than on the given points.
    rough = jnp.where(epsilon > 2 * problem.epsilon, EARLY_TOL, jnp.maximum(3 * tol, 1e-4))
    tol = jnp.where(epsilon > problem.epsilon, rough, jnp.maximum(0.3 * tol, 1e-4))
    end = search(Transport(coarser.kernel, rows, columns, epsilon), None, progress, tol, limit, coarser.again)
    log_sums, offset = (
        coarser.bridge.log_sums(end.problem.log_u(end.sweep), epsilon),
        coarser.bridge.offsets[0],
    )
    g = problem._replace(epsilon=epsilon).best_g(log_sums, offset)
    return Potential(jnp.zeros_like(g) + offset, g), epsilon, end.progress


class _State(NamedTuple):
    found: Found
    done: Array
    acceleration: Acceleration


def _sweeps(
    problem: Transport, g: Array, epsilon: Array, progress: Progress, tol: Array, limit: int
) -> Found:
    target = problem.epsilon
    patience = limit // 4 * 3  # the last quarter of the sweeps is kept for the target

    def advance(state: _State) -> _State:
        stage, g, _, last = state.found
        epsilon, sweep = stage.epsilon, stage.sweep(g)
        step, best = stage.step(g, sweep)
        error = column_error(sweep, best) + stage.kernel.skipped
        progress = counted(last, 1, error)
        terms, masses = jnp.stack(stage.dual_terms(g, sweep.s)), stage.shares[..., None] * best
        size = epsilon + jnp.abs(terms).sum() + (masses * jnp.abs(g)).sum()
        noise = 8 * jnp.finfo(g.dtype).eps * size + stage.kernel.skipped * epsilon
        acceleration, moved = state.acceleration.advanced(g, step, epsilon, masses, terms.sum(), noise)
        done = (
            ((epsilon <= target) & (error <= tol)) | (progress.iterations >= limit) | jnp.isnan(moved).any()
        )

        early_tol = jnp.where(epsilon > 20 * target, stage.kernel.early_tol(tol), EARLY_TOL)
        cooled = jnp.where(epsilon < 1.001 * COOLING * target, target, epsilon / COOLING)
        cooled = jnp.where(error <= jnp.maximum(0.5 * tol, early_tol), cooled, epsilon)
        cooled = jnp.where(done, epsilon, jnp.where(progress.iterations >= patience, target, cooled))
        g = jnp.where(done, g, jnp.where(cooled < epsilon, acceleration.plain, moved))
        kernel, g = stage.kernel.absorbed(cooled < epsilon, sweep.s, g)
        found = Found(stage._replace(kernel=kernel, epsilon=cooled), g, sweep, progress)
        return _State(found, done, acceleration.restarted(cooled < epsilon))

    zero = jnp.zeros_like(tol)
    blank = jax.tree.map(lambda x: zero + jnp.zeros(x.shape, x.dtype), jax.eval_shape(problem.sweep, g))
    blank = blank._replace(log_rows=masked_log(blank.log_rows), log_columns=masked_log(blank.log_columns))
    stage = problem._replace(epsilon=jnp.where(progress.iterations >= patience, target, epsilon))
    start = _State(Found(stage, g, blank, progress), ~problem.real.any(), Acceleration.at(g))
    end = lax.while_loop(lambda state: ~state.done, advance, start).found
    return end._replace(problem=end.problem._replace(epsilon=target))


def column_error(sweep: Sweep, best: Array) -> Array:
    return lax.stop_gradient(jnp.abs(sweep.columns - best).sum(-1).max())


def counted(progress: Progress, sweeps: Any, error: Array) -> Progress:
    count = progress.iterations
    return Progress(count + sweeps, error, recorded(progress.history, count, count + sweeps, error))


def symmetric_start(problem: Transport, tol: Array) -> Array:
    """The potential from a cloud to itself, by averaging g with f (Feydy et al. 2019), offsets included.

    That takes a few passes at any ε, where alternating updates can take hundreds.
    """
    kernel, g = problem.kernel.started(None)
    problem, (p, q), epsilon = problem._replace(kernel=kernel), kernel.offsets, problem.epsilon

    def advance(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        count, g, _ = state
        half, weights = problem.fitted_rows(g), problem.rows.weights
        f = half.s + epsilon * (half.log_rows - safe_log(weights)) + (p - q)
        step = jnp.where(problem.real, f - g - inner(half.rows, f - g), 0)
        # Half a step is exact for points far apart. Later, longer steps suit the slowest errors better.
        return (
            count + 1,
            g + jnp.where(count == 0, 0.5, 0.6) * step,
            0.4 * inner(half.rows, jnp.abs(step)) / epsilon,
        )

    def unfinished(state: tuple[Array, Array, Array]) -> Array:
        count, _, expected_error = state
        return (expected_error > tol) & (count < _MAX_SYMMETRIC_SWEEPS)

    _, g, _ = lax.while_loop(unfinished, advance, (jnp.zeros_like(tol, jnp.int32), g, 0 * tol + jnp.inf))
    return g + q


def unrolled(problem: Transport, init: Array | None, progress: Progress, sweeps: int) -> Found:
    """Plain sweeps, which autodiff can follow."""
    started, g = lax.stop_gradient(problem.kernel).started(None if init is None else Potential.of(init))
    problem = problem._replace(kernel=problem.kernel.like(started))

    def measured(g: Array) -> tuple[Array, Sweep, Array]:
        sweep = problem.sweep(g)
        step, best = problem.step(g, sweep)
        return step, sweep, column_error(sweep, best)

    g, errors = unroll(measured, jnp.where(problem.real, g, 0), problem.epsilon, sweeps)
    (_, sweep, error), history = measured(g), None if progress.history is None else errors
    return Found(problem, g, sweep, Progress(progress.iterations + sweeps, error, history))


def unroll(
    measured: Callable[[Array], tuple[Array, Any, Array]], x: Array, epsilon: Array, steps: int
) -> tuple[Array, Array]:
    """The last x and each step's error. ``measured`` gives first what x over ε gains, and last its error."""

    @jax.checkpoint
    def advance(x: Array, _: None) -> tuple[Array, Array]:
        step, _rest, error = measured(x)
        return x + epsilon * step, error

    return lax.scan(advance, x, length=steps)

"""The debiased barycenter (Janati, Cuturi and Gramfort 2020), which minimises Σ w OT(p, b) − ½ OT(p, p).

It is the plain barycenter times a factor d, for which diag(d) K diag(d) is the plan from p to itself. The
*state* stacks the k plans' potentials, and ε log d less the columns' offsets.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff import semidual
from jtemporal.ot.core.linalg import inner, vecmat
from jtemporal.ot.core.logarithms import LOG_ZERO
from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.core.problem import Options
from jtemporal.ot.entropic import optimum
from jtemporal.ot.entropic.acceleration import Acceleration
from jtemporal.ot.entropic.log_domain import Progress, column_error, counted, unroll
from jtemporal.ot.entropic.optimum import Optimum
from jtemporal.ot.entropic.transport import Transport
from jtemporal.ot.nonconvex.roots import as_root


def solve(problem: Transport, init: Any, tol: Array, options: Options, search: optimum.Search) -> Optimum:
    """The kernel's columns must be all of its rows. Unless unrolled, it starts from the plain barycenter."""
    fixed = lax.stop_gradient(problem)
    if options.gradient == "unrolled":
        kernel, g = fixed.kernel.started(None if init is None else Potential.of(init))
        problem = problem._replace(kernel=problem.kernel.like(kernel))
        state, errors = unroll(
            partial(_step, problem), _first_state(problem, g), problem.epsilon, options.max_iters
        )
        sweeps = jnp.full_like(errors[-1], options.max_iters, jnp.int32)
        progress = Progress(sweeps, errors[-1], errors if options.history else None)
    else:
        rough = optimum.solve(fixed, init, 30 * tol, options._replace(gradient="envelope"), search)
        problem = problem._replace(kernel=problem.kernel.like(rough.problem.kernel))
        fixed, rough = lax.stop_gradient((problem, rough))
        # Undoing a blur magnifies errors, so the sweeps go on to a tenth of ``tol``, as far as float32 can.
        tol = jnp.minimum(tol, jnp.maximum(tol / 10, 2e-5))
        quick = fixed._replace(kernel=fixed.kernel.quick(tol))
        state, progress = _steps(quick, _first_state(fixed, rough.reduced_g), rough.progress, tol, options)
    if options.gradient == "implicit":
        state = as_root(_residual, problem, state, ())

    found, g = _with_factor(fixed if options.gradient == "envelope" else problem, state), state[:-1]
    cost, value = optimum.differentiable_cost(found, g, held=False), _value(problem, state)
    if options.gradient == "envelope":
        cost = semidual.as_optimal_value(optimum.dual_by_costs, _with_factor(problem, state), g, cost)
    if options.gradient != "unrolled":
        value = semidual.as_optimal_value(_value, problem, state, value)
    return Optimum(found, g, found.sweep(g), cost, value, progress)


def _first_state(problem: Transport, g: Array) -> Array:
    """With d = 1."""
    g = jnp.where(problem.real, g, 0)
    return jnp.concatenate([g, (0 * g[0] - problem.kernel.offsets[1])[None]])


def _with_factor(problem: Transport, state: Array) -> Transport:
    return problem._replace(rows=problem.rows._replace(bias=-(state[-1] + problem.kernel.offsets[1])))  # type: ignore[call-arg]


def _log_factor(problem: Transport, state: Array) -> Array:
    return jnp.where(problem.rows.weights > 0, state[-1] / problem.epsilon, LOG_ZERO)


def _value(problem: Transport, state: Array) -> Array:
    """A saddle function, which the potentials raise and d lowers."""
    log_d, (p, q), epsilon = _log_factor(problem, state), problem.kernel.offsets, problem.epsilon
    own = jax.nn.logsumexp(log_d + (q - p) / epsilon + problem.kernel.log_sums(log_d, epsilon))
    return _with_factor(problem, state).dual(state[:-1]) + jnp.where(problem.real.any(), epsilon / 2 * own, 0)


def _step(problem: Transport, state: Array) -> tuple[Array, Array, Array]:
    """What the state over ε gains, the mass of each of its entries, and the largest marginal error."""
    biased, epsilon = _with_factor(problem, state), problem.epsilon
    sweep = biased.sweep(state[:-1])
    steps, best = biased.step(state[:-1], sweep)
    gap = -vecmat(problem.shares, sweep.s) / epsilon - problem.kernel.log_sums(
        _log_factor(problem, state), epsilon
    )
    gap = jnp.where(problem.rows.weights > 0, gap, 0)
    gap = jnp.where(problem.rows.weights > 0, gap - inner(sweep.rows, gap), 0)
    error = jnp.maximum(column_error(sweep, best), inner(sweep.rows, jnp.abs(gap)))
    masses = jnp.concatenate([problem.shares[:, None] * best, sweep.rows[None]])
    return jnp.concatenate([steps, gap[None] / 2]), masses, lax.stop_gradient(error)


def _residual(problem: Transport, state: Array) -> Array:
    """Where d has gone to zero its step has not, so this is d times the step. It also fixes the constants."""
    step, masses, _ = _step(problem, state)
    change, masses = (state - lax.stop_gradient(state)) / problem.epsilon, lax.stop_gradient(masses)
    return jnp.where(
        masses > 0, step.at[-1].multiply(jnp.exp(change[-1])) - inner(masses, change)[:, None], change
    )


def _steps(
    problem: Transport, state: Array, progress: Progress, tol: Array, options: Options
) -> tuple[Array, Progress]:
    def advance(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        _, state, acceleration, progress = carry
        step, masses, error = _step(problem, state)
        # Nothing here rises steadily, so an extrapolation has failed if it more than doubles the error.
        acceleration, moved = acceleration.advanced(state, step, problem.epsilon, masses, -error, error / 2)
        return state, moved, acceleration, counted(progress, 1, error)

    def unfinished(carry: tuple[Any, ...]) -> Array:
        return (carry[3].error > tol) & (carry[3].iterations < options.max_iters)

    start = (
        state,
        state,
        Acceleration.at(state),
        progress._replace(error=jnp.where(problem.real.any(), jnp.inf, 0 * tol)),
    )
    state, _, _, progress = lax.while_loop(unfinished, advance, start)
    return state, progress

"""The barycenter of histograms, on a fixed support."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot import problem as problems
from jtemporal.ot import semidual
from jtemporal.ot.linalg import divide, inner, matmul, matvec, select, vecmat
from jtemporal.ot.logdomain import NOTHING, log_or_nothing, log_weights
from jtemporal.ot.problem import Fault, Gradient
from jtemporal.ot.scaling import fit, overshot, retuned

_SWEEPS_BETWEEN_CHECKS = 5
_NEGLIGIBLE = 1e-20  # of a histogram's mass; such a bin counts as empty


class Barycenter(NamedTuple):
    """Every field leads with the batch dimensions.

    Attributes:
        histogram: ``[..., n]``, the barycenter.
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
    epsilon: ArrayLike = 0.05,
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
    result, fault = _barycenter(
        *problems.as_arrays(cost, histograms, weights), epsilon, tol, max_iters, gradient
    )
    problems.raise_if_known(fault, "epsilon", "the histograms have unequal total mass")
    return result


class _Problem(NamedTuple):
    """One problem of mass 1."""

    cost: Array
    histograms: Array
    weights: Array
    epsilon: Array

    @property
    def log_kernel(self) -> Array:
        allowed = jnp.isfinite(self.cost)
        return jnp.where(allowed, -jnp.where(allowed, self.cost, 0) / self.epsilon, NOTHING)

    def rows(self, g: Array) -> tuple[Array, Array]:
        """Each plan's logits ``[k, n, m]``, and the log of its row sums before they are scaled."""
        logits = self.log_kernel + (g / self.epsilon + log_or_nothing(self.histograms))[:, None, :]
        return logits, jax.nn.logsumexp(logits, -1)

    def log_plans(self, g: Array) -> Array:
        logits, sums = self.rows(g)
        return logits + (jax.nn.log_softmax(vecmat(self.weights, sums)) - sums)[..., None]

    def plans(self, g: Array) -> Array:
        return jnp.where(self.histograms[:, None, :] > 0, jnp.exp(jnp.minimum(self.log_plans(g), 1)), 0)

    def excess(self, g: Array) -> Array:
        return self.weights[:, None] * (self.plans(g).sum(-2) - self.histograms)

    def dual(self, g: Array) -> Array:
        gain = inner(self.histograms, g + self.epsilon * log_weights(self.histograms))
        return inner(self.weights, gain) - self.epsilon * jax.nn.logsumexp(
            vecmat(self.weights, self.rows(g)[1])
        )

    def sweep(self, g: Array) -> Array:
        """Plain, in the log domain."""
        step = log_weights(self.histograms) - jax.nn.logsumexp(self.log_plans(g), -2)
        return jnp.where(self.histograms > 0, g + self.epsilon * step, 0)


@functools.partial(jax.jit, static_argnames=("max_iters", "gradient"))
def _barycenter(
    cost: Array,
    histograms: Array,
    weights: Array | None,
    epsilon: Array,
    tol: Array,
    max_iters: int,
    gradient: str,
) -> tuple[Barycenter, Array]:
    if min(cost.ndim, histograms.ndim) < 2 or cost.shape[-1] != histograms.shape[-1]:
        shapes = f"{cost.shape} and {histograms.shape}"
        raise ValueError(f"cost and histograms must have shapes [..., n, m] and [..., k, m], not {shapes}")
    dtype, tolerance = problems.working_type(cost, histograms, weights), problems.mass_tolerance(histograms)
    weights, epsilon = (
        problems.given_or_uniform("weights", weights, histograms.shape[-2], dtype),
        jnp.asarray(epsilon, dtype),
    )
    zero = problems.batch_zeros(dtype, cost[..., 0, 0], histograms[..., 0, 0], weights[..., 0], epsilon)
    histograms = jnp.where(weights[..., None] == 0, 0, histograms) + zero[..., None, None]
    flat, weights, epsilon, fault = problems.screened(
        histograms.reshape(*zero.shape, -1), weights + zero[..., None], epsilon + zero
    )
    histograms, weights = flat.reshape(histograms.shape), divide(weights, weights.sum(-1, keepdims=True))
    masses = histograms.sum(-1)
    mass = inner(weights, masses)
    unequal = ((weights > 0) & (jnp.abs(masses - mass[..., None]) > tolerance * mass[..., None])).any(-1)
    histograms = divide(histograms, masses[..., None])
    histograms = jnp.where(histograms > _NEGLIGIBLE, histograms, 0)

    used = (histograms > 0).any(-2)[..., None, :]
    cost = jnp.where(used, cost.astype(dtype), jnp.inf)
    stranded = (used & jnp.isposinf(cost)).all(-2).any(-1)
    faults = [unequal, fault > 0, ~(cost > -jnp.inf).all((-2, -1)), stranded]
    fault = jnp.select(faults, [Fault.SETTING, fault, Fault.COST, Fault.STRANDED])
    solvable = (fault == Fault.NONE) & (mass > 0)
    problem = _Problem(cost, histograms, weights, epsilon)
    problem = select(solvable, problem, jax.tree.map(jnp.zeros_like, problem)._replace(epsilon=epsilon))
    shift = lax.stop_gradient(problem.cost.min((-2, -1)))
    problem = problem._replace(cost=problem.cost - shift[..., None, None])

    solve = functools.partial(_one, max_iters=max_iters, gradient=gradient)
    p, moved, value, error, iterations = semidual.each_problem(solve, zero.shape, problem, zero + tol)
    mass = jnp.where(solvable, mass, 0)
    objective = mass * (value + shift + epsilon * log_weights(mass))
    held = lax.stop_gradient(mass) if gradient == "envelope" else mass
    result = Barycenter(
        held[..., None] * p, held * (moved + shift), objective, error, iterations, error <= tol
    )
    return problems.mark_faults(result, fault), fault


def _one(problem: _Problem, tol: Array, max_iters: int, gradient: str) -> tuple[Array, ...]:
    def outputs(problem: _Problem, g: Array) -> tuple[Array, Array]:
        plans = problem.weights[:, None, None] * problem.plans(g)
        mean_plan = (lax.stop_gradient(plans) if gradient == "envelope" else plans).sum(0)
        return mean_plan.sum(-1), problems.transport_cost(mean_plan, problem.cost)

    if gradient == "unrolled":
        sweep = jax.checkpoint(_Problem.sweep)
        g = lax.fori_loop(0, max_iters, lambda _, g: sweep(problem, g), jnp.zeros_like(problem.histograms))
        error = lax.stop_gradient(jnp.abs(problem.plans(g).sum(-2) - problem.histograms).sum(-1).max())
        return *outputs(problem, g), problem.dual(g), error, jnp.int32(max_iters)

    found = _solve(lax.stop_gradient(problem), tol, max_iters)
    g = found.g
    if gradient == "implicit":
        g = semidual.as_optimum(
            _Problem.excess, lambda p: p.weights[:, None] * p.histograms / p.epsilon, problem, g
        )
    p, cost = semidual.with_derivatives_of(outputs, (found.p, found.cost), problem, g)
    return (
        p,
        cost,
        semidual.as_optimal_value(_Problem.dual, problem, g, found.value),
        found.error,
        found.iterations,
    )


class _Found(NamedTuple):
    g: Array
    p: Array
    cost: Array
    value: Array
    error: Array
    momentum: Array
    iterations: Array


def _solve(problem: _Problem, tol: Array, max_iters: int) -> _Found:
    """On one kernel that all plans share for as long as floats allow, and then on a kernel for each."""
    b, zero = problem.histograms, jnp.zeros_like(tol)
    empty = b.sum() == 0
    start = _Found(
        0 * b,
        0 * problem.log_kernel[:, 0],
        zero,
        zero,
        jnp.where(empty, zero, jnp.inf),
        zero + 0.3,
        jnp.int32(0),
    )

    def unfinished(found: _Found) -> Array:
        return (found.error > tol) & (found.iterations < max_iters)

    def absorbed(found: _Found) -> _Found:
        g = problem.sweep(found.g)  # gains ground even if the kernel then fails at once
        logits, sums = problem.rows(g)
        found = found._replace(g=g, iterations=found.iterations + 1)
        return _scaled(
            problem, jnp.exp(logits - sums[..., None]), sums, (b > 0).astype(b.dtype), found, tol, max_iters
        )

    top = problem.log_kernel.max(-1)
    shared = _scaled(
        problem, jnp.exp(problem.log_kernel - top[:, None]), top[None, :], b, start, tol, max_iters
    )
    return lax.while_loop(unfinished, absorbed, select(empty, start, shared))


def _scaled(
    problem: _Problem,
    kernel: Array,
    row_logs: Array,
    first_v: Array,
    found: _Found,
    tol: Array,
    max_iters: int,
) -> _Found:
    """Sweeps on ``kernel``, ``[n, m]`` or ``[k, n, m]``, whose rows were divided by exp(``row_logs``)."""
    b, weights = problem.histograms, problem.weights
    real, shared = (weights > 0)[:, None], kernel.ndim == 2
    open_rows = (jnp.where(real, row_logs, 0) > NOTHING / 2).all(0)

    def to_rows(v: Array, kernel: Array = kernel) -> Array:
        return matmul(v, kernel.T) if shared else matvec(kernel, v)

    def to_columns(u: Array) -> Array:
        return matmul(u, kernel) if shared else vecmat(u, kernel)

    def fitted(v: Array) -> tuple[Array, Array, Array]:
        sums = to_rows(v)
        log_p = vecmat(weights, jnp.where(real, jnp.log(sums + 1e-37) + row_logs, 0))
        # Entries of the kernel that underflowed must not have mattered.
        sound = (~real | ~open_rows | (sums > 1e-32 * v.sum(-1, keepdims=True) + 1e-33)).all()
        return jnp.where(real, fit(jax.nn.softmax(log_p), sums), 0), log_p, sound

    def checked(v: Array) -> tuple[Array, Array, Array]:
        u, log_p, sound = fitted(v)
        sound &= (u.max(-1) * v.max(-1) < 1e30).all() & (u < 1e16).all() & (v < 1e16).all()
        return u, log_p, jnp.where(sound, jnp.abs(v * to_columns(u) - b).sum(-1).max(), jnp.inf)

    State = tuple[Array, Array, Array, Array, Array, Array, Array]

    def block(state: State) -> State:
        u, v, kept_v, last_error, momentum, iterations, _ = state
        sweeps = jnp.minimum(_SWEEPS_BETWEEN_CHECKS, max_iters - iterations)

        def sweep(_: int, scalings: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            u, v, _ = scalings
            u = overshot(u, fitted(v)[0], momentum)
            exact = fit(b, to_columns(u))
            return u, overshot(v, exact, momentum), exact

        u, v, settled = lax.fori_loop(0, sweeps, sweep, (u, v, v))
        error = checked(settled)[2]
        momentum = retuned(momentum, last_error, error, _SWEEPS_BETWEEN_CHECKS)
        sound, iterations = error < jnp.inf, iterations + sweeps
        kept_v, error = select(sound, (settled, error), (kept_v, last_error))
        return u, v, kept_v, error, momentum, iterations, sound & (error > tol) & (iterations < max_iters)

    running = (found.iterations < max_iters) & (b.sum() > 0)
    start = (
        fitted(first_v)[0],
        first_v,
        first_v,
        found.error + jnp.inf,
        found.momentum,
        found.iterations,
        running,
    )
    _, _, v, _, momentum, iterations, _ = lax.while_loop(lambda state: state[-1], block, start)
    u, log_p, error = checked(v)
    g = found.g + problem.epsilon * log_weights(divide(v, first_v))
    cost = inner(
        weights, inner(u, to_rows(v, kernel * jnp.where(jnp.isfinite(problem.cost), problem.cost, 0)))
    )
    gain = inner(weights, inner(b, g + problem.epsilon * log_weights(b)))
    value = gain - problem.epsilon * jax.nn.logsumexp(log_p)
    return _Found(g, jax.nn.softmax(log_p), cost, value, error, momentum, iterations)

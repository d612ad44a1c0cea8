"""Iterative Bregman projections for a barycenter (Benamou et al. 2015), over-relaxed.

A sweep sets vₖ = bₖ / (Kᵀ uₖ) for each histogram bₖ, the barycenter p ∝ Πₖ (K vₖ) ** wₖ, and uₖ = p / (K vₖ).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, matmul, matvec, safe_divide, select, vecmat
from jtemporal.ot.core.logdomain import LOG_ZERO, masked_log, safe_log, xlogx
from jtemporal.ot.entropic.sweeps import optimal_momentum, over_relaxed

_SWEEPS_BETWEEN_CHECKS = 5
_TINY = 2e-38
_LOG_GAIN = 30.0  # a kernel is scaled by exp of this, so that fewer of its entries underflow


class BarycenterProblem(NamedTuple):
    """One problem of mass 1. Its methods take the histograms' potentials g, ``[k, m]``."""

    cost: Array
    histograms: Array
    weights: Array
    epsilon: Array

    @property
    def log_kernel(self) -> Array:
        allowed = jnp.isfinite(self.cost)
        return jnp.where(allowed, -jnp.where(allowed, self.cost, 0) / self.epsilon, LOG_ZERO)

    def rows(self, g: Array) -> tuple[Array, Array]:
        """Each plan's logits ``[k, n, m]``, and the log of its row sums before they are scaled."""
        logits = self.log_kernel + (g / self.epsilon + masked_log(self.histograms))[:, None, :]
        return logits, jax.nn.logsumexp(logits, -1)

    def log_plans(self, g: Array) -> Array:
        logits, sums = self.rows(g)
        return logits + (jax.nn.log_softmax(vecmat(self.weights, sums)) - sums)[..., None]

    def plans(self, g: Array) -> Array:
        return jnp.where(self.histograms[:, None, :] > 0, jnp.exp(jnp.minimum(self.log_plans(g), 1)), 0)

    def residual(self, g: Array) -> Array:
        """The error of each plan's column sums, times its weight. It is minus the gradient of ``dual``."""
        return self.weights[:, None] * (self.plans(g).sum(-2) - self.histograms)

    def regulariser(self, g: Array) -> Array:
        return self.epsilon * inner(self.weights, xlogx(self.plans(g)).sum((-2, -1)))

    def dual(self, g: Array) -> Array:
        gain = inner(self.histograms, g + self.epsilon * safe_log(self.histograms))
        linear = inner(self.weights, gain)
        _, sums = self.rows(g)
        return linear - self.epsilon * jax.nn.logsumexp(vecmat(self.weights, sums))

    def sweep(self, g: Array) -> Array:
        """One sweep in the log domain, without over-relaxation."""
        step = safe_log(self.histograms) - jax.nn.logsumexp(self.log_plans(g), -2)
        return jnp.where(self.histograms > 0, g + self.epsilon * step, 0)


class BregmanState(NamedTuple):
    g: Array
    p: Array  # the barycenter
    cost: Array
    value: Array  # the dual objective
    error: Array
    momentum: Array
    iterations: Array


def solve(problem: BarycenterProblem, tol: Array, max_iters: int) -> BregmanState:
    """Sweeps on one kernel for all plans. If that leaves the floats' range, each plan gets its own kernel."""
    b, zero, log_kernel = problem.histograms, jnp.zeros_like(tol), problem.log_kernel
    empty, row_logs = b.sum() == 0, log_kernel.max(-1) - _LOG_GAIN
    # The wider the range of the kernel's entries, the more over-relaxation helps from the start.
    sharpness = jnp.where(log_kernel[0] > LOG_ZERO, log_kernel[0].max() - log_kernel[0], 0).mean()
    momentum = jnp.minimum(jnp.log1p(sharpness) / 5, 0.7)
    start = BregmanState(
        0 * b, 0 * row_logs, zero, zero, jnp.where(empty, zero, jnp.inf), momentum, jnp.int32(0)
    )

    def unfinished(current: BregmanState) -> Array:
        return (current.error > tol) & (current.iterations < max_iters)

    def on_own_kernels(current: BregmanState) -> BregmanState:
        g = problem.sweep(current.g)  # makes progress even if the new kernels fail at once
        logits, sums = problem.rows(g)
        kernel, v = jnp.exp(logits - (sums - _LOG_GAIN)[..., None]), (b > 0).astype(b.dtype)
        current = current._replace(g=g, iterations=current.iterations + 1)
        return _sweeps(problem, kernel, sums - _LOG_GAIN, v, current, tol, max_iters)

    shared = _sweeps(
        problem, jnp.exp(log_kernel - row_logs[:, None]), row_logs[None], b, start, tol, max_iters
    )
    return lax.while_loop(unfinished, on_own_kernels, select(empty, start, shared))


class _RowUpdate(NamedTuple):
    u: Array
    log_p: Array  # the log of the barycenter, up to a constant


class _Carry(NamedTuple):
    u: Array
    v: Array
    best_v: Array  # the last v, without over-relaxation, whose error was finite
    error: Array
    momentum: Array
    iterations: Array
    running: Array


def _sweeps(
    problem: BarycenterProblem,
    kernel: Array,
    row_logs: Array,
    first_v: Array,
    current: BregmanState,
    tol: Array,
    max_iters: int,
) -> BregmanState:
    """Sweeps on ``kernel``, ``[n, m]`` or ``[k, n, m]``, whose rows were divided by exp(``row_logs``)."""
    b, weights = problem.histograms, problem.weights
    real, shared = (weights > 0)[:, None], kernel.ndim == 2
    transposed = kernel.mT  # a product with a stored transpose is the faster one

    def to_rows(v: Array) -> Array:
        return matmul(v, transposed) if shared else matvec(kernel, v)

    def to_columns(u: Array) -> Array:
        return matmul(u, kernel) if shared else vecmat(u, kernel)

    def row_update(v: Array) -> _RowUpdate:
        sums = to_rows(v) + _TINY
        log_p = vecmat(weights, jnp.where(real, jnp.log(sums) + row_logs, 0))
        return _RowUpdate(jnp.where(real, jax.nn.softmax(log_p) / sums, 0), log_p)

    def marginal_error(u: Array, v: Array) -> Array:
        """The largest of any plan. It is infinite if kernel entries that underflowed could matter."""
        error = jnp.abs(v * to_columns(u) - b).sum(-1).max()
        underflowed_mass = _TINY * (1 + u.sum(-1)) * (1 + v.sum(-1))
        return jnp.where(jnp.isfinite(error) & (underflowed_mass < 1e-6).all(), error, jnp.inf)

    def block(state: _Carry) -> _Carry:
        u, v, best_v, last_error, momentum, iterations, _ = state
        sweeps = jnp.minimum(_SWEEPS_BETWEEN_CHECKS, max_iters - iterations)

        def sweep(index: int, scalings: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            u, v, _ = scalings
            u = over_relaxed(u, row_update(v).u, momentum)
            exact = b / (to_columns(u) + _TINY)
            return u, over_relaxed(v, exact, momentum), exact

        u, v, exact_v = lax.fori_loop(0, sweeps, sweep, (u, v, v))
        error = marginal_error(row_update(exact_v).u, exact_v)
        momentum = optimal_momentum(momentum, last_error, error, _SWEEPS_BETWEEN_CHECKS)
        valid, iterations = error < jnp.inf, iterations + sweeps
        best_v, error = select(valid, (exact_v, error), (best_v, last_error))
        running = valid & (error > tol) & (iterations < max_iters)
        return _Carry(u, v, best_v, error, momentum, iterations, running)

    running = (current.iterations < max_iters) & (b.sum() > 0)
    u = row_update(first_v).u
    start = _Carry(
        u, first_v, first_v, current.error + jnp.inf, current.momentum, current.iterations, running
    )
    end = lax.while_loop(lambda state: state.running, block, start)
    v = end.best_v
    u, log_p = row_update(v)
    error = marginal_error(u, v)
    g = current.g + problem.epsilon * safe_log(safe_divide(v, first_v))
    weighted = kernel * jnp.where(jnp.isfinite(problem.cost), problem.cost, 0)
    cost = inner(weights, inner(matmul(u, weighted) if shared else vecmat(u, weighted), v))
    gain = inner(weights, inner(b, g + problem.epsilon * safe_log(b)))
    value = gain - problem.epsilon * jax.nn.logsumexp(log_p)
    return BregmanState(g, jax.nn.softmax(log_p), cost, value, error, end.momentum, end.iterations)

"""Iterative Bregman projections for a barycenter (Benamou et al. 2015), over-relaxed.

A sweep sets vₖ = bₖ / (Kᵀ uₖ) for each histogram bₖ, the barycenter p ∝ Πₖ (K vₖ) ** wₖ, and uₖ = p / (K vₖ).
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner, matmul, matvec, safe_divide, select, vecmat
from jtemporal.ot.core.logarithms import LOG_ZERO, masked_log, safe_log
from jtemporal.ot.core.potentials import finite_row_minima
from jtemporal.ot.core.problem import Options
from jtemporal.ot.entropic.log_domain import Found, Progress, counted
from jtemporal.ot.entropic.sweeps import optimal_momentum, over_relaxed
from jtemporal.ot.entropic.transport import Sweep, Transport

_SWEEPS_BETWEEN_CHECKS = 5
_TINY = 2e-38
_LOG_GAIN = 30.0  # a kernel is scaled by exp of this, so that fewer of its entries underflow


class _State(NamedTuple):
    g: Array
    sweep: Sweep
    cost: Array
    momentum: Array
    progress: Progress


def search(
    problem: Transport, init: Any, progress: Progress, tol: Array, options: Options
) -> tuple[Found, Array]:
    """Sweeps on one kernel for all plans. If that leaves the floats' range, each plan gets its own kernel."""
    b, zero, max_iters = problem.columns.weights, jnp.zeros_like(tol), options.max_iters
    log_kernel = problem.kernel.log_row(..., problem.epsilon)
    # The wider the range of the kernel's entries, the more over-relaxation helps from the start.
    sharpness = jnp.where(log_kernel[0] > LOG_ZERO, -log_kernel[0], 0).mean()
    momentum = jnp.minimum(jnp.log1p(sharpness) / 5, 0.7)
    g, empty = 0 * b if init is None else init, b.sum() == 0
    rows = 0 * problem.rows.weights
    blank = Sweep(0 * b[:, :1] + rows, rows + LOG_ZERO, masked_log(b))
    start = _State(g, blank, zero, momentum, progress._replace(error=jnp.where(empty, zero, jnp.inf)))

    def unfinished(current: _State) -> Array:
        return (current.progress.error > tol) & (current.progress.iterations < max_iters)

    def on_own_kernels(current: _State) -> _State:
        # One sweep in the log domain makes progress even if the new kernels fail at once.
        g = current.g + problem.epsilon * problem.step(current.g, problem.sweep(current.g))[0]
        logits = log_kernel + problem.log_v(g)[:, None]
        sums = jax.nn.logsumexp(logits, -1) - _LOG_GAIN
        kernel, v = jnp.exp(logits - sums[..., None]), (b > 0).astype(b.dtype)
        current = current._replace(g=g, progress=counted(current.progress, 1, current.progress.error))
        return _sweeps(problem, kernel, sums, v, current, tol, max_iters)

    top = g.max(-1, keepdims=True)
    row_logs, v = top / problem.epsilon - _LOG_GAIN, b * jnp.exp((g - top) / problem.epsilon)
    shared = _sweeps(problem, jnp.exp(log_kernel + _LOG_GAIN), row_logs, v, start, tol, max_iters)
    shared = select(empty, start, shared)
    # Outside a branch, XLA would store this loop's log kernel even if the loop never ran.
    end = where_needed(unfinished(shared), lambda: lax.while_loop(unfinished, on_own_kernels, shared), shared)
    return Found(problem, end.g, end.sweep, end.progress), end.cost


class _RowUpdate(NamedTuple):
    u: Array
    s: Array  # the soft minima
    log_p: Array


class _Checked(NamedTuple):
    """Column scalings without over-relaxation, and what measuring their error has computed."""

    v: Array
    rows: _RowUpdate
    columns: Array  # the plans' sums


class _Carry(NamedTuple):
    u: Array
    v: Array
    best: _Checked  # the last whose error was finite
    momentum: Array
    progress: Progress
    running: Array


def _sweeps(
    problem: Transport,
    kernel: Array,
    row_logs: Array,
    first_v: Array,
    current: _State,
    tol: Array,
    max_iters: int,
) -> _State:
    """Sweeps on ``kernel``, ``[n, m]`` or ``[k, n, m]``, whose rows were divided by exp(``row_logs``)."""
    b, weights, epsilon = problem.columns.weights, problem.shares, problem.epsilon
    offsets = problem.kernel.offsets[0]
    above_lowest = offsets - finite_row_minima(jnp.where(problem.rows.weights > 0, offsets, jnp.inf))
    real, shared = (weights > 0)[:, None], kernel.ndim == 2
    transposed = kernel.mT  # a product with a stored transpose is the faster one

    def to_rows(v: Array) -> Array:
        return matmul(v, transposed) if shared else matvec(kernel, v)

    def to_columns(u: Array) -> Array:
        return matmul(u, kernel) if shared else vecmat(u, kernel)

    def row_update(v: Array) -> _RowUpdate:
        sums = to_rows(v) + _TINY
        s = problem.soft_minima(jnp.log(sums) + row_logs)
        log_p = problem.rows.update(s, above_lowest, epsilon)
        return _RowUpdate(jnp.where(real, jnp.exp(log_p) / sums, 0), s, log_p)

    def checked(v: Array) -> _Checked:
        rows = row_update(v)
        return _Checked(v, rows, v * to_columns(rows.u))

    def marginal_error(found: _Checked) -> Array:
        """The largest of any plan. It is infinite if kernel entries that underflowed could matter."""
        error, u, v = jnp.abs(found.columns - b).sum(-1).max(), found.rows.u, found.v
        underflowed_mass = _TINY * (1 + u.sum(-1)) * (1 + v.sum(-1))
        return jnp.where(jnp.isfinite(error) & (underflowed_mass < 1e-6).all(), error, jnp.inf)

    def block(state: _Carry) -> _Carry:
        u, v, best, momentum, last, _ = state
        sweeps = jnp.minimum(_SWEEPS_BETWEEN_CHECKS, max_iters - last.iterations)

        def sweep(index: int, scalings: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            u, v, _ = scalings
            u = over_relaxed(u, row_update(v).u, momentum)
            exact = b / (to_columns(u) + _TINY)
            return u, over_relaxed(v, exact, momentum), exact

        u, v, exact_v = lax.fori_loop(0, sweeps, sweep, (u, v, v))
        error = marginal_error(found := checked(exact_v))
        momentum = optimal_momentum(momentum, last.error, error, _SWEEPS_BETWEEN_CHECKS)
        valid = error < jnp.inf
        progress = counted(last, sweeps, jnp.where(valid, error, last.error))
        running = valid & (error > tol) & (progress.iterations < max_iters)
        return _Carry(u, v, select(valid, found, best), momentum, progress, running)

    running, rows = (current.progress.iterations < max_iters) & (b.sum() > 0), row_update(first_v)
    unmeasured, first = _Checked(first_v, rows, b + jnp.inf), current.progress._replace(error=tol + jnp.inf)
    end = lax.while_loop(
        lambda state: state.running,
        block,
        _Carry(rows.u, first_v, unmeasured, current.momentum, first, running),
    )
    v, (u, s, log_p), columns = end.best
    g = current.g + epsilon * safe_log(safe_divide(v, first_v))
    reduced = problem.kernel.reduced  # type: ignore[attr-defined]
    weighted = kernel * jnp.where(reduced < jnp.inf, reduced, 0)
    cost = inner(weights, inner(matmul(u, weighted) if shared else vecmat(u, weighted), v))
    cost += inner(jnp.exp(log_p), offsets)
    sweep = Sweep(s, log_p, masked_log(jnp.where(columns < jnp.inf, columns, b)))
    return _State(g, sweep, cost, end.momentum, end.progress._replace(error=marginal_error(end.best)))

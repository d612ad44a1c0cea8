"""Sinkhorn's iteration u ← a / (K v), v ← b / (Kᵀ u) on a stored kernel K (Cuturi 2013), over-relaxed.

This is the hot loop. A sweep is two matrix-vector products. The error is checked once in a block of sweeps.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import joint_sum, matvec, select, vecmat
from jtemporal.ot.core.results import recorded
from jtemporal.ot.entropic.constraints import KLPenalty, UpperBound, exact_scaling
from jtemporal.ot.frontend.batching import CHUNK_ENTRIES, chunked_on_cpu, simd_padder

MAX_MOMENTUM = 0.98
MAX_SCALING = 1e10  # beyond this, kernel entries that underflowed could begin to matter
_TINY = 1e-37

Constraint = Array | KLPenalty | UpperBound  # on a marginal: fixed weights, a penalty or an upper bound


class Scaling(NamedTuple):
    """Column scalings ``v`` of a kernel K. With u = a / (K v), diag(u) K diag(v) has exact row sums."""

    v: Array
    kernel_v: Array
    error: Array  # bounds that plan's marginal error; infinite when the scalings have left the safe range
    momentum: Array  # ω − 1, for the over-relaxation factor ω
    iterations: Array
    history: Array | None = None


class Iterate(NamedTuple):
    """The scalings after a sweep, their products K v and Kᵀ u, and v and K v from before the sweep."""

    u: Array
    v: Array
    kernel_v: Array
    u_kernel: Array
    previous_v: Array
    previous_kernel_v: Array


class _Carry(NamedTuple):
    u: Array
    v: Array
    kernel_v: Array
    best: Scaling
    running: Array


def sinkhorn_update(constraint: Constraint, sums: Array) -> Array:
    """a / (K v), where ``sums`` is K v. It is finite even if K v underflows, and zero on padding."""
    if isinstance(constraint, KLPenalty | UpperBound):
        return exact_scaling(constraint, sums)
    return constraint / (sums + (1e-18 * constraint + _TINY))


@jax.jit
def scale_kernel(
    kernel: Array, a: Constraint, b: Constraint, start: Scaling, tol: Array, limit: Array
) -> Scaling:
    """Sweeps until the error is within ``tol``, ``iterations`` reaches ``limit``, or v is out of range.

    It begins at ``start.v``. A problem that is at its limit already keeps ``start``.
    """
    return chunked_on_cpu(_scale_aligned, kernel, a, b, start, tol, limit)


def _scale_aligned(
    kernel: Array, a: Constraint, b: Constraint, start: Scaling, tol: Array, limit: Array
) -> Scaling:
    (n, m), padded = kernel.shape[-2:], simd_padder(kernel)
    start = start._replace(v=padded(start.v), kernel_v=padded(start.kernel_v))
    a, b = jax.tree.map(lambda x: padded(x) if x.ndim > tol.ndim else x, (a, b))
    scaling = _scale_chunk(padded(kernel, 2), a, b, start, tol, limit)
    return scaling._replace(v=scaling.v[..., :m], kernel_v=scaling.kernel_v[..., :n])


@jax.jit
def _scale_chunk(
    kernel: Array, a: Constraint, b: Constraint, start: Scaling, tol: Array, limit: Array
) -> Scaling:
    block = 3 if kernel.shape[-2] * kernel.shape[-1] > CHUNK_ENTRIES else 5  # sweeps between two checks

    def run_block(state: _Carry) -> _Carry:
        u, v, kernel_v, last, running = state
        momentum = last.momentum[..., None]
        sweeps = jnp.clip(limit - last.iterations, 0, block)

        def sweep(index: Array, state: Iterate) -> Iterate:
            within_limit = (index < sweeps)[..., None]
            u = jnp.where(within_limit, _step(a, state.u, state.kernel_v, momentum), state.u)
            u_kernel = vecmat(u, kernel)
            v = jnp.where(within_limit, _step(b, state.v, u_kernel, momentum), state.v)
            return Iterate(u, v, matvec(kernel, v), u_kernel, state.v, state.kernel_v)

        # An inner loop without the convergence check is short enough for XLA to run it on one thread, with no
        # scheduling overhead.
        u, v, kernel_v, u_kernel, previous_v, previous_kernel_v = lax.fori_loop(
            0, block, sweep, Iterate(u, v, kernel_v, v, v, kernel_v)
        )

        # A weighted mean of the last two iterates undoes the over-relaxation. K v is linear in v, so this
        # needs no further product.
        mean_v = (v + momentum * previous_v) / (1 + momentum)
        mean_kernel_v = (kernel_v + momentum * previous_kernel_v) / (1 + momentum)
        column_errors = jnp.where(_in_range(u, v, b), residual(b, mean_v, u_kernel), jnp.inf)
        error = joint_sum(residual(a, u, mean_kernel_v), column_errors)
        momentum = optimal_momentum(last.momentum, last.error, error, block)
        if isinstance(b, UpperBound):  # the update has a kink, around which over-relaxation can cycle
            momentum = jnp.where(error > last.error, 0.8 * last.momentum, momentum)
        history = recorded(last.history, last.iterations, last.iterations + sweeps, error)
        best = Scaling(mean_v, mean_kernel_v, error, momentum, last.iterations + sweeps, history)
        best = select(running, best, last)
        running &= (error > tol) & (error < jnp.inf) & (best.iterations < limit)
        return _Carry(u, v, kernel_v, best, running)

    running = start.iterations < limit
    kernel_v = matvec(kernel, start.v)
    first = _Carry(sinkhorn_update(a, kernel_v), start.v, kernel_v, start, running)
    return lax.while_loop(lambda state: state.running.any(), run_block, first).best


def _step(constraint: Constraint, scaling: Array, sums: Array, momentum: Array) -> Array:
    """One over-relaxed update. For fixed weights it is rearranged, so that XLA fuses it into one kernel."""
    if isinstance(constraint, KLPenalty | UpperBound):
        return over_relaxed(scaling, sinkhorn_update(constraint, sums), momentum)
    sums += 1e-18 * constraint + _TINY
    marginal = scaling * sums
    return (
        constraint
        / sums
        * (1 + momentum * (constraint - marginal) / (jnp.maximum(constraint, marginal) + _TINY))
    )


def _in_range(u: Array, v: Array, b: Constraint) -> Array:
    if isinstance(b, KLPenalty | UpperBound):  # here a column's mass may go to zero
        return (v <= MAX_SCALING * b.weights) & (u < 1e15).all(-1, keepdims=True)
    return (v <= MAX_SCALING * b) & (MAX_SCALING * v + 1e-25 >= b)


def residual(constraint: Constraint, scaling: Array, sums: Array) -> Array:
    """How far an update would move each entry of the marginal."""
    target = (
        sinkhorn_update(constraint, sums) * sums
        if isinstance(constraint, KLPenalty | UpperBound)
        else constraint
    )
    return jnp.abs(scaling * sums - target)


def over_relaxed(scaling: Array, exact: Array, momentum: Array) -> Array:
    """Moves ``scaling`` to Sinkhorn's update ``exact``, and past it by ``momentum``.

    To first order this is the usual exact × (exact / scaling) ** momentum, but it computes no power. For any
    momentum below 1 it cannot lower the dual objective, however far from the optimum it starts.
    """
    larger = jnp.maximum(exact, scaling) + jnp.finfo(exact.dtype).tiny
    return exact * (1 + momentum * (exact - scaling) / larger)


def optimal_momentum(momentum: Array, last_error: Array, error: Array, sweeps: int) -> Array:
    """Young's optimal ω − 1, estimated from how far the error fell in ``sweeps`` at the present momentum.

    ω = 2 / (1 + √(1 − r)), where r is the convergence rate of plain Sinkhorn (Lehmann et al. 2021, Eq. 5).
    """
    rate = (error / last_error) ** (1 / sweeps)
    # ω must suit the slowest mode, and the error falls faster than that at first. So the rate is biased up.
    return jnp.where(jnp.isfinite(last_error + error), momentum_for_rate(momentum, rate**0.7), momentum)


def momentum_for_rate(momentum: Array, rate: Array, sqrt: Callable[[Array], Array] = jnp.sqrt) -> Array:
    """The next momentum, if at the present one the error falls by a factor of ``rate`` in a sweep."""
    rate = jnp.clip(rate, momentum + 1e-3, 1)
    plain_rate = (rate + momentum) ** 2 / (rate * (1 + momentum) ** 2)
    optimal = 2 / (1 + sqrt(jnp.maximum(1 - plain_rate, 0))) - 1
    # The estimate is never below the present momentum, so it is damped. The rise is limited too, so that one
    # slow block does not send it to the maximum.
    return jnp.clip(1 - 1.15 * (1 - optimal), 0, jnp.minimum(1 - 0.6 * (1 - momentum), MAX_MOMENTUM))

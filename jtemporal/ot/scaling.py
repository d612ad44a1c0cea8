"""The hot loop: over-relaxed scaling of a fixed kernel, at two matrix-vector products a sweep."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.batching import CHUNK_ENTRIES, aligner, chunked_on_cpu
from jtemporal.ot.linalg import inner, matvec, select, vecmat

MAX_MOMENTUM = 0.98
_MAX_SCALING = 1e10  # beyond this, kernel entries that underflowed could begin to matter
_TINY = 1e-37


class Scaling(NamedTuple):
    """Column scalings ``v`` of a kernel K. With u = a / (K v), diag(u) K diag(v) has exact row sums."""

    v: Array
    kernel_v: Array
    error: Array  # bounds that plan's marginal error; infinite when the scalings have left the safe range
    momentum: Array  # the over-relaxation factor, less one
    iterations: Array


class _Sweeps(NamedTuple):
    u: Array
    v: Array
    kernel_v: Array
    best: Scaling
    running: Array


def fit(weights: Array, sums: Array) -> Array:
    """``weights / sums``, bounded where the sums have underflowed and zero on padding."""
    return weights / (sums + (1e-18 * weights + _TINY))


@jax.jit
def scale(kernel: Array, a: Array, b: Array, start: Scaling, tol: Array, limit: Array) -> Scaling:
    """Sweeps until the error is within ``tol``, ``iterations`` reaches ``limit``, or v is out of range.

    It begins at ``start.v``. A problem that is at its limit already keeps ``start``.
    """
    return chunked_on_cpu(_scale_aligned, kernel, a, b, start, tol, limit)


def _scale_aligned(kernel: Array, a: Array, b: Array, start: Scaling, tol: Array, limit: Array) -> Scaling:
    (n, m), padded = kernel.shape[-2:], aligner(kernel)
    start = start._replace(v=padded(start.v), kernel_v=padded(start.kernel_v))
    scaling = _scale_together(padded(kernel, 2), padded(a), padded(b), start, tol, limit)
    return scaling._replace(v=scaling.v[..., :m], kernel_v=scaling.kernel_v[..., :n])


@jax.jit
def _scale_together(kernel: Array, a: Array, b: Array, start: Scaling, tol: Array, limit: Array) -> Scaling:
    block = 3 if kernel.shape[-2] * kernel.shape[-1] > CHUNK_ENTRIES else 5  # sweeps between two checks

    def run_block(state: _Sweeps) -> _Sweeps:
        u, v, kernel_v, last, running = state
        momentum = last.momentum[..., None]
        sweeps = jnp.clip(limit - last.iterations, 0, block)

        def sweep(
            index: Array | int, u: Array, v: Array, kernel_v: Array
        ) -> tuple[Array, Array, Array, Array]:
            live = (index < sweeps)[..., None]
            u = jnp.where(live, _relaxed(u, kernel_v, a, momentum), u)
            u_kernel = vecmat(u, kernel)
            v = jnp.where(live, _relaxed(v, u_kernel, b, momentum), v)
            return u, v, matvec(kernel, v), u_kernel

        # XLA runs a loop body this short on one thread, with none of the scheduling that the check costs.
        u, previous_v, previous_kernel_v = lax.fori_loop(
            0, block - 1, lambda index, carry: sweep(index, *carry)[:3], (u, v, kernel_v)
        )
        u, v, kernel_v, u_kernel = sweep(block - 1, u, previous_v, previous_kernel_v)

        # This mean takes the overshoot back out, and by linearity needs no further product.
        settled_v = (v + momentum * previous_v) / (1 + momentum)
        settled_kernel_v = (kernel_v + momentum * previous_kernel_v) / (1 + momentum)
        in_range = (v <= _MAX_SCALING * b) & (_MAX_SCALING * v + 1e-25 >= b)
        column_errors = jnp.where(in_range, jnp.abs(settled_v * u_kernel - b), jnp.inf)
        error = _total(jnp.abs(u * settled_kernel_v - a)) + _total(column_errors)
        retuned = _retuned(last.momentum, (error / last.error) ** (1 / block))
        momentum = jnp.where(jnp.isfinite(last.error + error), retuned, last.momentum)
        best = Scaling(settled_v, settled_kernel_v, error, momentum, last.iterations + sweeps)
        best = select(running, best, last)
        running &= (error > tol) & (error < jnp.inf) & (best.iterations < limit)
        return _Sweeps(u, v, kernel_v, best, running)

    running = start.iterations < limit
    kernel_v = matvec(kernel, start.v)
    first = _Sweeps(fit(a, kernel_v), start.v, kernel_v, start, running)
    return lax.while_loop(lambda state: state.running.any(), run_block, first).best


def _total(x: Array) -> Array:
    return inner(x, jnp.ones_like(x))


def _relaxed(scaling: Array, sums: Array, weights: Array, momentum: Array) -> Array:
    """Sinkhorn's update, overshot.

    To first order this is the usual (weights / marginal) ** momentum. It needs no power, and for any
    momentum below 1 it cannot lower the dual objective, however far from the optimum it starts.
    """
    marginal = scaling * sums
    return fit(weights, sums) * (
        1 + momentum * (weights - marginal) / (jnp.maximum(weights, marginal) + _TINY)
    )


def _retuned(momentum: Array, rate: Array) -> Array:
    """Young's optimal over-relaxation, given the rate at which the error fell under the present one."""
    # Early blocks fall faster than the slowest mode, which is the one to tune for.
    rate = jnp.clip(rate**0.7, momentum + 1e-3, 1)
    plain_rate = (rate + momentum) ** 2 / (rate * (1 + momentum) ** 2)
    optimal = 2 / (1 + jnp.sqrt(jnp.maximum(1 - plain_rate, 0))) - 1
    # The estimate can only rise, so it is shaded down; and one slow block must not send it to the limit.
    return jnp.clip(1 - 1.15 * (1 - optimal), 0, jnp.minimum(1 - 0.6 * (1 - momentum), MAX_MOMENTUM))

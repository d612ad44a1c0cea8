"""Sinkhorn's sweeps for many histograms on one cost: two matrix products with one kernel (Cuturi 2013).

The problems cannot absorb their potentials into a shared kernel, so their scalings use the whole range of the
floats. In float32 that suffices for potentials that span about 100 ε. Any other problem gets an infinite
error.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, matmul, safe_divide, select
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.potentials import PlanFactors, Potential, reduced_cost
from jtemporal.ot.core.problem import Problem, row_and_column_minima
from jtemporal.ot.entropic.sweeps import Iterate, Scaling, optimal_momentum, over_relaxed

_SWEEPS_BETWEEN_CHECKS = 5


class SharedKernel(NamedTuple):
    """exp(log_gain + (f + g − C) / ε), where f and g are the minima of C's rows and columns."""

    matrix: Array
    transposed: Array  # a product with a stored transpose is the faster one
    weighted: Array  # the matrix times (C − f − g) / ε, for the transport cost
    faulty: Array  # 1 where C is NaN or -inf; for some problems those entries are padding
    f: Array
    g: Array
    log_gain: Array
    epsilon: Array
    spread: Array  # the largest finite (C − f − g) / ε


class SharedPlans(NamedTuple):
    """Plans of mass 1, which are a b exp((f + g − C) / ε), with their marginals and costs."""

    factors: PlanFactors
    f: Array
    g: Array
    rows: Array
    columns: Array
    cost: Array
    iterations: Array
    error: Array  # a bound on the marginal error; infinite if the scalings left the floats' range


def build_kernel(problems: Problem) -> SharedKernel:
    """The kernel for a cost ``[n, m]`` and a flat batch of weights, at the batch's largest ε."""
    epsilon = jnp.where(problems.mass > 0, problems.regularisation, 0).max()
    epsilon = jnp.where(epsilon > 0, epsilon, 1)
    valid = problems.cost > -jnp.inf
    union = Problem(jnp.where(valid, problems.cost, jnp.inf), problems.a.max(0), problems.b.max(0), epsilon)
    f, g, _ = row_and_column_minima(union)
    reduced = reduced_cost(union, Potential.of(f), Potential.of(g))
    exponent = jnp.where(reduced / epsilon < jnp.inf, reduced / epsilon, 0)
    # Multiplying the kernel by exp(log_gain) keeps more of its smallest entries from underflowing, but costs
    # digits. A power of two makes log_gain × ε exact, so that ``PlanFactors`` rebuilds the same kernel.
    gain = 2.0 ** math.floor(math.log2(-math.log(_smallest_sum(epsilon)) / 2))
    log_gain = gain * (exponent.max() > gain).astype(epsilon.dtype)
    matrix = jnp.exp((log_gain * epsilon - reduced) * (1 / epsilon))
    faulty = (~valid).astype(matrix.dtype)
    return SharedKernel(matrix, matrix.T, matrix * exponent, faulty, f, g, log_gain, epsilon, exponent.max())


def solve(
    kernel: SharedKernel, a: Array, b: Array, epsilon: Array, g: Array | None, tol: Array, limit: Array
) -> SharedPlans:
    """Solves a flat batch of problems of mass 1, from the potentials ``g`` if there are any."""
    faulty = inner(matmul(jnp.sign(a), kernel.faulty), jnp.sign(b)) > 0
    # If ε dwarfs the costs, the kernel rounds to 1 and loses the potentials.
    applicable = ~faulty & (epsilon == kernel.epsilon) & (kernel.spread > 0.1)
    logs = jnp.zeros_like(b) if g is None else _centred_range((g - kernel.g) / kernel.epsilon, b)
    found = _sweeps(
        kernel, a, b, b * jnp.exp(logs - kernel.log_gain / 2), tol, jnp.where(applicable, limit, 0)
    )

    in_range = (found.error < jnp.inf)[:, None]
    v, kernel_v = jnp.where(in_range, found.v, 0), jnp.where(in_range, found.kernel_v, 0)
    u = safe_divide(a, kernel_v)
    u_kernel = matmul(u, kernel.matrix)
    rows, columns = u * matmul(v, kernel.transposed), v * u_kernel
    cost = inner(rows, kernel.f) + inner(columns, kernel.g)
    cost += kernel.epsilon * inner(matmul(u, kernel.weighted), v)
    # The scaling of a tiny weight can underflow, so its potential is taken from K v or Kᵀ u.
    row_logs = kernel.log_gain - safe_log(kernel_v)
    column_logs = jnp.where(v > 0, safe_log(safe_divide(v, b)), -safe_log(u_kernel))
    factors = PlanFactors(
        f=Potential.of(jnp.zeros_like(a) + kernel.f),
        g=Potential.of(jnp.zeros_like(b) + kernel.g),
        row_offset=jnp.zeros_like(a) + kernel.log_gain * kernel.epsilon,
        epsilon=jnp.zeros_like(epsilon) + kernel.epsilon,
        u=u,
        v=v,
    )
    f, g = kernel.f + kernel.epsilon * row_logs, kernel.g + kernel.epsilon * column_logs
    return SharedPlans(factors, f, g, rows, columns, cost, found.iterations, found.error)


class _Carry(NamedTuple):
    iterate: Iterate
    best: Scaling
    running: Array


def _sweeps(kernel: SharedKernel, a: Array, b: Array, v: Array, tol: Array, limit: Array) -> Scaling:
    tiny = jnp.finfo(a.dtype).tiny

    def block(carry: _Carry) -> _Carry:
        state, last, running = carry
        momentum = last.momentum[:, None]
        # All problems that still run have the same number of sweeps left.
        count = jnp.minimum(jnp.where(running, limit - last.iterations, 0).max(), _SWEEPS_BETWEEN_CHECKS)

        def sweep(_: int, state: Iterate) -> Iterate:
            u = over_relaxed(state.u, a / (state.kernel_v + tiny), momentum)
            u_kernel = matmul(u, kernel.matrix)
            v = over_relaxed(state.v, b / (u_kernel + tiny), momentum)
            return Iterate(u, v, matmul(v, kernel.transposed), u_kernel, state.v, state.kernel_v)

        state = _balanced(lax.fori_loop(0, count, sweep, state))
        # As in ``sweeps.py``, this mean of the last two iterates undoes the over-relaxation.
        v = (state.v + momentum * state.previous_v) / (1 + momentum)
        kernel_v = (state.kernel_v + momentum * state.previous_kernel_v) / (1 + momentum)
        error = jnp.abs(state.u * kernel_v - a).sum(-1) + jnp.abs(v * state.u_kernel - b).sum(-1)
        in_range = _precise(kernel, a, kernel_v, v) & _precise(kernel, b, state.u_kernel, state.u)
        error = jnp.where(in_range & (error < jnp.inf), error, jnp.inf)
        tuned = optimal_momentum(last.momentum, last.error, error, _SWEEPS_BETWEEN_CHECKS)
        best = select(running, Scaling(v, kernel_v, error, tuned, last.iterations + count), last)
        running &= (error > tol) & (error < jnp.inf) & (best.iterations < limit)
        # A finished problem is zeroed, so that it puts no NaN into the products.
        return _Carry(select(running, state, Iterate(*map(jnp.zeros_like, state))), best, running)

    zero, kernel_v = jnp.zeros_like(tol), matmul(v, kernel.transposed)
    # The wider the range of the kernel's entries, the more over-relaxation helps from the start.
    momentum = jnp.minimum(jnp.log1p(kernel.spread) / 10, 0.6)
    first = Scaling(v, kernel_v, zero + jnp.inf, zero + momentum, jnp.zeros_like(limit))
    state = Iterate(a / (kernel_v + tiny), v, kernel_v, v, v, kernel_v)
    return lax.while_loop(lambda carry: carry.running.any(), block, _Carry(state, first, limit > 0)).best


def _balanced(state: Iterate) -> Iterate:
    """Rescales to u s and v / s, which is the same plan. Equal sums keep both furthest from overflow."""
    shift = (jnp.sqrt(state.v.sum(-1)) / jnp.sqrt(state.u.sum(-1)))[:, None]
    shrunk = Iterate(*(x / shift for x in state))
    return shrunk._replace(u=state.u * shift, u_kernel=state.u_kernel * shift)


def _precise(kernel: SharedKernel, weights: Array, sums: Array, scaling: Array) -> Array:
    """Whether the terms that underflowed are too small to change ``sums`` by more than its rounding."""
    floor = _smallest_sum(sums) * (scaling.sum(-1, keepdims=True) + jnp.exp(kernel.log_gain))
    return ((weights == 0) | ((sums > floor) & (sums < 1 / _smallest_sum(sums)))).all(-1)


def _smallest_sum(like: Array) -> float:
    return float(jnp.finfo(like.dtype).tiny / jnp.finfo(like.dtype).eps)


def _centred_range(logs: Array, weights: Array) -> Array:
    """Shifts the logarithms so that their range is centred on zero."""
    real = weights > 0
    ends = jnp.where(real, logs, jnp.inf).min(-1) + jnp.where(real, logs, -jnp.inf).max(-1)
    return jnp.where(real, logs - ends[:, None] / 2, 0)

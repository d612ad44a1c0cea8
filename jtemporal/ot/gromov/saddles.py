"""Detects a saddle point of a quadratic in the plan plus ε times its entropy, and finds a descent direction.

Write a perturbation of the plan T as √T ⊙ w. In w, the entropy's Hessian is the identity. So a stationary T
is a saddle if −H / ε, for the quadratic's Hessian H, has an eigenvalue above 1 among the perturbations that
keep the marginals. That eigenvalue is also the factor by which a fixed-point step magnifies the perturbation.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.linear_systems import solve_marginal_system
from jtemporal.ot.core.linalg import matmul, matvec, outer_sum, safe_divide, select
from jtemporal.ot.core.problem import marginals

UNSTABLE = 1.02  # just above 1, the eigenvalue of a nearly continuous symmetry such as a ring's
_MIN_STEPS = 3
_MAX_STEPS = 40


class Escape(NamedTuple):
    eigenvalue: Array  # a lower bound on the largest one
    plan: Array  # perturbed along the eigenvector


class _Ascent(NamedTuple):
    vector: Array
    image: Array
    eigenvalue: Array
    running: Array
    steps: Array


def escape(plan: Array, minus_hessian: Callable[[Array], Array], noise: Array, active: Array) -> Escape:
    """Finds the top eigenvector by steepest ascent of the Rayleigh quotient, starting from ``noise``.

    ``minus_hessian`` multiplies by −H / ε.
    """
    root = jnp.sqrt(plan)

    def apply(vector: Array) -> Array:
        """Among the moves that keep the marginals. A rough projection takes sharp minima for saddles."""
        image = root * minus_hessian(root * vector)
        return image - root * outer_sum(*solve_marginal_system(plan, *marginals(root * image)))

    def step(state: _Ascent) -> _Ascent:
        # Step 0 only projects the noise, and step 1 goes to the result.
        residual = state.image - _as_matrix(state.eigenvalue) * state.vector
        residual_norm = jnp.sqrt(_dot(residual, residual))
        residual = safe_divide(residual, _as_matrix(residual_norm))
        image, steps = apply(residual), state.steps + 1
        turn = jnp.arctan2(2 * residual_norm, state.eigenvalue - _dot(residual, image))
        angle = _as_matrix(jnp.where(state.steps < 2, jnp.pi, turn) / 2)
        vector = jnp.where(state.steps > 0, jnp.cos(angle) * state.vector + jnp.sin(angle) * residual, 0)
        image = jnp.cos(angle) * state.image + jnp.sin(angle) * image
        eigenvalue = _dot(vector, image)
        # Stop early if the estimate is far below 1 and no longer rises fast.
        promising = eigenvalue + 4 * (eigenvalue - state.eigenvalue) > 0.9
        moving = _dot(image, image) > (1 + 1e-4) * eigenvalue**2
        running = ((steps < _MIN_STEPS) | promising) & moving & (steps < _MAX_STEPS)
        moved = select(
            state.running, (vector, image, eigenvalue), (state.vector, state.image, state.eigenvalue)
        )
        return _Ascent(*moved, state.running & running, steps)

    zeros = jnp.zeros_like(plan)
    start = _Ascent(zeros, noise, zeros[..., 0, 0], active, jnp.int32(0))
    top = lax.while_loop(lambda state: state.running.any(), step, start)
    relative = safe_divide(top.image, root)
    # Scale the step so that the entries it affects change by about half, whether they are few or many.
    typical = safe_divide(_dot(top.image**2, jnp.abs(relative)), _dot(top.image, top.image))
    return Escape(
        top.eigenvalue, plan * (1 + jnp.clip(safe_divide(relative, 2 * _as_matrix(typical)), -1, 1))
    )


def has_ties(cost: Array, a: Array, b: Array) -> Array:
    """Whether two real rows are equal up to rounding, and two columns too. The cost is zero on padding."""

    def in_rows(cost: Array, a: Array, b: Array) -> Array:
        phases = jnp.cumsum(b > 0, -1)[..., None] * jnp.arange(4, dtype=cost.dtype)
        signatures = matmul(cost, b[..., None] * jnp.cos(phases))
        gaps = sum(jnp.abs(outer_sum(column, -column)) for column in jnp.moveaxis(signatures, -1, 0))
        pairs = (a > 0)[..., :, None] & (a > 0)[..., None, :] & ~jnp.eye(a.shape[-1], dtype=bool)
        return (pairs & (gaps <= 1e-5 * matvec(jnp.abs(cost), b)[..., None])).any((-2, -1))

    return in_rows(cost, a, b) & in_rows(cost.mT, b, a)


def tie_breaker(a: Array, b: Array, seed: Array) -> Array:
    """Noise that does not depend on padding: MurmurHash3's finaliser of each pair's real indices."""
    i, j = (jnp.cumsum(weights > 0, -1).astype(jnp.uint32) for weights in (a, b))
    bits = (
        (i[..., :, None] << 16)
        + j[..., None, :]
        + _as_matrix(seed).astype(jnp.uint32) * jnp.uint32(0x9E3779B9)
    )
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * jnp.uint32(factor)
    uniform = (bits >> 8).astype(a.dtype) / 2**24 - 0.5
    return jnp.where((a > 0)[..., :, None] & (b > 0)[..., None, :], uniform, 0)


def _dot(x: Array, y: Array) -> Array:
    return (x * y).sum((-2, -1))


def _as_matrix(values: Array) -> Array:
    return values[..., None, None]

"""Newton's method for scaling a plan onto its marginals, where Sinkhorn's sweeps are too slow.

At a tiny ε the plan splits into blocks that exchange little mass, and a sweep barely shifts the potentials of
one block against another's.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import matmul, matvec, outer_sum, vecmat
from jtemporal.ot.core.problem import Problem
from jtemporal.ot.proximal.residuals import Residual, marginal_residual, rounding_error

_BLOCK = 32  # rows that are eliminated between two matrix products
_TRUST_RADIUS = 60.0  # the largest change of log v in one step


class Scaled(NamedTuple):
    plan: Array
    residual: Residual
    log_v: Array  # the log of the total scaling that was applied to the columns
    steps: Array


class _Carry(NamedTuple):
    active: Array
    state: Scaled


def refine(problem: Problem, plan: Array, tol: Array, max_steps: Array, wanted: Array) -> Scaled:
    """Takes Newton steps until the marginal error is within ``tol``, for the problems that are ``wanted``.

    Each step corrects the plan itself, from its precise residual, so the error can fall to the plan's
    rounding.
    """

    def step(state: Scaled, active: Array) -> Scaled:
        plan, residual = state.plan, state.residual
        if plan.shape[-2] >= plan.shape[-1]:
            x, y = _direction(plan, problem.b, residual.rows, residual.columns)
        else:
            y, x = _direction(plan.mT, problem.a, residual.columns, residual.rows)
        change = outer_sum(x, y)
        length = jnp.where(active, _step_length(problem, plan, change, residual.error), 0)[..., None]
        plan += plan * jnp.expm1(jnp.minimum(length[..., None] * change, 50))
        return Scaled(plan, residual, state.log_v + length * y, state.steps + active)

    def measure_and_step(carry: _Carry) -> _Carry:
        state = carry.state._replace(residual=marginal_residual(problem, carry.state.plan))
        error, last_error = state.residual.error, carry.state.residual.error
        # Even an error at rounding level may be mass with a high cost to pay, so steps go on while they
        # reduce it.
        useful = (error > rounding_error(tol)) | (error < 0.8 * last_error)
        active = carry.active & (error > tol) & useful & (state.steps < max_steps)
        return _Carry(active, lax.cond(active.any(), step, lambda state, _: state, state, active))

    first = Scaled(
        plan,
        Residual(problem.a, problem.b, jnp.full_like(tol, jnp.inf)),
        jnp.zeros_like(problem.b),
        jnp.zeros_like(max_steps),
    )
    return lax.while_loop(lambda carry: carry.active.any(), measure_and_step, _Carry(wanted, first)).state


def _direction(plan: Array, b: Array, row_target: Array, column_target: Array) -> tuple[Array, Array]:
    """The Newton direction: x and y such that plan ⊙ (x ⊕ y) has about the target row and column sums."""
    rows = matvec(plan, jnp.ones_like(b)) + 1e-35
    shares = plan / rows[..., None]
    target = column_target - vecmat(row_target, shares)
    # By the maximum principle, this ridge holds |y| within the trust region.
    ridge = jnp.abs(target) / _TRUST_RADIUS + 0.01 * jnp.finfo(b.dtype).eps * b
    # The Schur complement, with x eliminated, is the Laplacian of a graph on the columns.
    y = _solve_laplacian(matmul(shares.mT, plan), ridge, target)
    return jnp.clip(row_target / rows, -1, 1) - matvec(shares, y), y


def _solve_laplacian(weights: Array, ridge: Array, target: Array) -> Array:
    """The y with Σₖ weightsⱼₖ (yⱼ − yₖ) + ridgeⱼ yⱼ = targetⱼ, by Gauss-Jordan elimination in blocks.

    Each pivot is computed as the sum of its row's weights (Grassmann, Taksar and Heyman 1985), so nothing is
    subtracted. Edges far weaker than the rounding of the strong ones then still count; Cholesky would lose
    them.
    """
    size = weights.shape[-1]
    block = -(-size // -(-size // _BLOCK))  # equal blocks, so that few rows are padding
    batch, spare = [(0, 0)] * (weights.ndim - 2), -size % block
    weights = jnp.pad(weights, [*batch, (0, 0), (0, spare)])
    system = jnp.pad(
        jnp.concatenate([weights, ridge[..., None], target[..., None]], -1), [*batch, (0, spare), (0, 0)]
    )
    column = jnp.arange(system.shape[-1])

    def part(x: Array, start: Array, length: int, axis: int) -> Array:
        return lax.dynamic_slice_in_dim(x, start, length, axis, allow_negative_indices=False)

    def eliminate_block(index: Array, system: Array) -> Array:
        start = index * block

        def eliminate(offset: Array, panel: Array) -> Array:
            row = jnp.where(column > start + offset, part(panel, offset, 1, -2), 0)
            row /= jnp.where(column < column[-1], row, 0).sum(-1, keepdims=True) + 1e-35
            is_pivot = jnp.arange(block)[:, None] == offset
            return jnp.where(is_pivot, row, panel + part(panel, start + offset, 1, -1) * row)

        panel = lax.fori_loop(0, block, eliminate, part(system, start, block, -2))
        if size == block:
            return panel
        system += matmul(part(system, start, block, -1), panel)
        return lax.dynamic_update_slice_in_dim(system, panel, start, -2, allow_negative_indices=False)

    return lax.fori_loop(0, (size + spare) // block, eliminate_block, system)[..., :size, -1]


def _step_length(problem: Problem, plan: Array, change: Array, error: Array) -> Array:
    """The damping: at most 1, and small enough that no entry grows far beyond its linear prediction."""
    negligible = error[..., None, None] * jnp.minimum(problem.a[..., :, None], problem.b[..., None, :])
    max_change = jnp.log(2 + 2 * jnp.abs(change) + (negligible + 1e-37) / (plan + 1e-37))
    return 1 / jnp.maximum((change / max_change).max((-2, -1)), 1)

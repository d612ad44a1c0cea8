"""The linear systems behind implicit derivatives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, matvec, safe_divide, select, vecmat
from jtemporal.ot.core.problem import marginals

_SOLVED = 1e-2  # the largest residual that passes, relative to the target
_KEPT = 48  # directions of GMRES
_RIDGES = (0, 64, 2048, 0)  # for each attempt, in roundings of the diagonal


def solve_marginal_system(plan: Array, row_target: Array, column_target: Array) -> tuple[Array, Array]:
    """Finds x, y such that plan ⊙ (x ⊕ y) has the given row and column sums, by the Schur complement in y."""
    rows, columns = marginals(plan)
    mass = columns.sum(-1, keepdims=True)

    def schur(y: Array) -> Array:
        # (x + c, y − c) solves the system for any constant c. This rank-one term fixes c.
        constant = safe_divide(inner(columns, y)[..., None], mass)
        return columns * constant + (columns * y - vecmat(safe_divide(matvec(plan, y), rows), plan))

    y = solve_positive(schur, column_target - vecmat(safe_divide(row_target, rows), plan), columns)
    return safe_divide(row_target - matvec(plan, y), rows), y


def solve_positive(apply: Callable[[Array], Array], target: Array, diagonal: Array) -> Array:
    """Solves ``apply``(y) = ``target``, differentiably. The map is symmetric positive semi-definite.

    A system that is not solved gives NaN, since a derivative has no other way to say so.
    """
    # The system is singular if parts of the plan exchange no mass. A small ridge makes it definite.
    ridge = 4 * jnp.finfo(target.dtype).eps * diagonal
    return lax.custom_linear_solve(
        lambda y: apply(y) + ridge * y,
        target,
        lambda apply, target: _conjugate_gradients(apply, target, diagonal),
        symmetric=True,
    )


def solve_general(apply: Callable[[Array], Array], target: Array) -> Array:
    """``solve_positive`` for one system that need not be symmetric."""
    return lax.custom_linear_solve(apply, target, _minimal_residual, _minimal_residual)


def _minimal_residual(apply: Callable[[Array], Array], target: Array) -> Array:
    """Adaptive simpler GMRES (Jiránek and Rozložník 2010). Unlike JAX's, it compiles ``apply`` only once."""
    size = jnp.abs(target).max()  # squares of a tiny or huge target would leave the float range
    unit, kept = safe_divide(target, size), min(len(target), _KEPT)
    first = inner(unit, unit)

    def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        count, y, residual, direction, directions, images = state
        image = apply(direction)
        for _ in range(2):  # once more, for what rounding has left
            overlaps = matvec(images, image)
            direction, image = direction - vecmat(overlaps, directions), image - vecmat(overlaps, images)
        direction, image = (safe_divide(x, jnp.sqrt(inner(image, image))) for x in (direction, image))
        length = inner(image, residual)
        left, stalled = residual - length * image, length**2 < 0.1 * inner(residual, residual)
        stored = directions.at[count % kept].set(direction), images.at[count % kept].set(image)
        return count + 1, y + length * direction, left, jnp.where(stalled, image, left), *stored

    def unfinished(state: tuple[Any, ...]) -> Array:
        limit = kept if kept == len(target) else 5 * kept
        return (inner(state[2], state[2]) > first * (100 * jnp.finfo(size.dtype).eps) ** 2) & (
            state[0] < limit
        )

    none = jnp.zeros((kept, 1), unit.dtype) * unit
    _, y, residual, *_ = lax.while_loop(unfinished, step, (0, 0 * unit, unit, unit, none, none))
    return jnp.where(inner(residual, residual) <= _SOLVED**2 * first, y * size, jnp.nan)


class _Iterate(NamedTuple):
    y: Array
    residual: Array
    direction: Array
    squared_norm: Array  # of the residual, in the preconditioner's metric
    attempt: Array


def _conjugate_gradients(apply: Callable[[Array], Array], target: Array, diagonal: Array) -> Array:
    """With ``diagonal`` as Jacobi preconditioner. Unlike JAX's ``cg``, each problem has its own steps.

    A negative curvature is taken for rounding at first, and the problem starts again with a larger ridge. If
    it is real, as near a saddle, the last attempt steps through it.
    """
    eps = jnp.finfo(target.dtype).eps
    size = jnp.abs(jnp.where(diagonal > 0, target, 0)).max(-1, keepdims=True)
    residual = safe_divide(target, size)  # squares of a tiny or huge target would leave the float range
    direction = safe_divide(residual, diagonal)
    first_norm = inner(residual, direction)
    start = _Iterate(jnp.zeros_like(direction), residual, direction, first_norm, jnp.zeros_like(first_norm))

    def running(state: _Iterate) -> Array:
        return (state.squared_norm > first_norm * (8 * eps) ** 2) & (state.attempt < len(_RIDGES))

    def step(carry: tuple[int, _Iterate]) -> tuple[int, _Iterate]:
        count, last = carry
        ridge = sum(jnp.where(last.attempt == index, eps * times, 0) for index, times in enumerate(_RIDGES))
        applied = (
            apply(last.direction) + jnp.asarray(ridge, target.dtype)[..., None] * diagonal * last.direction
        )
        curvature = inner(last.direction, applied)
        length = safe_divide(last.squared_norm * jnp.sign(curvature), jnp.abs(curvature))[..., None]
        residual = last.residual - length * applied
        preconditioned = safe_divide(residual, diagonal)
        squared_norm = inner(residual, preconditioned)
        direction = preconditioned + safe_divide(squared_norm, last.squared_norm)[..., None] * last.direction
        advanced = _Iterate(last.y + length * last.direction, residual, direction, squared_norm, last.attempt)
        usable = (curvature > 0) | (curvature < 0) & (last.attempt == len(_RIDGES) - 1)
        again = start._replace(attempt=last.attempt + 1)
        return count + 1, select(running(last), select(usable, advanced, again), last)

    def unfinished(carry: tuple[int, _Iterate]) -> Array:
        count, last = carry
        return running(last).any() & (count < 10 * target.shape[-1] + 200)

    _, end = lax.while_loop(unfinished, step, (0, start))
    unsolved = end.squared_norm > first_norm * _SOLVED**2
    return jnp.where(unsolved[..., None], jnp.nan, end.y * size)

"""``core.proximal.certificate`` inside a kernel, where it decides when to stop.

It asks for a little more than that does, so that the proof also holds when it is checked outside.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.entropic.sweeps import sinkhorn_update
from jtemporal.ot.pallas.sweeps import Answer, reduced_cost
from jtemporal.ot.pallas.tile import Tile, TileProblem, finite_or_zero
from jtemporal.ot.proximal.certificate import Criterion

_EPS = float(jnp.finfo(jnp.float32).eps)
ROUNDING = 2 * _EPS  # the marginal error that counts as none
_MARGIN = 0.95
_LARGEST = float(jnp.finfo(jnp.float32).max)
_ROUNDING_SWEEPS = 30


class Goal(NamedTuple):
    """The scalars of a ``Criterion``."""

    tol: Array
    lowest: Array
    scale: Array
    lower_bound: Array

    @staticmethod
    def of(criterion: Criterion) -> "Goal":
        return Goal(*(getattr(criterion, name) for name in Goal._fields))

    def cost_above_min(self, tile: Tile, problem: TileProblem, plan: Array) -> Array:
        return tile.sum(plan * jnp.minimum(problem.cost - self.lowest, _LARGEST))

    def allowed_gap(self, cost_above_min: Array) -> Array:
        return _MARGIN * (self.tol * jnp.minimum(cost_above_min, self.scale) + ROUNDING * cost_above_min)


class _Residual(NamedTuple):
    rows: Array
    columns: Array
    error: Array


def certify(tile: Tile, problem: TileProblem, goal: Goal, answer: Answer) -> tuple[Answer, Array]:
    """The answer with its plan rounded onto the marginals and f + g ≤ C; and whether its gap is allowed."""
    reduced = reduced_cost(tile, problem.cost, answer.f, answer.g)
    row_minima = finite_or_zero(tile.per_row(reduced, jnp.min))
    slack = reduced - tile.from_rows(row_minima)
    column_minima = finite_or_zero(tile.per_column(slack, jnp.min))
    slack = jnp.minimum(slack - tile.from_columns(column_minima) + ROUNDING * jnp.abs(reduced), _LARGEST)
    f, g = answer.f.plus(row_minima), answer.g.plus(column_minima)

    allowed_gap = goal.allowed_gap(goal.cost_above_min(tile, problem, answer.plan))
    plan = _rounded_onto_marginals(tile, problem, answer.plan, slack, allowed_gap)
    residual, cost_above_min = _residual(tile, problem, plan), goal.cost_above_min(tile, problem, plan)
    row_term, column_term = (
        tile.total(missing * ((potential.high - tile.total(weights * potential.high)) + potential.low))
        for missing, potential, weights in ((residual.rows, f, problem.a), (residual.columns, g, problem.b))
    )
    gap = tile.sum(plan * slack) + jnp.abs(row_term + column_term)
    gap = jnp.minimum(gap, jnp.abs(cost_above_min - goal.lower_bound))
    feasible = residual.error <= _MARGIN * jnp.minimum(goal.tol, ROUNDING)
    return Answer(plan, f, g, answer.iterations), feasible & (gap <= goal.allowed_gap(cost_above_min))


def _residual(tile: Tile, problem: TileProblem, plan: Array) -> _Residual:
    """Multiples of the machine epsilon add up exactly, and what is left is too small to round badly."""
    whole = jnp.round(plan * (1 / _EPS)) * _EPS
    rows = (problem.a - tile.per_row(whole)) - tile.per_row(plan - whole)
    columns = (problem.b - tile.per_column(whole)) - tile.per_column(plan - whole)
    columns += problem.b * (tile.total(rows) - tile.total(columns))
    return _Residual(rows, columns, tile.total(jnp.abs(rows)) + tile.total(jnp.abs(columns)))


def _rounded_onto_marginals(
    tile: Tile, problem: TileProblem, plan: Array, slack: Array, allowed_gap: Array
) -> Array:
    residual = _residual(tile, problem, plan)
    row_cut, column_cut = (
        finite_or_zero(jnp.maximum(-missing, 0.0) / (weights - missing))
        for weights, missing in ((problem.a, residual.rows), (problem.b, residual.columns))
    )
    cut = tile.from_rows(row_cut + 0.05 * residual.error) + tile.from_columns(column_cut)
    removed = plan * jnp.minimum(cut, 1.0)
    a = jnp.maximum(residual.rows + tile.per_row(removed), 0.0)
    b = jnp.maximum(residual.columns + tile.per_column(removed), 0.0)
    kernel = jnp.exp(-slack * (residual.error / (2 * allowed_gap + 1e-37) + 1e-36))

    def sweep(_: Array, scalings: tuple[Array, Array]) -> tuple[Array, Array]:
        _u, v = scalings
        u = sinkhorn_update(a, tile.matvec(kernel, v))
        return u, sinkhorn_update(b, tile.vecmat(u, kernel))

    u, v = lax.fori_loop(0, _ROUNDING_SWEEPS, sweep, (a, 0 * b + 1))
    needed = jnp.where(residual.error > _MARGIN * ROUNDING, 1.0, 0.0)
    return plan + needed * (finite_or_zero(tile.scaled(u, kernel, v)) - removed)

"""One stage of ε-scaling inside a kernel: it builds exp(−C / ε), and runs ``core.sweeps``'s iteration."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.entropic.sweeps import (
    MAX_SCALING,
    Iterate,
    momentum_for_rate,
    over_relaxed,
    sinkhorn_update,
)
from jtemporal.ot.pallas.tile import Kind, Tile, TileProblem, finite_or_zero

_BLOCK = 5  # sweeps between two checks of the error


class Answer(NamedTuple):
    """What a small solve returns."""

    plan: Array
    f: Potential
    g: Potential
    iterations: Array


ANSWER_KINDS = Answer(Kind.MATRIX, Potential(*[Kind.ROWS] * 2), Potential(*[Kind.COLUMNS] * 2), Kind.SCALAR)  # type: ignore[arg-type]


class Stage(NamedTuple):
    """``answer.plan`` is a b exp((f + g − C) / ε), and its rows have their exact sums."""

    answer: Answer
    column_step: Array  # what g gained
    error: Array  # bounds the plan's marginal error; infinite if the scalings left their safe range
    momentum: Array


class _Carry(NamedTuple):
    iterate: Iterate
    error: Array
    momentum: Array
    iterations: Array


def first_answer(tile: Tile, problem: TileProblem) -> Answer:
    """An empty plan, and the problem's own potentials."""
    zero_f, zero_g = 0 * problem.a, 0 * problem.b
    f, g = Potential(problem.f, zero_f), Potential(problem.g, zero_g)
    return Answer(tile.from_rows(zero_f), f, g, tile.total(zero_f))


def reduced_cost(tile: Tile, cost: Array, f: Potential, g: Potential) -> Array:
    """C − f − g, with a small relative error even where the terms cancel."""
    low = tile.from_rows(f.low) + tile.from_columns(g.low)
    total = Potential(tile.from_rows(f.high), low).plus(tile.from_columns(g.high))
    return (cost - total.high) - total.low


def _sqrt(x: Array) -> Array:
    """JAX 0.10 has no square root in a GPU's kernels."""
    return x * lax.rsqrt(x + 1e-30)


def run_stage(
    tile: Tile, problem: TileProblem, start: Answer, epsilon: Array, momentum: Array, tol: Array, limit: Array
) -> Stage:
    """Sweeps until the error is within ``tol``, the iterations reach ``limit``, or v is out of range."""
    a, b = problem.a, problem.b
    reduced = reduced_cost(tile, problem.cost, start.f, start.g)
    row_minima = finite_or_zero(tile.per_row(reduced, jnp.min))
    kernel = jnp.exp((tile.from_rows(row_minima) - reduced) * (1 / epsilon))

    def mean(iterate: Iterate, momentum: Array) -> tuple[Array, Array]:
        """v and K v, averaged over the last two sweeps so as to undo the over-relaxation."""
        pairs = (iterate.v, iterate.previous_v), (iterate.kernel_v, iterate.previous_kernel_v)
        v, kernel_v = ((last + momentum * before) / (1 + momentum) for last, before in pairs)
        return v, kernel_v

    def run_block(state: _Carry) -> _Carry:
        def sweep(_: Array, last: Iterate) -> Iterate:
            u = over_relaxed(last.u, sinkhorn_update(a, last.kernel_v), state.momentum)
            u_kernel = tile.vecmat(u, kernel)
            v = over_relaxed(last.v, sinkhorn_update(b, u_kernel), state.momentum)
            return Iterate(u, v, tile.matvec(kernel, v), u_kernel, last.v, last.kernel_v)

        sweeps = jnp.minimum(limit - state.iterations, _BLOCK)
        iterate = lax.fori_loop(0, tile.control(sweeps), sweep, state.iterate)
        v, kernel_v = mean(iterate, state.momentum)
        in_range = (iterate.v <= MAX_SCALING * b) & (MAX_SCALING * iterate.v + 1e-25 >= b)
        column_errors = jnp.where(in_range, jnp.abs(v * iterate.u_kernel - b), jnp.inf)
        error = tile.total(jnp.abs(iterate.u * kernel_v - a)) + tile.total(column_errors)
        rate = jnp.exp(jnp.log(error / state.error) * (0.7 / _BLOCK))
        tuned = jnp.where(
            state.error + error < jnp.inf, momentum_for_rate(state.momentum, rate, _sqrt), state.momentum
        )
        # The next block needs no sweep before the last, so the mean takes its place.
        iterate = iterate._replace(previous_v=v, previous_kernel_v=kernel_v)
        return _Carry(iterate, error, tuned, state.iterations + sweeps)

    def unfinished(state: _Carry) -> Array:
        unsolved = (state.iterations == start.iterations) | (state.error > tol) & (state.error < jnp.inf)
        return tile.holds(unsolved & (state.iterations < limit))

    kernel_b = tile.matvec(kernel, b)
    first = Iterate(sinkhorn_update(a, kernel_b), b, kernel_b, b, b, kernel_b)
    end = lax.while_loop(unfinished, run_block, _Carry(first, jnp.inf + tol, momentum, start.iterations))

    u, v = sinkhorn_update(a, end.iterate.previous_kernel_v), end.iterate.previous_v
    row_step, column_step = (epsilon * finite_or_zero(jnp.log(x / w)) for x, w in ((u, a), (v, b)))
    f, g = start.f.plus(row_minima).plus(row_step), start.g.plus(column_step)
    return Stage(
        Answer(tile.scaled(u, kernel, v), f, g, end.iterations), column_step, end.error, end.momentum
    )

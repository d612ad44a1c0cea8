"""The first potentials, ε and kernel for ``annealing``.

An easy problem is solved in less time than a few passes over its costs would take. So the first potentials
and ε are guessed from one row of C. All of C is searched for its minima, and checked, only if the guess
fails.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.potentials import Potential, finite_row_minima
from jtemporal.ot.core.problem import Potentials, Problem
from jtemporal.ot.entropic.annealing import AnnealingState, Schedule, initial_epsilon, initial_momentum
from jtemporal.ot.entropic.sweeps import Scaling


def start(problem: Problem, schedule: Schedule, init: Potentials | None) -> tuple[AnnealingState, Array]:
    """A guessed state and its kernel, or that of ``init``. ``anneal`` checks C only if a guess fails."""
    if init is not None:
        return _initial_state(problem, *init, schedule.epsilon, schedule.history), jnp.zeros_like(
            problem.cost
        )
    row = sampled_costs(problem, schedule.epsilon)
    epsilon = initial_epsilon(row.typical, schedule.epsilon)
    # Other rows' minima may be above or below this row's, so the shift leaves room. 8 ε is exact in floating
    # point, so a fused multiply-add cannot make the kernel's shift differ from the state's.
    shift = row.lowest + 8 * epsilon
    guess = _initial_state(
        problem,
        jnp.zeros_like(problem.a) + shift[..., None],
        jnp.zeros_like(problem.b),
        epsilon,
        schedule.history,
    )
    kernel = jnp.exp((shift[..., None, None] - problem.cost) * (1 / epsilon)[..., None, None])
    return guess._replace(guessed=jnp.ones_like(guess.guessed)), jnp.where(problem.unpadded, kernel, 0)


class SampledRow(NamedTuple):
    lowest: Array
    typical: Array  # how far the costs lie above the lowest, on average


def sampled_costs(problem: Problem, epsilon: Array) -> SampledRow:
    """Statistics of the costs in the row that has the largest weight."""
    row = jnp.take_along_axis(problem.cost, problem.a.argmax(-1)[..., None, None], axis=-2)[..., 0, :]
    usable = (problem.b > 0) & jnp.isfinite(row)
    lowest = finite_row_minima(jnp.where(usable, row, jnp.inf))
    above_lowest = row - lowest[..., None]
    # A huge cost usually forbids a pair, so it is left out. If the plan needs one after all, the guess fails.
    return SampledRow(
        lowest,
        inner(problem.b, jnp.where(usable & (above_lowest < 1e6 * epsilon[..., None]), above_lowest, 0)),
    )


def _initial_state(
    problem: Problem, f: Array, g: Array, epsilon: Array, history: Array | None
) -> AnnealingState:
    zero = jnp.zeros_like(epsilon)
    integer_zero, false = jnp.zeros_like(epsilon, jnp.int32), jnp.zeros_like(epsilon, bool)
    return AnnealingState(
        f=Potential.of(f),
        g=Potential.of(g),
        row_offset=jnp.zeros_like(f),
        scaling=Scaling(
            problem.b, problem.a, zero + jnp.inf, zero + initial_momentum(problem), integer_zero, history
        ),
        epsilon=epsilon,
        solved=false,
        g_change=jnp.zeros_like(g),
        previous_epsilon=zero,
        low_magnitude=zero,
        guessed=false,
        fault=integer_zero,
    )

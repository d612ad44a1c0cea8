"""The solvers' shared core: follows the entropic optimum while ε falls to a target.

Each stage builds the kernel exp((f + g − C) / ε) once and scales it. The next one absorbs the scalings into
the potentials, and carries these on along their slope in ε, as IPOT's warm start does.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.linalg import divide, inner, matvec, select
from jtemporal.ot.potentials import Potential, finite_row_minima, reduced_cost
from jtemporal.ot.problem import Fault, Problem, row_and_column_minima
from jtemporal.ot.scaling import MAX_MOMENTUM, Scaling, scale

COOLING = 4.0  # the most that ε falls by between stages
_FIRST_EPSILON = 0.08  # of the mean reduced cost; from here down, cooling in stages is faster
_FIRST_MOMENTUM = 0.25
_SWEEPS_ON_A_GUESS = 200


class Path(NamedTuple):
    """Where a batch stands. Up to row scaling, its plan is ``kernel`` with columns scaled by ``scaling.v``."""

    f: Potential
    g: Potential
    row_offset: Array  # the kernel is exp((f + row_offset + g − C) / ε)
    kernel: Array
    scaling: Scaling
    epsilon: Array
    solved: Array  # whether the scaling met its tolerance at this epsilon
    moved: Array  # how far g has moved since the stage that was solved before, scaling aside
    previous_epsilon: Array  # of that stage; zero if there is none


Tolerance = Callable[
    [Array, Array], Array
]  # the error that a stage may keep, from its ε and whether it is last


def start(problem: Problem, target: Array, tolerance: Tolerance, limit: Array) -> tuple[Path, Array]:
    """Runs the first stage on a guess, and begins afresh wherever that fails. Also gives the faults of C.

    An easy problem takes less time to solve than a few passes over its costs. So the shift and the first ε
    come from one row, and C is searched for its minima and checked only if the kernel proves unusable.
    """
    _, a, b, _ = problem
    lowest, excess = sampled_costs(problem)
    # Huge costs are mostly there to forbid a pair. If one must be paid after all, the guess fails.
    epsilon = _first_epsilon(inner(b, jnp.where(excess < 1e6 * target[..., None], excess, 0)), target)
    shift = lowest + 10 * epsilon  # other rows' minima lie on both sides of this row's
    exponent = (shift[..., None, None] - problem.cost) * (1 / epsilon)[..., None, None]
    kernel = jnp.where(problem.unpadded, jnp.exp(exponent), 0)

    path = _unscaled(problem, jnp.zeros_like(a) + shift[..., None], jnp.zeros_like(b), kernel, epsilon)
    tol = tolerance(epsilon, epsilon <= target)
    scaling = scale(kernel, a, b, path.scaling, tol, jnp.minimum(limit, _SWEEPS_ON_A_GUESS))
    in_range = ((a == 0) | ((scaling.kernel_v > 1e-12) & (scaling.kernel_v < 1e20))).all(-1)
    path = path._replace(scaling=scaling, solved=in_range & (scaling.error <= tol))
    doubtful = ~path.solved & (limit > 0)

    def afresh() -> tuple[Path, Array]:
        f, g, fault = row_and_column_minima(problem)
        fresh = _unscaled(
            problem, f, g, kernel, _first_epsilon(_mean_reduced_cost(problem, f, g, target), target)
        )
        # A guess that was merely cut short by the limit is the best that there will be.
        keep = ~doubtful | (in_range & jnp.isfinite(scaling.error) & (scaling.iterations >= limit))
        spent = jnp.where(fault == Fault.NONE, jnp.minimum(scaling.iterations, limit - 1), limit)
        fresh = fresh._replace(scaling=fresh.scaling._replace(iterations=spent))
        return select(
            keep & (fault == Fault.NONE), path._replace(kernel=None), fresh._replace(kernel=None)
        ), fault

    path, fault = lax.cond(
        doubtful.any(), afresh, lambda: (path._replace(kernel=None), jnp.zeros_like(limit))
    )
    return path._replace(kernel=kernel), fault


def sampled_costs(problem: Problem) -> tuple[Array, Array]:
    """The lowest cost in the heaviest row, and how far each finite cost of that row lies above it."""
    row = jnp.take_along_axis(problem.cost, problem.a.argmax(-1)[..., None, None], axis=-2)[..., 0, :]
    usable = (problem.b > 0) & jnp.isfinite(row)
    lowest = finite_row_minima(jnp.where(usable, row, jnp.inf))
    return lowest, jnp.where(usable, row - lowest[..., None], 0)


def _mean_reduced_cost(problem: Problem, f: Array, g: Array, target: Array) -> Array:
    """Huge entries are capped: potentials as large as they are would leave no digits for the other costs."""
    reduced = jnp.where(problem.allowed, problem.cost - f[..., :, None] - g[..., None, :], 0)
    harmonic_mean = divide((reduced > 0).sum((-2, -1)), divide(jnp.ones_like(reduced), reduced).sum((-2, -1)))
    cap = jnp.maximum(1e11 * target, 1e4 * harmonic_mean)
    return inner(problem.a, matvec(jnp.minimum(reduced, cap[..., None, None]), problem.b))


def _first_epsilon(mean_reduced_cost: Array, target: Array) -> Array:
    """A whole number of stages above ``target``."""
    stages = jnp.floor((jnp.log(_FIRST_EPSILON * mean_reduced_cost) - jnp.log(target)) / jnp.log(COOLING))
    return jnp.where(stages >= 1, jnp.exp(jnp.log(target) + stages * jnp.log(COOLING)), target)


def _unscaled(problem: Problem, f: Array, g: Array, kernel: Array, epsilon: Array) -> Path:
    zero = jnp.zeros_like(epsilon)
    scaling = Scaling(problem.b, problem.a, zero + jnp.inf, zero + _FIRST_MOMENTUM, zero.astype(jnp.int32))
    return Path(
        Potential.of(f),
        Potential.of(g),
        jnp.zeros_like(f),
        kernel,
        scaling,
        epsilon,
        zero > 0,
        jnp.zeros_like(g),
        zero,
    )


def column_step(problem: Problem, path: Path) -> Array:
    """The column scalings as an addition to g."""
    ratio = divide(path.scaling.v, problem.b)
    return path.epsilon[..., None] * jnp.log(jnp.where(ratio > 0, ratio, 1))


def onward(problem: Problem, path: Path, epsilon: Array) -> Array:
    """How g should move on the way to ``epsilon``, by the line through the last two solved stages."""
    reach = jnp.minimum(divide(path.epsilon - epsilon, path.previous_epsilon - path.epsilon), 2.5)
    return 0.8 * reach[..., None] * (path.moved + column_step(problem, path))  # damped: stages are inexact


def lowest_epsilon(path: Path, target: Array) -> Array:
    """``target``, unless the potentials' own rounding would drown it. By then the plan no longer changes."""
    rounding = jnp.abs(path.f.low).max(-1) + jnp.abs(path.g.low).max(-1)
    return jnp.maximum(target, 10 * jnp.finfo(target.dtype).eps * rounding)


def anneal(
    problem: Problem,
    path: Path,
    target: Array,
    tolerance: Tolerance,
    limit: Array,
    min_beta: Array | float = 0.0,
) -> Path:
    """Runs stages until the one at ``target`` is solved, or ``limit`` sweeps have been spent.

    Args:
        problem: of unit mass.
        path: where to go on from.
        target: the last ε.
        tolerance: the marginal error that a stage may keep, from its ε and whether it is the last.
        limit: on ``path.scaling.iterations``; zero leaves a problem alone.
        min_beta: no stage raises 1/ε by more than 1/min_beta.
    """

    def unfinished(path: Path) -> Array:
        return ~(path.solved & (path.epsilon <= lowest_epsilon(path, target))) & (
            path.scaling.iterations < limit
        )

    def stage(path: Path) -> Path:
        active, floor = unfinished(path), lowest_epsilon(path, target)
        cooled = path.epsilon * jnp.maximum(1 / COOLING, min_beta / (min_beta + path.epsilon))
        cooled = jnp.where(cooled < floor * 1.001, jnp.minimum(floor, path.epsilon), cooled)
        cooling = active & path.solved & (cooled < path.epsilon)
        epsilon = jnp.where(cooling, cooled, path.epsilon)

        absorbed = jnp.where(active[..., None], column_step(problem, path), 0)
        predicted = onward(problem, path, epsilon)
        g = path.g.plus(absorbed + predicted)
        f = path.f.plus(jnp.where(active[..., None], path.row_offset, 0))
        # A finished problem gets its old kernel again, bit for bit, which is cheaper than keeping both.
        reduced = reduced_cost(problem, f, g)
        row_offset = select(active, finite_row_minima(reduced), path.row_offset)
        kernel = jnp.exp((row_offset[..., :, None] - reduced) * (1 / epsilon)[..., None, None])

        momentum = path.scaling.momentum
        fresh = path.scaling._replace(
            v=problem.b,
            error=jnp.full_like(epsilon, jnp.inf),
            momentum=jnp.where(cooling, jnp.minimum(1 - 0.7 * (1 - momentum), MAX_MOMENTUM), momentum),
        )
        scaling = select(active, fresh, path.scaling)
        tol = tolerance(epsilon, epsilon <= floor)
        scaling = scale(kernel, problem.a, problem.b, scaling, tol, jnp.where(active, limit, 0))
        return Path(
            f=f,
            g=g,
            row_offset=row_offset,
            kernel=kernel,
            scaling=scaling,
            epsilon=epsilon,
            solved=jnp.where(active, scaling.error <= tol, path.solved),
            moved=jnp.where(cooling[..., None], predicted, path.moved + absorbed),
            previous_epsilon=jnp.where(cooling, path.epsilon, path.previous_epsilon),
        )

    return lax.while_loop(lambda path: unfinished(path).any(), stage, path)

"""Partial transport: only so much mass moves."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.linear_systems import solve_marginal_system
from jtemporal.ot.autodiff.rules import through_cost
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, outer_sum, safe_divide
from jtemporal.ot.core.logarithms import LOG_ZERO, safe_log
from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.core.problem import Fault, Gradient
from jtemporal.ot.core.results import extended
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import relaxed, variants
from jtemporal.ot.entropic.constraints import UpperBound, relative_to
from jtemporal.ot.entropic.optimum import Options
from jtemporal.ot.entropic.relaxed import RelaxedProblem
from jtemporal.ot.frontend import geometries
from jtemporal.ot.frontend.batching import chunked_if_cost_is_shared
from jtemporal.ot.frontend.buckets import MATRIX_AXES, bucketed
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.geometry.base import Arrays, Geometry
from jtemporal.ot.geometry.dense import Dense
from jtemporal.ot.solution import Solution

_BAD_MASS = (
    "mass must be from 0 to the smaller total of a and b, over the points that have an allowed partner"
)


def partial(
    cost: ArrayLike | Geometry,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    mass: ArrayLike | None = None,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> Solution:
    """Minimises ⟨T, C⟩ + ε Σ T log T over T1 ≤ a, Tᵀ1 ≤ b and Σ T = mass (Benamou et al. 2015, Prop. 5).

    The optimum is T = exp((f + g − C) / ε), where all points that keep some weight back share the highest
    potential. ``error`` is the L1 distance, over ``mass``, from each marginal to the one that would be best
    for the other side's potentials. It bounds the excess over a and b.

    Args:
        mass: how much to move: one value, or one for each problem. By default, all of the lighter side.

    The other arguments are ``sinkhorn``'s, but the masses may differ and a point may have no allowed partner.
    """
    problems.check_options(tol, max_iters, gradient)
    if epsilon is None:
        epsilon = defaults.partial(cost, a, b)["epsilon"]
    options = Options(max_iters, gradient, history)
    if isinstance(cost, Geometry):
        return geometries.solve(
            variants.partial, cost.parts(), (a, b), epsilon, tol, init, options, (mass,), _BAD_MASS
        )

    def solve(*problem: Array, start: Any = None) -> Solution:
        solution, fault = _partial(*problem, epsilon, mass, tol, start, options)
        problems.raise_if_known(fault, "epsilon", _BAD_MASS)
        return solution

    return solve_narrowed(solve, (cost, a, b), "constant", epsilon=epsilon, init=init)


@bucketed(**MATRIX_AXES, epsilon="", asked="", init=("n", "m"))
@chunked_if_cost_is_shared(static=1)
def _partial(
    cost: Array,
    a: Array | None,
    b: Array | None,
    epsilon: Array,
    asked: Array | None,
    tol: Array,
    init: Any,
    options: Options,
) -> tuple[Solution, Array]:
    if options.gradient == "unrolled":
        return geometries.batch(
            Arrays(matrix=cost), a, b, epsilon, (asked, None), tol, init, Dense(), variants.partial, options
        )
    given, mass, fault = problems.build_unbalanced(cost, a, b, epsilon, 0.0 if asked is None else asked)
    reached = RelaxedProblem(*given, mass).reachable()
    has_weights, tolerance = given.a.any(-1) & given.b.any(-1), problems.mass_tolerance(a, b)
    mass, valid = variants.movable(
        None if asked is None else mass, reached.a, reached.b, has_weights, tolerance
    )
    a, b = (jnp.where(mass[..., None] > 0, weights, 0) for weights in (reached.a, reached.b))
    problem = RelaxedProblem(given.cost, a, b, given.regularisation, mass)
    solution, cost_fault = relaxed.solved(
        _solve, (_implicit_rule, _envelope_rule), problem, tol, init, options
    )
    fault = jnp.where(valid, jnp.maximum(fault, cost_fault), Fault.SETTING)
    return problems.mark_faults(unconverged_if_not_finite(solution), fault), fault


def _solve(problem: RelaxedProblem, tol: Array, init: Any, options: Options) -> tuple[Solution, Array]:
    unit, mass = relaxed.normalised(problem.without_setting()), problem.setting
    capacity_a, capacity_b = safe_divide(problem.a.sum(-1), mass), safe_divide(problem.b.sum(-1), mass)

    def constraints(f: Potential, g: Potential, epsilon: Array) -> tuple[UpperBound, UpperBound]:
        return UpperBound.of(unit.a, f, epsilon, capacity_a), UpperBound.of(unit.b, g, epsilon, capacity_b)

    # The sweeps' potentials are relative to a⊗b.
    init = init and init._replace(g=init.g - problem.regularisation[..., None] * safe_log(unit.b))
    unit_plan = relaxed.unit_plan(unit, constraints, 0.9 * tol, init, options)
    epsilon, (rows, columns) = problem.regularisation[..., None], problems.marginals(unit_plan.plan)
    top_f, f = _relative_to_highest(unit_plan.f.plus(epsilon * safe_log(unit.a)), rows)
    top_g, g = _relative_to_highest(unit_plan.g.plus(epsilon * safe_log(unit.b)), columns)
    error = lax.stop_gradient(
        _residual(UpperBound(unit.a, f / epsilon, capacity_a), rows)
        + _residual(UpperBound(unit.b, g / epsilon, capacity_b), columns)
    )
    top = (top_f + top_g + epsilon * safe_log(mass)[..., None]) / 2
    f, g = jnp.where(unit.a > 0, f + top, 0), jnp.where(unit.b > 0, g + top, 0)
    cost = mass * problems.quick_transport_cost(unit_plan.plan, problem.cost)
    objective = mass * (inner(rows, f) + inner(columns, g))
    plan = unit_plan.plan * mass[..., None, None]
    solution = Solution(plan, cost, objective, f, g, error, unit_plan.iterations, error <= tol)
    return extended(solution, history=unit_plan.history), unit_plan.fault


def _relative_to_highest(potential: Potential, marginal: Array) -> tuple[Array, Array]:
    """The highest potential, and each potential minus it, computed before either is rounded to one float.

    A point whose mass has underflowed is below its cap, so it gets the highest potential.
    """
    counted = marginal > 1e-20
    rough = lax.stop_gradient(_highest(potential.high, counted))
    below = relative_to(rough[..., 0], potential, marginal)
    rest = _highest(below, counted)
    return rough + rest, jnp.where(counted, below - rest, 0)


def _highest(potential: Array, counted: Array) -> Array:
    highest = jnp.where(counted, potential, LOG_ZERO).max(-1, keepdims=True)
    return jnp.where(counted.any(-1, keepdims=True), highest, 0)


def _residual(constraint: UpperBound, marginal: Array) -> Array:
    """The L1 distance from ``marginal`` to the one that another update would give."""
    log_marginal = jnp.log(marginal + 1e-35)
    target = jnp.where(
        constraint.weights > 0, jnp.exp(constraint.log_scaling(log_marginal) + log_marginal), 0
    )
    return jnp.abs(marginal - target).sum(-1)


class _ActiveSet(NamedTuple):
    """One side's active set: which points are at their cap.

    The other points share one potential, ``level``, so for derivatives they are merged into one extra point.
    """

    at_cap: Array
    level: Array

    @staticmethod
    def of(weights: Array, marginal: Array, potential: Array, epsilon: Array) -> "_ActiveSet":
        real = weights > 0
        top = _highest(potential, real)
        at_cap = real & (1 - safe_divide(marginal, weights) < (top - potential) / epsilon[..., None])
        free = jnp.where(at_cap, 0, marginal)
        share = lax.stop_gradient(safe_divide(free, free.sum(-1, keepdims=True)))
        return _ActiveSet(at_cap, jnp.where(free.sum(-1) > 0, inner(share, potential), top[..., 0]))

    def merged(self, values: Array) -> Array:
        rest = jnp.where(self.at_cap, 0, values).sum(-1, keepdims=True)
        return jnp.concatenate([jnp.where(self.at_cap, values, 0), rest], -1)

    def unmerged(self, merged: Array) -> Array:
        """The inverse of ``merged``: each point below its cap gets the extra point's value."""
        return jnp.where(self.at_cap, merged[..., :-1], merged[..., -1:])

    def marginal_tangent(self, weights: Array, mass: Array) -> Array:
        """The tangent of the merged marginal, from the tangents of the weights and of the mass."""
        capped = jnp.where(self.at_cap, weights, 0)
        return jnp.concatenate([capped, (mass - capped.sum(-1))[..., None]], -1)


def _active_sets(problem: RelaxedProblem, solution: Solution) -> tuple[_ActiveSet, _ActiveSet]:
    (rows, columns), epsilon = problems.marginals(solution.plan), problem.regularisation
    return _ActiveSet.of(problem.a, rows, solution.f, epsilon), _ActiveSet.of(
        problem.b, columns, solution.g, epsilon
    )


def _log_plan(problem: RelaxedProblem, solution: Solution) -> Array:
    """log T. Its value comes from the plan, which is precise; its derivative from (f + g − C) / ε."""
    smooth = jnp.where(solution.plan > 0, outer_sum(solution.f, solution.g) - problem.cost, 0)
    smooth = smooth / problem.regularisation[..., None, None]
    return lax.stop_gradient(safe_log(solution.plan)) + (smooth - lax.stop_gradient(smooth))


def _envelope_rule(problem: RelaxedProblem, tangent: RelaxedProblem, solution: Solution) -> dict[str, Array]:
    (rows, columns), cost = _active_sets(problem, solution), through_cost(tangent, solution)
    through_a = inner(jnp.where(rows.at_cap, solution.f - rows.level[..., None], 0), tangent.a)
    through_b = inner(jnp.where(columns.at_cap, solution.g - columns.level[..., None], 0), tangent.b)
    mass_multiplier = jnp.where(problem.setting > 0, rows.level + columns.level + problem.regularisation, 0)
    through_epsilon = (solution.plan * _log_plan(problem, solution)).sum((-2, -1)) * tangent.regularisation
    return {
        "cost": cost,
        "objective": cost + through_a + through_b + mass_multiplier * tangent.setting + through_epsilon,
    }


def _implicit_rule(problem: RelaxedProblem, tangent: RelaxedProblem, solution: Solution) -> dict[str, Array]:
    """With the free points of each side merged, this is the derivative of a balanced problem."""
    plan, epsilon, (rows, columns) = (
        solution.plan,
        problem.regularisation[..., None],
        _active_sets(problem, solution),
    )
    cost_tangent = tangent.cost + _log_plan(problem, solution) * tangent.regularisation[..., None, None]
    row_terms, column_terms = problems.marginals(plan * cost_tangent)
    by_columns = columns._replace(at_cap=columns.at_cap[..., None, :]).merged(plan)
    x, y = solve_marginal_system(
        rows._replace(at_cap=rows.at_cap[..., None, :]).merged(by_columns.mT).mT,
        rows.merged(row_terms) + epsilon * rows.marginal_tangent(tangent.a, tangent.setting),
        columns.merged(column_terms) + epsilon * columns.marginal_tangent(tangent.b, tangent.setting),
    )
    shift = (x[..., -1:] - y[..., -1:]) / 2  # keeps the two highest potentials equal
    x, y = rows.unmerged(x) - shift, columns.unmerged(y) + shift
    plan_tangent = plan * (outer_sum(x, y) - cost_tangent) / epsilon[..., None]
    envelope = _envelope_rule(problem, tangent, solution)
    # The cost is the objective less ε Σ T log T. ⟨dT, C⟩ would magnify any rounding in dT by C / ε.
    scaled = epsilon[..., None] * plan_tangent + plan * tangent.regularisation[..., None, None]
    regulariser = (scaled * _log_plan(problem, solution)).sum((-2, -1))
    return {
        "plan": plan_tangent,
        "cost": envelope["objective"] - regulariser - problem.regularisation * tangent.setting,
        "objective": envelope["objective"],
        "f": jnp.where(problem.a > 0, x, 0),
        "g": jnp.where(problem.b > 0, y, 0),
    }

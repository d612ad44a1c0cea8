"""Unbalanced transport: the marginals are penalised, not fixed."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.linear_systems import solve_marginal_system
from jtemporal.ot.autodiff.rules import log_density_of, through_cost
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, matvec, outer_sum, safe_divide, vecmat
from jtemporal.ot.core.logarithms import LOG_ZERO, safe_log
from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.core.problem import Fault, Gradient, Problem
from jtemporal.ot.core.results import extended
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import relaxed, variants
from jtemporal.ot.entropic.constraints import KLPenalty, min_potential, relative_to
from jtemporal.ot.entropic.marginals import finite, soft_minimum
from jtemporal.ot.entropic.optimum import Options
from jtemporal.ot.entropic.relaxed import RelaxedProblem
from jtemporal.ot.entropic.variants import Strengths, kl_conjugate, scaled_up, stranded
from jtemporal.ot.frontend import geometries
from jtemporal.ot.frontend.batching import chunked_if_cost_is_shared
from jtemporal.ot.frontend.buckets import MATRIX_AXES, bucketed
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.geometry.base import Arrays, Geometry
from jtemporal.ot.geometry.dense import Dense
from jtemporal.ot.solution import Solution

BAD_RHO = "rho must be positive and finite"
_BAD_SIDES = "rho_a and rho_b, which default to rho, must be positive, and only one may be infinite"


def unbalanced(
    cost: ArrayLike | Geometry,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    rho_a: ArrayLike | None = None,
    rho_b: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> Solution:
    """Minimises ⟨T, C⟩ + ε KL(T | a⊗b) + ρ_a KL(T1 | a) + ρ_b KL(Tᵀ1 | b) (Chizat et al. 2018).

    The optimum is T = a b exp((f + g − C) / ε), with T1 = a exp(−f / ρ_a) and Tᵀ1 = b exp(−g / ρ_b).
    ``error`` is the L1 residual of the last two, relative to the plan's mass.

    Args:
        rho: what creating or destroying mass costs, in the cost's units: one value, or one for each problem.
            By default it follows the costs' size, and ``default_settings`` gives it.
        rho_a: the same for the rows alone, in place of ``rho``. Infinity makes the rows sum to ``a``.
        rho_b: the same for the columns. Only one of the two may be infinite; for both, use ``sinkhorn``.

    The other arguments are ``sinkhorn``'s, but the masses may differ, and a point may have no allowed partner
    if its side's ρ is finite.
    """
    if rho_a is None or rho_b is None:
        epsilon, rho = defaults.completed(lambda: defaults.unbalanced(cost, a, b), epsilon=epsilon, rho=rho)
    elif epsilon is None:
        epsilon = defaults.unbalanced(cost, a, b)["epsilon"]
    sides = rho if rho_a is None else rho_a, rho if rho_b is None else rho_b
    bad_rho = BAD_RHO if rho_a is None and rho_b is None else _BAD_SIDES
    problems.check_options(tol, max_iters, gradient)
    options = Options(max_iters, gradient, history)
    if isinstance(cost, Geometry):
        return geometries.solve(
            variants.unbalanced, cost.parts(), (a, b), epsilon, tol, init, options, sides, bad_rho
        )
    return on_matrix((cost, a, b), epsilon, sides, tol, init, options, bad_rho, with_prior=True)


def on_matrix(
    problem: tuple[Any, Any, Any],
    epsilon: Any,
    sides: tuple[Any, Any],
    tol: Any,
    init: Any,
    options: Options,
    bad_rho: str,
    with_prior: bool,
) -> Solution:
    """Unless ``with_prior``, the objective lacks its term ε Σa Σb, which for counts swamps all the others."""

    def solve(*problem: Array, start: Any = None) -> Solution:
        solution, fault = _unbalanced(*problem, epsilon, *sides, tol, float(with_prior), start, options)
        problems.raise_if_known(fault, "epsilon", bad_rho)
        return solution

    return solve_narrowed(solve, problem, "none", epsilon=epsilon, init=init)


@bucketed(**MATRIX_AXES, epsilon="", rho_a="", rho_b="", with_prior="", init=("n", "m"))
@chunked_if_cost_is_shared(static=1)
def _unbalanced(
    cost: Array,
    a: Array | None,
    b: Array | None,
    epsilon: Array,
    rho_a: Array,
    rho_b: Array,
    tol: Array,
    with_prior: Array,
    init: Any,
    options: Options,
) -> tuple[Solution, Array]:
    if options.gradient == "unrolled":
        one = variants.unbalanced
        solution, fault = geometries.batch(
            Arrays(matrix=cost), a, b, epsilon, (rho_a, rho_b), tol, init, Dense(), one, options
        )
        mass_a, mass_b = (1 if w is None else jnp.where(w > 0, w, 0).sum(-1) for w in (a, b))
        return solution._replace(
            objective=solution.objective - (1 - with_prior) * epsilon * mass_a * mass_b
        ), fault
    dtype = problems.working_type(cost, a, b)
    rho_a, rho_b = jnp.asarray(rho_a, dtype), jnp.asarray(rho_b, dtype)
    batch = problems.batch_zeros(dtype, rho_a, rho_b)
    problem, zero, fault = problems.build_unbalanced(cost, a, b, epsilon, batch)
    strengths, valid = Strengths(rho_a + zero, rho_b + zero).checked()
    rules = _implicit_rule, _envelope_rule
    solution, cost_fault = relaxed.solved(
        _solve, rules, RelaxedProblem(*problem, strengths), tol, init, options
    )
    prior = with_prior * problem.regularisation * problem.a.sum(-1) * problem.b.sum(-1)
    solution = solution._replace(objective=solution.objective + prior.astype(dtype))
    fault = jnp.where(valid, jnp.maximum(fault, cost_fault), Fault.SETTING)
    return problems.mark_faults(unconverged_if_not_finite(solution), fault), fault


def _solve(problem: RelaxedProblem, tol: Array, init: Any, options: Options) -> tuple[Solution, Array]:
    """Solves for the plan normalised to mass 1. The optimal mass then has a closed form."""
    reached, epsilon, rho = problem.reachable(), problem.regularisation, problem.setting
    unit = relaxed.normalised(reached)

    def constraints(f: Potential, g: Potential, epsilon: Array) -> tuple[KLPenalty, KLPenalty]:
        return KLPenalty.of(unit.a, f, epsilon, rho.a), KLPenalty.of(unit.b, g, epsilon, rho.b)

    # The sweeps measure how far an update moves a marginal, which is only this fraction of its residual.
    share = 1 / (1 + jnp.minimum(epsilon / jnp.minimum(rho.a, rho.b), 1))
    unit_plan = relaxed.unit_plan(unit, constraints, 0.95 * tol * share, init, options)
    # The sweeps end by fitting the rows. Columns that must be exact are fitted once more.
    columns = vecmat(jnp.ones_like(unit.a), unit_plan.plan)
    fitted = jnp.where(jnp.isinf(rho.b)[..., None] & (columns > 1e-30), safe_divide(unit.b, columns), 1)
    rows, columns = matvec(unit_plan.plan, fitted), columns * fitted
    fitted_g = unit_plan.g.plus(epsilon[..., None] * safe_log(fitted))
    softmin_f, f = _split_softmin(unit_plan.f, rows, unit.a, epsilon, rho.a)
    softmin_g, g = _split_softmin(fitted_g, columns, unit.b, epsilon, rho.b)
    residuals = (
        rows - unit.a * _moved_fraction(f, unit.a, rho.a),
        columns - unit.b * _moved_fraction(g, unit.b, rho.b),
    )
    error = lax.stop_gradient(jnp.abs(jnp.concatenate(residuals, -1)).sum(-1))

    shift_f, shift_g, mass, objective = scaled_up(
        softmin_f + softmin_g, reached[1:3], problem[1:3], epsilon, rho
    )
    f = jnp.where(unit.a > 0, f + shift_f[..., None], 0)
    g = jnp.where(unit.b > 0, g + shift_g[..., None], 0)
    emptied = (unit.b > 0) & (columns < 1e-20)
    g = lax.cond(emptied.any(), lambda: jnp.where(emptied, _best_g(reached, f, rho.b), g), lambda: g)

    plan = unit_plan.plan * (mass[..., None] * fitted)[..., None, :]
    cost = problems.quick_transport_cost(plan, problem.cost)
    fault = jnp.maximum(stranded(problem.a, reached.a, rho.a), stranded(problem.b, reached.b, rho.b))
    solution = Solution(plan, cost, objective, f, g, error, unit_plan.iterations, error <= tol)
    return extended(solution, history=unit_plan.history), jnp.maximum(unit_plan.fault, fault)


def _moved_fraction(potential: Array, weights: Array, rho: Array) -> Array:
    """exp(−potential / ρ): the fraction of each weight that the optimal plan moves."""
    return jnp.exp(jnp.where(weights > 0, -potential, 0) / rho[..., None])


def _split_softmin(
    potential: Potential, marginal: Array, weights: Array, epsilon: Array, rho: Array
) -> tuple[Array, Array]:
    """Splits a potential into its soft minimum −ρ log Σ w exp(−potential / ρ), and the rest."""
    base = min_potential(potential, weights)
    above = relative_to(base, potential, weights)
    softmin = soft_minimum(above, weights, rho)
    above -= softmin[..., None]

    # The plan fixes a potential only to within ε times its rounding, and a small ρ magnifies that error. So
    # for ρ < ε, take the optimal potential given the other side's: a mean of the plan's and the marginal's.
    epsilon, rho = epsilon[..., None], rho[..., None]
    best = (above - epsilon * (safe_log(marginal) - safe_log(weights))) / (1 + epsilon / rho)
    return base + softmin, jnp.where((rho < epsilon) & (marginal > 1e-20), best, above)


def _best_g(problem: Problem, f: Array, rho: Array) -> Array:
    """The optimal g given f, in the log domain, for columns whose mass has underflowed."""
    epsilon = problem.regularisation[..., None]
    logits = (f[..., :, None] - jnp.where(problem.allowed, problem.cost, 0)) / epsilon[..., None]
    logits = jnp.where(problem.allowed, logits + safe_log(problem.a)[..., :, None], LOG_ZERO)
    return -epsilon / (1 + epsilon / rho[..., None]) * jax.nn.logsumexp(logits, -2)


def _envelope_rule(problem: RelaxedProblem, tangent: RelaxedProblem, solution: Solution) -> dict[str, Array]:
    epsilon, rho, plan = problem.regularisation, problem.setting, solution.plan
    reached = problem.reachable()

    def through_side(side: str, potential: Array) -> Array:
        weights, real = getattr(problem, side), getattr(reached, side) > 0
        strength = getattr(rho, side)[..., None]
        scaled = potential / strength
        lost = jnp.where(real, -jnp.expm1(-scaled), 1)  # the share of a point's weight that stays behind
        divergence = inner(weights, lost - (1 - lost) * scaled)
        penalty = jnp.where(real, kl_conjugate(potential, strength), finite(strength))
        slope = penalty + epsilon[..., None] * (lost - 1)
        return inner(slope, getattr(tangent, side)) + divergence * getattr(tangent.setting, side)

    cost = through_cost(tangent, solution)
    divergence = (plan * (log_density_of(problem, solution) - 1)).sum((-2, -1))
    through_a, through_b = through_side("a", solution.f), through_side("b", solution.g)
    return {"cost": cost, "objective": cost + through_a + through_b + divergence * tangent.regularisation}


def _implicit_rule(problem: RelaxedProblem, tangent: RelaxedProblem, solution: Solution) -> dict[str, Array]:
    """Differentiates the three conditions in ``unbalanced``'s docstring."""
    plan, epsilon = solution.plan, problem.regularisation[..., None]
    rho, rho_tangent = jax.tree.map(lambda x: x[..., None], (problem.setting, tangent.setting))
    cost_tangent = tangent.cost + log_density_of(problem, solution) * tangent.regularisation[..., None, None]
    relative_a, relative_b = safe_divide(tangent.a, problem.a), safe_divide(tangent.b, problem.b)
    rows, columns = problems.marginals(plan)
    row_term, column_term = problems.marginals(plan * cost_tangent)

    def log_target_tangent(relative: Array, potential: Array, rho: Array, rho_tangent: Array) -> Array:
        return (1 + epsilon / rho) * relative + potential / rho / rho * rho_tangent

    x, y = solve_marginal_system(
        plan,
        row_term + epsilon * rows * log_target_tangent(relative_a, solution.f, rho.a, rho_tangent.a),
        column_term + epsilon * columns * log_target_tangent(relative_b, solution.g, rho.b, rho_tangent.b),
        (epsilon / rho.a, epsilon / rho.b),
    )
    plan_tangent = plan * (outer_sum(x, y) - cost_tangent) / epsilon[..., None]
    envelope = _envelope_rule(problem, tangent, solution)
    df, dg = (
        jnp.where(rows > 0, x - epsilon * relative_a, 0),
        jnp.where(columns > 0, y - epsilon * relative_b, 0),
    )
    # ⟨dT, C⟩, with C written as f + g − ε log(T / a⊗b), as in Sinkhorn's rule.
    rows_tangent = rows * (relative_a + (solution.f / rho.a * rho_tangent.a - df) / rho.a)
    columns_tangent = columns * (relative_b + (solution.g / rho.b * rho_tangent.b - dg) / rho.b)
    through_plan = inner(rows_tangent, solution.f) + inner(columns_tangent, solution.g)
    through_plan -= problem.regularisation * (plan_tangent * log_density_of(problem, solution)).sum((-2, -1))
    return {
        "plan": plan_tangent,
        "cost": envelope["cost"] + through_plan,
        "objective": envelope["objective"],
        "f": df,
        "g": dg,
    }

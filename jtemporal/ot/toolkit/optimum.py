"""One problem, from its checked input to its ``Solution``, on a matrix or on a geometry."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.semidual import as_optimal_value, differentiated_as
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, normalised, outer_sum, safe_divide
from jtemporal.ot.core.potentials import finite_row_minima
from jtemporal.ot.core.problem import Fault, Options, Problem
from jtemporal.ot.core.results import blank_history, extended
from jtemporal.ot.frontend.geometries import Given, marked, shaped
from jtemporal.ot.solution import Solution
from jtemporal.ot.toolkit import derivatives, fixed_point
from jtemporal.ot.toolkit.blocks import BlockSystem, FormulaPlan
from jtemporal.ot.toolkit.system import Formulas, Point, System


def solve(
    formulas: Formulas, form: Any, given: Given, fault: Array, options: Options
) -> tuple[Solution, Array]:
    """``given`` has the parameters as its settings, and both potentials as its ``init``."""
    balanced, (max_iters, gradient), tol = formulas.condition is None, options[:2], given.tol
    system, offsets, fault = _system(formulas, form, given, fault)
    start = None if given.init is None else jnp.where(system.weights > 0, given.init - offsets, 0)
    history = blank_history(tol, options.history, max_iters)
    if gradient == "unrolled":
        point, iterations, history = fixed_point.unrolled(system, start, history, max_iters)
    else:
        # The iterations aim a little below tol, since measuring the plan again rounds differently.
        point, iterations, history = derivatives.optimum(system, (0.98 * tol, start, history), max_iters)
    if isinstance(system, BlockSystem):
        plan, cost, objective = _on_geometry(system, point, offsets, form.grid, gradient)
    else:
        plan, cost, objective = _on_matrix(system, point, offsets, given.arrays.matrix, gradient)

    fixed = lax.stop_gradient((system, point))
    shown, (potentials, _) = fixed if gradient == "envelope" else (system, point)
    f, g = system.split(jnp.where(system.weights > 0, potentials + offsets, 0))
    if balanced:
        f, g = problems.centred(shown, f, g)
    elif callable(formulas.condition):
        fault = jnp.where(System.is_convex_at(*fixed), fault, Fault.SETTING)
    residual, f, g = System.residual(*fixed), shaped(form, f), shaped(form, g)
    error, converged = jnp.abs(residual).sum(), fixed[0].norm(residual) <= tol
    solution = Solution(plan, cost, objective, f, g, error, iterations.astype(jnp.int32), converged)
    return marked(extended(solution, history=history), fault), fault


def _system(formulas: Formulas, form: Any, given: Given, fault: Array) -> tuple[System, Array, Array]:
    """With the offsets of its rows and columns, which change no balanced plan and would use up digits."""
    arrays, a, b, tol, balanced = given.arrays, given.a, given.b, given.tol, formulas.condition is None
    parameters: Any = given.settings
    if arrays.matrix is None:
        kernel = form.kernel(arrays, normalised(a), normalised(b), tol + jnp.inf, tol)
        stranded = (jnp.concatenate(kernel.weights) > 0).sum() < (jnp.concatenate([a, b]) > 0).sum()
        found = jnp.maximum(stranded * Fault.ISOLATED, 0 if kernel.fault is None else kernel.fault)
    else:
        f, g, found = problems.row_and_column_minima(lax.stop_gradient(Problem(arrays.matrix, a, b, tol)))
    fault = jnp.maximum(fault, found.astype(jnp.int32))
    usable = (fault == Fault.NONE) & (a.sum() > 0) & (b.sum() > 0)
    a, b = jnp.where(usable, a, 0), jnp.where(usable, b, 0)
    system: System
    if arrays.matrix is None:
        f, g = jnp.zeros_like(a), jnp.zeros_like(b)
        whole = BlockSystem(formulas, (kernel, f, g), None, a, b, parameters, None)
        system, f, g = whole.reduced() if balanced else (whole, f, g)
    else:
        allowed, (f, g) = Problem(arrays.matrix, a, b, tol).allowed, (f, g) if balanced else (0 * f, 0 * g)
        reduced = jnp.where(allowed, (arrays.matrix - f[:, None]) - g, 0)
        system = System(formulas, reduced, allowed, a, b, parameters, None)
    emphasis = _emphasis(lax.stop_gradient(system), f, g)
    return dataclasses.replace(system, emphasis=emphasis), jnp.concatenate([f, g]), fault


def _emphasis(system: System, f: Array, g: Array) -> Array:
    """1 for each point, or more for a far one. A point lighter than ``tol`` could else be left out."""
    far = jnp.concatenate(
        [jnp.where(system.a > 0, f - finite_row_minima(jnp.where(system.a > 0, f, jnp.inf)), 0), g]
    )
    usual = safe_divide(inner(system.weights, far), system.mass) + 0.01 * system.mean_cost()
    return jnp.maximum(safe_divide(far, 10 * usual), 1)


def _on_matrix(system: System, point: Point, offsets: Array, cost: Array, gradient: str) -> tuple[Array, ...]:
    """The plan, its cost and its objective."""
    plan, balanced = system.plan(point), system.formulas.condition is None
    shown, potentials = (plan, point.potentials)
    if gradient == "envelope":
        shown, potentials = lax.stop_gradient((shown, potentials))
    value, objective = problems.transport_cost(shown, cost), problems.transport_cost(plan, cost)
    objective += system.regulariser(plan) + system.penalties(system.sums(plan))
    if balanced and gradient != "unrolled":
        surrogate = derivatives.balanced_objective(system, shown, potentials)
        objective = differentiated_as(surrogate + inner(system.weights, offsets), objective)
    if balanced and gradient == "implicit":
        # ⟨T, C⟩ = ⟨T, C − f ⊕ g⟩ + ⟨a, f⟩ + ⟨b, g⟩ for any fixed f and g. This form keeps its precision.
        fixed = lax.stop_gradient(potentials)
        surrogate = (plan * (system.cost - outer_sum(*system.split(fixed)))).sum()
        value = differentiated_as(surrogate + inner(system.weights, fixed + offsets), value)
    return shown, value, objective


def _on_geometry(
    system: BlockSystem, point: Point, offsets: Array, grid: tuple[int, ...], gradient: str
) -> tuple[Any, ...]:
    """``_on_matrix``, in a few passes."""
    held = lax.stop_gradient if gradient == "envelope" else lambda x: x
    sums = system.sums_at(point)
    cost = system.total(lambda part, point: (held(part.plan(point)) * part.cost).sum(), point)
    objective = system.total(lambda part, point: derivatives.objective(part, part.plan(point)), point)
    objective += inner(sums, offsets) + system.penalties(sums)
    if system.formulas.condition is None:
        objective = as_optimal_value(_lagrangian, (system, offsets), point, objective)
    plan = FormulaPlan(system, point.potentials, *system.split(sums), grid)  # type: ignore[call-arg,arg-type]
    return held(plan), cost + inner(held(sums), offsets), objective


def _lagrangian(given: tuple[BlockSystem, Array], point: Point) -> Array:
    def terms(part: System, point: Point) -> Array:
        return part.regulariser(plan := part.plan(point)) - (plan * point.slack).sum()

    system, offsets = given
    return system.total(terms, point) + inner(system.weights, point.potentials + offsets)

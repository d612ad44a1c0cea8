"""The solver that ``implicit_solver`` returns."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.semidual import differentiated_as
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, matvec, outer_sum, safe_divide
from jtemporal.ot.core.potentials import finite_row_minima
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.core.problem import Fault, Gradient, Problem
from jtemporal.ot.core.results import blank_history, extended
from jtemporal.ot.entropic.optimum import Options
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.batching import chunk_shared_cost, chunked_on_cpu
from jtemporal.ot.frontend.buckets import MATRIX_AXES, Filled, bucketed
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.solution import Solution
from jtemporal.ot.toolkit import derivatives, fixed_point
from jtemporal.ot.toolkit.system import Formulas, System

_NOT_CONVEX = "condition must be the gradient of a convex function of f and g, as T1 − a and Tᵀ1 − b are"


def implicit_solver(
    plan: Callable[..., Array],
    regulariser: Callable[..., Any],
    *,
    step: Callable[..., tuple[Array, Array]] | None = None,
    condition: Callable[..., tuple[Array, Array]] | None = None,
    separable: bool = False,
    **parameters: float,
) -> "ImplicitSolver":
    """Builds a solver of min ⟨T, C⟩ + Ω(T), for a convex Ω, that keeps the contract in docs/solvers.md.

    The optimum is T = ∇Ω*(f ⊕ g − C) (Blondel, Seguy and Rolet 2018). Each function is written for one
    problem, with positive weights and finite costs, and gets the ``parameters`` by name. The arrays may hold
    extra points that exchange no mass with the real ones, so do not rely on their length or on Σ a.

    Args:
        plan: ``(slack, a, b) -> T``, where slack = f ⊕ g − C.
        regulariser: ``(T, a, b) ->`` the terms of Ω, as ``[n, m]``, ``[n, 1]``, ``[1, m]`` or a scalar, or a
            tuple of such. They are added up, but for those of padding.
        step: ``(f, g, cost, a, b) -> (f, g)``, one iteration. Only ``gradient="unrolled"`` differentiates it.
            Without it, Newton's method is used.
        condition: ``(T, f, g, a, b) ->`` two residuals that are zero at the optimum, in place of T1 − a and
            Tᵀ1 − b. Like those, they must be the gradient of the negated dual. The masses may then differ.
        separable: whether each entry of T depends on its own slack alone. It makes Newton's steps faster, and
            changes no answer or derivative.
        parameters: the solver's own numbers, with their defaults. A call may give one value for each problem,
            and can be differentiated by them. They must be finite, and one named ``epsilon`` positive.

    Returns:
        A function ``(cost, a, b, *, tol, max_iters, gradient, init, history, **parameters) -> Solution``.
    """
    formulas = Formulas(plan, regulariser, step, condition, bool(separable))
    for name in ("plan", "regulariser", "step", "condition"):
        formula = getattr(formulas, name)
        if not callable(formula) and (formula is not None or name in ("plan", "regulariser")):
            raise ValueError(f"{name} must be a function, not {formula!r}")
    for name, default in parameters.items():
        if name in ("slack", "f", "g", *inspect.signature(ImplicitSolver.__call__).parameters):
            raise ValueError(f"a parameter cannot be named {name}")
        if np.ndim(default) or not host.is_readable(default) or not _is_valid(name, default):
            raise ValueError(f"the default of {name} must be one number that is {_range_of(name)}")
    return ImplicitSolver(formulas, tuple((name, float(default)) for name, default in parameters.items()))


@dataclass(frozen=True)
class ImplicitSolver:
    formulas: Formulas
    defaults: tuple[tuple[str, float], ...]

    def __call__(
        self,
        cost: ArrayLike,
        a: ArrayLike | None = None,
        b: ArrayLike | None = None,
        *,
        tol: ArrayLike = 1e-3,
        max_iters: int = 10_000,
        gradient: Gradient = "implicit",
        init: tuple[ArrayLike, ArrayLike] | None = None,
        history: bool = False,
        **parameters: ArrayLike,
    ) -> Solution:
        problems.check_options(tol, max_iters, gradient)
        if gradient == "unrolled" and self.formulas.step is None:
            raise ValueError('gradient="unrolled" needs a solver that was given a step')
        defaults = dict(self.defaults)
        if unknown := parameters.keys() - defaults.keys():
            raise TypeError(f"this solver's parameters are {list(defaults)}, not {sorted(unknown)}")
        values = problems.as_arrays(*(defaults | parameters).values())

        def solve(*problem: Array, start: Any = None) -> Solution:
            solution, fault = self._compiled(
                *problem, tol, values, start, Options(max_iters, gradient, history)
            )
            if host.is_readable(fault) and np.any(np.asarray(fault)):
                problems.raise_if_known(
                    fault, "epsilon", _bad_setting(dict(zip(defaults, values, strict=True)))
                )
            return solution

        return solve_narrowed(
            solve, (cost, a, b), "none" if self.formulas.condition else "rows and columns", init=init
        )

    @property
    def __name__(self) -> str:
        return "implicit_solver"

    @property
    def __signature__(self) -> inspect.Signature:
        """Lists the parameters by name, for ``help`` and for callers that pass ``epsilon`` if it is there."""
        *common, _ = inspect.signature(self.__call__).parameters.values()
        own = (
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=x) for name, x in self.defaults
        )
        return inspect.Signature([*common, *own])

    @functools.cached_property
    def _compiled(self) -> Callable[..., tuple[Solution, Array]]:
        @bucketed(
            **MATRIX_AXES, values=tuple(Filled("", default) for _, default in self.defaults), init=("n", "m")
        )
        def solve(cost: Array, a: Any, b: Any, tol: Array, values: Any, init: Any, options: Options) -> Any:
            batch = functools.partial(self._solve_batch, init=init, options=options)
            return (
                batch(cost, a, b, tol, *values)
                if init
                else chunk_shared_cost(batch, cost, a, b, tol, *values)
            )

        return solve

    def _solve_batch(
        self, cost: Array, a: Any, b: Any, tol: Array, *values: Array, init: Any, options: Options
    ) -> tuple[Solution, Array]:
        dtype = problems.working_type(cost, a, b)
        zero = problems.batch_zeros(dtype, *map(jnp.asarray, (tol, *values)))
        if self.formulas.condition is None:
            problem, fault = problems.build(cost, a, b, zero + 1)
        else:
            problem, _, fault = problems.build_unbalanced(cost, a, b, zero + 1)
        zero, parameters = jnp.zeros_like(problem.mass), {}
        for (name, default), value in zip(self.defaults, values, strict=True):
            value = zero + jnp.asarray(value, dtype)
            parameters[name] = jnp.where(_is_valid(name, value), value, default)
            fault = jnp.where(_is_valid(name, value), fault, Fault.SETTING)

        def solve_each(cost: Array, *rest: Any) -> tuple[Solution, Array]:
            solve = functools.partial(_solve_one, self.formulas, options)
            for _ in cost.shape[:-2]:
                solve = jax.vmap(solve)
            return solve(cost, *rest)

        tol = zero + jnp.asarray(tol, dtype)
        start = init and jnp.concatenate(problems.initial_potentials(init, problem.a, problem.b), -1)
        return chunked_on_cpu(solve_each, problem.cost, problem.a, problem.b, parameters, tol, start, fault)


def _is_valid(name: str, value: Any) -> Any:
    return (value > (0 if name == "epsilon" else -np.inf)) & (value < np.inf)


def _range_of(name: str) -> str:
    return "positive and finite" if name == "epsilon" else "finite"


def _bad_setting(parameters: dict[str, Any]) -> str:
    bad = (name for name, value in parameters.items() if not np.all(_is_valid(name, jnp.asarray(value))))
    return next((f"{name} must be {_range_of(name)}" for name in bad), _NOT_CONVEX)


def _solve_one(
    formulas: Formulas,
    options: Options,
    cost: Array,
    a: Array,
    b: Array,
    parameters: dict[str, Array],
    tol: Array,
    init: Array | None,
    fault: Array,
) -> tuple[Solution, Array]:
    balanced, (max_iters, gradient) = formulas.condition is None, options[:2]
    minima = problems.row_and_column_minima(lax.stop_gradient(Problem(cost, a, b, tol)))
    fault = jnp.maximum(fault, minima.fault)
    usable = (fault == Fault.NONE) & (a.sum() > 0) & (b.sum() > 0)
    problem = Problem(cost, jnp.where(usable, a, 0), jnp.where(usable, b, 0), tol)
    # Offsets of rows and columns change no balanced plan, and would use up the potentials' digits.
    f_offset, g_offset = (jnp.where(balanced, offset, 0) for offset in (minima.f, minima.g))
    reduced = jnp.where(problem.allowed, (cost - f_offset[:, None]) - g_offset, 0)
    emphasis = _emphasis(*lax.stop_gradient((problem._replace(cost=reduced), f_offset, g_offset)))
    system = System(formulas, reduced, problem.allowed, problem.a, problem.b, parameters, emphasis)
    offsets = jnp.concatenate([f_offset, g_offset])

    start = None if init is None else jnp.where(system.weights > 0, init - offsets, 0)
    history = blank_history(tol, options.history, max_iters)
    if gradient == "unrolled":
        point, iterations, history = fixed_point.unrolled(system, start, history, max_iters)
    else:
        # The iterations aim a little below tol, since measuring the plan again rounds differently.
        point, iterations, history = derivatives.optimum(system, (0.98 * tol, start, history), max_iters)
    plan, potentials = system.plan(point), point.potentials
    shown_plan, shown_potentials = (
        lax.stop_gradient((plan, potentials)) if gradient == "envelope" else (plan, potentials)
    )
    value = problems.transport_cost(shown_plan, cost)
    objective = problems.transport_cost(plan, cost) + system.penalty(plan)
    if balanced and gradient != "unrolled":
        surrogate = derivatives.balanced_objective(system, shown_plan, shown_potentials)
        objective = differentiated_as(surrogate + inner(system.weights, offsets), objective)
    if balanced and gradient == "implicit":
        # ⟨T, C⟩ = ⟨T, C − f ⊕ g⟩ + ⟨a, f⟩ + ⟨b, g⟩ for any fixed f and g. This form keeps its precision.
        fixed = lax.stop_gradient(potentials)
        surrogate = (plan * (reduced - outer_sum(*system.split(fixed)))).sum()
        value = differentiated_as(surrogate + inner(system.weights, fixed + offsets), value)

    f, g = system.split(jnp.where(system.weights > 0, shown_potentials + offsets, 0))
    frozen_system, frozen_point = lax.stop_gradient((system, point))
    if balanced:
        f, g = problems.centred(frozen_system if gradient == "envelope" else system, f, g)
    else:
        fault = jnp.where(frozen_system.is_convex_at(frozen_point), fault, Fault.SETTING)
    residual = frozen_system.residual(frozen_point)
    error, converged = jnp.abs(residual).sum(), frozen_system.norm(residual) <= tol
    solution = Solution(shown_plan, value, objective, f, g, error, iterations.astype(jnp.int32), converged)
    return problems.mark_faults(unconverged_if_not_finite(extended(solution, history=history)), fault), fault


def _emphasis(reduced: Problem, f: Array, g: Array) -> Array:
    """1 for each point, or more for a far one. A point lighter than ``tol`` could else be left out."""
    _, a, b, _ = reduced.normalised()
    far = jnp.concatenate([jnp.where(a > 0, f - finite_row_minima(jnp.where(a > 0, f, jnp.inf)), 0), g])
    usual = inner(jnp.concatenate([a, b]), far) + 0.01 * inner(a, matvec(reduced.cost, b))
    return jnp.maximum(safe_divide(far, 10 * usual), 1)

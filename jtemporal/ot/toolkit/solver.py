"""The solver that ``implicit_solver`` returns."""

import functools
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.problem import Fault, Gradient, Options
from jtemporal.ot.frontend import geometries, host
from jtemporal.ot.frontend.batching import chunk_shared_cost, chunked_on_cpu
from jtemporal.ot.frontend.buckets import Filled, Uniform, Whole, bucketed
from jtemporal.ot.frontend.geometries import Given
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.geometry.base import ARRAY_AXES, Arrays, Geometry
from jtemporal.ot.geometry.dense import Dense
from jtemporal.ot.solution import Solution
from jtemporal.ot.toolkit import optimum
from jtemporal.ot.toolkit.penalties import EXACT, Penalty
from jtemporal.ot.toolkit.system import Formulas

_NOT_CONVEX = "condition must be the gradient of a convex function of f and g, as T1 − a and Tᵀ1 − b are"


def implicit_solver(
    plan: Callable[..., Array],
    regulariser: Callable[..., Any],
    *,
    step: Callable[..., tuple[Array, Array]] | None = None,
    condition: Callable[..., tuple[Array, Array]] | None = None,
    marginals: Penalty | tuple[Penalty | None, Penalty | None] | None = None,
    separable: bool = False,
    **parameters: Any,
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
        marginals: a ``Penalty`` on both marginals, or a pair for the rows and the columns, in which None
            keeps a side exact. The masses may then differ. It takes the place of a ``condition``.
        separable: whether each entry of T depends on its own slack alone. It makes Newton's steps faster, and
            lets the solver take ``Points`` or a ``Grid`` in place of the matrix.
        parameters: the solver's own, with their defaults. A call may change them, and can be differentiated
            by them. They must be finite, and one named ``epsilon`` positive. If a default is a number, a call
            may give one for each problem. Any other is a pytree of arrays, which the whole batch shares.

    Returns:
        A function ``(cost, a, b, *, tol, max_iters, gradient, init, history, **parameters) -> Solution``.
    """
    formulas = Formulas(plan, regulariser, step, condition, bool(separable))
    for name in ("plan", "regulariser", "step", "condition"):
        formula = getattr(formulas, name)
        if not callable(formula) and (formula is not None or name in ("plan", "regulariser")):
            raise ValueError(f"{name} must be a function, not {formula!r}")
    if marginals is not None:
        sides = (marginals,) * 2 if isinstance(marginals, Penalty) else marginals
        if condition or not (isinstance(sides, tuple | list) and len(sides) == 2):
            raise ValueError("marginals must be a Penalty or a pair of them, and allows no condition")
        formulas = formulas._replace(condition=tuple(EXACT if x is None else Penalty(*x) for x in sides))
    for name, default in parameters.items():
        if name in ("slack", "f", "g", *inspect.signature(ImplicitSolver.__call__).parameters):
            raise ValueError(f"a parameter cannot be named {name}")
        if not host.is_readable(*jax.tree.leaves(default)) or not _all_valid(name, default):
            raise ValueError(f"the default of {name} must be {_range_of(name)}, and not traced")
    defaults = ((name, float(x) if _is_number(x) else x) for name, x in parameters.items())
    return ImplicitSolver(formulas, tuple(defaults))


@dataclass(frozen=True, eq=False)
class ImplicitSolver:
    formulas: Formulas
    defaults: tuple[tuple[str, Any], ...]

    def __call__(
        self,
        cost: ArrayLike | Geometry,
        a: ArrayLike | None = None,
        b: ArrayLike | None = None,
        *,
        tol: ArrayLike = 1e-3,
        max_iters: int = 10_000,
        gradient: Gradient = "implicit",
        init: tuple[ArrayLike, ArrayLike] | None = None,
        history: bool = False,
        **parameters: Any,
    ) -> Solution:
        problems.check_options(tol, max_iters, gradient)
        if gradient == "unrolled" and self.formulas.step is None:
            raise ValueError('gradient="unrolled" needs a solver that was given a step')
        defaults = dict(self.defaults)
        if unknown := parameters.keys() - defaults.keys():
            raise TypeError(f"this solver's parameters are {list(defaults)}, not {sorted(unknown)}")
        values = defaults | parameters
        numbers = {name: problems.as_array(values[name]) for name in defaults if _is_number(defaults[name])}
        leaves, tree = jax.tree.flatten({name: x for name, x in values.items() if name not in numbers})
        options = Options(max_iters, gradient, history)

        def solve(arrays: Arrays, form: Any, a: Any, b: Any, start: Any) -> Solution:
            # Nothing says how to pad a pytree, or how to crop the plan that a user's formula gives.
            run: Any = self._compiled
            run = run.unpadded if leaves or arrays.matrix is None else run
            given = tuple(numbers.values()), problems.as_arrays(*leaves), start
            solution, fault = run(arrays, a, b, tol, *given, tree, form, options)
            if host.is_readable(fault) and np.any(np.asarray(fault)):
                bad = (name for name, x in (values | numbers).items() if not _all_valid(name, x))
                message = next((f"{name} must be {_range_of(name)}" for name in bad), _NOT_CONVEX)
                problems.raise_if_known(fault, "epsilon", message)
            return solution

        def on_matrix(matrix: Any, a: Any, b: Any, start: Any = None) -> Solution:
            return solve(Arrays(matrix=matrix), Dense(), a, b, start)

        if not isinstance(cost, Geometry):
            invariance: Any = "none" if self.formulas.condition else "rows and columns"
            return solve_narrowed(on_matrix, (cost, a, b), invariance, init=init)
        if not self.formulas.separable or self.formulas.step or callable(self.formulas.condition):
            raise ValueError(
                "Points and Grid need a solver with separable=True, and with no step or condition"
            )
        arrays, form = cost.parts()
        start = init and tuple(geometries.flattened("init", form, potential) for potential in init)
        return solve(arrays, form, *geometries.weights_of(form, a, b), start)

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
        numbers = {name: default for name, default in self.defaults if _is_number(default)}
        filled = tuple(Filled("", default) for default in numbers.values())
        weights = {"a": Uniform("n"), "b": Uniform("m")}

        @bucketed(arrays=ARRAY_AXES, **weights, tol="", values=filled, leaves=Whole(), init=("n", "m"))  # type: ignore[arg-type]
        def solve(
            arrays: Arrays,
            a: Any,
            b: Any,
            tol: Array,
            values: Any,
            leaves: Any,
            init: Any,
            tree: Any,
            form: Any,
            options: Options,
        ) -> tuple[Solution, Array]:
            def batch(matrix: Any, a: Any, b: Any, tol: Array, *values: Array) -> tuple[Solution, Array]:
                own = dict(zip(numbers, values, strict=True)), jax.tree.unflatten(tree, leaves)
                return self._solve_batch(
                    Given(arrays._replace(matrix=matrix), a, b, tol, own, tol, init), form, options
                )

            if init or arrays.matrix is None:
                return batch(arrays.matrix, a, b, tol, *values)
            return chunk_shared_cost(batch, arrays.matrix, a, b, tol, *values)

        return solve

    def _solve_batch(self, given: Given, form: Any, options: Options) -> tuple[Solution, Array]:
        numbers, trees = given.settings
        settings = map(jnp.asarray, (given.tol, *numbers.values()))
        arrays, a, b, fault = form.checked(given.arrays, given.a, given.b, *settings)
        zero = jnp.zeros_like(a[..., 0])
        a, b, _, weight_fault = problems.validated(a, b, zero + 1)
        fault = jnp.maximum(fault, weight_fault)
        if self.formulas.condition is None:
            a, b, mass_fault = problems.balanced(a, b, problems.mass_tolerance(given.a, given.b))
            fault = jnp.maximum(fault, mass_fault)
        for name, tree in trees.items():
            fault = jnp.where(_all_valid(name, tree), fault, Fault.SETTING)
        for name, value in numbers.items():
            value = zero + jnp.asarray(value, zero.dtype)
            numbers[name] = jnp.where(_is_valid(name, value), value, dict(self.defaults)[name])
            fault = jnp.where(_is_valid(name, value), fault, Fault.SETTING)
        init = given.init and jnp.concatenate(problems.initial_potentials(given.init, a, b), -1)
        tol = zero + jnp.asarray(given.tol, zero.dtype)

        def one(given: Given, fault: Array) -> tuple[Solution, Array]:
            given = given._replace(
                arrays=given.arrays._replace(shared=arrays.shared), settings=given.settings | trees
            )  # type: ignore[operator]
            return optimum.solve(self.formulas, form, given, fault, options)

        def each(_: Any, given: Given, fault: Array) -> tuple[Solution, Array]:
            return each_problem(one, fault.shape, given, fault)

        problem = Given(arrays._replace(shared=()), a, b, tol, numbers, tol, init), fault
        return (
            each(None, *problem) if arrays.matrix is None else chunked_on_cpu(each, arrays.matrix, *problem)
        )


def _is_number(default: Any) -> bool:
    return isinstance(default, int | float) or getattr(default, "shape", None) == ()


def _is_valid(name: str, value: Any) -> Any:
    return (value > (0 if name == "epsilon" else -np.inf)) & (value < np.inf)


def _all_valid(name: str, tree: Any) -> Any:
    return functools.reduce(operator.and_, (np.all(_is_valid(name, x)) for x in jax.tree.leaves(tree)), True)


def _range_of(name: str) -> str:
    return "positive and finite" if name == "epsilon" else "finite"

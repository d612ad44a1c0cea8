"""Runs a solver of one problem on a batch of any geometry: checks, padding, sharding and errors."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.core.problem import Options
from jtemporal.ot.frontend.batching import chunk_shared_cost
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.narrowing import Invariance, narrowed_weights, solve_narrowed
from jtemporal.ot.geometry.base import ARRAY_AXES, Arrays, Form, Geometry
from jtemporal.ot.geometry.dense import Dense


class Settings(NamedTuple):
    """What partial and unbalanced transport take beside ε. Each leaves the other's as None."""

    mass: Any = None
    rho_a: Any = None
    rho_b: Any = None
    rho_per_row: Any = None
    rho_per_column: Any = None


_NO_SETTINGS, _PER_POINT = Settings(), "a ρ for each point"


class Given(NamedTuple):
    """One problem, checked but for its ``settings``. If it has a fault, its weights are zero."""

    arrays: Arrays
    a: Array
    b: Array
    epsilon: Array
    settings: Any
    tol: Array
    init: Any


SolveOne = Callable[[Form, Given, Options], tuple[Any, ...]]  # gives a result, and then its ``Fault``


def flattened(name: str, form: Form, values: Any) -> Any:
    """Weights or potentials, with a grid's axes joined into one."""
    (values,), grid = problems.as_arrays(values), form.grid
    if grid and values is not None:
        if values.shape[-len(grid) :] != grid:
            raise ValueError(f"{name} must end in the grid's shape {grid}, to match axes, not {values.shape}")
        return values.reshape(*values.shape[: -len(grid)], math.prod(grid))
    return values


def weights_of(form: Form, a: Any, b: Any) -> tuple[Any, Any]:
    return narrowed_weights(flattened("a", form, a)), narrowed_weights(flattened("b", form, b))


def shaped(form: Form, values: Array) -> Array:
    return values.reshape(*values.shape[:-1], *form.grid) if form.grid else values


def compiled(function: Any, form: Form) -> Any:
    """A ``bucketed`` function as this form needs it. A grid cannot be padded."""
    return function.unpadded if form.grid else function


def on_cost(
    one: SolveOne,
    problem: tuple[Any, Any, Any],
    invariance: Invariance,
    epsilon: Any,
    tol: Any,
    init: Any,
    *rest: Any,
) -> Any:
    """``solve`` for a geometry or a matrix, and its weights. ``invariance`` is as for ``solve_narrowed``."""
    cost, a, b = problem
    if isinstance(cost, Geometry):
        return solve(one, cost.parts(), (a, b), epsilon, tol, init, *rest)

    def on_matrix(matrix: Any, a: Any, b: Any, start: Any = None) -> Any:
        return solve(one, (Arrays(matrix=matrix), Dense()), (a, b), epsilon, tol, start, *rest)

    return solve_narrowed(on_matrix, problem, invariance, epsilon=epsilon, init=init)


def solve(
    one: SolveOne,
    parts: tuple[Arrays, Form],
    weights: tuple[Any, Any],
    epsilon: Any,
    tol: Any,
    init: Any,
    options: Options,
    settings: Settings = _NO_SETTINGS,
    bad_setting: str = "",
) -> Any:
    arrays, form = parts
    init = None if init is None else tuple(flattened("init", form, potential) for potential in init)
    epsilon, tol, mass, rho_a, rho_b, *per_point = problems.as_arrays(epsilon, tol, *settings)
    settings = Settings(mass, rho_a, rho_b, *(flattened(_PER_POINT, form, values) for values in per_point))
    run = compiled(batch, form)
    result, fault = run(arrays, *weights_of(form, *weights), epsilon, settings, tol, init, form, one, options)
    problems.raise_if_known(fault, "epsilon", bad_setting)
    return result


@bucketed(
    arrays=ARRAY_AXES,
    a=Uniform("n"),
    b=Uniform("m"),
    epsilon="",
    settings=Settings("", "", "", "n", "m"),
    tol="",
    init=("n", "m"),
)
def batch(
    arrays: Arrays,
    a: Any,
    b: Any,
    epsilon: Array,
    settings: Settings,
    tol: Array,
    init: Any,
    form: Form,
    one: SolveOne,
    options: Options,
) -> tuple[Any, Array]:
    options = options._replace(mass_tolerance=problems.mass_tolerance(a, b))
    per_point = settings.rho_per_row, settings.rho_per_column
    numbers = epsilon, settings._replace(rho_per_row=None, rho_per_column=None), tol

    def run(matrix: Any, a: Any, b: Any, *numbers: Any) -> tuple[Any, Array]:
        known = (
            *map(jnp.asarray, jax.tree.leaves(numbers)),
            *(jnp.atleast_1d(x)[..., 0] for x in jax.tree.leaves(per_point)),
        )
        checked, a, b, fault = form.checked(arrays._replace(matrix=matrix), a, b, *known)
        zero = jnp.zeros_like(a[..., 0])
        epsilon, settings, tol = jax.tree.map(lambda x: zero + jnp.asarray(x, zero.dtype), numbers)
        rows, columns = (
            x
            if x is None
            else problems.given_or_uniform(_PER_POINT, x, w.shape[-1], w.dtype) + zero[..., None]
            for x, w in zip(per_point, (a, b), strict=True)
        )
        settings = settings._replace(rho_per_row=rows, rho_per_column=columns)
        a, b, epsilon, weight_fault = problems.validated(a, b, epsilon)
        given = Given(
            checked, a, b, epsilon, settings, tol, init and problems.initial_potentials(init, a, b).g
        )
        return on_each(one, form, given, jnp.maximum(fault, weight_fault), options)

    if arrays.matrix is None or jax.tree.leaves((init, per_point)):
        return run(arrays.matrix, a, b, *numbers)
    return chunk_shared_cost(run, arrays.matrix, a, b, *numbers)


def on_each(one: SolveOne, form: Form, given: Given, fault: Array, options: Options) -> tuple[Any, Array]:
    shared = given.arrays.shared

    def solve_one(given: Given, fault: Array) -> tuple[Any, Array]:
        a, b = (jnp.where(fault == 0, weights, 0) for weights in (given.a, given.b))
        result, own_fault, *_ = one(
            form, given._replace(arrays=given.arrays._replace(shared=shared), a=a, b=b), options
        )
        return marked(result, fault := jnp.where(fault == 0, own_fault, fault).astype(jnp.int32)), fault

    return each_problem(
        solve_one, fault.shape, given._replace(arrays=given.arrays._replace(shared=())), fault
    )


def marked(result: Any, fault: Array) -> Any:
    """With NaN and ``converged=False`` for a fault or an overflow."""
    if hasattr(result, "cost"):
        return problems.mark_faults(unconverged_if_not_finite(result), fault)
    value, error, converged, *solutions = result
    value, error = (jnp.where(fault == 0, x, jnp.nan) for x in (value, error))
    return result._make((value, error, converged & (fault == 0), *(marked(x, fault) for x in solutions)))

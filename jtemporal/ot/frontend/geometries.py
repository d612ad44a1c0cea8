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


class Given(NamedTuple):
    """One problem, checked but for its ``settings``. If it has a fault, its weights are zero."""

    arrays: Arrays
    a: Array
    b: Array
    epsilon: Array
    settings: tuple[Any, ...]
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
    settings: tuple[Any, ...] = (),
    bad_setting: str = "",
) -> Any:
    arrays, form = parts
    init = None if init is None else tuple(flattened("init", form, potential) for potential in init)
    epsilon, tol, *own = problems.as_arrays(epsilon, tol, *settings, *[None] * (4 - len(settings)))
    own[2:] = (flattened("a setting for each point", form, values) for values in own[2:])
    run = compiled(batch, form)
    result, fault = run(
        arrays, *weights_of(form, *weights), epsilon, tuple(own), tol, init, form, one, options
    )
    problems.raise_if_known(fault, "epsilon", bad_setting)
    return result


@bucketed(
    arrays=ARRAY_AXES,
    a=Uniform("n"),
    b=Uniform("m"),
    epsilon="",
    settings=("", "", "n", "m"),
    tol="",
    init=("n", "m"),
)
def batch(
    arrays: Arrays,
    a: Any,
    b: Any,
    epsilon: Array,
    settings: tuple[Any, ...],
    tol: Array,
    init: Any,
    form: Form,
    one: SolveOne,
    options: Options,
) -> tuple[Any, Array]:
    """There are four ``settings``, or None: two numbers, a value for each row, and one for each column."""
    options, per_point = options._replace(mass_tolerance=problems.mass_tolerance(a, b)), settings[2:]

    def run(matrix: Any, a: Any, b: Any, *numbers: Any) -> tuple[Any, Array]:
        known = (
            *map(jnp.asarray, jax.tree.leaves(numbers)),
            *(jnp.atleast_1d(x)[..., 0] for x in jax.tree.leaves(per_point)),
        )
        checked, a, b, fault = form.checked(arrays._replace(matrix=matrix), a, b, *known)
        zero = jnp.zeros_like(a[..., 0])
        epsilon, settings, tol = jax.tree.map(lambda x: zero + jnp.asarray(x, zero.dtype), numbers)
        for x, w in zip(per_point, (a, b), strict=True):
            own = (
                x
                if x is None
                else problems.given_or_uniform("a setting for each point", x, w.shape[-1], w.dtype)
            )
            settings += (own if own is None else own + zero[..., None],)
        a, b, epsilon, weight_fault = problems.validated(a, b, epsilon)
        given = Given(
            checked, a, b, epsilon, settings, tol, init and problems.initial_potentials(init, a, b).g
        )
        return on_each(one, form, given, jnp.maximum(fault, weight_fault), options)

    if arrays.matrix is None or jax.tree.leaves((init, per_point)):
        return run(arrays.matrix, a, b, epsilon, settings[:2], tol)
    return chunk_shared_cost(run, arrays.matrix, a, b, epsilon, settings[:2], tol)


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

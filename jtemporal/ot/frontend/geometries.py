"""Runs a solver of one problem on a batch of any geometry: checks, padding, sharding and errors."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.entropic.optimum import Options
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.base import ARRAY_AXES, Arrays, Form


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
    epsilon, tol, *own = problems.as_arrays(epsilon, tol, *settings, *[None] * (2 - len(settings)))
    run = compiled(batch, form)
    result, fault = run(
        arrays, *weights_of(form, *weights), epsilon, tuple(own), tol, init, form, one, options
    )
    problems.raise_if_known(fault, "epsilon", bad_setting)
    return result


@bucketed(
    arrays=ARRAY_AXES, a=Uniform("n"), b=Uniform("m"), epsilon="", settings=("", ""), tol="", init=("n", "m")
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
    options = options._replace(mass_tolerance=problems.mass_tolerance(a, b))
    arrays, a, b, fault = form.checked(
        arrays, a, b, *(jnp.asarray(x) for x in (epsilon, *settings) if x is not None)
    )
    zero = jnp.zeros_like(a[..., 0])
    epsilon, tol = (zero + jnp.asarray(x, zero.dtype) for x in (epsilon, tol))
    own = (x if x is None else zero + jnp.asarray(x, zero.dtype) for x in settings)
    a, b, epsilon, weight_fault = problems.validated(a, b, epsilon)
    init = init and problems.initial_potentials(init, a, b).g
    given = Given(arrays, a, b, epsilon, tuple(own), tol, init)
    return on_each(one, form, given, jnp.maximum(fault, weight_fault), options)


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

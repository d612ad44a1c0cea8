"""The barycenter of histograms, on a fixed support."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, vecmat
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.problem import Fault, Gradient, Options
from jtemporal.ot.core.results import extended, with_axes
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import bregman, optimum, variants
from jtemporal.ot.entropic import debiased as debias
from jtemporal.ot.entropic.marginals import Barycentric, Fixed
from jtemporal.ot.entropic.transport import Transport
from jtemporal.ot.frontend import geometries, host
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.geometries import Given
from jtemporal.ot.frontend.histograms import UNEQUAL_MASSES, checked_histograms
from jtemporal.ot.frontend.narrowing import narrowed, narrowed_weights
from jtemporal.ot.geometry.base import ARRAY_AXES, Arrays, Form, Geometry
from jtemporal.ot.geometry.dense import Dense


@with_axes(histogram="n", g="km")
class Barycenter(NamedTuple):
    """Every field leads with the batch dimensions.

    Attributes:
        histogram: ``[..., n]``, the barycenter. On a ``Grid`` it has the grid's shape.
        cost: Σ w ⟨T, C⟩ over the plans from it to each histogram.
        objective: ``cost`` + ε Σ w Σ T log T.
        error: the largest L1 error of a plan's marginals, relative to the mass.
        iterations: the sweeps spent.
        converged: whether ``error <= tol``.

    It also has the attribute ``g``, the histograms' potentials in their own shape, and ``history`` if asked.
    """

    histogram: Array
    cost: Array
    objective: Array
    error: Array
    iterations: Array
    converged: Array


def barycenter(
    cost: ArrayLike | Geometry,
    histograms: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: ArrayLike | None = None,
    history: bool = False,
    debiased: bool = False,
) -> Barycenter:
    """Minimises Σ w (⟨T, C⟩ + ε Σ T log T) over plans from one p to each histogram (Benamou et al. 2015).

    Args:
        cost: ``[..., n, m]``, from the barycenter's bins to the histograms'. ``+inf`` forbids a pair, so a
            row of it pads the support. Or a ``Grid``, or ``Points`` whose x is the support.
        histograms: ``[..., k, m]``, of equal mass. A bin that is empty in all of them is padding.
        weights: ``[..., k]``, uniform by default, and scaled to sum to 1. A zero marks padding.
        init: the ``g`` of a similar problem's result, to start from.
        debiased: whether to subtract half of that objective from p to itself, which undoes the blur of ε
            (Janati et al. 2020). The support must then be the histograms' own bins, with a symmetric cost.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    arrays, form, histograms, weights, offset = prepared(cost, histograms, weights, debiased)
    if epsilon is None:
        epsilon = defaults.barycenter(arrays, form, histograms, weights)["epsilon"]
    given = *problems.as_arrays(offset, epsilon, tol), geometries.flattened("init", form, init)
    run, options = geometries.compiled(_barycenter, form), Options(max_iters, gradient, history)
    result, fault = run(arrays, None, histograms, weights, *given, form, options, bool(debiased))
    problems.raise_if_known(fault, "epsilon", UNEQUAL_MASSES)
    return result


def prepared(
    cost: Any, histograms: Any, weights: Any, debiased: bool = False
) -> tuple[Arrays, Form, Any, Any, Any]:
    """The input in the working type, and the constant that was subtracted from a matrix before the cast."""
    arrays, form = (
        cost.parts() if isinstance(cost, Geometry) else (Arrays(matrix=problems.as_array(cost)), Dense())
    )
    flat, (weights,) = geometries.flattened("histograms", form, histograms), problems.as_arrays(weights)
    if flat.ndim < 2 or not flat.shape[-2]:
        raise ValueError(f"histograms must have shape [..., k, bins] with k >= 1, not {flat.shape}")
    if debiased and not _between_the_same_bins(arrays):
        raise ValueError("a debiased barycenter needs a symmetric cost between the histograms' own bins")
    offset = 0.0
    if (matrix := arrays.matrix) is not None:
        if matrix.ndim < 2 or matrix.shape[-1] != flat.shape[-1]:
            shapes = f"{matrix.shape} and {flat.shape}"
            raise ValueError(
                f"cost and histograms must have shapes [..., n, m] and [..., k, m], not {shapes}"
            )
        dtype = problems.working_type(matrix, flat, weights)
        used = (np.asarray(flat) > 0).any(-2) if host.is_readable(flat) else flat[..., 0, :]
        found = narrowed(matrix, None, None if debiased else used, "constant", dtype)
        arrays, offset = (
            Arrays(matrix=found.cost),
            offset if found.rows is None else (2 * found.rows[..., 0]).astype(dtype),
        )
    return arrays, form, narrowed_weights(flat), narrowed_weights(weights), offset


def _between_the_same_bins(arrays: Arrays) -> bool:
    """Of traced arrays, only the shapes can be checked."""
    if arrays.matrix is None and arrays.x is None:
        return True
    x, y = (arrays.x[0], arrays.y[0]) if arrays.matrix is None else (arrays.matrix, arrays.matrix.mT)
    if x.shape[-2:] != y.shape[-2:] or not host.is_readable(x, y):
        return x.shape[-2:] == y.shape[-2:]
    size = np.abs(x).max(initial=0, where=np.isfinite(x))
    return np.allclose(x, y, rtol=1e-4, atol=1e-5 * size, equal_nan=True)


@bucketed(
    arrays=ARRAY_AXES,
    support=Uniform("n"),
    histograms="km",
    weights=Uniform("k"),
    offset="",
    epsilon="",
    tol="",
    init="km",
)
def _barycenter(
    arrays: Arrays,
    support: Array | None,
    histograms: Array,
    weights: Array | None,
    offset: Array,
    epsilon: Array,
    tol: Array,
    init: Array | None,
    form: Form,
    options: Options,
    debiased: bool,
) -> tuple[Barycenter, Array]:
    dtype = problems.working_type(histograms, weights, arrays.matrix, *(arrays.x or ())[:1])
    found = checked_histograms(histograms, weights, epsilon, dtype)
    arrays, support, _, fault = form.checked(
        arrays, support, support if debiased else vecmat(found.weights, found.histograms), found.mass
    )
    zero = jnp.zeros_like(fault, dtype)
    b, shares = found.histograms + zero[..., None, None], found.weights + zero[..., None]
    if init is not None:
        init = problems.initial_potentials((init, init), b, b).g
    settings = shares, zero + found.mass, zero + jnp.asarray(offset, dtype)
    given = Given(arrays, support, b, zero + found.epsilon, settings, zero + jnp.asarray(tol, dtype), init)
    return geometries.on_each(
        functools.partial(_solve_one, debiased), form, given, jnp.maximum(fault, found.fault), options
    )


def _solve_one(debiased: bool, form: Form, given: Given, options: Options) -> tuple[Barycenter, Array]:
    (shares, mass, offset), epsilon = given.settings, given.epsilon
    mixture = vecmat(shares, given.b)
    kernel, support, reached, fault = variants.reachable(
        form, given._replace(b=given.a if debiased else mixture)
    )
    fault = jnp.maximum(fault, variants.stranded(mixture, jnp.where(reached > 0, mixture, 0)))
    b, shares, mass = (
        jnp.where((fault == Fault.NONE) & mixture.any(), x, 0) for x in (given.b, shares, mass)
    )
    problem = Transport(kernel, Barycentric(jnp.where(mass > 0, support, 0), shares), Fixed(b), epsilon)
    search = optimum.in_log_domain if given.arrays.matrix is None else bregman.search
    found = (debias.solve if debiased else optimum.solve)(problem, given.init, given.tol, options, search)
    constant = (offset + epsilon * safe_log(mass)) / (2 if debiased else 1)
    value = found.value + constant + epsilon * inner(shares, inner(b, safe_log(b)))
    shown, (iterations, error, history) = (
        lax.stop_gradient(mass) if options.gradient == "envelope" else mass,
        found.progress,
    )
    histogram, g = (
        geometries.shaped(form, x) for x in (shown * found.sweep.rows, jnp.where(b > 0, found.g, 0))
    )
    result = Barycenter(
        histogram, shown * (found.cost + offset), mass * value, error, iterations, error <= given.tol
    )
    return extended(result, g=g, history=history), fault

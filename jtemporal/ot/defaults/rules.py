"""Each solver's default settings, by name. docs/defaults.md has the table behind them.

A rule raises for a wrong shape, as its solver would. It leaves wrong values for the solver to refuse.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, normalised, safe_divide, vecmat
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.precision import Parts
from jtemporal.ot.defaults import scales
from jtemporal.ot.defaults.scales import first_positive
from jtemporal.ot.entropic.divergences import ThreeCosts
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.geometries import compiled, weights_of
from jtemporal.ot.frontend.narrowing import Invariance, narrowed, narrowed_weights
from jtemporal.ot.geometry.base import ARRAY_AXES, Arrays, Form, Geometry
from jtemporal.ot.geometry.clouds import real_clouds

Settings = dict[str, Array]

_SINKHORN = 0.02
_BARYCENTER, _FREE_BARYCENTER = 0.002, 0.005  # smaller, since their blur is in the answer itself
_GRAPHS = 0.01
_QUADRATIC = 0.1
_ORDER_PRESERVING, _LOCALITY = 0.5, 5.0
_RHO = 0.5  # of the costs' root mean square
_OFFSETS = 0.01  # where offsets change the plan, this much of them counts, so that float32 resolves ε
_GRID_BINS, _GRID_COST = 0.25, 5e-4  # of the squared spacing, and of the mean cost under a⊗b


def completed(rule: Callable[[], Settings], **given: Any) -> list[Any]:
    """The ``given`` values, with the rule's in place of any None."""
    found = rule() if any(value is None for value in given.values()) else {}
    return [found[name] if value is None else value for name, value in given.items()]


def _of_scale(fraction: float, scale: Array) -> Array:
    """Where all costs are zero, any value gives the same plan."""
    return fraction * first_positive(scale, 1)


class _Matrix(NamedTuple):
    cost: Any
    a: Any
    b: Any


_MATRIX = _Matrix("nm", Uniform("n"), Uniform("m"))


def _matrix(cost: Any, a: Any, b: Any, invariance: Invariance = "rows and columns") -> _Matrix:
    cost, a, b = problems.as_arrays(cost, a, b)
    return _Matrix(narrowed(cost, a, b, invariance).cost, narrowed_weights(a), narrowed_weights(b))


def _scale(problem: _Matrix, invariance: Invariance = "rows and columns") -> Array:
    return scales.of_matrix(*problem, invariance)


def sinkhorn(cost: Any, a: Any, b: Any) -> Settings:
    return _for_solver(cost, a, b, "rows and columns")


def unbalanced(cost: Any, a: Any, b: Any) -> Settings:
    return _for_solver(cost, a, b, "none")


def partial(cost: Any, a: Any, b: Any) -> Settings:
    return _for_solver(cost, a, b, "constant")


def _for_solver(cost: Any, a: Any, b: Any, invariance: Invariance, divergence: bool = False) -> Settings:
    """``invariance`` says which offsets of the costs leave the solver's plan as it is."""
    if not isinstance(cost, Geometry):
        return _on_matrix(_matrix(cost, a, b, invariance), invariance)
    arrays, form = cost.parts()
    return compiled(_on_geometry, form)(arrays, *weights_of(form, a, b), form, invariance, divergence)


def _entropic(spread: Array, size: Callable[[Invariance], Array], invariance: Invariance) -> Settings:
    if invariance == "rows and columns":
        return {"epsilon": _of_scale(_SINKHORN, spread)}
    epsilon = _of_scale(_SINKHORN, spread + _OFFSETS * (scale := size(invariance)))
    return {"epsilon": epsilon} | ({"rho": _of_scale(_RHO, scale)} if invariance == "none" else {})


@bucketed(problem=tuple(_MATRIX))
def _on_matrix(problem: _Matrix, invariance: Invariance) -> Settings:
    return _entropic(_scale(problem), functools.partial(_scale, problem), invariance)


@bucketed(arrays=ARRAY_AXES, a=Uniform("n"), b=Uniform("m"))
def _on_geometry(
    arrays: Arrays, a: Any, b: Any, form: Form, invariance: Invariance, divergence: bool
) -> Settings:
    arrays, a, b, _ = form.checked(arrays, a, b)
    size = functools.partial(scales.of_geometry, form, arrays, a, b)
    if form.grid:
        epsilon = _grid_epsilon(arrays.shared, normalised(a) + normalised(b))
        return _entropic(epsilon, size, invariance) | {"epsilon": epsilon}
    pairs = (
        [(arrays._replace(y=arrays.x), a, a), (arrays._replace(x=arrays.y), b, b)]
        if divergence
        else [(arrays, a, b)]
    )
    spreads = [scales.of_geometry(form, *pair, "rows and columns") for pair in pairs]
    return _entropic(sum(spreads[1:], spreads[0]) / len(spreads), size, invariance)


def order_preserving(cost: Any, a: Any, b: Any) -> Settings:
    return _order_preserving(_matrix(cost, a, b))


@bucketed(problem=tuple(_MATRIX))
def _order_preserving(problem: _Matrix) -> Settings:
    scale = _scale(problem)
    return {"epsilon": _of_scale(_ORDER_PRESERVING, scale), "locality": _of_scale(_LOCALITY, scale)}


def quadratic(cost: Any, a: Any, b: Any) -> Settings:
    if isinstance(cost, Geometry):
        arrays, form = cost.parts()
        return compiled(_quadratic, form)(arrays, *weights_of(form, a, b), form)
    matrix, a, b = _matrix(cost, a, b)
    return _quadratic(Arrays(matrix=matrix), a, b, None)


@bucketed(arrays=ARRAY_AXES, a=Uniform("n"), b=Uniform("m"))
def _quadratic(arrays: Arrays, a: Any, b: Any, form: Any) -> Settings:
    """εT is compared with the costs, so ε is divided by the weight of a typical point."""
    if form is None:
        _, a, b, _ = problems.build_unbalanced(arrays.matrix, a, b, jnp.ones(()))[0]
    else:
        arrays, a, b, _ = form.checked(arrays, a, b)
    scale = scales.of_geometry(form, arrays, a, b, "rows and columns")
    weight = (inner(a, normalised(a)) + inner(b, normalised(b))) / 2
    return {"epsilon": _of_scale(_QUADRATIC, scale) / first_positive(weight, 1)}


def divergence(clouds: ThreeCosts | tuple[Geometry, Any, Any], relaxed: bool) -> Settings:
    """From each cloud's costs to itself. The scale between them vanishes if one has collapsed to a point."""
    invariance: Invariance = "none" if relaxed else "rows and columns"
    if isinstance(clouds, ThreeCosts):
        return _divergence(clouds.costs, clouds.a, clouds.b, invariance)
    return _for_solver(*clouds, invariance, divergence=True)


@bucketed(costs=("nm", "nn", "mm"), a=Uniform("n"), b=Uniform("m"))
def _divergence(costs: list[Array], a: Array | None, b: Array | None, invariance: Invariance) -> Settings:
    between, within_x, within_y = map(_Matrix, costs, (a, a, b), (b, a, b))
    return _entropic(
        (_scale(within_x) + _scale(within_y)) / 2, functools.partial(_scale, between), invariance
    )


@bucketed(y="knd", b="kn", weights=Uniform("k"))
def free_barycenter(y: Parts, b: Array, weights: Array | None) -> Settings:
    y, _, b, _, _ = real_clouds(y, y, b, b)
    weights = normalised(problems.given_or_uniform("weights", weights, b.shape[-2], b.dtype))
    each = jnp.where(weights > 0, scales.of_clouds(y, y, b, b), 0)
    return {"epsilon": _of_scale(_FREE_BARYCENTER, inner(weights, each))}


def barycenter(arrays: Arrays, form: Form, histograms: Any, weights: Any) -> Settings:
    return compiled(_barycenter, form)(arrays, None, histograms, weights, form)


@bucketed(arrays=ARRAY_AXES, support=Uniform("n"), histograms="km", weights=Uniform("k"))
def _barycenter(
    arrays: Arrays, support: Any, histograms: Array, weights: Array | None, form: Form
) -> Settings:
    """The scale between the whole support and the mean of the histograms."""
    dtype = problems.working_type(histograms, weights)
    weights = normalised(problems.given_or_uniform("weights", weights, histograms.shape[-2], dtype))
    arrays, support, mean, _ = form.checked(
        arrays, support, vecmat(weights, normalised(histograms.astype(dtype)))
    )
    if form.grid:
        return {"epsilon": _grid_epsilon(arrays.shared, mean)}
    return {
        "epsilon": _of_scale(_BARYCENTER, scales.of_geometry(form, arrays, support, mean, "rows and columns"))
    }


def _grid_epsilon(axes: tuple[Array, ...], mixture: Array) -> Array:
    """A blur of under a bin. Float32 cannot resolve that on a fine grid, so the mean cost counts too."""
    dtype, mixture = mixture.dtype, normalised(mixture).reshape(*mixture.shape[:-1], *map(len, axes))
    variance, spacings = jnp.zeros((), dtype), []
    for index, x in enumerate(axes):
        masses = mixture.sum([other - len(axes) for other in range(len(axes)) if other != index])
        variance += inner(masses, (x - inner(masses, x)[..., None]) ** 2)
        steps = jnp.diff(jnp.sort(x))
        count = (steps > 0).sum().astype(dtype)
        spacings.append(jnp.where(count > 0, jnp.exp(2 * safe_divide(safe_log(steps).sum(), count)), 0))
    return _of_scale(1, _GRID_BINS * jnp.stack(spacings).mean() + _GRID_COST * 2 * variance)


def gromov_wasserstein(graphs: Any) -> Settings:
    """Each term's share of the gradient in the plan. With α = 0 this is Sinkhorn's ε."""
    a, b = graphs.a, graphs.b
    if graphs.factored:
        u, v = (z[..., :-2] for z in graphs.nodes)
        nodes = scales.of_clouds((-u / 2,), (v,), a, b) if u.shape[-1] else 0
    else:
        nodes = scales.of_matrix(graphs.nodes, a, b, "rows and columns")
    x, y = (scales.of_graph(side.core, side.features, w) for side, w in ((graphs.x, a), (graphs.y, b)))
    edges = 4 * x * y * graphs.mass
    epsilon = _of_scale(0.1 if graphs.rank else 1, _SINKHORN * nodes + graphs.alpha * _GRAPHS * edges)
    if graphs.rho:  # next to a small ρ, the entropy would destroy the mass of a perfect match
        epsilon = jnp.clip(_SINKHORN * jnp.minimum(*graphs.rho), 0.01 * epsilon, epsilon)
    return {"epsilon": epsilon}

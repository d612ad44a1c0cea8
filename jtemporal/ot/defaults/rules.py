"""Each solver's default settings, by name. `python -m benchmarks.ot.defaults` gives the tables behind them.

A rule raises for a wrong shape, as its solver would. It leaves wrong values for the solver to refuse.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, safe_divide, vecmat
from jtemporal.ot.core.logdomain import safe_log
from jtemporal.ot.core.precision import Parts
from jtemporal.ot.defaults import scales
from jtemporal.ot.defaults.scales import first_positive, normalised
from jtemporal.ot.entropic.divergences import ThreeCosts
from jtemporal.ot.frontend.buckets import Filled, Uniform, bucketed, sharded
from jtemporal.ot.frontend.narrowing import Invariance, narrowed, narrowed_weights
from jtemporal.ot.geometry.clouds import real_clouds
from jtemporal.ot.geometry.costs import split_directions, unit_length
from jtemporal.ot.geometry.grid import usable_axes
from jtemporal.ot.nonconvex.graphs import check_graphs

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


@bucketed(problem=tuple(_MATRIX))
def _fractions(problem: _Matrix, fractions: tuple[tuple[str, float], ...]) -> Settings:
    scale = _scale(problem)
    return {name: _of_scale(fraction, scale) for name, fraction in fractions}


def sinkhorn(cost: Any, a: Any, b: Any) -> Settings:
    return _fractions(_matrix(cost, a, b), (("epsilon", _SINKHORN),))


def order_preserving(cost: Any, a: Any, b: Any) -> Settings:
    return _fractions(_matrix(cost, a, b), (("epsilon", _ORDER_PRESERVING), ("locality", _LOCALITY)))


def quadratic(cost: Any, a: Any, b: Any) -> Settings:
    return _quadratic(_matrix(cost, a, b))


@bucketed(problem=tuple(_MATRIX))
def _quadratic(problem: _Matrix) -> Settings:
    """εT is compared with the costs, so ε is divided by the weight of a typical point."""
    _, a, b, _ = problems.build_unbalanced(*problem, jnp.ones(()))[0]
    weight = (inner(a, normalised(a)) + inner(b, normalised(b))) / 2
    return {"epsilon": _of_scale(_QUADRATIC, _scale(problem)) / first_positive(weight, 1)}


def unbalanced(cost: Any, a: Any, b: Any) -> Settings:
    return _relaxed(_matrix(cost, a, b, "none"), "none")


def partial(cost: Any, a: Any, b: Any) -> Settings:
    return _relaxed(_matrix(cost, a, b, "constant"), "constant")


@bucketed(problem=tuple(_MATRIX))
def _relaxed(problem: _Matrix, invariance: Invariance) -> Settings:
    size = _scale(problem, invariance)
    epsilon = {"epsilon": _of_scale(_SINKHORN, _scale(problem) + _OFFSETS * size)}
    return epsilon | ({"rho": _of_scale(_RHO, size)} if invariance == "none" else {})


def divergence(clouds: ThreeCosts, relaxed: bool) -> Settings:
    return _divergence(clouds.costs, clouds.a, clouds.b, relaxed)


@bucketed(costs=("nm", "nn", "mm"), a=Uniform("n"), b=Uniform("m"))
def _divergence(costs: list[Array], a: Array | None, b: Array | None, relaxed: bool) -> Settings:
    """From each cloud's costs to itself. The scale between them vanishes if one has collapsed to a point."""
    between, within_x, within_y = map(_Matrix, costs, (a, a, b), (b, a, b))
    within = (_scale(within_x) + _scale(within_y)) / 2
    if not relaxed:
        return {"epsilon": _of_scale(_SINKHORN, within)}
    size = _scale(between, "none")
    return {"epsilon": _of_scale(_SINKHORN, within + _OFFSETS * size), "rho": _of_scale(_RHO, size)}


def sinkhorn_points(x: Any, y: Any, a: Any, b: Any, metric: str) -> Settings:
    """The same value as for the cost matrix."""
    return _for_clouds(x, y, a, b, metric, within=False)


def sinkhorn_divergence_points(x: Any, y: Any, a: Any, b: Any, metric: str) -> Settings:
    return _for_clouds(x, y, a, b, metric, within=True)


def _for_clouds(x: Any, y: Any, a: Any, b: Any, metric: str, within: bool) -> Settings:
    split = split_directions if metric == "cosine" else precision.split
    return _points(split(x), split(y), *map(narrowed_weights, problems.as_arrays(a, b)), metric, within)


@bucketed(x="nd", y="md", a=Uniform("n"), b=Uniform("m"))
def _points(x: Parts, y: Parts, a: Array | None, b: Array | None, metric: str, within: bool) -> Settings:
    x, y, a, b, _ = real_clouds(x, y, a, b)
    share = 1.0
    if metric == "cosine":  # half the squared distance between unit vectors
        x, y, share = unit_length(x), unit_length(y), 0.5
    if within:
        scale = (scales.of_clouds(x, x, a, a) + scales.of_clouds(y, y, b, b)) / 2
    else:
        scale = scales.of_clouds(x, y, a, b)
    return {"epsilon": _of_scale(_SINKHORN, share * scale)}


@bucketed(y="knd", b="kn", weights=Uniform("k"))
def free_barycenter(y: Parts, b: Array, weights: Array | None) -> Settings:
    y, _, b, _, _ = real_clouds(y, y, b, b)
    weights = normalised(problems.given_or_uniform("weights", weights, b.shape[-2], b.dtype))
    each = jnp.where(weights > 0, scales.of_clouds(y, y, b, b), 0)
    return {"epsilon": _of_scale(_FREE_BARYCENTER, inner(weights, each))}


@bucketed(cost=Filled("nm", np.inf), histograms="km", weights=Uniform("k"))
def barycenter(cost: Array, histograms: Array, weights: Array | None) -> Settings:
    """The scale between the whole support and the mean of the histograms."""
    dtype = problems.working_type(cost, histograms, weights)
    weights = normalised(problems.given_or_uniform("weights", weights, histograms.shape[-2], dtype))
    mean = vecmat(weights, normalised(histograms.astype(dtype)))
    support = (jnp.isfinite(cost) & (mean[..., None, :] > 0)).any(-1).astype(dtype)
    return {"epsilon": _of_scale(_BARYCENTER, _scale(_Matrix(cost, support, mean)))}


def sinkhorn_grid(a: Any, b: Any, axes: tuple[Any, ...]) -> Settings:
    """For flattened histograms."""
    return _grid((a[..., None, :], b[..., None, :]), None, axes)


def grid_barycenter(histograms: Any, weights: Any, axes: tuple[Any, ...]) -> Settings:
    return _grid((histograms,), weights, axes)


@sharded(histograms="kn", weights="k", axes="d")
def _grid(histograms: tuple[Array, ...], weights: Array | None, axes: tuple[Array, ...]) -> Settings:
    """A blur of about one bin. Float32 cannot resolve that on a fine grid, so the mean cost counts too."""
    dtype = problems.working_type(*histograms, weights)
    problems.batch_zeros(dtype, *(h[..., 0, 0] for h in histograms))
    weights = normalised(problems.given_or_uniform("weights", weights, histograms[0].shape[-2], dtype))
    mixture = sum(vecmat(weights, normalised(h.astype(dtype))) for h in histograms)
    axes, _ = usable_axes(axes, dtype)
    mixture = normalised(mixture).reshape(*mixture.shape[:-1], *map(len, axes))
    variance, spacings = 0, []
    for index, x in enumerate(axes):
        masses = mixture.sum([other - len(axes) for other in range(len(axes)) if other != index])
        variance += inner(masses, (x - inner(masses, x)[..., None]) ** 2)
        steps = jnp.diff(jnp.sort(x))
        count = (steps > 0).sum().astype(dtype)
        spacings.append(jnp.where(count > 0, jnp.exp(2 * safe_divide(safe_log(steps).sum(), count)), 0))
    return {"epsilon": _of_scale(1, _GRID_BINS * jnp.stack(spacings).mean() + _GRID_COST * 2 * variance)}


def fused_gromov_wasserstein(
    cost: Any, row_graph: Any, column_graph: Any, a: Any, b: Any, alpha: Any
) -> Settings:
    check_graphs(*problems.as_arrays(cost, row_graph, column_graph))
    graphs = _matrix(row_graph, a, a, "constant").cost, _matrix(column_graph, b, b, "constant").cost
    return _fused(_matrix(cost, a, b), graphs, problems.as_array(alpha))


@bucketed(problem=tuple(_MATRIX), graphs=("nn", "mm"), alpha="")
def _fused(problem: _Matrix, graphs: tuple[Array, Array], alpha: Array) -> Settings:
    """Each term's share of the gradient in the plan. With α = 0 this is Sinkhorn's ε."""
    _, a, b, _ = problems.build_unbalanced(*problem, jnp.ones(()))[0]
    x, y = (
        scales.of_graph(
            graph + problems.batch_zeros(w.dtype, graph[..., 0, 0], w[..., 0])[..., None, None], w
        )
        for graph, w in zip(graphs, (a, b), strict=True)
    )
    edges = 4 * x * y * a.sum(-1)
    return {"epsilon": _of_scale(1, (1 - alpha) * _SINKHORN * _scale(problem) + alpha * _GRAPHS * edges)}

"""The scale of a problem: the root mean square of its costs under a⊗b, without its outliers.

A constant in a row or a column changes no balanced plan, so for that problem the row and column means are
subtracted first. For squared distances the scale is then 2 √trace(Σx Σy), from the clouds' covariances, and
needs no matrix. It is smooth, so no single point takes the whole derivative of ε, as with a median.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff import primitive
from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner, matmul, matvec, normalised, safe_divide, same_length, vecmat
from jtemporal.ot.core.powers import positive_power
from jtemporal.ot.core.precision import Parts, difference
from jtemporal.ot.core.problem import Problem
from jtemporal.ot.frontend.batching import chunk_shared_cost
from jtemporal.ot.frontend.narrowing import Invariance
from jtemporal.ot.geometry.base import Arrays
from jtemporal.ot.geometry.clouds import centred_differentiably
from jtemporal.ot.geometry.grid import coordinates

# The ratios of a point's mean square to its side's median at which it starts to lose weight, and has none.
_ORDINARY, _OUTLYING = 30.0, 120.0
_ROUNDS = 5  # an outlier also pulls the means, so all is measured again without it
_SAMPLE = 1024  # points of each cloud
_GAP = 30.0  # the largest cost stands for +inf if it is this many times any other


class _Squares(NamedTuple):
    rows: Array  # the mean square in each row
    columns: Array
    mean: Array  # zero if it is only rounding


class _Trimmed(NamedTuple):
    rms: Array
    a: Array  # the weights without the outliers, of mass 1
    b: Array


class _Scale(NamedTuple):
    value: Array


def first_positive(*values: Any) -> Array:
    """The first value that is positive and finite, or else the last."""
    return functools.reduce(lambda rest, x: jnp.where((x > 0) & (x < jnp.inf), x, rest), values[::-1])


def of_matrix(cost: Array, a: Array | None, b: Array | None, invariance: Invariance) -> Array:
    """The scale of C without the offsets in ``invariance``. If they are all that it has, the mean of |C|."""
    problem, _, _ = problems.build_unbalanced(cost, a, b, jnp.ones(()))
    given = lax.broadcast_to_rank(cost.astype(problem.cost.dtype), problem.cost.ndim)
    (scale,) = primitive.solved(_method(invariance), problem._replace(cost=given), ())
    return scale.value


@functools.cache
def _method(invariance: Invariance) -> primitive.Method:
    """As a primitive, it sees a cost that ``vmap`` shares, and makes no copy of it for each problem."""

    @jax.checkpoint
    def of_chunk(cost: Array, a: Array, b: Array) -> Array:
        allowed = Problem(cost, a, b, a).allowed
        allowed &= ~_stands_for_infinity(lax.stop_gradient(cost), allowed)
        cost, (a, b) = jnp.where(allowed, cost, 0), map(normalised, (a, b))
        flat = inner(a, matvec(jnp.abs(cost), b))
        return first_positive(_matrix_rms(cost, allowed, a, b, invariance).rms, flat)

    def scale(problem: Problem) -> Array:
        return chunk_shared_cost(of_chunk, problem.cost, problem.a, problem.b)

    return primitive.Method(
        lambda problem, _: (_Scale(scale(problem)),),
        lambda problem, tangent, _: {"value": jax.jvp(scale, (problem,), (tangent,))[1]},
    )


def _stands_for_infinity(cost: Array, allowed: Array) -> Array:
    """People forbid pairs with a cost such as 1e9, and often most pairs, so these are no outliers."""
    top = jnp.where(allowed, cost, 0).max((-2, -1), keepdims=True)
    huge = cost > 0.98 * top
    rest = jnp.where(allowed & ~huge, jnp.abs(cost), 0).max((-2, -1), keepdims=True)
    return huge & (rest > 0) & (rest < top / _GAP)


def _matrix_rms(cost: Array, allowed: Array, a: Array, b: Array, invariance: Invariance) -> _Trimmed:
    unit = lax.stop_gradient(jnp.abs(cost).max((-2, -1)))  # so that no square overflows
    counted = allowed.astype(cost.dtype)

    def squares(a: Array, b: Array) -> _Squares:
        in_rows, in_columns = matvec(counted, b), vecmat(a, counted)
        f, g = jnp.zeros_like(a), jnp.zeros_like(b)

        def mean(of_rows: Array) -> Array:
            return safe_divide(inner(a * in_rows, of_rows), inner(a, in_rows))

        if invariance == "constant":
            f += mean(safe_divide(matvec(cost, b), in_rows))[..., None]
        elif invariance != "none":
            row_sums, column_sums = matvec(cost, b), vecmat(a, cost)
            for _ in range(2):  # one turn is exact unless some pairs are forbidden
                f = safe_divide(row_sums - matvec(counted, b * g), in_rows)
                g = safe_divide(column_sums - vecmat(a * f, counted), in_columns)
        rest = jnp.where(allowed, (cost - f[..., :, None]) - g[..., None, :], 0)
        squared = safe_divide(rest, unit[..., None, None]) ** 2
        rows, columns = safe_divide(matvec(squared, b), in_rows), safe_divide(vecmat(a, squared), in_columns)
        offsets = safe_divide(inner(a, jnp.abs(f)) + inner(b, jnp.abs(g)), unit)
        return _Squares(rows, columns, _above_rounding(mean(rows), offsets))

    found = _without_outliers(squares, a, b)
    return found._replace(rms=unit * found.rms)


def _above_rounding(mean_square: Array, size: Array) -> Array:
    return jnp.where(mean_square > (4 * jnp.finfo(size.dtype).eps * size) ** 2, mean_square, 0)


def of_clouds(x: Parts, y: Parts, a: Array, b: Array, invariance: Invariance = "rows and columns") -> Array:
    """``of_matrix`` for the squared distances, from finite points and weights of one batch shape."""
    return each_problem(
        functools.partial(_of_two_clouds, invariance), a.shape[:-1], x, y, normalised(a), normalised(b)
    )


def _of_two_clouds(invariance: Invariance, x_parts: Parts, y_parts: Parts, a: Array, b: Array) -> Array:
    clouds = centred_differentiably(x_parts, a), centred_differentiably(y_parts, b)
    gap = difference(clouds[0].anchor, clouds[1].anchor)[0] + (clouds[0].mean - clouds[1].mean)
    x_unit, y_unit = (lax.stop_gradient(jnp.abs(cloud.points).max(initial=0)) for cloud in clouds)
    if invariance != "rows and columns":
        x_unit = y_unit = x_unit + y_unit + lax.stop_gradient(jnp.abs(gap).max(initial=0))
    x, y = safe_divide(clouds[0].points, x_unit), safe_divide(clouds[1].points, y_unit)

    def squares(a: Array, b: Array) -> _Squares:
        """Of half the costs, which are u ⊕ v − ⟨p, q⟩ and a constant."""
        p, q = x - vecmat(a, x), y - vecmat(b, y)
        if p.shape[-1] ** 2 > len(a) * len(b):  # the covariances would be larger than the costs
            products = matmul(p, q.T) ** 2
            rows, columns = matvec(products, b), vecmat(a, products)
        else:
            rows, columns = (inner(matmul(u, matmul(v.T * w, v)), u) for u, v, w in ((p, q, b), (q, p, a)))
        if invariance != "rows and columns":
            apart = safe_divide(gap, x_unit) + (vecmat(a, x) - vecmat(b, y))
            u, v = inner(p, p / 2 + apart), inner(q, q / 2 - apart)
            mean = inner(a, u) + inner(b, v) + inner(apart, apart) / 2 if invariance == "none" else 0
            u, v = u - inner(a, u), v - inner(b, v)
            rows += (u + mean) ** 2 + inner(b, v**2) - 2 * matvec(p, vecmat(b * v, q))
            columns += (v + mean) ** 2 + inner(a, u**2) - 2 * matvec(q, vecmat(a * u, p))
        sizes = [jnp.sqrt(lax.stop_gradient(inner(w, inner(z, z)))) for z, w in ((x, a), (y, b))]
        return _Squares(rows, columns, _above_rounding(inner(a, rows), sizes[0] * sizes[1]))

    spreads = (inner(w, inner(cloud.points, cloud.points)) for cloud, w in zip(clouds, (a, b), strict=True))
    rms = _without_outliers(squares, a, b).rms
    return first_positive(2 * x_unit * y_unit * rms, sum(spreads, inner(gap, gap)))


def of_geometry(form: Any, arrays: Arrays, a: Array, b: Array, invariance: Invariance) -> Array:
    """``of_matrix`` for checked input. For any cost but a squared distance, it takes a sample."""
    if arrays.matrix is not None:
        return of_matrix(arrays.matrix, a, b, invariance)
    if form.grid:
        bins = (coordinates(arrays.shared) + jnp.zeros_like(a)[..., None],)
        return of_clouds(bins, bins, a, b, invariance)
    if form.factor:
        x, y = form.embedded(arrays)
        return form.factor * of_clouds(x, y, a, b, invariance)

    def sampled(x: Parts, y: Parts, a: Array, b: Array) -> tuple[Array, Array, Array]:
        (x, a), (y, b) = _sample(x, a), _sample(y, b)
        rows = jax.checkpoint(lambda point: form.costs(tuple(z[None] for z in point), y, arrays.shared)[0])
        return lax.map(rows, x, batch_size=64), a, b

    matrix, a, b = each_problem(sampled, a.shape[:-1], arrays.x, arrays.y, a, b)
    return of_matrix(matrix, a, b, invariance)


def _sample(points: Parts, weights: Array) -> tuple[Parts, Array]:
    """Evenly spaced ones of the real points, so that padding changes nothing."""
    if len(weights) <= _SAMPLE:
        return points, weights
    ranks, places = jnp.cumsum(weights > 0), jnp.arange(_SAMPLE)
    wanted = (places * jnp.maximum(ranks[-1] / _SAMPLE, 1)).astype(ranks.dtype)
    index = jnp.searchsorted(ranks, jnp.minimum(wanted + 1, ranks[-1]))
    return tuple(part[index] for part in points), jnp.where(places < ranks[-1], weights[index], 0)


def of_graph(graph: Array, features: Array | None, weights: Array) -> Array:
    """About the largest singular value of a graph less its mean: ‖X Xᵀ‖ / ‖X‖, weighted, in Frobenius norms.

    For distances this is near their standard deviation. For a sparse graph it is far smaller, as is the ε at
    which Gromov-Wasserstein's steps begin to leave a⊗b. With ``features`` Φ, X is Φ ``graph`` Φᵀ.
    """
    weights = normalised(weights)
    if features is not None:
        gram, unit = matmul(features.mT * weights[..., None, :], features), jnp.abs(graph).max((-2, -1))
        core = safe_divide(graph, unit[..., None, None])
        core = core.at[..., -1, -1].add(-inner(gram[..., -1], matvec(core, gram[..., -1])))
        squared = matmul(matmul(core, gram), matmul(core, gram))
        ratio = safe_divide((squared * squared.mT).sum((-2, -1)), jnp.trace(squared, axis1=-2, axis2=-1))
        return unit * positive_power(jnp.maximum(ratio, 0), 0.5)
    allowed = Problem(graph, weights, weights, weights).allowed
    graph = jnp.where(allowed, graph, 0)
    rms, a, b = _matrix_rms(graph, allowed, weights, weights, "constant")
    centred = safe_divide(graph - inner(a, matvec(graph, b))[..., None, None], rms[..., None, None])
    centred = jnp.where(Problem(graph, a, b, a).unpadded, centred, 0)
    gram = matmul(centred * b[..., None, :], centred.mT)
    return rms * positive_power(inner(a, matvec(gram**2, a)), 0.5)


def _without_outliers(squares: Callable[[Array, Array], _Squares], a: Array, b: Array) -> _Trimmed:
    """The root of the mean of ``squares``, under weights from which the outliers are taken, in rounds."""

    def measured(weights: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        rows, columns, mean = squares(*weights)
        row_shares, column_shares = _kept(jnp.stack(same_length(rows, columns)), jnp.stack(same_length(a, b)))
        return mean, (a * row_shares[..., : a.shape[-1]], b * column_shares[..., : b.shape[-1]])

    @jax.checkpoint
    def step(state: Any, _round: None) -> tuple[Any, Array]:
        last, (_, weights) = state
        changed = (weights[0] != last[0]).any(-1) | (weights[1] != last[1]).any(-1)
        found = where_needed(
            changed, lambda: measured((normalised(weights[0]), normalised(weights[1]))), state[1]
        )
        return (weights, found), found[0]

    start = (a - 1, b - 1), (jnp.zeros_like(a[..., 0]), (a, b))
    (weights, (mean, _)), means = lax.scan(step, start, length=_ROUNDS)
    # If nothing is left but copies of one point, the others were no outliers.
    kept = (
        jnp.where(mean[..., None] > 0, normalised(w), whole) for w, whole in zip(weights, (a, b), strict=True)
    )
    return _Trimmed(positive_power(first_positive(mean, means[0]), 0.5), *kept)


def _kept(squares: Array, weights: Array) -> Array:
    """The share of its weight that each point keeps. Outliers are few, so the median counts points."""
    real = weights > 0
    order = jnp.argsort(lax.stop_gradient(jnp.where(real, squares, jnp.inf)), stable=False)
    middle = jnp.take_along_axis(order, real.sum(-1, keepdims=True) // 2, -1)
    median = jnp.take_along_axis(squares, middle, -1)
    # The squares are scaled to a median of 1, so that the derivative does not square a tiny one.
    size = lax.stop_gradient(median)
    ratio = safe_divide(
        safe_divide(jnp.minimum(squares, 2 * _OUTLYING * size), size), safe_divide(median, size)
    )
    share = jnp.clip((_OUTLYING - ratio) / (_OUTLYING - _ORDINARY), 0, 1)
    return share**2 * (3 - 2 * share)

"""The Sinkhorn divergence between point clouds too large for their cost matrices."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import Mesh
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner, outer_sum, safe_divide
from jtemporal.ot.core.logdomain import masked_log
from jtemporal.ot.core.precision import Parts, leading, map_parts
from jtemporal.ot.core.problem import Gradient
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic.divergences import verdict
from jtemporal.ot.entropic.unit_mass import at_unit_mass
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.geometry import distances
from jtemporal.ot.geometry.blocks import Blocks, Scanned, rows_in_block
from jtemporal.ot.geometry.clouds import centred, factored
from jtemporal.ot.geometry.costs import is_zero, split_directions, unit_length
from jtemporal.ot.solvers.sinkhorn_divergence import Divergence
from jtemporal.ot.solvers.sinkhorn_points import Metric, sinkhorn_points

_MAX_SYMMETRIC_SWEEPS = 40  # each more than halves the error
_CANCELLED = 1e-4  # a divergence below this fraction of the clouds' variance has only three digits left


def sinkhorn_divergence_points(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    metric: Metric = "sqeuclidean",
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    block_size: int | None = None,
    mesh: Mesh | None = None,
) -> Divergence:
    """S = OT(x, y) − ½ OT(x, x) − ½ OT(y, y) (Feydy et al. 2019), with no matrix stored.

    It equals ``sinkhorn_divergence``, but its three solutions are ``CloudSolution``s, which have no plan. The
    arguments are ``sinkhorn_points``'s.
    """
    if epsilon is None:
        epsilon = defaults.sinkhorn_divergence_points(x, y, a, b, metric)["epsilon"]
    options: dict[str, Any] = {"epsilon": epsilon, "tol": tol, "max_iters": max_iters, "gradient": gradient}
    options |= {"metric": metric, "block_size": block_size, "mesh": mesh}
    return at_unit_mass(functools.partial(_divergence, x, y, options), a, b, epsilon)


def _divergence(x: ArrayLike, y: ArrayLike, options: dict[str, Any], a: Any, b: Any) -> Divergence:
    metric, block_size, mesh, epsilon, tol = (
        options[name] for name in ("metric", "block_size", "mesh", "epsilon", "tol")
    )
    between = sinkhorn_points(x, y, a, b, **options)  # first, since it checks the input
    split = split_directions if metric == "cosine" else precision.split
    x_parts, y_parts = split(x), split(y)
    blocks = _Options(metric, block_size, None if mesh is None else Mesh(mesh.devices, mesh.axis_names))
    p, q = (_own_potential(*cloud, epsilon, tol, blocks) for cloud in ((x_parts, a), (y_parts, b)))
    within_x = sinkhorn_points(x, x, a, a, init=(p, p), **options)
    within_y = sinkhorn_points(y, y, b, b, init=(q, q), **options)
    solutions = between, within_x, within_y
    outcomes = [_Outcome(s.objective, s.g, s.error, s.converged) for s in solutions]
    value, error, converged = _combined(x_parts, y_parts, a, b, outcomes, epsilon, blocks)
    return Divergence(value, error, converged, *solutions)


class _Options(NamedTuple):
    metric: Metric
    block_size: int | None
    mesh: Mesh | None


class _Outcome(NamedTuple):
    objective: Array
    g: Array
    error: Array
    converged: Array


class _Cloud(NamedTuple):
    """Points of mass 1. The cost between two of them is their squared distance plus both their offsets."""

    points: Parts
    weights: Array
    offsets: Array

    @staticmethod
    def of(parts: Parts, weights: Array, zero: Array, metric: Metric) -> "_Cloud":
        """Broadcasts to the batch of ``zero``, and drops derivatives."""
        parts, weights = lax.stop_gradient((parts, weights + zero[..., None]))
        real = (weights > 0) & jnp.isfinite(leading(parts)).all(-1)
        points = map_parts(lambda part: jnp.where(real[..., None], part.astype(zero.dtype), 0), parts)
        weights = jnp.where(real, weights, 0)
        weights = safe_divide(weights, weights.sum(-1, keepdims=True))
        if metric == "cosine":
            return _Cloud(unit_length(points), weights, is_zero(points))
        return _Cloud(points, weights, jnp.zeros_like(weights))


def _unit(metric: Metric) -> int:
    """A ``_Cloud``'s cost is this many times the metric's."""
    return 2 if metric == "cosine" else 1


@bucketed("n", parts="nd", weights=Uniform("n"), epsilon="", tol="")
def _own_potential(
    parts: Parts, weights: Array | None, epsilon: Array, tol: Array, options: _Options
) -> Array:
    """The potential from a cloud to itself, by averaging f with its Sinkhorn update (Feydy et al. 2019).

    That takes a few passes at any ε, where alternating updates can take hundreds.
    """
    points, unit = leading(parts), _unit(options.metric)
    dtype = problems.working_type(points, weights)
    weights = problems.given_or_uniform("a weight", weights, points.shape[-2], dtype)
    epsilon = lax.stop_gradient(jnp.asarray(epsilon, dtype))
    zero = problems.batch_zeros(dtype, points[..., 0, 0], weights[..., 0], epsilon)
    blocks = Blocks(rows_in_block(options.block_size, points.shape[-2]), options.mesh)

    def solve(cloud: _Cloud, epsilon: Array, tol: Array) -> Array:
        found = factored(cloud.points, cloud.points, cloud.weights, cloud.weights, epsilon)
        norms = jnp.where(found.clouds.by_differences > 0, 0, found.q)

        def sweep(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            count, f, _ = state
            updated = blocks.scan(found.clouds, f - norms, lambda block: Scanned(block.f)).per_row + norms
            step = jnp.where(cloud.weights > 0, updated - f, 0)
            # Half a step is exact for points far apart. Later, longer steps suit the slowest errors better.
            moved = f + jnp.where(count == 0, 0.5, 0.6) * step
            return count + 1, moved, 0.4 * inner(cloud.weights, jnp.abs(step)) / epsilon

        def unfinished(state: tuple[Array, Array, Array]) -> Array:
            count, _, expected_error = state
            return (expected_error > tol) & (count < _MAX_SYMMETRIC_SWEEPS)

        _, f, _ = lax.while_loop(unfinished, sweep, (jnp.int32(0), 0 * norms, 0 * epsilon + jnp.inf))
        return (f + cloud.offsets) / unit

    cloud = _Cloud.of(parts, weights, zero, options.metric)
    return each_problem(solve, zero.shape, cloud, zero + unit * epsilon, zero + lax.stop_gradient(tol))


@bucketed(
    x="nd",
    y="md",
    a=Uniform("n"),
    b=Uniform("m"),
    outcomes=[("", side, "", "") for side in "mnm"],
    epsilon="",
)
def _combined(
    x: Parts,
    y: Parts,
    a: Array | None,
    b: Array | None,
    outcomes: list[_Outcome],
    epsilon: Array,
    options: _Options,
) -> tuple[Array, Array, Array]:
    """The divergence, its error, and whether it converged."""
    (between, within_x, within_y), unit = outcomes, _unit(options.metric)
    value = between.objective - (within_x.objective + within_y.objective) / 2
    zero = jnp.zeros_like(value)
    a = problems.given_or_uniform("a", a, within_x.g.shape[-1], zero.dtype)
    b = problems.given_or_uniform("b", b, within_y.g.shape[-1], zero.dtype)
    clouds = _Cloud.of(x, a, zero, options.metric), _Cloud.of(y, b, zero, options.metric)
    potentials = [unit * outcome.g + zero[..., None] for outcome in outcomes]
    rough, mass, potentials, epsilon = lax.stop_gradient(
        (value, a.sum(-1), potentials, zero + unit * epsilon)
    )

    def by_differences() -> Array:
        solve = functools.partial(_for_close_clouds, block_size=options.block_size)
        return mass / unit * each_problem(solve, zero.shape, *clouds, *potentials, epsilon)

    variance = sum(each_problem(_variance, zero.shape, cloud) for cloud in clouds)
    precise = where_needed(rough < _CANCELLED * mass * variance, by_differences, rough)
    return precise + (value - rough), *verdict(outcomes, precise)


def _variance(cloud: _Cloud) -> Array:
    return inner(cloud.weights, (centred(cloud.points, cloud.weights).points ** 2).sum(-1))


def _for_close_clouds(
    x: _Cloud, y: _Cloud, g: Array, own_x: Array, own_y: Array, epsilon: Array, block_size: int | None
) -> Array:
    """One problem's divergence from its potentials, with costs that are found by subtracting the points."""

    def semidual(rows: _Cloud, columns: _Cloud, g: Array) -> Array:
        def softmin(row: _Cloud) -> Array:
            squared = distances.by_differences(map_parts(lambda part: part[None], row.points), columns.points)
            cost = squared + outer_sum(row.offsets[None], columns.offsets)
            return -epsilon * jax.nn.logsumexp((g - cost) / epsilon + masked_log(columns.weights))

        f = lax.map(softmin, rows, batch_size=rows_in_block(block_size, len(g)))
        return inner(rows.weights, f) + inner(columns.weights, g)

    # Any potential gives a lower bound on OT(x, y). The closer the clouds are, the better is y's own.
    between = lax.map(lambda g: semidual(x, y, g), jnp.stack([g, own_y])).max()
    return between - (semidual(x, x, own_x) + semidual(y, y, own_y)) / 2

"""A plan of low rank, Q diag(1/g) Rᵀ, between two centred clouds of mass 1.

Q sends x to r clusters and R sends y to the same ones. With μ and ν the clusters' means in x and in y, the
plan's cost is a constant minus 2 Σ g ⟨μ, ν⟩. So the optimal factors for the regularisation ε are

    Q = a softmax((2 ⟨x, ν⟩ − ⟨μ, ν⟩ + λ) / ε)    and    R = b softmax((2 ⟨y, μ⟩ − ⟨μ, ν⟩ − λ) / ε),

where the multipliers λ give each cluster the same mass g in both. The solver's whole state is μ, ν and λ. A
step finds λ by Newton's method, and moves μ and ν towards the new means, as k-means does.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, matmul, matvec, safe_divide, select, vecmat
from jtemporal.ot.core.results import recorded

_FIRST_EPSILON = 0.05  # for clouds of radius 1
_COOLING = 0.7  # the factor on ε in each step
_MAX_NEWTON_STEPS = 40
_LONGEST_STEP = 0.7  # as a share of the way to the new means. Whole steps would swap μ and ν back and forth
_EMPTY = 1e-12  # a cluster with less mass keeps its place
_POINTS_AT_ONCE = 2048

Result = TypeVar("Result")


class Clusters(NamedTuple):
    mean_x: Array  # μ, [r, d]
    mean_y: Array  # ν
    multipliers: Array  # λ


class Side(NamedTuple):
    """One cloud's factor. The clusters lead, so that sums over them run along whole vectors of points."""

    shares: Array  # [r, n]; each point's sum to 1
    softmin: Array  # [n]
    points: Array
    weights: Array

    @staticmethod
    def of(points: Array, weights: Array, directions: Array, bias: Array, epsilon: Array) -> "Side":
        logits = matmul(2 / epsilon * directions, points.T) + (bias / epsilon)[:, None]
        top = lax.stop_gradient(logits).max(0)
        kernel = jnp.exp(logits - top)
        sums = vecmat(jnp.ones_like(bias), kernel)
        return Side(kernel * (1 / sums), -epsilon * (top + jnp.log(sums)), points, weights)

    @property
    def masses(self) -> Array:
        return matvec(self.shares, self.weights)

    @property
    def moments(self) -> Array:
        return matmul(self.shares, self.weights[:, None] * self.points)

    def means(self, otherwise: Array) -> Array:
        return _means(self.masses, self.moments, otherwise)

    def curvature(self) -> Array:
        """ε times the Jacobian of ``masses`` by the bias: the Laplacian of the mass that clusters share."""
        shared = matmul(self.shares * self.weights, self.shares.T)
        return jnp.diag(shared.sum(-1)) - shared


def _means(masses: Array, moments: Array, otherwise: Array) -> Array:
    return jnp.where(masses[:, None] > _EMPTY, moments / jnp.maximum(masses[:, None], _EMPTY), otherwise)


class _Totals(NamedTuple):
    masses: Array
    moments: Array
    curvature: Array


def _totals(points: Array, weights: Array, directions: Array, bias: Array, epsilon: Array) -> _Totals:
    """A ``Side``'s sums over its points. A CPU takes them in blocks that stay in its cache."""

    def of(points: Array, weights: Array) -> _Totals:
        side = Side.of(points, weights, directions, bias, epsilon)
        return _Totals(side.masses, side.moments, side.curvature())

    def in_blocks() -> _Totals:
        count = -(-len(points) // _POINTS_AT_ONCE)
        padding = (0, -len(points) % count)
        blocks = jnp.pad(points, [padding, (0, 0)]), jnp.pad(weights, padding)
        blocks = jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), blocks)
        return jax.tree.map(lambda x: x.sum(0), lax.map(lambda block: of(*block), blocks))

    if len(points) <= _POINTS_AT_ONCE:
        return of(points, weights)
    return lax.platform_dependent(cpu=in_blocks, default=lambda: of(points, weights))


class FactorProblem(NamedTuple):
    x: Array
    y: Array
    a: Array
    b: Array
    epsilon: Array

    def sides(self, clusters: Clusters) -> tuple[Side, Side]:
        return self.of_each_side(Side.of, clusters)

    def of_each_side(self, function: Callable[..., Result], clusters: Clusters) -> tuple[Result, Result]:
        mean_x, mean_y, multipliers = clusters
        products = inner(mean_x, mean_y)
        return (
            function(self.x, self.a, mean_y, multipliers - products, self.epsilon),
            function(self.y, self.b, mean_x, -multipliers - products, self.epsilon),
        )

    def lagrangian(self, clusters: Clusters) -> Array:
        """Stationary at a solution, where it is −2 Σ g ⟨μ, ν⟩ + ε Σ Q log(Q / a) + ε Σ R log(R / b)."""
        rows, columns = self.sides(clusters)
        return (self.a * rows.softmin).sum() + (self.b * columns.softmin).sum()

    def residual(self, clusters: Clusters) -> Clusters:
        """Zero at a solution. Its last part also fixes the constant that λ is free to gain."""
        rows, columns = self.sides(clusters)
        imbalance = (rows.masses - columns.masses) / (rows.masses + columns.masses + _EMPTY)
        return Clusters(
            clusters.mean_x - rows.means(lax.stop_gradient(clusters.mean_x)),
            clusters.mean_y - columns.means(lax.stop_gradient(clusters.mean_y)),
            imbalance + clusters.multipliers.mean(),
        )


class Search(NamedTuple):
    clusters: Clusters
    epsilon: Array
    error: Array
    iterations: Array
    done: Array
    direction: Array  # of the last step, in μ and ν
    length: Array
    history: Array | None


def first_clusters(problem: FactorProblem, rank: int) -> Clusters:
    """Farthest-point sampling of both clouds together, which needs no key and does not depend on padding."""
    points, weights = jnp.concatenate([problem.x, problem.y]), jnp.concatenate([problem.a, problem.b])

    def pick(squared: Array, _: None) -> tuple[Array, Array]:
        chosen = points[(weights * squared).argmax()]
        return jnp.minimum(squared, ((points - chosen) ** 2).sum(-1)), chosen

    # The mean counts as chosen, but at a distance, since it is not one of the clusters.
    _, anchors = lax.scan(pick, 4 + 4 * (points**2).sum(-1), length=rank)
    # Where there are too few distinct points, the copies are moved apart so that they can separate.
    anchors += 1e-3 * jnp.cos(jnp.arange(anchors.size, dtype=anchors.dtype) ** 2).reshape(anchors.shape)
    return Clusters(anchors, anchors, jnp.zeros_like(anchors[:, 0]))


def search(problem: FactorProblem, tol: Array, init: Any, history: Any, rank: int, max_iters: int) -> Search:
    """Steps for clouds of radius 1, while ε falls to the problem's. From ``init`` it starts there."""
    target = problem.epsilon

    def step(state: Search) -> Search:
        iterations = state.iterations + 1
        epsilon = jnp.where(iterations > max_iters // 4 * 3, target, state.epsilon)
        balance_tol = jnp.clip(0.1 * state.error, jnp.minimum(0.1 * tol, 1e-2), 1e-2)
        balanced = _balanced(problem._replace(epsilon=epsilon), state.clusters, balance_tol)
        clusters = balanced.clusters
        direction = balanced.means - jnp.stack([clusters.mean_x, clusters.mean_y])
        distance = jnp.sqrt(inner(balanced.masses, (direction**2).sum((0, -1))) / 2)
        error = jnp.maximum(distance, balanced.error)
        done = ((epsilon <= target) & ~(error > tol)) | (iterations >= max_iters)

        turned_back = (direction * state.direction).sum() < -0.5 * (state.direction**2).sum()
        length = jnp.where(turned_back, 0.6 * state.length, jnp.minimum(1.2 * state.length, _LONGEST_STEP))
        move_x, move_y = jnp.where(done, 0, length) * direction
        moved = Clusters(clusters.mean_x + move_x, clusters.mean_y + move_y, clusters.multipliers)
        return Search(
            moved,
            jnp.maximum(_COOLING * epsilon, target),
            error,
            iterations,
            done,
            direction,
            length,
            recorded(state.history, state.iterations, iterations, error),
        )

    clusters, zero = first_clusters(problem, rank), jnp.zeros_like(tol)
    empty, still = problem.a.sum() == 0, jnp.zeros_like(jnp.stack([clusters.mean_x] * 2))
    epsilon, error = jnp.maximum(_FIRST_EPSILON, target), jnp.where(empty, zero, jnp.inf)
    if init is not None:
        means = (
            _means(z.sum(0), matmul(z.T, points), clusters.mean_x)
            for z, points in zip(init, problem[:2], strict=True)
        )
        clusters, epsilon = Clusters(*means, clusters.multipliers), target  # type: ignore[call-arg]
    start = Search(
        clusters, epsilon, error, zero.astype(jnp.int32), empty, still, zero + _LONGEST_STEP, history
    )
    return lax.while_loop(lambda state: ~state.done, step, start)


class _Balance(NamedTuple):
    clusters: Clusters
    masses: Array  # the mean of Q's and R's
    imbalance: Array  # Q's less R's
    curvature: Array
    means: Array  # [2, r, d]

    @property
    def error(self) -> Array:
        """The imbalance. A far cluster's counts for more, since even a little mass there has a large cost."""
        return inner(jnp.abs(self.imbalance), jnp.maximum((self.means**2).sum((0, -1)) / 8, 1))


def _balanced(problem: FactorProblem, clusters: Clusters, tol: Array) -> _Balance:
    """Finds λ, which minimises a convex function, by Newton's method with a trust region."""

    def at(multipliers: Array) -> _Balance:
        moved = clusters._replace(multipliers=multipliers)
        rows, columns = problem.of_each_side(_totals, moved)
        mean_x = _means(rows.masses, rows.moments, clusters.mean_x)
        means = jnp.stack([mean_x, _means(columns.masses, columns.moments, clusters.mean_y)])
        masses, imbalance = (rows.masses + columns.masses) / 2, rows.masses - columns.masses
        return _Balance(moved, masses, imbalance, rows.curvature + columns.curvature, means)

    def step(state: tuple[Array, _Balance, Array]) -> tuple[Array, _Balance, Array]:
        count, last, radius = state
        # This ridge keeps the step within ``radius``, in units of ε.
        ridge = jnp.abs(last.imbalance).max() / radius + 1e-6 * last.masses + 1e-20
        move = -jnp.linalg.solve(last.curvature + jnp.diag(ridge), last.imbalance)
        move -= move.mean()
        trial = at(last.clusters.multipliers + problem.epsilon * move)
        slope = safe_divide(inner(trial.imbalance, move), -inner(last.imbalance, move))  # −1 before the step
        shrunk = jnp.minimum(radius, jnp.abs(move).max()) / 3
        radius = jnp.select([count == 0, slope < -0.2, slope < 0.5], [radius, 3 * radius, radius], shrunk)
        return count + 1, select((count == 0) | (slope < 0.5), trial, last), radius

    def unfinished(state: tuple[Array, _Balance, Array]) -> Array:
        count, last, _ = state
        return (count == 0) | ((last.error > reachable) & (count < _MAX_NEWTON_STEPS))

    # The first step has no imbalance to correct, so it only evaluates the given λ.
    reachable = jnp.maximum(tol, 16 * jnp.finfo(tol.dtype).eps)
    blank = jax.tree.map(
        lambda x: jnp.zeros_like(tol, shape=x.shape), jax.eval_shape(at, clusters.multipliers)
    )
    start = jnp.int32(0), blank._replace(clusters=clusters), jnp.zeros_like(tol) + 10
    _, end, _ = lax.while_loop(unfinished, step, start)
    return end


def unrolled(problem: FactorProblem, clusters: Clusters, steps: int) -> Clusters:
    """Plain steps from a solution, which autodiff can follow. Each has one Newton step for λ."""

    @jax.checkpoint
    def step(_: int, clusters: Clusters) -> Clusters:
        rows, columns = problem.sides(clusters)
        ridge = 1e-3 * (rows.masses + columns.masses) + _EMPTY
        system = rows.curvature() + columns.curvature() + jnp.diag(ridge)
        move = jnp.linalg.solve(system, rows.masses - columns.masses)
        clusters = clusters._replace(multipliers=clusters.multipliers - problem.epsilon * move)
        rows, columns = problem.sides(clusters)
        return clusters._replace(
            mean_x=(clusters.mean_x + rows.means(clusters.mean_x)) / 2,
            mean_y=(clusters.mean_y + columns.means(clusters.mean_y)) / 2,
        )

    return lax.fori_loop(0, steps, step, clusters)

"""Gromov-Wasserstein: unregularised, on clouds, unbalanced, of low rank, and the barycenter of graphs."""

import jax
import numpy as np
import pytest
import references as ref
import variant_references as exact
from finite_differences import assert_gradient
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from jtemporal import ot


def directed(seed):
    rng, (cost, a, b) = np.random.default_rng(seed), ref.problems(seed)
    x, y = (np.where(ref.unpadded(w, w), rng.normal(size=(*w.shape, w.shape[1])), np.nan) for w in (a, b))
    a[5] = b[5] = 0
    return np.float32(x + 2), np.float32(y), cost, 2 * a, 2 * b


def rotated(seed, size, noise=0.0):
    """A cloud, its shuffled copy in one more dimension, and the shuffle."""
    rng = np.random.default_rng(seed)
    x, shuffle = rng.exponential(size=(size, 3)) * [2, 1, 0.5], rng.permutation(size)
    y = x[shuffle] @ np.linalg.qr(rng.normal(size=(4, 3)))[0].T
    return x, y + noise * rng.normal(size=y.shape), shuffle


def squares(points):
    return cdist(points, points, "sqeuclidean")


def test_the_plan_is_stationary_and_has_its_cost():
    x, y, cost, a, b = directed(0)
    found = ot.gromov_wasserstein(x, y, a, b, cost=cost, alpha=0.3, history=True)
    assert found.converged.all() and not found.plan[5].any() and found.cost[5] == 0
    for i in range(0, ref.COUNT, 2):
        plan = np.float64(found.plan[i])
        slope, value = exact.fused_slope_and_cost(plan, cost[i], *map(np.nan_to_num, (x[i], y[i])), 0.3)
        assert ref.marginal_error(plan, a[i], b[i]) < 1e-6
        assert_allclose(found.cost[i], value, rtol=1e-5)
        assert (found.f[i, :, None] + found.g[i] - slope)[ref.unpadded(a[i], b[i])].max() < 1e-4
        assert_allclose(a[i] @ found.f[i] + b[i] @ found.g[i], (slope * plan).sum(), rtol=2e-4)
        assert found.history[i, found.iterations[i] - 1] == found.error[i]
    again = jax.jit(
        jax.vmap(lambda x, y, a, b, c, t: ot.gromov_wasserstein(x, y, a, b, cost=c, alpha=0.3, init=t))
    )(x, y, a, b, cost, found.plan)
    assert again.iterations.max() == 1
    assert_allclose(again.plan, found.plan, atol=1e-6)


def test_bad_input_is_named_and_forbidden_pairs_get_nothing():
    x, y, cost, a, b = directed(1)

    def solve(x=x, cost=cost, a=a, alpha=0.3):
        return ot.gromov_wasserstein(x, y, a, b, cost=cost, alpha=alpha, history=True)

    banned = np.where(solve().plan > 0.25, np.float32(np.inf), cost)
    banned[(np.isinf(banned) | ~ref.unpadded(a, b)).all(2).any(1, where=a > 0)] = 1
    banned[(np.isinf(banned) | ~ref.unpadded(a, b)).all(1).any(1, where=b > 0)] = 1
    found = solve(cost=banned)
    assert not np.asarray(found.plan)[np.isinf(banned)].any()
    assert (found.converged == ot.exact(banned, a, b).converged).all()
    for change, message in [
        ({"x": x * np.nan}, "graphs finite"),
        ({"alpha": 1.5}, "alpha must"),
        ({"a": 2 * a}, "unequal"),
        ({"cost": cost * np.nan}, "cost is NaN"),
        ({"cost": cost + np.inf}, "infeasible"),
        ({"x": y}, "do not match"),
    ]:
        with pytest.raises(ValueError, match=message):
            solve(**change)
    with pytest.raises(ValueError, match="rank needs Points"):
        ot.gromov_wasserstein(x, y, rank=2, epsilon=1.0)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (255, 0), (1e-4, 0), (1, 1e9)])
def test_a_cloud_is_matched_to_its_rotation_in_any_units(scale, shift):
    x, y, shuffle = rotated(0, 300)
    x, y = scale * x + shift, scale * y
    clouds, matrices = (ot.gromov_wasserstein(of(x), of(y)) for of in (lambda z: ot.Points(z, z), squares))
    assert clouds.plan.shape == (300, 300) and clouds.converged and matrices.converged
    assert (clouds.plan.T @ np.arange(300) * 300).round().tolist() == shuffle.tolist()
    assert np.array_equal(matrices.plan.argmax(0), shuffle)
    assert 0 <= min(clouds.cost, matrices.cost) <= max(clouds.cost, matrices.cost) < 1e-8 * scale**4
    with pytest.raises(ValueError, match=r"Points\(x, x\)"):
        ot.gromov_wasserstein(ot.Points(x, x[::-1]), ot.Points(y, y))


@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_graph_is_matched_to_its_shuffle(seed):
    rng = np.random.default_rng(seed)
    edges, shuffle = np.triu(rng.random((300, 300)) < 0.03, 1), rng.permutation(300)
    graph = 1.0 * (edges | edges.T)
    assert np.mean(ot.gromov_wasserstein(graph, graph[shuffle][:, shuffle]).plan.argmax(0) == shuffle) > 0.95


def small():
    (x, y, _), rng = rotated(2, 6, 0.2), np.random.default_rng(2)
    return {"x": x / 2, "y": y[:5] / 2, "a": rng.dirichlet([5] * 6), "b": rng.dirichlet([5] * 5)}


def on_clouds(**options):
    def solve(x, y, **given):
        fused = {"cost": ot.Points(x[:, :2], y[:, :2])} if "alpha" in given else {}
        return ot.gromov_wasserstein(ot.Points(x, x), ot.Points(y, y), **given, **fused, **options)

    return solve


def test_gradients_by_both_structures():
    assert_gradient(on_clouds(), **small(), alpha=0.6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rank", "settings"),
    [(None, {"alpha": 0.6}), (None, {"rho_a": 0.8, "rho_b": 2.0}), (2, {})],
    ids=["entropic", "unbalanced", "low rank"],
)
def test_gradients_of_the_regularised_forms(rank, settings):
    solve = on_clouds(tol=1e-11, max_iters=300, rank=rank)
    assert_gradient(solve, ("plan", "cost", "objective"), **small(), **settings, epsilon=0.3)


@pytest.mark.slow
def test_unbalanced_clouds_end_at_a_stationary_point():
    x, y, a, b = small().values()
    found = on_clouds(epsilon=0.1, tol=1e-4, rho_a=0.8, rho_b=2.0)(x, y, a=a, b=b, alpha=0.6)
    plan, cost = np.float64(found.plan.todense()), cdist(x[:, :2], y[:, :2], "sqeuclidean")
    slope, value = exact.fused_slope_and_cost(plan, cost, squares(x), squares(y), 0.6)
    assert found.converged and plan.sum() > 0.5
    assert_allclose(found.cost, value, rtol=1e-3)
    assert np.abs(np.outer(a, b) * np.exp((found.f[:, None] + found.g - slope) / 0.1) - plan).sum() < 0.01
    assert_allclose(plan.sum(1), a * np.exp(-found.f / 0.8), atol=1e-3)


@pytest.mark.slow
def test_an_unbalanced_plan_leaves_out_what_has_no_partner():
    x, y, shuffle = rotated(3, 40)
    x = np.concatenate([x, x[:4] + np.array([0, 0, 6])])
    found = ot.gromov_wasserstein(cdist(x, x), cdist(y, y), np.full(44, 1 / 40), rho_a=0.2)
    assert found.converged and found.plan[40:].sum() < 1e-3
    assert np.array_equal(found.plan.argmax(0), shuffle)


@pytest.mark.slow
def test_a_plan_of_low_rank_matches_clusters():
    (x, y, shuffle), rng = rotated(4, 5), np.random.default_rng(4)
    x, y = (z.repeat(30, 0) + 0.02 * rng.normal(size=(150, z.shape[1])) for z in (x, y))
    found = on_clouds(rank=5)(x, y)
    plan = np.float64(found.plan.todense())
    assert found.converged and found.q.shape == (150, 5)
    assert np.array_equal(plan.reshape(5, 30, 5, 30).sum((1, 3)).argmax(0), shuffle)
    r, c, (x, y) = plan.sum(1), plan.sum(0), map(squares, (x, y))
    assert_allclose(found.cost, r @ x**2 @ r + c @ y**2 @ c - 2 * (x @ plan @ y * plan).sum(), atol=1e-3)


@pytest.mark.slow
def test_the_barycenter_of_noisy_shuffles_is_their_mean():
    rng, (points, _, _) = np.random.default_rng(5), rotated(5, 8)
    graphs = cdist(points, points) + 0.02 * rng.normal(size=(4, 8, 8))
    labels, weights = np.eye(8)[:, :3] + 0.02 * rng.normal(size=(4, 8, 3)), np.array([1, 2, 3, 0.0])
    orders = [np.arange(8), *(rng.permutation(8) for _ in range(3))]
    y = np.stack([graph[k][:, k] for graph, k in zip(graphs, orders, strict=True)])
    given = np.stack([own[k] for own, k in zip(labels, orders, strict=True)])

    def solve(y, given, weights):
        return ot.graph_barycenter(graphs[0], y, weights=weights, features=(labels[0], given))

    found = solve(np.where(weights[:, None, None], y, np.nan), given, weights)
    assert found.converged and found.plans.shape == (4, 8, 8)
    assert_allclose(found.graph, np.average(graphs, 0, weights), atol=1e-5)
    assert_allclose(found.features, np.average(labels, 0, weights), atol=1e-5)
    with pytest.raises(ValueError, match="finite outside padding"):
        solve(y * np.nan, given, weights)
    assert_gradient(solve, ("graph", "features", "cost"), y=y, given=given, weights=weights)

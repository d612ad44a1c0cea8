"""Order-preserving transport, the time-aware cost, the divergence, graphs and barycenters."""

import datetime

import jax.numpy as jnp
import numpy as np
import pytest
import references as ref
import variant_references as exact
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import shortest_path

from jtemporal import ot


def test_order_preserving_agrees_with_float64():
    cost, a, b = ref.problems(0)
    solution = ot.order_preserving(cost, a, b, locality=0.7, epsilon=0.2, sigma=1.5, tol=1e-4)
    assert solution.converged.all()
    for i in range(0, ref.COUNT, 3):
        real = exact.real_part(cost[i], a[i], b[i])
        plan, objective = exact.order_preserving(*real, 0.7, 0.2, 1.5)
        assert np.abs(np.asarray(solution.plan[i])[a[i] > 0][:, b[i] > 0] - plan).sum() < 1e-3
        assert_allclose(
            [solution.objective[i], solution.cost[i]], [objective, (plan * real[0]).sum()], atol=3e-4
        )
    with pytest.raises(ValueError, match="sigma must be positive"):
        ot.order_preserving(cost, a, b, locality=0.7, epsilon=0.2, sigma=0.0)


def test_time_aware_cost_reads_positions_dates_and_unknowns():
    cost, expected = np.ones((2, 3)), [[1, 2, 5], [1, 1, 1]]
    day = datetime.date(2024, 2, 28)
    for rows, columns, scale in [
        ([0, np.nan], [0, 2, 4], 2),
        ([1_700_000_000, None], 1_700_000_000 + np.arange(3), 1),
        ([2**62 + 1, None], 2**62 + 1 + np.arange(3), 1),
        (jnp.array([2.0**31, np.nan]), 2.0**31 + np.arange(3), 1),
        ([day, None], ["2024-02-28", "2024-03-01", "2024-03-03"], 2),
        (np.array([day, "NaT"], "datetime64[D]"), np.datetime64(day) + np.arange(3), 1),
    ]:
        assert_allclose(ot.time_aware_cost(cost, rows, columns, scale=scale), expected)
    for rows, scale, message in [
        ([0], 1, "do not match"),
        ([day, day], 1, "all positions"),
        ([0, 1], 0, "scale"),
    ]:
        with pytest.raises(ValueError, match=message):
            ot.time_aware_cost(cost, rows, [0, 1, 2], scale=scale)


def test_the_divergence_agrees_with_float64_and_is_zero_between_equals():
    rng, (_, a, b) = np.random.default_rng(1), ref.problems(1)
    x, y = rng.normal(size=(ref.COUNT, ref.N, 3)) / 2, rng.normal(size=(ref.COUNT, ref.M, 3)) / 2
    x[a == 0], y[b == 0] = 1e6, np.nan
    found = ot.sinkhorn_divergence(x, y, a, b, epsilon=0.3)
    assert found.converged.all() and (found.value > 0).all()
    for i in range(0, ref.COUNT, 4):

        def value(p, q, v, w, i=i):
            return exact.balanced(*exact.real_part(((p[i, :, None] - q[i]) ** 2).sum(-1), v[i], w[i]), 0.3)[1]

        assert_allclose(
            found.value[i], value(x, y, a, b) - (value(x, x, a, a) + value(y, y, b, b)) / 2, atol=1e-4
        )
    assert_allclose(ot.sinkhorn_divergence(x, x, a, a, epsilon=0.3).value, 0, atol=1e-5)


def test_times_in_two_far_epochs_keep_their_gaps():
    times = np.array([0, 1, 1.7e9, 1.7e9 + 2])
    assert_allclose(
        ot.time_aware_cost(np.zeros((4, 4)), times, times), (times - times[:, None]) ** 2, rtol=1e-6
    )


def twins(seed, spread, gap):
    """Clouds whose points each have a twin in the other, elsewhere in its order; and the mean squared gap."""
    rng, (_, a, b) = np.random.default_rng(seed), ref.problems(seed)
    x = np.float32(spread * rng.normal(size=(ref.COUNT, ref.N, 3)))
    moved = np.float32(x + gap * rng.normal(size=x.shape))
    y, b = np.zeros((ref.COUNT, ref.M, 3), np.float32), 0 * b
    y[:, : ref.N], b[:, : ref.N] = moved[:, ::-1], a[:, ::-1]
    return (x, y, a, b), (a * ((np.float64(x) - moved) ** 2).sum(-1)).sum(-1)


@pytest.mark.parametrize("gap", [1e-2, 1e-4])
def test_the_divergence_of_close_clouds_is_their_mean_squared_gap(gap):
    problem, expected = twins(4, 100, gap)
    found = ot.sinkhorn_divergence(*problem, epsilon=0.3)
    assert found.converged.all()
    assert_allclose(found.value, expected, rtol=1e-3)


def test_the_divergence_of_wide_points_is_right_or_refused():
    (x, y, a, b), _ = twins(5, 1, 0.5)
    x, y = np.float64(x), np.float64(y)
    expected = ot.sinkhorn_divergence(x, y, a, b, epsilon=0.3).value
    assert_allclose(ot.sinkhorn_divergence(x + 4e9, y + 4e9, a, b, epsilon=0.3).value, expected, atol=1e-4)

    def own(x, y):
        return ((x[..., :, None, :] - y[..., None, :, :]) ** 2).sum(-1)

    assert_allclose(
        ot.sinkhorn_divergence(x + 9.1, y + 9.1, a, b, cost=own, epsilon=0.3).value, expected, atol=1e-4
    )
    for wide in [(x + 4e9, y + 4e9), (np.int64(x) + 2**40, np.int64(y) + 2**40)]:
        with pytest.raises(ValueError, match="subtract a common offset"):
            ot.sinkhorn_divergence(*wide, a, b, cost=own, epsilon=0.3)


def graphs(seed):
    """Directed: 1 for before, and −1 for after."""
    rng, (cost, a, b) = np.random.default_rng(seed), ref.problems(seed)
    s, t = rng.integers(6, size=a.shape), rng.integers(6, size=b.shape)
    x, y = (np.sign(times[:, None, :] - times[:, :, None]).astype(np.float32) for times in (s, t))
    return cost, np.where(ref.unpadded(a, a), x, np.nan), y, a, b


@pytest.mark.slow
@pytest.mark.parametrize(("alpha", "sign"), [(0.5, 1), (0.9, 1), (0.5, -1), (0.0, 1)])
def test_fused_gromov_wasserstein_ends_at_a_stationary_point(alpha, sign):
    cost, x, y, a, b = graphs(2)
    if sign < 0:  # the quadratic is then convex, and whole steps would swing
        x, y = np.float32(0 * (x == 0) + np.eye(ref.N)), np.float32(0 * y - np.eye(ref.M))
    solution = ot.fused_gromov_wasserstein(cost, x, y, a, b, alpha=alpha, epsilon=0.1, tol=2e-4)
    assert solution.converged.all()
    for i in range(0, ref.COUNT, 3):
        plan = np.asarray(solution.plan[i], float)
        slope, value = exact.fused_slope_and_cost(plan, cost[i], np.nan_to_num(x[i]), y[i], alpha)
        best, _ = exact.balanced(*exact.real_part(slope, a[i], b[i]), 0.1)
        assert np.abs(plan[a[i] > 0][:, b[i] > 0] - best).sum() < 2e-3
        assert_allclose(solution.cost[i], value, atol=5e-4)


@pytest.mark.slow
def test_fused_gromov_wasserstein_recovers_a_shuffled_timeline():
    cost, x, y, a, b = graphs(3)
    shuffle = np.random.default_rng(3).permutation(ref.N)
    x[0], y[0, : ref.N, : ref.N] = (np.sign(t - t[:, None]) for t in (np.arange(ref.N), shuffle))
    a[0], b[0] = 1 / ref.N, (np.arange(ref.M) < ref.N) / ref.N
    solution = ot.fused_gromov_wasserstein(cost, x, y, a, b, alpha=1.0, epsilon=0.02, tol=2e-4)
    assert np.array_equal(solution.plan[0, :, : ref.N].argmax(0), shuffle)
    x[0, 0, 1] = np.nan
    with pytest.raises(ValueError, match="graphs finite"):
        ot.fused_gromov_wasserstein(cost, x, y, a, b, alpha=1.0, epsilon=0.02, tol=2e-4)
    with pytest.raises(ValueError, match="do not match"):
        ot.fused_gromov_wasserstein(cost, y, x)


@pytest.mark.slow
def test_an_offset_in_the_graphs_changes_only_the_cost():
    cost, x, y, a, b = graphs(4)

    def solve(x, y):
        return ot.fused_gromov_wasserstein(cost, x, y, a, b, alpha=0.5, epsilon=0.1, tol=2e-4)

    plain, shared, one_sided = solve(x, y), solve(x + 3e5, y + 3e5), solve(x + 300, y)
    assert shared.converged.all() and one_sided.converged.all()
    assert_allclose([shared.plan, one_sided.plan], [plain.plan, plain.plan], atol=1e-3)
    assert_allclose(shared.cost, plain.cost, atol=1e-4)
    found = solve(x + 3, y)
    for i in range(0, ref.COUNT, 5):
        plan = np.asarray(found.plan[i], float)
        slope, value = exact.fused_slope_and_cost(plan, cost[i], np.nan_to_num(x[i]) + 3, y[i], 0.5)
        assert_allclose(found.cost[i], value, rtol=1e-3)
        density = np.exp((found.f[i, :, None] + found.g[i] - slope) / 0.1)
        assert np.abs(np.where(plan > 0, np.outer(a[i], b[i]) * density, 0) - plan).sum() < 0.03


@pytest.mark.slow
def test_wide_graphs_are_levelled_before_they_are_rounded():
    cost, x, y, a, b = graphs(5)
    plain, wide = (
        ot.fused_gromov_wasserstein(cost, np.float64(x) + offset, np.int64(y) + offset, a, b)
        for offset in (0, 10**12)
    )
    assert_allclose(wide.cost, plain.cost, atol=1e-4)


def symmetric_graphs(columns=ref.M):
    """Distances in graphs that have symmetries, each against four shuffles of itself."""
    rng, ring = np.random.default_rng(6), lambda size: np.roll(np.eye(size), 1, 0)
    chain, tree = np.eye(3, k=1), np.arange(7)[:, None] == (np.arange(7) - 1) // 2
    grid, two_sided = (
        np.kron(chain, np.eye(3)) + np.kron(np.eye(3), chain),
        np.kron([[0, 1], [1, 0]], np.ones((3, 3))),
    )
    x, y = (
        np.zeros((ref.COUNT, ref.N, ref.N), np.float32),
        np.zeros((ref.COUNT, columns, columns), np.float32),
    )
    a, b = np.zeros_like(x[:, 0]), np.zeros_like(y[:, 0])
    for i, edges in enumerate(4 * [ring(9), ring(6), np.eye(7, k=1), grid, tree, two_sided]):
        size, distances = len(edges), shortest_path(np.float64(edges), directed=False)
        order = rng.permutation(size)
        x[i, :size, :size], y[i, :size, :size] = distances, distances[order][:, order]
        a[i, :size] = b[i, :size] = 1 / size
    return np.zeros((ref.COUNT, ref.N, columns), np.float32), x, y, a, b


@pytest.mark.slow
def test_a_symmetric_graph_is_matched_to_its_shuffle():
    solution = ot.fused_gromov_wasserstein(*symmetric_graphs(), alpha=1.0, epsilon=0.02, tol=2e-4)
    assert solution.converged.all()
    assert_allclose(solution.cost, 0, atol=2e-3)


@pytest.mark.slow
def test_the_way_out_of_a_saddle_ignores_padding_and_the_kind_of_derivative():
    options = {"alpha": 1.0, "epsilon": 0.02, "tol": 2e-4}
    padded = ot.fused_gromov_wasserstein(*symmetric_graphs(), **options)
    unrolled = ot.fused_gromov_wasserstein(
        *symmetric_graphs(ref.N), gradient="unrolled", max_iters=3, **options
    )
    assert_allclose(unrolled.plan, padded.plan[..., : ref.N], atol=1e-3)


def bumps():
    grid = np.linspace(0, 1, 40)
    histograms = np.exp(-((grid - np.array([[0.15], [0.5], [0.9], [0.3]])) ** 2) / 0.004)
    histograms[1, :5] = 0
    histograms = 2 * histograms / histograms.sum(1, keepdims=True)
    return np.float32((grid[::2, None] - grid) ** 2), np.float32(histograms), np.float32([0.5, 0.2, 0.3, 0])


@pytest.mark.parametrize("epsilon", [0.1, 0.01, 0.001])
def test_the_barycenter_agrees_with_float64(epsilon):
    cost, histograms, weights = bumps()
    p, moved, objective = exact.barycenter(cost, histograms[:3], weights[:3].astype(float), epsilon)
    histograms[3] = np.nan
    found = ot.barycenter(cost, histograms, weights, epsilon=epsilon, tol=1e-4)
    assert found.converged
    assert np.abs(found.histogram - p).sum() < 1e-3
    assert_allclose([found.cost, found.objective], [moved, objective], atol=1e-4)


def test_barycenters_come_in_batches_and_refuse_bad_input():
    cost, histograms, weights = bumps()
    batch = ot.barycenter(cost, histograms, np.stack([weights, weights[::-1], 0 * weights]), epsilon=0.01)
    assert batch.converged.all() and not batch.histogram[2].any()
    assert_allclose(
        batch.histogram[0], ot.barycenter(cost, histograms, weights, epsilon=0.01).histogram, atol=1e-3
    )
    for spoil, message in [([[1.1], [1], [1], [1]], "unequal"), ([[1], [-1], [1], [1]], "negative")]:
        with pytest.raises(ValueError, match=message):
            ot.barycenter(cost, histograms * np.float32(spoil), weights, epsilon=0.01)
    assert not ot.barycenter(cost, histograms, weights, epsilon=0.001, max_iters=3).converged

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
import references as ref
import variant_references as exact
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from jtemporal import ot


def solve(*problem, **options):
    return ot.sinkhorn_points(*problem, block_size=4, **{"epsilon": 0.05, "tol": 1e-4} | options)


@pytest.mark.parametrize(
    ("metric", "epsilon", "offset"),
    [("sqeuclidean", 0.05, 0), ("sqeuclidean", 0.005, 0), ("sqeuclidean", 0.05, 1e3), ("cosine", 0.05, 0)],
)
def test_blocks_give_the_dense_answer(metric, epsilon, offset):
    x, y, a, b = ref.clouds(0)
    x, y = x + np.float32(offset), y + np.float32(offset)
    cost = getattr(ot, f"{metric}_cost")(x, y)
    dense = ot.sinkhorn(cost, a, b, epsilon=epsilon, tol=2e-5)
    found = solve(x, y, a, b, metric=metric, epsilon=epsilon)
    assert found.converged.all()
    assert_allclose([found.cost, found.objective], [dense.cost, dense.objective], atol=1e-3)
    density = np.exp((found.f[:, :, None] + found.g[:, None, :] - cost) / epsilon)
    plan = np.where(ref.unpadded(a, b), a[:, :, None] * b[:, None, :] * density, 0)
    assert np.abs(plan - dense.plan).sum((1, 2)).max() < 5e-3


def awkward_clouds():
    """Four kinds in one batch, with eight real points a side."""
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(ref.COUNT, ref.N, 3)) / 6, rng.normal(size=(ref.COUNT, ref.M, 3)) / 6
    x[0::4, 0], y[0::4, 5] = 2e4, 2e4
    centres = 3e3 * rng.normal(size=(2, 3))[np.arange(8) % 2]
    x[1::4, :8] += centres
    y[1::4, :8] += centres[::-1]
    x[2::4] *= 300
    y[2::4, :8] = x[2::4, :8] + y[2::4, :8] / 100
    a, b = (np.float32(np.tile(np.arange(size) < 8, (ref.COUNT, 1)) / 8) for size in (ref.N, ref.M))
    return np.float32(x), np.float32(y), a, b


def test_outliers_far_clusters_and_close_clouds_agree_with_float64():
    x, y, *_ = problem = awkward_clouds()
    found = solve(*problem)
    assert found.converged.all()
    for i in range(8):
        cost, weights = cdist(x[i, :8], y[i, :8], "sqeuclidean"), np.full(8, 1 / 8)
        plan, objective = exact.balanced(cost, weights, weights, 0.05)
        assert_allclose([found.cost[i], found.objective[i]], [(plan * cost).sum(), objective], rtol=1e-3)


def test_a_light_outlier_on_either_side_is_paid_for():
    x, y, a, b = awkward_clouds()
    x[:], y[:] = x[3], y[3]
    x[0, 8], y[1, 8] = 1e3, 1e3
    a[0, 8] = b[0, 8] = a[1, 8] = b[1, 8] = 1e-5
    found = solve(x, y, a, b)
    assert found.converged.all()
    assert_allclose([found.cost[:2] - found.cost[2], found.objective[:2] - found.objective[2]], 30, rtol=2e-2)


def test_wide_points_are_subtracted_before_they_are_rounded():
    x, y, a, b = ref.clouds(4)
    plain, wide = solve(x, y, a, b), solve(np.float64(x) + 1.7e9, np.float64(y) + 1.7e9, a, b)
    assert wide.converged.all()
    assert_allclose([wide.cost, wide.objective], [plain.cost, plain.objective], atol=1e-3)


@pytest.mark.slow
def test_gradients_by_differences_match_the_dense_solver():
    x, y, a, b = (array[:4] for array in awkward_clouds())

    def slope(solver):
        return jax.grad(lambda x: (lambda found: (found.cost + found.objective).sum())(solver(x)))(x)

    found = slope(lambda x: solve(x, y, a, b, tol=1e-5))
    assert_allclose(
        found,
        slope(lambda x: ot.sinkhorn(ot.sqeuclidean_cost(x, y), a, b, epsilon=0.05, tol=1e-5)),
        atol=1e-3,
    )


@pytest.mark.slow
def test_warm_starts_and_history():
    x, y, a, b = problem = ref.clouds(1)
    cold = solve(*problem, history=True)
    for history, count, error in zip(np.asarray(cold.history), cold.iterations, cold.error, strict=True):
        assert np.isfinite(history[:count]).all() and np.isnan(history[count:]).all()
        assert_allclose(history[count - 1] if count else 0, error, atol=1e-6)
    assert solve(*problem).history is None

    warm = solve(*problem, init=(cold.f, cold.g))
    dense = ot.sinkhorn(ot.sqeuclidean_cost(x, y), a, b, epsilon=0.05, init=(cold.f, cold.g))
    for found in (warm, dense):
        assert found.converged.all() and found.iterations.max() <= 5 < cold.iterations.max()
        assert_allclose(found.cost, cold.cost, atol=1e-3)
    with pytest.raises(ValueError, match="init must hold"):
        solve(*problem, init=(cold.g, cold.f))


def test_clouds_that_differ_in_dimension_are_refused():
    x, y, a, b = ref.clouds(2)
    with pytest.raises(ValueError, match="must have shapes"):
        solve(x, y[..., :2], a, b)


@pytest.mark.slow
def test_value_and_gradient_of_large_clouds_need_little_memory():
    points = jax.ShapeDtypeStruct((20_000, 64), np.float32)
    function = jax.value_and_grad(
        lambda x, y: sum(ot.sinkhorn_points(x, y)[:2]), (0, 1)
    )  # cost and objective
    assert jax.jit(function).lower(points, points).compile().memory_analysis().temp_size_in_bytes < 200e6


SHARDED = """
import jax, numpy as np
from jtemporal import ot

x, y = np.random.default_rng(0).normal(size=(2, 301, 4)).astype(np.float32)

def with_gradient(mesh):
    def total(x, y):
        solution = ot.sinkhorn_points(x, y, epsilon=0.3, tol=1e-5, block_size=16, mesh=mesh)
        return solution.objective + solution.cost, solution
    return jax.jit(jax.grad(total, (0, 1), has_aux=True)).lower(x, y[:200]).compile()

sharded, single = with_gradient(jax.make_mesh((4, 2), ("hosts", "chips"))), with_gradient(None)
assert "all-reduce" in sharded.as_text() and "all-reduce" not in single.as_text()
(gradients, solution), (expected_gradients, expected) = sharded(x, y[:200]), single(x, y[:200])
assert len(solution.f.sharding.device_set) == 8 and solution.converged
for found, wanted in zip((*gradients, *solution[:4]), (*expected_gradients, *expected[:4])):
    np.testing.assert_allclose(found, wanted, atol=2e-5)
"""


@pytest.mark.slow
def test_eight_devices_give_the_same_answer():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "8", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", SHARDED], env=environment, check=True)


@pytest.mark.slow
def test_the_gradient_of_the_cost_between_far_clusters_is_the_dense_solvers():
    options = {"epsilon": 0.05, "tol": 1e-4}
    dense = jax.jit(jax.grad(lambda x, y, *w: ot.sinkhorn(ot.sqeuclidean_cost(x, y), *w, **options).cost))
    blocks = jax.jit(jax.grad(lambda *problem: ot.sinkhorn_points(*problem, **options).cost))
    for seed in range(50, 60):
        rng = np.random.default_rng(seed)
        x, y = 3 * rng.normal(size=(2, 24, 3)) + 60 * (np.arange(24) < 8)[:, None]
        problem = x, y, *(w / w.sum() for w in rng.random((2, 24)) + 0.1)
        assert np.linalg.norm(blocks(*problem) - dense(*problem)) < 0.03 * np.linalg.norm(dense(*problem))


def test_mass_crosses_between_clusters_at_a_small_epsilon():
    x, y, a, b = ref.clouds(5)
    x[:, ::3] += 4
    y[:, ::3] += 4
    assert solve(x, y, a, b, epsilon=0.005).converged.all()

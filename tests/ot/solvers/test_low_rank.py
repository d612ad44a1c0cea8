import itertools

import jax
import numpy as np
import pytest
import references as ref
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from jtemporal import ot


def solve(*problem, **options):
    return ot.low_rank(*problem, **{"rank": 3, "smoothing": 2e-3, "tol": 1e-4} | options)


def plans(found):
    return np.float64(found.q) / np.maximum(found.masses, 1e-30)[:, None] @ found.r.mT


@pytest.mark.parametrize("smoothing", [2e-3, 0.2])
def test_the_factors_are_a_plan_with_the_cost_and_objective_given(smoothing):
    x, y, a, b = ref.clouds(0)
    found = solve(x, y, a, b, smoothing=smoothing)
    assert found.converged.all() and found.cost[5] == found.objective[5] == 0
    for i in np.flatnonzero(a.sum(1)):
        plan, cost = plans(found)[i], np.nan_to_num(cdist(x[i], y[i], "sqeuclidean"))
        assert ref.marginal_error(plan, a[i], b[i]) <= found.error[i] + 1e-6
        assert_allclose(found.cost[i], (plan * cost).sum(), atol=1e-5)
        assert found.cost[i] > ref.exact_cost(cost, a[i], b[i]) - 1e-3
        sides = [
            (p[i][w[i] > 0], w[i][w[i] > 0], np.float64(q[i])[w[i] > 0])
            for p, w, q in ((x, a, found.q), (y, b, found.r))
        ]
        epsilon = smoothing * np.prod([np.trace(np.cov(p.T, aweights=w, ddof=0)) ** 0.5 for p, w, _ in sides])
        entropy = sum(xlogy(q, q / w[:, None]).sum() for _, w, q in sides)
        assert_allclose(found.objective[i], found.cost[i] + epsilon * entropy, atol=3e-4)


def test_it_finds_the_best_matching_of_clusters_wherever_they_lie():
    """With as many tight clusters as the rank, the optimum is the best of their six matchings."""
    rng = np.random.default_rng(1)
    x = np.eye(3)[np.arange(ref.N) % 3] + rng.normal(size=(ref.COUNT, ref.N, 3)) / 50
    y = np.eye(3)[np.arange(ref.M) % 3] @ (np.eye(3) + rng.normal(size=(ref.COUNT, 3, 3)) / 4)
    best = [
        min(
            np.mean([cdist(p[k::3], q[j::3], "sqeuclidean").mean() for k, j in enumerate(order)])
            for order in itertools.permutations(range(3))
        )
        for p, q in zip(x, y, strict=True)
    ]
    a, b = (np.full((ref.COUNT, size), 1 / size, "f4") for size in (ref.N, ref.M))
    for scale, shift in ((1, 0), (1e4, 0), (1e-4, 0), (1, 100)):
        found = solve(np.float32(scale * x + shift), np.float32(scale * y + shift), a, b)
        assert_allclose(found.cost / scale**2, best, rtol=2e-3)


def test_padding_changes_nothing():
    x, y, a, b = ref.clouds(2)
    order = np.argsort(a == 0, axis=1, kind="stable")
    packed = solve(
        np.nan_to_num(np.take_along_axis(x, order[..., None], 1)), y, np.take_along_axis(a, order, 1), b
    )
    assert_allclose(packed.cost, solve(x, y, a, b).cost, rtol=1e-3)


def test_bad_input_is_named():
    x, y, a, b = ref.clouds(3)
    for change, message in [
        ({"rank": 0}, "rank must be"),
        ({"smoothing": -1.0}, "smoothing must be"),
        ({"b": 2 * b}, "unequal total mass"),
        ({"x": x + np.inf}, "point is NaN or infinite"),
        ({"y": y[..., :2]}, "points must have shapes"),
    ]:
        with pytest.raises(ValueError, match=message):
            solve(**{"x": x, "y": y, "a": a, "b": b} | change)


@pytest.mark.slow
def test_under_jit_a_bad_problem_does_not_converge():
    x, y, a, b = ref.clouds(3)
    x[2] = np.nan
    assert_array_equal(jax.jit(solve)(x, y, a, b).converged, np.arange(ref.COUNT) != 2)


def test_a_cloud_of_several_blocks_gives_the_answer_of_its_distinct_points():
    x, y = np.random.default_rng(3).normal(size=(2, 41, 2))
    few, many = solve(x, y, smoothing=0.2), jax.jit(lambda x: solve(x, y, smoothing=0.2))(x.repeat(101, 0))
    assert many.converged
    assert_allclose(many.cost, few.cost, rtol=1e-3)


@pytest.mark.slow
def test_the_cost_is_the_plans_when_a_far_point_is_very_light():
    a, converged = np.float32([0.02] + [1] * 99) / np.float32(99.02), 0
    for seed in range(30):
        x, y = np.float32(np.random.default_rng(seed).normal(size=(2, 100, 3)))
        x[0] *= 100
        found = ot.low_rank(x, y, a)
        if found.converged:
            plan = np.float64(found.q) @ (np.float64(found.r) / np.float64(found.masses)).T
            assert_allclose(found.cost, (plan * cdist(x, y, "sqeuclidean")).sum(), rtol=0.01)
            converged += 1
    assert converged > 20

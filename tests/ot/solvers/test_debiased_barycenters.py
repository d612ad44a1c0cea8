"""Barycenters without the blur of ε."""

import numpy as np
import pytest
import variant_references as exact
from numpy.testing import assert_allclose

from jtemporal import ot

BINS = np.linspace(0, 1, 40)
COST = np.float32((BINS[:, None] - BINS) ** 2)


def bump(middle):
    """It is zero beyond four deviations, so the barycenter lies where both histograms are empty."""
    values = np.exp(-((BINS - middle) ** 2) / (2 * 0.05**2)) * (np.abs(BINS - middle) < 0.2)
    return np.float32(values / values.sum())


@pytest.mark.parametrize("epsilon", [0.02, 0.002])
def test_two_gaussians_give_the_one_between_them_at_any_epsilon(epsilon):
    histograms = 3 * np.stack([bump(0.2), bump(0.8)])
    found = ot.barycenter(COST, histograms, [[1, 1], [0, 0]], epsilon=epsilon, tol=2e-4, debiased=True)
    assert found.converged.all() and not found.histogram[1].any()
    assert np.abs(found.histogram[0] - 3 * bump(0.5)).sum() < 0.1

    def entropic(a, b):
        cost, a, b = exact.real_part(COST, a, b)
        plan, _ = exact.balanced(cost, a, b, epsilon)
        return (plan * cost).sum(), (plan * (cost + epsilon * np.log(plan + 1e-300))).sum()

    p = np.float64(found.histogram[0])
    cost, objective = np.mean([entropic(p, b) for b in histograms], 0)
    assert_allclose([found.cost[0], found.objective[0]], [cost, objective - entropic(p, p)[1] / 2], atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["grid", "points"])
def test_a_geometry_gives_the_same(kind):
    geometry = ot.Grid([BINS]) if kind == "grid" else ot.Points(BINS[:, None] + 5, BINS[:, None] + 5)
    found = ot.barycenter(geometry, [bump(0.2), bump(0.8)], epsilon=0.01, tol=2e-4, debiased=True)
    assert found.converged and np.abs(found.histogram - bump(0.5)).sum() < 0.03


@pytest.mark.slow
def test_the_default_tolerance_suits_bins_that_the_blur_hardly_tells_apart():
    rng = np.random.default_rng(0)
    x, histograms = rng.random((14, 2))[:8] * [1.5, 0.7], rng.dirichlet(np.ones(8), 3)
    cost = ((x[:, None] - x) ** 2).sum(-1)
    kernel, u, d = np.exp(-cost / 0.1), np.ones((3, 8)), np.ones(8)
    for _ in range(5000):  # the plain iteration of Janati et al.
        sums = (histograms / (u @ kernel)) @ kernel
        p = d * np.exp(np.log(sums).mean(0))
        u, d = p / sums, np.sqrt(d * p / (kernel @ d))
    assert np.abs(ot.barycenter(cost, histograms, epsilon=0.1, debiased=True).histogram - p).sum() < 0.01


def test_the_support_must_be_the_histograms_own():
    for cost in (COST[::2], np.triu(COST), ot.Points(BINS[:, None], 2 * BINS[:, None])):
        with pytest.raises(ValueError, match="symmetric cost"):
            ot.barycenter(cost, [bump(0.2)], debiased=True)

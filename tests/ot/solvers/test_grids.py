"""Transport and barycenters on a grid."""

import jax
import numpy as np
import pytest
import references as ref
import variant_references as exact
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from jtemporal import ot
from jtemporal.ot.geometry.convolution import log_convolve

# The first is long enough to be coarsened, and the second is uneven and out of order.
AXES = [np.linspace(0, 1, 33), np.array([0.0, 0.5, 0.1])]
COST = exact.grid_cost(AXES)


def histograms(seed, mass=2.0):
    """Three of them, with empty bins, and with weights down to 1e-30."""
    rng = np.random.default_rng(seed)
    values = rng.random((3, 33, 3)) * (rng.random((3, 33, 3)) < 0.8)
    values[0] *= np.exp(-((AXES[0] - seed % 2) ** 2) * 70)[:, None]
    return np.float32(mass * values / values.sum((1, 2), keepdims=True))


@pytest.mark.parametrize("epsilon", [1.0, 0.03, 0.003])
def test_a_grid_gives_the_answer_of_its_cost_matrix(epsilon):
    a, b = histograms(0), histograms(1)
    a[2] = b[2] = 0
    found = ot.sinkhorn_grid(a, b, AXES, epsilon=epsilon, tol=1e-4)
    assert found.converged.all() and found.cost[2] == found.objective[2] == 0
    for i in range(2):
        cost, p, q = exact.real_part(COST, a[i].ravel(), b[i].ravel())
        f, g = np.float64(found.f[i])[a[i] > 0], np.float64(found.g[i])[b[i] > 0]
        # Only the optimal plan has this form and the right marginals.
        plan = np.outer(p, q) * np.exp((f[:, None] + g - cost) / epsilon)
        assert_allclose(ref.marginal_error(plan, p, q), found.error[i], atol=3e-6 + 3e-7 / epsilon)
        assert_allclose(found.cost[i], (plan * cost).sum(), rtol=3e-4)
        assert_allclose(found.objective[i], p @ f + q @ g + epsilon * (4 - plan.sum()), rtol=3e-4)
        if epsilon == 1:
            assert_allclose(found.objective[i], exact.balanced(cost, p, q, epsilon)[1], rtol=1e-5)


def test_coordinates_far_from_zero_lose_nothing():
    a, b = histograms(0), histograms(1)
    near, far = (
        ot.sinkhorn_grid(a, b, [x + shift for x in AXES], epsilon=0.03, tol=1e-4) for shift in (0, 1e9)
    )
    assert_allclose(far.cost, near.cost, rtol=1e-4)


def test_bad_input_is_named():
    a, b = histograms(0), histograms(1)
    for change, message in [
        ({"b": 2 * b}, "unequal total mass"),
        ({"a": -a}, "weight is negative"),
        ({"epsilon": 0.0}, "epsilon must be"),
        ({"axes": [AXES[0], AXES[1] + np.nan]}, "axes is NaN"),
        ({"axes": AXES[::-1]}, "a must end in"),
        ({"axes": AXES[0]}, "axes must hold"),
        ({"b": b[..., :2]}, "b must end in"),
    ]:
        with pytest.raises(ValueError, match=message):
            ot.sinkhorn_grid(**{"a": a, "b": b, "axes": AXES, "epsilon": 0.03, "tol": 1e-4} | change)
    with pytest.raises(ValueError, match="histograms must have shape"):
        ot.grid_barycenter(a[:0], axes=AXES)


@pytest.mark.parametrize("epsilon", [0.1, 0.01])
def test_a_barycenter_on_a_grid_is_that_of_its_cost_matrix(epsilon):
    given, weights = histograms(2), np.float32([1, 3, 0])
    given[2] = np.nan
    found = ot.grid_barycenter(given, weights, AXES, epsilon=epsilon, tol=1e-4)
    p, cost, objective = exact.barycenter(
        COST, given[:2].reshape(2, -1), np.array([0.25, 0.75]), epsilon, 400
    )
    assert found.converged and np.abs(found.histogram - p.reshape(33, 3)).sum() < 1e-3
    assert_allclose([found.cost, found.objective], [cost, objective], atol=2e-4)
    given[1] *= 2
    with pytest.raises(ValueError, match="histograms have unequal"):
        ot.grid_barycenter(given, weights, AXES, epsilon=epsilon, tol=1e-4)


def test_the_convolution_and_its_gradient_are_precise_for_any_range():
    rng = np.random.default_rng(0)
    h, cotangent = np.float32(rng.normal(size=(2, 2, 70)))
    gradient = jax.jit(
        jax.grad(lambda h, x: (cotangent * log_convolve(h, [x], [x], differentiable=True)).sum())
    )
    for width in (1, 7.7, 10, 15, 35, 60):
        x = np.float32(np.linspace(0, width, 70))
        for steep in (h, 100 * h, h + 2 * width * x, np.where(x == 0, h, -1e30)):
            logits = np.float64(steep)[:, None] - (np.float64(x)[:, None] - x) ** 2
            sums = logsumexp(logits, -1)
            assert_allclose(log_convolve(steep, [x], [x]), sums, atol=1e-5, rtol=3e-6 * width)
            expected = np.einsum("ki,kij->kj", cotangent, np.exp(logits - sums[..., None]))
            assert_allclose(gradient(steep, x), expected, atol=1e-5 * (1 + width**2))


@pytest.mark.slow
def test_volumes_under_jit_and_vmap():
    a, b = np.float32(np.random.default_rng(0).dirichlet(np.ones(24), (2, 3))).reshape(2, 3, 2, 3, 4)
    a[1, 0, 0, 0] = np.nan
    solve = jax.jit(jax.vmap(lambda a, b, epsilon: ot.sinkhorn_grid(a, b, epsilon=epsilon, tol=1e-4)))
    found, cost = (
        solve(a, b, np.float32([0.3, 0.3, 0.02])),
        exact.grid_cost([np.linspace(0, 1, n) for n in (2, 3, 4)]),
    )
    assert_array_equal(found.converged, [True, False, True])
    for i, epsilon in ((0, 0.3), (2, 0.02)):
        _, objective = exact.balanced(*exact.real_part(cost, a[i].ravel(), b[i].ravel()), epsilon)
        assert_allclose(found.objective[i], objective, rtol=1e-3)

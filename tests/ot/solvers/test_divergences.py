"""The divergences for unequal masses and for large clouds."""

import functools

import jax
import numpy as np
import pytest
import references as ref
import variant_references as exact
from numpy.testing import assert_allclose, assert_array_equal

from jtemporal import ot

SOME = (0, 1, 2, 7)


def test_the_unbalanced_divergence_agrees_with_float64():
    x, y, a, b = ref.clouds(0)
    b *= 0.6
    found = ot.unbalanced_divergence(x, y, a, b, epsilon=0.1, rho=0.5, tol=1e-4)
    assert found.converged.all() and (found.value >= 0).all()
    for i in SOME:
        solve = functools.partial(exact.unbalanced, epsilon=0.1, rho=0.5)
        assert_allclose(
            found.value[i], exact.divergence(solve, x[i], y[i], a[i], b[i]) + 0.05 * 0.8**2, atol=1e-4
        )
    with pytest.raises(ValueError, match="rho must be"):
        ot.unbalanced_divergence(x, y, a, b, epsilon=0.1, rho=np.inf, tol=1e-4)


def in_blocks(*problem, **options):
    return ot.sinkhorn_divergence_points(*problem, block_size=4, **{"epsilon": 0.05, "tol": 1e-4} | options)


def square(seed):
    """Clouds of one size, so that the three problems share their programs."""
    x, _, a, _ = ref.clouds(seed)
    y, _, b, _ = ref.clouds(seed + 1)
    return x, y + 0.3, a, b


@pytest.mark.slow
def test_the_divergence_in_blocks_agrees_with_float64():
    x, y, a, b = square(0)
    found = in_blocks(x, y, a, b)
    assert found.converged.all() and found.value[5] == 0
    assert found.within_x.iterations.max() <= 2
    for i in SOME:
        solve = functools.partial(exact.balanced, epsilon=0.05)
        assert_allclose(found.value[i], exact.divergence(solve, x[i], y[i], a[i], b[i]), atol=1e-4)
    with pytest.raises(ValueError, match="unequal total mass"):
        in_blocks(x, y, a, 2 * b)


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0, 1e-3])
def test_a_shifted_copy_is_its_squared_shift_away(shift):
    x, _, a, _ = square(2)
    assert_allclose(in_blocks(x, x + np.float32(shift), a, a).value, a.sum(1) * 3 * shift**2, atol=3e-7)


@pytest.mark.slow
def test_the_cosine_divergence_in_blocks_and_its_gradient_under_jit():
    x, y, a, b = square(3)
    y[1], b[1], x[2] = x[1], a[1], np.nan

    def total(x):
        found = in_blocks(x, y, a, b, metric="cosine", epsilon=0.2)
        return found.value.sum(), found

    def expected(x, i):
        """Half the squared distance between the unit vectors."""
        p, q = (v / np.linalg.norm(v, axis=-1, keepdims=True) / 2**0.5 for v in (x[i], y[i]))
        return exact.divergence(functools.partial(exact.balanced, epsilon=0.2), p, q, a[i], b[i])

    gradient, found = jax.jit(jax.grad(total, has_aux=True))(x)
    assert_array_equal(found.converged, np.arange(ref.COUNT) != 2)
    assert not gradient[a == 0].any()
    move = np.random.default_rng(0).normal(size=x.shape)
    for i in (0, 1, 7):
        assert_allclose(found.value[i], expected(x, i), atol=1e-4)
        slope = (expected(x + 1e-4 * move, i) - expected(x - 1e-4 * move, i)) / 2e-4
        assert_allclose((gradient[i] * move[i]).sum(), slope, atol=2e-3)


@pytest.mark.slow
def test_counts_for_weights_lose_no_digits():
    rng = np.random.default_rng(4)
    x = rng.random((30, 2))
    y, a = x + 0.03 * rng.normal(size=x.shape), rng.integers(20_000, 60_000, 30)
    for divergence in (ot.sinkhorn_divergence, ot.sinkhorn_divergence_points):
        shares = divergence(x, y, a / a.sum(), a / a.sum(), epsilon=0.05).value
        assert_allclose(divergence(x, y, a, a, epsilon=0.05).value, a.sum() * shares, rtol=2e-3)

    def objective(x, y, a, b):
        """The dual's value, after plain sweeps in float64."""
        kernel, v = np.exp(-((x[:, None] - y) ** 2).sum(-1) / 0.05), np.ones(30)
        for _ in range(600):
            u = (kernel @ (b * v)) ** (-1 / 1.05)
            v = ((a * u) @ kernel) ** (-1 / 1.05)
        return a @ (1 - u**-0.05) + b @ (1 - v**-0.05) - 0.05 * (a * u) @ kernel @ (b * v)

    b = np.round(a * rng.uniform(0.95, 1.05, 30))
    expected = objective(x, y, a, b) - (objective(x, x, a, a) + objective(y, y, b, b)) / 2
    assert_allclose(ot.unbalanced_divergence(x, y, a, b, epsilon=0.05, rho=1.0).value, expected, rtol=0.01)

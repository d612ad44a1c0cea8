import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from jtemporal import ot

COSTS = {"cosine": ot.cosine_cost, "sqeuclidean": ot.sqeuclidean_cost}


def points():
    rng = np.random.default_rng(0)
    return np.float32(rng.normal(size=(5, 7))), np.float32(rng.normal(size=(4, 7)))


@pytest.mark.parametrize("name", COSTS)
def test_matches_scipy_and_broadcasts(name):
    x, y = points()
    assert_allclose(COSTS[name](np.stack([x, -x]), y), [cdist(x, y, name), cdist(-x, y, name)], atol=2e-5)


@pytest.mark.parametrize("name", COSTS)
def test_bfloat16_is_computed_in_float32(name):
    x, y = (jnp.asarray(p, jnp.bfloat16) for p in points())
    assert_allclose(COSTS[name](x, y), cdist(np.float32(x), np.float32(y), name), atol=2e-5)


def test_clouds_far_from_the_origin_with_zeros_as_padding():
    x, y = (p + 1e4 for p in points())
    x[[0, -1]] = 0
    assert_allclose(ot.sqeuclidean_cost(x, y)[1:-1], cdist(x, y, "sqeuclidean")[1:-1], rtol=1e-5)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_cosine_ignores_length(size):
    x, y = points()
    assert_allclose(ot.cosine_cost(x * size, y), cdist(x, y, "cosine"), atol=1e-6)


@pytest.mark.parametrize("name", COSTS)
@pytest.mark.parametrize("junk", [0, np.nan])
def test_a_padding_point_spoils_no_gradient(name, junk):
    x, y = points()
    expected = jax.grad(lambda x, y: COSTS[name](x, y).sum(), (0, 1))(x[1:], y)
    x[0] = junk
    by_x, by_y = jax.grad(lambda x, y: COSTS[name](x, y)[1:].sum(), (0, 1))(x, y)
    assert_allclose(by_x, np.vstack([np.zeros(7), expected[0]]), atol=1e-4)
    assert_allclose(by_y, expected[1], atol=1e-4)


def test_mismatched_widths_raise():
    with pytest.raises(ValueError, match="shapes"):
        ot.cosine_cost(np.ones((2, 3)), np.ones((2, 4)))

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import scratch_bytes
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


def awkward(kind, width):
    rng = np.random.default_rng(width)
    x, y = rng.normal(size=(2, 30, width))
    centres = 1e4 * rng.normal(size=(3, width))[np.arange(30) % 3]
    outliers = np.where(np.arange(30)[:, None] % 17 == 0, 1e6, 0)
    pairs = {
        "outliers": (x + outliers, y + outliers),
        "clusters": (x + centres, y + centres),
        "close": (50 * x, rng.permutation(50 * x + 1e-3 * y)),
        "itself": (x, x),
        "triples": (np.repeat(x[:10], 3, 0), np.repeat(x[:10], 3, 0) + 1e-4 * y),
    }
    return np.float32(pairs[kind])


KINDS = ["outliers", "clusters", "close", "itself", "triples"]


@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_every_distance_has_a_small_relative_error(kind, width):
    x, y = awkward(kind, width)
    assert_allclose(ot.sqeuclidean_cost(x, y), cdist(x, y, "sqeuclidean"), rtol=1e-5)


@jax.jit
def slope_and_bend(x, y, weights, move):
    return jax.jvp(jax.grad(lambda x: (weights * ot.sqeuclidean_cost(x, y)).sum()), (x,), (move,))


@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_derivatives_between_neighbours_keep_their_digits(kind, width):
    x, y = awkward(kind, width)
    nearest = cdist(x, y).argmin(1)
    slope, bend = slope_and_bend(x, y, np.eye(30, dtype=np.float32)[nearest], y)
    expected = 2 * (np.float64(x) - y[nearest])
    assert (np.abs(slope - expected).max(1) <= 1e-5 * np.abs(expected).max(1)).all()
    assert_allclose(bend, 2 * y, rtol=1e-5)


def test_vmap_repairs_each_problem():
    x, y = np.stack([awkward(kind, 40) for kind in ("close", "itself", "triples")], 1)
    expected = [cdist(p, q, "sqeuclidean") for p, q in zip(x, y, strict=True)]
    assert_allclose(jax.vmap(ot.sqeuclidean_cost)(x, y), expected, rtol=1e-5)


def test_value_and_gradient_keep_no_array_of_differences():
    cloud = jax.ShapeDtypeStruct((1000, 128), np.float32)
    function = jax.value_and_grad(lambda x, y: (ot.sqeuclidean_cost(x, y) ** 2).sum(), (0, 1))
    assert scratch_bytes(function, cloud, cloud) < 16 * 4e6


def half_squared_chord(x, y):
    return cdist(*(p / np.linalg.norm(p, axis=1, keepdims=True) for p in (x, y)), "sqeuclidean") / 2


def test_cosine_of_nearly_parallel_vectors():
    x, y = awkward("triples", 40)
    assert_allclose(ot.cosine_cost(x, 3 * y), half_squared_chord(np.float64(x), np.float64(3 * y)), rtol=2e-3)
    x[0] = y[1] = 0
    cost = np.asarray(ot.cosine_cost(x, y))
    assert_allclose([cost[0], cost[:, 1]], 1, rtol=1e-6)


@pytest.mark.parametrize("width", [3, 40])
def test_wide_points_are_subtracted_before_they_are_rounded(width):
    x, y = np.random.default_rng(2).integers(-9, 9, size=(2, 30, width))
    far = (np.arange(30) % 2)[:, None]
    for p, q in [
        (x / 7 + 1.7e9, y / 7 + 1.7e9),
        (x / 7 - far * 3e12, y / 7 - far * 3e12),
        (x / 8 + (2**33 + 2**9), y / 8 + (2**33 + 2**9)),  # halfway between two float32 numbers
        (x + 2**62, y + 2**62),
        (x + 2**40, y / 8 + 2**40),
        (x - far * 2**44, y - far * 2**44),
    ]:
        expected = (np.float64(p[:, None] - q) ** 2).sum(-1)
        assert_allclose(ot.sqeuclidean_cost(p, q), expected, rtol=1e-5)
        assert_allclose(ot.sqeuclidean_cost(p.tolist(), q.tolist()), expected, rtol=1e-5)
    assert_allclose(
        ot.cosine_cost(x + 1e8, y + 1e8), half_squared_chord(x + 1e8, y + 1e8), rtol=1e-4, atol=1e-28
    )


def test_traced_int32_points_keep_their_digits():
    x = np.int32([[2**30 + 1], [2**30 + 4], [-(2**31)]])
    assert_allclose(jax.jit(ot.sqeuclidean_cost)(x, x), cdist(x, x, "sqeuclidean"), rtol=1e-6)

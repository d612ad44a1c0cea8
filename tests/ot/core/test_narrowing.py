"""Costs in float64 or as integers give the answer of the costs as they were given, or an error."""

import jax
import numpy as np
import pytest
import references as ref
from numpy.testing import assert_allclose

from jtemporal import ot

BALANCED = [ot.sinkhorn, ot.ipot, ot.exact, ot.order_preserving]
ROWS, COLUMNS = 3e8 * np.arange(ref.N)[:, None], -7e9 * np.arange(ref.M)


@pytest.mark.parametrize("solve", BALANCED, ids=lambda f: f.__name__)
@pytest.mark.parametrize("offset", [2e10, ROWS, ROWS + COLUMNS], ids=["constant", "rows", "both"])
def test_offsets_change_no_plan(solve, offset):
    cost, a, b = ref.problems(0)
    wide = np.where(ref.unpadded(a, b), np.float64(cost) + offset, -1e20)
    found, expected = solve(wide, a, b), solve(cost, a, b)
    assert found.converged.all()
    assert_allclose((found.plan * cost).sum((1, 2)), expected.cost, atol=2e-3)
    assert_allclose(found.cost, (np.float64(found.plan) * wide).sum((1, 2)), rtol=1e-5, atol=2e4)
    assert_allclose((a * found.f).sum(1) + (b * found.g).sum(1), found.cost, rtol=1e-3, atol=1e8)
    assert not np.asarray(found.f)[a == 0].any()


@pytest.mark.parametrize("solve", BALANCED[:3], ids=lambda f: f.__name__)
@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (2, 2**32, "i8"),
        (2**30, 2**30 + 3, "i4"),
        (2**62, 2**62 + 3, "i8"),
        (5, 2**64 - 1, "u8"),
        (2, 2**40, None),
    ],
)
def test_integers_neither_wrap_nor_round(solve, low, high, dtype):
    best = np.eye(7, dtype=bool)[np.random.default_rng(1).permutation(7)]
    cost = [[low if chosen else high for chosen in row] for row in best]
    found = solve(cost if dtype is None else np.array(cost, dtype))
    assert found.converged
    assert_allclose(found.plan, best / 7, atol=1e-3)
    assert_allclose(found.cost, low, rtol=1e-3)


@pytest.mark.parametrize("solve", [*BALANCED, ot.partial], ids=lambda f: f.__name__)
def test_counts_beyond_int32_are_weights(solve):
    counts = np.array([3, 2, 5]) * 2**32
    found = solve(np.float32(1 - np.eye(3)), counts, counts[::-1])
    assert_allclose(found.plan.sum(1), counts, rtol=3e-3)


def test_a_wide_constant_under_jit_with_traced_weights():
    cost, a, b = ref.problems(2)
    plan = jax.jit(lambda a, b: ot.sinkhorn(np.float64(cost) + 1e9, a, b).plan)(a, b)
    assert_allclose(plan, ot.sinkhorn(cost, a, b).plan, atol=2e-3)


@pytest.mark.parametrize("solve", BALANCED[:3], ids=lambda f: f.__name__)
def test_offsets_reach_the_derivative_by_the_weights(solve):
    cost, a = np.float64(ref.problems(5)[0][0]) + ROWS, np.full(ref.N, 1 / ref.N, np.float32)
    gradient = jax.grad(lambda a: solve(cost, a).objective)(a)
    assert_allclose(np.diff(gradient), 3e8, rtol=1e-4)


@pytest.mark.slow
def test_the_other_variants_take_a_constant_out():
    cost, x = np.random.default_rng(3).random((2, 6, 6))
    histograms = x[:2] / x[:2].sum(1, keepdims=True)
    for solve, paid in [
        (lambda cost: ot.partial(cost, mass=0.4), 0.4),
        (lambda cost: ot.fused_gromov_wasserstein(cost, x, x.T, alpha=0.25), 0.75),
        (lambda cost: ot.barycenter(cost, histograms), 1),
    ]:
        found, expected = solve(cost + 1e9), solve(cost)
        assert found.converged
        assert_allclose(found[0], expected[0], atol=2e-3)
        assert_allclose([found.cost, found.objective], paid * 1e9, rtol=1e-5)


def test_a_barycenter_takes_small_integers():
    cost, histograms = np.int8([[0, 1, 4], [1, 0, 1], [4, 1, 0]]), np.eye(3)[[0, 2]]
    assert_allclose(ot.barycenter(cost, histograms).histogram, [0, 1, 0], atol=1e-3)


def test_what_cannot_be_narrowed_is_refused():
    cost = np.random.default_rng(4).random((6, 6))
    for solve, message in [
        (lambda: ot.unbalanced(cost + 1e7, epsilon=0.05, rho=1e8), "too large for float32"),
        (
            lambda: ot.partial(cost + 1e8 * np.arange(6)[:, None], epsilon=0.05, mass=0.9),
            "too large for float32",
        ),
        (lambda: ot.ipot(cost * 1e-50), "outside the range of float32"),
        (lambda: ot.sinkhorn(cost * 1e50), "outside the range of float32"),
        (lambda: ot.sinkhorn(cost, np.full(6, 1e-60), np.full(6, 1e-60)), "outside the range of float32"),
    ]:
        with pytest.raises(ValueError, match=message):
            solve()
    cost[0] += 1e12  # but an outlier that gets no mass does no harm
    assert ot.unbalanced(cost).converged

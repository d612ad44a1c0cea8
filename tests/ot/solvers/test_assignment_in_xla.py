"""``assignment(backend="xla")`` against SciPy."""

import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment

from jtemporal import ot
from jtemporal.ot.solvers import assignment_in_xla

solve = functools.partial(ot.assignment, backend="xla")


def problems(n, m, count=240):
    """Ties, products, offsets and forbidden pairs, with padding that leaves either side the shorter."""
    rng = np.random.default_rng(n)
    kinds = [
        lambda: rng.normal(size=(n, m)),
        lambda: rng.integers(3, size=(n, m)),
        lambda: np.outer(rng.random(n), rng.random(m)),
        lambda: np.where(rng.random((n, m)) < 0.7, np.inf, rng.random((n, m))),
        lambda: np.where(rng.random((n, m)) < 0.3, 1e9, rng.random((n, m))),
        lambda: rng.random((n, m)) + 100 * rng.random(m),
    ]
    cost = np.float32([kinds[i % len(kinds)]() for i in range(count)])
    a, b = (rng.random((count, size)) < rng.choice([0, 0.3, 0.8, 1, 1], (count, 1)) for size in (n, m))
    return np.where(a[..., None] & b[:, None], cost, np.nan), a, b


def as_on_an_accelerator(cost, a, b):
    return jax.vmap(assignment_in_xla._one)(cost, a, b).columns


@pytest.mark.parametrize(
    ("n", "m", "solver"), [(12, 12, solve), (17, 9, jax.vmap(solve)), (9, 17, as_on_an_accelerator)]
)
def test_the_cost_is_scipys(n, m, solver):
    cost, a, b = problems(n, m)
    impossible = 0
    for matrix, rows, columns, found in zip(cost, a, b, np.asarray(jax.jit(solver)(cost, a, b)), strict=True):
        real, paired = np.float64(matrix[rows][:, columns]), np.flatnonzero(found >= 0)
        try:
            best = real[linear_sum_assignment(real)].sum()
        except ValueError:
            impossible += 1
            assert not len(paired)
            continue
        assert len(set(found[paired])) == len(paired) == min(real.shape)
        assert_allclose(np.float64(matrix[paired, found[paired]]).sum(), best, rtol=1e-6, atol=1e-6)
    assert impossible


def test_outside_jit_it_pads_narrows_and_raises():
    order = np.random.default_rng(0).permutation(9)
    assert_array_equal(solve(2**62 - np.eye(9, dtype=int)[order]), order)
    for value, message in [(np.inf, "no assignment"), (np.nan, "NaN"), (-np.inf, "NaN")]:
        with pytest.raises(ValueError, match=message):
            solve(np.float32([[1, value, value], [1, value, value]]))
    with pytest.raises(ValueError, match="negative"):
        solve(np.ones((2, 3), np.float32), np.float32([1, -1]))
    with pytest.raises(ValueError, match="backend must be"):
        ot.assignment(np.ones((2, 3)), backend="pallas")


def test_by_default_only_a_cpu_calls_the_host():
    cost, function = jax.ShapeDtypeStruct((4, 5, 7), np.float32), jax.jit(ot.assignment)
    exported = jax.export.export(function, platforms=("cuda", "tpu"))(cost)
    assert "callback" not in exported.mlir_module() and "stablehlo.while" in exported.mlir_module()
    assert "stablehlo.while" not in function.trace(cost).lower(lowering_platforms=("cpu",)).as_text()

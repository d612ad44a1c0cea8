import itertools
import math
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references as ref
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment

from jtemporal import ot


def assert_proved(solution, cost, a, b):
    """A feasible vertex, and feasible potentials of the same value."""
    plan, f, g = (np.float64(x) for x in (solution.plan, solution.f, solution.g))
    assert solution.converged and plan.min() >= 0 and ref.marginal_error(plan, a, b) < 1e-6
    assert np.count_nonzero(plan) < np.count_nonzero(a) + np.count_nonzero(b)
    rounding = 3e-7 * (abs(f)[:, None] + abs(g))
    assert (cost - f[:, None] - g + rounding)[ref.unpadded(a, b)].min() >= -1e-12
    assert_allclose(solution.cost, (plan * np.where(plan > 0, cost, 0)).sum(), rtol=1e-6)
    assert_allclose(a @ f + b @ g, solution.cost, rtol=1e-6, atol=1e-6 * (a @ abs(f) + b @ abs(g)))


def each(solution):
    return (ot.Solution(*fields) for fields in zip(*map(np.asarray, solution), strict=True))


@pytest.mark.parametrize("spoil", [None, "ties", "constant", "negative", 1e9, 1e30, np.inf])
def test_small_ragged_problems_reach_the_linear_programmes_cost(spoil):
    cost, a, b = ref.problems(0)
    if isinstance(spoil, float):
        cost = ref.with_forbidden_pairs(cost, a, b, spoil)
    cost = {"ties": np.round(2 * cost), "constant": np.full_like(cost, 3), "negative": -cost}.get(spoil, cost)
    for i, solution in enumerate(each(ot.exact(cost, a, b))):
        assert_proved(solution, cost[i], a[i], b[i])
        expected = ref.exact_cost(np.where(cost[i] < 1e9, cost[i], np.inf), a[i], b[i])
        assert_allclose(solution.cost, expected, rtol=1e-6, atol=1e-7)


SHAPES = [(1, 300), (300, 1), (2, 9000), (4000, 5), (47, 61), (130, 97), (203, 203), (30, 700)]


@pytest.mark.parametrize(("n", "m"), SHAPES)
@pytest.mark.parametrize("kind", ["line", "ties", "product", "banded"])
def test_any_shape_is_proved(n, m, kind):
    rng = np.random.default_rng(n)
    x, y = np.sort(rng.random(n))[:, None], np.sort(rng.random(m))
    a, b = (w / w.sum() for w in (rng.lognormal(0, 4, size) for size in (n, m)))
    cost = {"line": abs(x - y), "ties": rng.integers(3, size=(n, m)), "product": x * y}.get(kind)
    if kind == "banded":
        a, b = np.full(n, 1 / n), np.full(m, 1 / m)
        far = abs((np.arange(n)[:, None] + 0.5) / n - (np.arange(m) + 0.5) / m) > 1.01 / min(n, m)
        cost = np.where(far, np.inf, rng.random((n, m)))
    cost = np.float32(cost)
    assert_proved(ot.exact(cost, a, b), cost, a, b)


def test_costs_of_every_magnitude_in_one_matrix():
    cost = np.float32(10 ** np.random.default_rng(1).uniform(-30, 30, (200, 5, 5)))
    orders = np.array(list(itertools.permutations(range(5))))
    solution = ot.exact(cost)
    assert solution.converged.all()
    assert_allclose(solution.cost, np.float64(cost)[:, range(5), orders].mean(-1).min(-1), rtol=1e-6)


@pytest.mark.parametrize("huge", [1e6, 1e30, np.inf])
def test_the_rounding_of_weights_pays_no_huge_cost(huge):
    rng = np.random.default_rng(2)
    cost = np.full((10, 14), huge, np.float32)
    cost[:3, :7], cost[3:, 7:] = rng.random((3, 7)), rng.random((7, 7))
    a, b = np.float32([0.3 / 3] * 3 + [0.7 / 7] * 7), np.float32([0.3 / 7] * 7 + [0.7 / 7] * 7)
    solution = ot.exact(cost, a, b)
    expected = ref.exact_cost(cost[:3, :7], a[:3], b[:7]) + ref.exact_cost(cost[3:, 7:], a[3:], b[7:])
    assert_allclose(solution.cost, expected, rtol=1e-6)
    assert_proved(solution, cost, a, b)
    assert ot.optimality_gap(cost, a, b, solution) < 1e-6


def test_a_small_mass_that_must_pay_a_huge_cost_does():
    solution = ot.exact([[0, 1e9], [1e9, 0]], [0.5, 0.5], [0.5 - 1e-9, 0.5 + 1e-9])
    assert solution.converged
    assert_allclose(solution.cost, 1, rtol=1e-5)
    assert_allclose(ot.exact([[0, 1], [1e30, 1e30]], [1, 1e-25], [1, 1e-25]).cost, 1e5, rtol=1e-5)


def test_derivatives_are_the_plan_and_the_potentials():
    cost, a, b = ref.problems(3)
    cost[~ref.unpadded(a, b)] = np.nan
    solution = ot.exact(cost, a, b)
    gradient = jax.grad(lambda *problem: ot.exact(*problem).cost.sum(), (0, 1, 2))
    for found in (gradient(cost, a, b), jax.jit(gradient)(cost, a, b)):
        for part, expected in zip(found, (solution.plan, solution.f, solution.g), strict=True):
            assert_allclose(part, expected, atol=1e-6)


def test_the_checker_passes_it():
    ot.testing.check_solver(ot.exact, tol=1e-3)


def test_one_cost_serves_many_histograms_without_a_copy():
    cost, a, b = ref.problems(4)
    expected = [ref.exact_cost(cost[0], *weights) for weights in zip(a, b, strict=True)]
    for solve in (ot.exact, jax.jit(ot.exact), jax.vmap(ot.exact, (None, 0, 0))):
        assert_allclose(solve(cost[0], a, b).cost, expected, atol=1e-6)
    shapes = (jax.ShapeDtypeStruct(shape, np.float32) for shape in [(512, 512), (500, 512), (500, 512)])
    assert ref.scratch_bytes(lambda *problem: ot.exact(*problem).cost, *shapes) < 30e6


def test_vmap_over_costs_beside_a_batch_of_weights():
    cost, a, b = ref.problems(5)
    found = jax.vmap(ot.exact, (0, None, None))(cost[:3], a, b)
    assert_allclose(found.cost, ot.exact(cost[:3, None], a, b).cost, atol=1e-6)


def test_float64_stays_float64():
    cost = np.random.default_rng(6).random((40, 40))
    with jax.enable_x64():
        for solve in (ot.exact, jax.jit(ot.exact)):
            assert_allclose(solve(cost).cost, cost[linear_sum_assignment(cost)].mean(), rtol=1e-13)


def test_an_empty_batch():
    assert ot.exact(np.zeros((0, 3, 4))).plan.shape == (0, 3, 4)
    assert ot.assignment(np.zeros((0, 3, 4))).shape == (0, 3)


@pytest.mark.parametrize(("n", "m"), [(1, 1), (7, 7), (128, 128), (5, 60), (150, 170)])
@pytest.mark.parametrize("levels", [3, 2**20])
def test_assignment_is_scipys(n, m, levels):
    rng = np.random.default_rng(m)
    cost = np.float32(rng.integers(-levels, levels, (3, n, m)))
    cost[(rng.random(cost.shape) < 0.3) & ~np.eye(n, m, dtype=bool)] = np.inf
    for solve in (ot.assignment, jax.jit(jax.vmap(ot.assignment))):
        for matrix, columns in zip(np.float64(cost), np.asarray(solve(cost)), strict=True):
            assert len(set(columns)) == n and columns.min() >= 0
            assert matrix[range(n), columns].sum() == matrix[linear_sum_assignment(matrix)].sum()


@pytest.mark.parametrize("shape", [(20, 30_000), (3000, 9), (200, 200)])
@pytest.mark.parametrize("kind", ["random", "bits", "towns", "product"])
def test_easy_assignments_need_no_simplex_and_hard_ones_get_it(shape, kind):
    from jtemporal.ot.simplex import matching

    rng, (n, m) = np.random.default_rng(3), shape
    x, y = ((np.arange(size) % 10 + 0.02 * rng.normal(size=(2, size))).T for size in shape)
    cost = {
        "random": rng.random(shape),
        "bits": rng.integers(2, size=shape),
        "towns": ((x[:, None] - y) ** 2).sum(-1),
        "product": np.outer(rng.random(n), rng.random(m)),
    }[kind].astype(np.float32)
    columns = np.asarray(ot.assignment(cost))
    rows = np.flatnonzero(columns >= 0)
    assert len(set(columns[rows])) == min(shape)
    assert_allclose(cost[rows, columns[rows]].sum(), cost[linear_sum_assignment(cost)].sum(), rtol=1e-6)
    if n <= m:
        scans = matching.solve(cost[None], np.zeros(1, int), np.ones((1, n + m))).scans
        assert (scans < 0) == (kind == "product" and n == m)
    if n == m:  # beside a problem with uneven weights, which only the simplex can solve
        a = np.stack([np.full(n, 1 / n), rng.dirichlet(np.ones(n))])
        for solution, weights in zip(each(ot.exact(cost, a, a)), a, strict=True):
            assert_proved(solution, cost, weights, weights)


def test_a_shape_that_comes_often_gives_the_same_answer():
    cost = np.random.default_rng(0).random((6, 7), np.float32)
    first, *_, last = (ot.exact(cost) for _ in range(550))
    for early, late in zip(first, last, strict=True):
        assert_array_equal(early, late, strict=True)


def test_assignment_skips_padding():
    cost, a, b = ref.problems(7)
    a = a * (np.cumsum(a > 0, 1) <= (b > 0).sum(1, keepdims=True))
    found = np.asarray(ot.assignment(np.where(ref.unpadded(a, b), cost, np.nan), a > 0, b))
    assert (found[a == 0] == -1).all()
    for i in range(ref.COUNT):
        _, columns = linear_sum_assignment(cost[i][a[i] > 0][:, b[i] > 0])
        assert_array_equal(found[i, a[i] > 0], np.flatnonzero(b[i])[columns])


def test_assignment_tells_apart_integers_that_floats_cannot():
    order = np.random.default_rng(0).permutation(9)
    assert_array_equal(ot.assignment(2**62 - np.eye(9, dtype=int)[order]), order)


def test_assignment_passes_gradients_through_its_choice():
    cost = ref.problems(8)[0][0]
    gradient = jax.grad(lambda cost: cost[jnp.arange(ref.N), ot.assignment(cost)].sum())(jnp.asarray(cost))
    assert_array_equal(np.nonzero(gradient), linear_sum_assignment(cost))


@pytest.mark.parametrize(("value", "message"), [(np.inf, "no assignment"), (np.nan, "NaN")])
def test_an_impossible_assignment_raises_or_under_jit_gives_minus_one(value, message):
    cost = np.float32([[[1, 0, 2], [0, 1, 2]], [[1, value, value], [1, value, value]]])
    with pytest.raises(ValueError, match=rf"{message}.*problem \[1\]"):
        ot.assignment(cost)
    assert_array_equal(jax.jit(ot.assignment)(cost), [[1, 0], [-1, -1]])


@pytest.mark.parametrize("solve", [ot.exact, ot.ipot, ot.sinkhorn], ids=["exact", "ipot", "sinkhorn"])
def test_the_gap_bounds_any_solution_and_is_tight_for_a_good_one(solve):
    cost, a, b = ref.problems(9)
    cost = np.where(ref.unpadded(a, b), ref.with_forbidden_pairs(cost, a, b, np.inf), np.nan)
    solution = solve(cost, a, b)
    excess = solution.cost - np.array([ref.exact_cost(*problem) for problem in zip(cost, a, b, strict=True)])
    gap = ot.optimality_gap(cost, a, b, solution)
    assert (gap >= excess - 1e-7).all()
    assert gap.max() < {ot.exact: 1e-6, ot.ipot: 1e-3, ot.sinkhorn: 0.05}[solve]
    assert_allclose(jax.jit(jax.vmap(ot.optimality_gap))(cost, a, b, solution), gap, atol=1e-7)
    for junk in (solution.f + 5, np.nan * solution.f, None):
        lying = solution._replace(cost=solution.cost + 1, f=junk, g=solution.g + 5)
        assert (ot.optimality_gap(cost, a, b, lying) >= excess + 1 - 1e-6).all()


def test_the_gap_of_bad_input_raises_or_under_jit_is_nan():
    cost, a, b = ref.problems(10)
    a[1] = b[1] = 0
    solution = ot.exact(cost, a, b)
    a[2] *= 2
    with pytest.raises(ValueError, match=r"unequal.*problem \[2\]"):
        ot.optimality_gap(cost, a, b, solution)
    gap = jax.jit(ot.optimality_gap)(cost, a, b, solution)
    assert gap[1] == 0 and math.isnan(gap[2]) and np.isnan(gap).sum() == 1


@pytest.mark.slow
def test_no_kernel_reads_or_writes_out_of_bounds():
    chosen = "any_shape or every_magnitude or small_ragged or pays_no_huge or easy_assignments"
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", __file__, "-k", chosen]
    subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, check=True)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (0, 0), (9, 4)])
def test_assignment_takes_what_scipy_takes(shape):
    cost = np.random.default_rng(0).random(shape)
    expected = np.full(shape[0], -1)
    rows, columns = linear_sum_assignment(cost)
    expected[rows] = columns
    assert_array_equal(ot.assignment(cost), expected)
    assert_array_equal(jax.jit(ot.assignment)(cost), expected)

"""Unbalanced and partial transport."""

import functools

import numpy as np
import pytest
import references as ref
import variant_references as exact
from numpy.testing import assert_allclose, assert_array_equal

from jtemporal import ot


def unequal(seed):
    cost, a, b = ref.problems(seed)
    return cost, 1.3 * a, 0.9 * b


def assert_solves(solution, cost, a, b, reference):
    assert solution.converged.all()
    for i in range(ref.COUNT):
        plan, objective = reference(*exact.real_part(cost[i], a[i], b[i]))
        found = np.asarray(solution.plan[i])[a[i] > 0][:, b[i] > 0]
        assert np.abs(found - plan).sum() < 1e-3 * plan.sum()
        assert_allclose(solution.objective[i], objective, atol=1e-4)
    assert_allclose(solution.cost, (solution.plan * cost).sum((1, 2)), atol=1e-5)


@pytest.mark.parametrize(("epsilon", "rho"), [(0.05, 1.0), (0.01, 0.05), (0.5, 0.01), (0.02, 5.0)])
def test_unbalanced_agrees_with_float64(epsilon, rho):
    cost, a, b = unequal(0)
    solution = ot.unbalanced(cost, a, b, epsilon=epsilon, rho=rho, tol=1e-4)
    assert_solves(solution, cost, a, b, lambda *problem: exact.unbalanced(*problem, epsilon, rho))
    plan, f, g = map(np.asarray, (solution.plan, solution.f, solution.g))
    density = np.exp((f[:, :, None] + g[:, None, :] - cost) / epsilon)
    assert_allclose(plan, a[:, :, None] * b[:, None, :] * density, rtol=2e-3, atol=1e-9)
    residual = np.abs(plan.sum(2) - a * np.exp(-f / rho)).sum(1) + np.abs(
        plan.sum(1) - b * np.exp(-g / rho)
    ).sum(1)
    assert_allclose(solution.error, residual / plan.sum((1, 2)), atol=2e-5)


@pytest.mark.parametrize(("epsilon", "mass"), [(0.05, 0.6), (0.02, 0.2), (0.1, 0.85)])
def test_partial_agrees_with_float64(epsilon, mass):
    cost, a, b = unequal(1)
    solution = ot.partial(cost, a, b, mass=mass, epsilon=epsilon, tol=1e-4)
    assert_solves(solution, cost, a, b, lambda *problem: exact.partial(*problem, mass, epsilon))
    density = np.exp((solution.f[:, :, None] + solution.g[:, None, :] - cost) / epsilon)
    assert_allclose(solution.plan, np.where(ref.unpadded(a, b), density, 0), rtol=2e-3, atol=1e-9)


@pytest.mark.parametrize("rhos", [(1.0, 10.0), (0.01, 2.0), (0.5, np.inf), (np.inf, 0.5), (0.01, np.inf)])
def test_each_side_has_its_own_rho(rhos):
    cost, a, b = unequal(0)
    solution = ot.unbalanced(cost, a, b, epsilon=0.05, rho_a=rhos[0], rho_b=rhos[1], tol=1e-4)
    assert_solves(solution, cost, a, b, lambda *problem: exact.unbalanced(*problem, 0.05, *rhos))
    assert_allclose(solution.plan.sum(2), a * np.exp(-solution.f / rhos[0]), atol=2e-4)
    assert_allclose(solution.plan.sum(1), b * np.exp(-solution.g / rhos[1]), atol=2e-4)
    density = np.exp((solution.f[:, :, None] + solution.g[:, None, :] - cost) / 0.05)
    assert_allclose(solution.plan, a[:, :, None] * b[:, None, :] * density, rtol=2e-3, atol=1e-6)


@pytest.mark.parametrize("epsilon", [0.05, 1e-3])
@pytest.mark.parametrize("outlier", [0, 1e3])
def test_an_infinite_rho_holds_its_side_exactly(epsilon, outlier):
    cost, a, b = unequal(13)
    cost[:, 0, :] += outlier
    cost[:, :, 1] += outlier
    rows, columns = (
        ot.unbalanced(cost, a, b, epsilon=epsilon, **{rho: np.inf}) for rho in ("rho_a", "rho_b")
    )
    assert rows.converged.all() and columns.converged.all()
    assert_allclose(rows.plan.sum(2), a, rtol=1e-4)
    assert_allclose(columns.plan.sum(1), b, rtol=1e-4)


def test_an_exact_side_must_be_feasible_and_only_one_may_be_exact():
    cost, a, b = unequal(14)
    for rhos in ({"rho_a": np.inf, "rho_b": np.inf}, {"rho_b": 0.0}, {"rho_a": np.nan}):
        with pytest.raises(ValueError, match="rho_a and rho_b"):
            ot.unbalanced(cost, a, b, epsilon=0.05, **rhos)
    cost[3, :, b[3].argmax()] = np.inf
    with pytest.raises(ValueError, match=r"infeasible.*problem \[3\]"):
        ot.unbalanced(cost, a, b, epsilon=0.05, rho_b=np.inf)


def test_each_point_may_have_its_own_rho():
    (cost, a, b), rng = unequal(15), np.random.default_rng(0)
    rho_a, rho_b = (np.float32(10 ** rng.uniform(-2, 3, w.shape)) for w in (a, b))
    rho_a[:, 0], rho_b[b == 0] = np.inf, np.nan
    solve = functools.partial(ot.unbalanced, cost, a, b, epsilon=0.05, tol=2e-5)
    found = solve(rho_per_row=rho_a, rho_per_column=rho_b)
    plan, f, g = map(np.float64, (found.plan, found.f, found.g))
    assert found.converged.all()
    # These three conditions make the optimum.
    assert_allclose(plan.sum(2), a * np.exp(-f / rho_a), atol=1e-4)
    assert_allclose(plan.sum(1), np.nan_to_num(b * np.exp(-g / rho_b)), atol=1e-4)
    exponents = np.where(ref.unpadded(a, b), f[:, :, None] + g[:, None, :] - cost, 0) / 0.05
    assert_allclose(plan, a[:, :, None] * b[:, None, :] * np.exp(exponents), rtol=5e-3, atol=1e-5)

    alike = solve(rho_per_row=np.full_like(a, 0.2), rho_per_column=np.full_like(b, 2))
    assert_solves(alike, cost, a, b, lambda *problem: exact.unbalanced(*problem, 0.05, 0.2, 2))
    for options, message in [
        ({"rho_per_row": -rho_a, "rho_per_column": rho_b}, "must be positive"),
        ({"rho_per_row": np.inf * rho_a, "rho_per_column": np.inf * rho_b}, "both whole sides"),
        ({"rho_per_row": rho_b}, r"for each point must have shape \[..., 9\]"),
        ({"rho_per_row": rho_a, "rho_a": 1.0}, "not both"),
    ]:
        with pytest.raises(ValueError, match=message):
            solve(**options)


def test_both_reach_balanced_transport():
    problem = ref.problems(2)
    balanced = ot.sinkhorn(*problem).cost
    for solution in (ot.unbalanced(*problem, rho=1e6), ot.partial(*problem, mass=1.0)):
        assert solution.converged.all()
        assert_allclose(solution.cost, balanced, atol=1e-3)


def test_partial_moves_the_lighter_side_by_default():
    cost, a, b = unequal(3)
    assert np.abs(ot.partial(cost, a, b).plan.sum(1) - b).sum(1).max() < 1e-3


SOLVERS = {"unbalanced": (ot.unbalanced, {"rho": 0.3}), "partial": (ot.partial, {"mass": 0.4})}


@pytest.mark.parametrize("name", SOLVERS)
class TestBoth:
    @pytest.mark.parametrize("epsilon", [1e-2, 1e-3, 2e-4])
    def test_a_small_epsilon_converges(self, name, epsilon):
        solve, options = SOLVERS[name]
        assert solve(*unequal(4), epsilon=epsilon, **options).converged.all()

    @pytest.mark.parametrize("huge", [1e3, 1e20, np.inf])
    def test_an_outlier_gets_no_mass(self, name, huge):
        (solve, options), (cost, a, b) = SOLVERS[name], unequal(5)
        a[:], b[:] = 0.1, 0.1
        cost[:, 0, :] = cost[:, :, 1] = huge
        solution = solve(cost, a, b, epsilon=0.05, **options)
        a[:, 0] = b[:, 1] = 0
        without = solve(cost, a, b, epsilon=0.05, **options)
        assert solution.converged.all()
        assert all(np.isfinite(field).all() for field in solution)
        assert_allclose(solution.plan, without.plan, atol=1e-3)
        assert_allclose(solution.cost, without.cost, atol=1e-3)

    def test_a_plan_cut_short_does_not_converge(self, name):
        solve, options = SOLVERS[name]
        problem = unequal(6)
        short, whole = (solve(*problem, epsilon=0.002, max_iters=n, **options) for n in (6, 10_000))
        assert not short.converged.all()
        assert np.abs(short.plan - whole.plan).sum((1, 2))[short.converged].max(initial=0) < 0.01

    def test_a_bad_setting_raises(self, name):
        (solve, options), (cost, a, b) = SOLVERS[name], unequal(7)
        for bad in (-1.0, np.nan, np.inf):
            with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
                solve(cost, a, b, epsilon=0.05, **dict.fromkeys(options, bad))


def test_a_shift_of_the_costs_leaves_the_partial_plan():
    cost, a, b = unequal(8)
    plain, shifted = (ot.partial(cost + shift, a, b, mass=0.4, epsilon=0.05) for shift in (0, 100))
    assert shifted.converged.all()
    assert_allclose(shifted.plan, plain.plan, atol=1e-3)


@pytest.mark.parametrize("shift", [0, 300, -300])
@pytest.mark.parametrize("outlier", [0, 1e4])
def test_partial_converges_where_the_potentials_dwarf_epsilon(shift, outlier):
    cost, a, b = unequal(10)
    cost = np.round(cost * 1024) / 1024  # so that adding to it is exact
    far = np.float32(outlier) * (np.arange(ref.N) == a.argmax(1)[:, None])[..., None]
    plain, moved = (
        ot.partial(costs, a, b, mass=0.9, epsilon=0.002) for costs in (cost + far, cost + far + shift)
    )
    assert plain.converged.all() and moved.converged.all()
    assert_allclose(moved.plan, plain.plan, atol=2e-3)


@pytest.mark.parametrize(("epsilon", "rho"), [(0.5, 1e-5), (2.0, 1e-6)])
def test_unbalanced_converges_for_a_tiny_rho(epsilon, rho):
    cost, a, b = unequal(11)
    solution = ot.unbalanced(cost, a, b, epsilon=epsilon, rho=rho, tol=1e-4)
    assert_solves(solution, cost, a, b, lambda *problem: exact.unbalanced(*problem, epsilon, rho))
    assert_allclose(solution.plan.sum(2), a * np.exp(-solution.f / rho), atol=1e-4)


def test_a_mass_that_overflows_is_not_converged():
    cost, a, b = unequal(12)
    cost[::2] -= 500
    solution = ot.unbalanced(cost, a, b, epsilon=0.05, rho=1.0, tol=1e-4)
    assert_array_equal(solution.converged, np.arange(ref.COUNT) % 2 == 1)


def test_more_mass_than_there_is_raises():
    with pytest.raises(ValueError, match="mass must be from 0 to the smaller total"):
        ot.partial(*unequal(9), mass=0.95, epsilon=0.05)

"""With its default settings, every solver follows a change of units or of mass, or says that it failed."""

import functools

import every_solver
import jax
import numpy as np
import pytest
from every_solver import SOLVERS, N, value
from numpy.testing import assert_allclose

from jtemporal import ot

# The power of the unit of length in each result. Masses count once, except in these.
POWERS = {"assignment": 0, "soft_rank": 0, "soft_sort": 1}
UNBALANCED = ("unbalanced", "unbalanced_divergence")
WITH_DEFAULTS = sorted(
    SOLVERS.keys() - {"ipot", "exact", "assignment", "low_rank", "wasserstein_1d", "sliced_wasserstein"}
)

SLOW = ("free_barycenter", "fused_gromov_wasserstein", "sinkhorn_divergence_points", "grid_barycenter")


def marked(names):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in names]


def with_light_outlier(rng, x, y, a, b):
    """One point of either cloud moves far away, and keeps only a little of its weight."""
    points, weights = (x, a) if rng.random() < 0.5 else (y, b)
    distance = 10 ** rng.uniform(1, 3)
    points[0], weights[0] = distance * np.array([0.6, 0.8]), 10 ** rng.uniform(-2, 0) / distance**2
    weights /= weights.sum()
    return x, y, a, b


def rescaled(problem, length, mass):
    return [np.float32(z * factor) for z, factor in zip(problem, (length, length, mass, mass), strict=True)]


def as_matrix(plan):
    return np.float64(plan.todense() if isinstance(plan, ot.Plan) else plan)


def mass_law(name, problem, mass):
    """ε KL(T | a⊗b) is not proportional to the mass. That shows only where the plan's mass is free."""
    if name not in UNBALANCED:
        return 1 if name in POWERS else mass
    settings = every_solver.default_settings(name, *problem)
    return mass ** (1 + float(settings["epsilon"] / (settings["epsilon"] + 2 * settings["rho"])))


@pytest.mark.parametrize("name", marked(SOLVERS))
def test_the_answer_follows_the_scaling_law(name):
    rng, converged = np.random.default_rng(1), []
    for seed in range(16):
        problem = every_solver.clouds(seed)
        problem = with_light_outlier(rng, *problem) if seed % 2 else problem
        # The costs change by 1e-6 to 1e6, and the masses by 1e-6 to 1e9. The first cases are the corners.
        length, mass = 10 ** rng.uniform([-3, -6], [3, 9])
        length, mass = ([1e-3, 1e3][seed // 4], [1e-6, 1e9][seed // 2 % 2]) if seed < 8 else (length, mass)
        plain, scaled = (every_solver.solve(name, *p) for p in (problem, rescaled(problem, length, mass)))
        converged.append(getattr(plain, "converged", True) and getattr(scaled, "converged", True))
        if not converged[-1]:
            continue
        factor, case = (
            mass_law(name, problem, mass),
            f"seed {seed}, lengths × {length:.0e}, masses × {mass:.0e}",
        )
        unscaled = np.float64(value(scaled)) / (factor * length ** POWERS.get(name, 2))
        assert_allclose(unscaled, value(plain), rtol=0.01, atol=3e-3, err_msg=case)
        for field in {"plan", "histogram"} & set(dir(plain)):
            found, expected = (as_matrix(getattr(result, field)) for result in (scaled, plain))
            moved = np.abs(found / factor - expected).sum()
            assert moved < 0.02 or name == "ipot", case  # IPOT promises only its cost
    assert np.mean(converged) > 0.8


@pytest.mark.parametrize("name", ["sinkhorn", "ipot", "quadratic", "sinkhorn_points", "low_rank"])
def test_a_light_outlier_pays_its_cost_and_blurs_nothing_else(name):
    rng, failures = np.random.default_rng(2), 0
    for seed in range(16):
        problem = with_light_outlier(rng, *every_solver.clouds(seed))
        x, y, a, b = problem
        found, best = every_solver.solve(name, *problem), every_solver.solve("exact", *problem).cost
        independent = a @ np.float64(ot.sqeuclidean_cost(x, y)) @ b
        if not found.converged:
            failures += 1
            continue
        assert (
            0.98 * best <= found.cost <= best + (0.6 if name == "low_rank" else 0.05) * (independent - best)
        ), seed
    assert failures <= (name == "low_rank")


@pytest.mark.parametrize("name", marked(WITH_DEFAULTS))
def test_the_reported_settings_are_those_in_use(name):
    problem = rescaled(every_solver.clouds(0), 30, 5)
    settings = every_solver.default_settings(name, *problem)
    found, same = (value(every_solver.solve(name, *problem, **given)) for given in ({}, settings))
    assert_allclose(same, found, atol=1e-3 * np.abs(found).max())
    blurred = every_solver.solve(name, *problem, **{**settings, "epsilon": 30 * settings["epsilon"]})
    assert np.abs(value(blurred) - found).max() > 2e-3 * np.abs(found).max()


@pytest.mark.slow
@pytest.mark.shares_nothing
@pytest.mark.parametrize("name", WITH_DEFAULTS)
def test_derivatives_under_the_defaults_match_finite_differences(name):
    rng = np.random.default_rng(3)
    x, y, a, b = map(np.float64, every_solver.clouds(1))
    x[0] *= 9 / np.linalg.norm(x[0])  # far enough to lose some of its weight in the scale, but not all
    a[0] /= 4
    dx, dy = rng.normal(size=(2, N, 2))
    da, db = rng.normal(size=(2, N)) * (a, b)

    @jax.jit
    @functools.partial(jax.value_and_grad, has_aux=True)
    def along(t):
        weights = [(2 + t) * w / w.sum() for w in (a + t * da, b + t * db)]
        found = every_solver.solve(name, x + t * dx, y + t * dy, *weights, tol=1e-9, max_iters=20_000)
        total = (value(found) ** 2).sum() + getattr(found, "objective", 0)
        return total, getattr(found, "error", 0) < 1e-6

    with jax.enable_x64():
        ((_, converged), slope), ((ahead, _), _), ((behind, _), _) = jax.device_get(
            [*map(along, (0.0, 1e-4, -1e-4))]
        )
    assert converged
    assert_allclose(slope, (ahead - behind) / 2e-4, rtol=2e-3)


def test_a_huge_cost_that_forbids_pairs_does_not_raise_epsilon():
    x, y, a, b = every_solver.clouds(0)
    cost, banned = np.asarray(ot.sqeuclidean_cost(x, y)), np.random.default_rng(0).random((N, N)) < 0.6
    huge, infinite = (
        ot.default_settings(ot.sinkhorn, np.where(banned, z, cost), a, b) for z in (1e9, np.inf)
    )
    assert_allclose(huge["epsilon"], infinite["epsilon"], rtol=1e-4)


@pytest.mark.parametrize("name", ["sinkhorn", "sinkhorn_divergence"])
def test_clouds_get_the_epsilon_of_their_matrix(name):
    problem = with_light_outlier(np.random.default_rng(0), *every_solver.clouds(0))
    dense, blocks = (every_solver.default_settings(kind, *problem) for kind in (name, f"{name}_points"))
    assert_allclose(blocks["epsilon"], dense["epsilon"], rtol=1e-3)

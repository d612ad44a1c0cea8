"""Many histograms on one cost, against the same problems with a copy of the cost each."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references as ref
from numpy.testing import assert_allclose, assert_array_equal

from jtemporal import ot
from jtemporal.ot.frontend.batching import chunk_shared_cost

COUNT = 67  # more than one matrix product takes, and not a multiple of it


def histograms(seed):
    cost, a, b = ref.problems(seed, COUNT)
    mass = np.float32(np.random.default_rng(seed).choice([1, 1, 5, 1e-3], (COUNT, 1)))
    return cost[0], a * mass, b * mass


def copies(cost):
    return jnp.broadcast_to(cost, (COUNT, *cost.shape))


@jax.jit
def solve(cost, a, b, epsilon, tol):
    return ot.sinkhorn(cost, a, b, epsilon=epsilon, tol=tol)


def solved(cost, a, b, epsilon, tol=1e-5):
    return solve(cost, a, b, np.float32(np.broadcast_to(epsilon, COUNT)), tol)


def assert_as_with_copies(cost, a, b, epsilon):
    shared, expected = solved(cost, a, b, epsilon), solved(copies(cost), a, b, epsilon)
    assert_array_equal(shared.converged, expected.converged)
    assert_array_equal(np.isnan(shared.cost), np.isnan(expected.cost))
    good = np.asarray(expected.converged) & a.any(1)
    assert good.mean() > 0.3
    shared, expected = jax.tree.map(lambda x: np.asarray(x)[good], (shared, expected))
    a, b, mass = a[good], b[good], a[good].sum(1)
    assert_allclose(shared.error, ref.marginal_error(shared.plan, a, b), atol=1e-6)
    assert not shared.plan[~ref.unpadded(a, b)].any()
    assert_allclose(shared.plan / mass[:, None, None], expected.plan / mass[:, None, None], atol=2e-4)
    for field in ("cost", "objective"):
        assert_allclose(getattr(shared, field) / mass, getattr(expected, field) / mass, atol=1e-4, rtol=1e-5)
    return shared, expected


@pytest.mark.parametrize("epsilon", [1e6, 0.3, 0.02, 0.004, 1e-5, np.resize([0.1, 0.03], COUNT)])
def test_any_epsilon(epsilon):
    assert_as_with_copies(*histograms(0), epsilon)


def test_plans_and_potentials_are_the_textbook_ones():
    cost, a, b = histograms(1)
    a, b = (np.where(w > 0, w, np.float32(1e-30)) for w in (a, b))  # as in the tails of a Gaussian
    solution = solved(cost, a, b, 0.03, 2e-6)
    assert solution.converged.all()
    assert_allclose(solution.plan, ref.sinkhorn_plan(cost, a, b, 0.03, 3000), atol=1e-4)
    density = np.exp(np.float64(solution.f[:, :, None] + solution.g[:, None, :] - cost) / 0.03)
    assert_allclose(np.einsum("bij,bj->bi", density, b), 1, rtol=1e-2)
    assert_allclose(np.einsum("bij,bi->bj", density, a), 1, rtol=1e-2)


@pytest.mark.parametrize("value", [np.nan, -np.inf, np.inf, 1e30, -100.0])
def test_an_odd_entry_touches_only_the_problems_that_use_it(value):
    cost, a, b = histograms(2)
    cost[3, 4] = value
    a[5] *= 1.1
    a[6], b[6] = 0, 0
    if abs(value) > 1000:
        assert_as_with_copies(cost, a, b, 0.1)
    untouched = (a[:, 3] == 0) | (b[:, 4] == 0)
    found, clean = solved(cost, a, b, 0.1), solved(histograms(2)[0], a, b, 0.1)
    assert_allclose(found.cost[untouched], clean.cost[untouched], rtol=1e-3)
    assert np.isnan(found.cost[5]) and found.converged[6]
    assert not any(field[6].any() for field in found[:-1])


def test_a_shift_of_rows_and_columns_keeps_the_plans():
    cost, a, b = histograms(3)
    cost = np.round(cost * 256) / 256
    shift = np.float32(1000 * np.arange(ref.N)[:, None] + 5000)
    assert_allclose(solved(cost + shift, a, b, 0.05).plan, solved(cost, a, b, 0.05).plan, atol=3e-4)


def test_vmap_of_one_against_many_from_earlier_potentials():
    cost, a, b = ref.problems(4, COUNT)
    cost, a = cost[0], a[1]
    cold = solved(cost, np.tile(a, (COUNT, 1)), b, 0.05)
    warm = jax.vmap(lambda b, *init: ot.sinkhorn(cost, a, b, epsilon=0.05, init=init))(b, cold.f, cold.g)
    assert warm.converged.all() and warm.iterations.max() <= 5 < cold.iterations.max()
    assert_allclose(warm.plan, cold.plan, atol=1e-4)


def scratch(function, count, bins):
    shapes = (jax.ShapeDtypeStruct(shape, "float32") for shape in [(bins, bins), *2 * [(count, bins)]])
    return ref.scratch_bytes(function, *shapes)


@pytest.mark.slow
def test_distances_and_their_gradients_need_no_matrix_for_each_problem():
    def total(cost, a, b):
        solution = jax.vmap(ot.sinkhorn, (None, 0, 0))(cost, a, b)
        return solution.objective.sum(), (solution.cost, solution.f)

    assert scratch(jax.grad(total, (0, 1, 2), has_aux=True), 600, 400) < 600 * 400 * 400 * 4 / 8


@pytest.mark.slow
@pytest.mark.parametrize("gradient", ["implicit", "envelope"])
def test_two_orders_of_derivatives_are_those_with_copies(gradient):
    cost, a, b = histograms(5)
    cost[0, 0], cost[1, 1] = np.inf, np.nan
    sound = (a[:, 1] == 0) | (b[:, 1] == 0)
    a, b = (np.float64(w) / np.float64(w).sum(1, keepdims=True) for w in (a, b))
    # Problems with another epsilon than the largest are solved on their own.
    point = np.float64(cost), a, b, np.resize([0.2, 0.2, 0.1], COUNT)
    rng = np.random.default_rng(0)
    direction = rng.normal(size=cost.shape), 0.3 * a, 0.3 * b, rng.normal(size=COUNT) / 10

    def derivatives(spread, kept):
        def mix(cost, a, b, epsilon):
            a, b = a * kept[:, None], b * kept[:, None]
            solution = ot.sinkhorn(spread(cost), a, b, epsilon=epsilon, tol=1e-12, gradient=gradient)
            fields = (x[sound] for x in solution[:5])
            return sum(jnp.sin(x + jnp.arange(x.size).reshape(x.shape)).sum() for x in fields)

        return jax.jit(functools.partial(jax.jvp, jax.grad(mix, (0, 1, 2, 3))))(point, direction)

    with jax.enable_x64():
        feasible = solved(cost, *histograms(5)[1:], 0.2).converged
        sound &= np.asarray(feasible)
        # The faulty problems stay in the shared batch, and must not spoil the gradient of the cost.
        found = derivatives(lambda cost: cost, sound | ~np.isfinite(solved(cost, a, b, 0.2).cost))
        expected = derivatives(copies, sound)
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert np.isfinite(x).all()
        assert_allclose(x, y, atol=1e-6, rtol=1e-6)


def test_any_solver_can_take_a_shared_cost_in_turns():
    def independent(cost, a, b, factor):
        plan = factor[..., None, None] * a[..., :, None] * b[..., None, :]
        return jnp.einsum("...ij,...jk->...", jnp.exp(plan * cost), cost.mT), plan

    def in_turns(cost, a, b):
        return chunk_shared_cost(independent, cost, a, b, jnp.arange(len(a)) / 10)[0]

    rng = np.random.default_rng(0)
    cost, a, b = rng.random((300, 300), np.float32), *rng.random((2, 37, 300), np.float32) / 9
    assert_allclose(in_turns(cost, a, b[0]), independent(cost, a, b[0], np.arange(37) / 10)[0], rtol=1e-4)
    assert scratch(in_turns, 600, 400) < 600 * 400 * 400 * 4 / 8

"""Every solver gives on every geometry what it gives on that geometry's matrix."""

import functools
import itertools
import pickle

import geometries
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jtemporal import ot

SOLVERS = {
    "sinkhorn": ot.sinkhorn,
    "unbalanced": functools.partial(ot.unbalanced, rho_a=0.3, rho_b=1.0),
    "partial": functools.partial(ot.partial, mass=0.7),
}
QUICK = {("sinkhorn", "own"), ("unbalanced", "sqeuclidean"), ("partial", "grid")}
PAIRS = [
    pytest.param(*pair, marks=[] if pair in QUICK else [pytest.mark.slow])
    for pair in itertools.product(SOLVERS, geometries.NAMES)
]
TIGHT = {"epsilon": 0.03, "tol": 2e-5}


@functools.cache
def solved(solver, name):
    geometry, shaped, clouds, a, b = geometries.case(name)
    cost = np.float32([geometries.matrix(name, *pair) for pair in clouds])
    return SOLVERS[solver](geometry, shaped(a), shaped(b), **TIGHT), SOLVERS[solver](cost, a, b, **TIGHT)


@pytest.mark.parametrize(("solver", "name"), PAIRS)
def test_a_geometry_gives_the_answer_of_its_matrix(solver, name):
    found, dense = solved(solver, name)
    assert found.converged.all()
    assert_allclose([found.cost, found.objective], [dense.cost, dense.objective], atol=1e-4)
    assert_allclose([np.ravel(found.f), np.ravel(found.g)], [np.ravel(dense.f), np.ravel(dense.g)], atol=1e-3)
    assert_allclose(found.plan.todense(), dense.plan, atol=1e-4)


@pytest.mark.parametrize(("solver", "name"), [("sinkhorn", "own"), ("partial", "grid")])
def test_a_plan_applies_itself(solver, name):
    plan = solved(solver, name)[0].plan
    matrix, values = np.asarray(plan.todense()), np.random.default_rng(0).normal(size=(12, 2))
    assert plan.shape == matrix.shape
    assert_allclose(plan @ values, matrix @ values, atol=1e-6)
    assert_allclose(plan.T @ values, matrix.mT @ values, atol=1e-5)
    assert_allclose(values.T @ plan, values.T @ matrix, atol=1e-5)
    assert_allclose([plan.sum(-1), plan.sum(-2)], [matrix.sum(-1), matrix.sum(-2)], atol=1e-5)
    assert_allclose(ot.barycentric_map(plan, values), ot.barycentric_map(matrix, values), atol=1e-4)
    masses, columns = plan.top_k(3)
    assert_allclose(masses, -np.sort(-matrix)[..., :3], atol=1e-7)
    assert_allclose(np.take_along_axis(matrix, np.asarray(columns), -1), masses, atol=1e-7)
    rows, columns = plan.sample(jax.random.key(0), 20_000)
    counts = np.histogram2d(rows[1], columns[1], [np.arange(13)] * 2)[0]
    assert_allclose(counts / 20_000, matrix[1] / matrix[1].sum(), atol=0.01)
    assert not counts[matrix[1] == 0].any()
    if name == "grid":
        assert_allclose(
            plan @ values[:, 0].reshape(4, 3), (matrix @ values[:, 0]).reshape(3, 4, 3), atol=1e-6
        )
    with pytest.raises(ValueError, match="cannot multiply"):
        plan @ np.ones(5)


def test_a_low_rank_plan_applies_itself():
    x, y = np.random.default_rng(0).random((2, 12, 2))
    found = ot.low_rank(x, y, rank=3)
    matrix = np.asarray(found.q) @ np.asarray(found.r / found.masses).T
    assert_allclose(found.plan.todense(), matrix, atol=1e-7)
    assert_allclose(found.plan.T @ x, matrix.T @ x, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sqeuclidean", "own", "grid"])
def test_divergences_and_barycenters_give_the_answers_of_their_matrices(name):
    geometry, shaped, clouds, a, b = geometries.case(name)
    x, y = np.float32(clouds).swapaxes(0, 1)
    pairwise = jax.vmap(jax.vmap(jax.vmap(geometries.uphill, (None, 0)), (0, None)))
    cost = pairwise if name == "own" else ot.sqeuclidean_cost
    for divergence, scale in ((ot.sinkhorn_divergence, 1), (ot.unbalanced_divergence, 0.8)):
        options = {"tol": 2e-5} | ({"epsilon": 0.05} if name == "grid" else {})
        found = divergence(geometry, shaped(a), shaped(scale * b), **options)
        assert found.converged.all() and found.within_y.plan.shape == (3, 12, 12)
        assert_allclose(found.value, divergence(x, y, a, scale * b, cost=cost, **options).value, atol=1e-4)
    geometry = geometry if name == "grid" else ot.Points(x[0], y[0], geometry.cost)
    histograms, options = np.stack([a[1], b[1]]), {"epsilon": 0.05, "tol": 2e-5}
    found, dense = (
        ot.barycenter(geometry, shaped(histograms), **options),
        ot.barycenter(cost(x, y)[0], histograms, **options),
    )
    assert_allclose(np.ravel(found.histogram), dense.histogram, atol=1e-4)
    assert_allclose([found.cost, found.objective], [dense.cost, dense.objective], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "geometry", "marginals"),
    [("sinkhorn", "points", "equal"), ("unbalanced", "grid", "free"), ("partial", "points", "at most")],
)
def test_the_checker_passes_it(solver, geometry, marginals):
    solve = functools.partial(SOLVERS[solver], epsilon=0.1, tol=1e-4)
    ot.testing.check_solver(solve, marginals=marginals, geometry=geometry, derivatives=("objective",))


@pytest.mark.slow
def test_derivatives_reach_a_closure_through_a_plan_under_jit_and_vmap():
    x, y = np.float32(np.random.default_rng(0).random((2, 9, 2)))

    def loss(scales, dense):
        def cost(p, q):
            return ((scales * (p - q)) ** 2).sum()

        given = ot.sqeuclidean_cost(scales * x, scales * y) if dense else ot.Points(x, y, cost)
        found = ot.unbalanced(given, epsilon=0.05, rho=0.5, tol=1e-5)
        return found.cost + ((found.plan.T @ x) ** 2).sum()

    scales = jnp.array([[1.0, 0.5], [0.3, 2.0]])
    found, dense = (
        jax.jit(jax.vmap(jax.grad(functools.partial(loss, dense=flag))))(scales) for flag in (0, 1)
    )
    assert_allclose(found, dense, atol=1e-4)


def test_a_cost_of_ones_own_may_forbid_pairs_and_its_faults_are_named():
    x, y = np.float32([[0], [1], [9]]), np.float32([[0.1], [1.2], [0.6]])

    def cost(beyond, p, q):
        return jnp.where(jnp.abs(p - q)[0] < 2, ((p - q) ** 2).sum(), beyond)

    def near(beyond):
        return ot.Points(x, y, jax.tree_util.Partial(cost, np.float32([beyond]).reshape(())))

    found = ot.unbalanced(near(np.inf), epsilon=0.1, rho=1.0)
    dense = ot.unbalanced(np.where(np.abs(x - y.T) < 2, (x - y.T) ** 2, np.inf), epsilon=0.1, rho=1.0)
    assert_allclose(found.plan.todense(), dense.plan, atol=1e-3)
    assert_allclose(found.objective, dense.objective, atol=1e-4)
    for call, message in [
        (lambda: ot.unbalanced(near(np.nan), epsilon=0.1, rho=1.0), "cost is NaN"),
        (lambda: ot.unbalanced(near(np.inf), epsilon=0.1, rho=1.0, rho_a=np.inf), "infeasible"),
        (lambda: ot.sinkhorn(ot.Points(x, y, lambda p, q: p - q)), "one number"),
        (lambda: ot.ipot(ot.Points(x, y)), "needs an array here, not Points"),
        (lambda: ot.sinkhorn(ot.Points(x, y, "manhattan")), "cost must be one of"),
        (lambda: ot.sinkhorn(ot.Points(np.float64(x) + 1.7e9, y, lambda p, q: p[0])), "more than 32 bits"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
def test_skipped_blocks_hold_no_mass(solver):
    """Two thirds of each cloud lie on a ring, and the rest far off."""
    rng = np.random.default_rng(0)
    turns, noise = rng.random((2, 2100, 1)) * 2 * np.pi, 0.05 * rng.normal(size=(2, 2100, 2))
    x, y = np.float32(np.concatenate([np.cos(turns), np.sin(turns)], -1) * [[[1]], [[1.3]]] + noise)
    x[:700], y[:600] = x[:700] + 4, y[:600] + 4
    a = np.float32(np.arange(2100) % 21 > 0) / 2000
    found, dense = (
        SOLVERS[solver](given, a, epsilon=0.01) for given in (ot.Points(x, y), ot.sqeuclidean_cost(x, y))
    )
    assert found.converged and dense.converged
    assert_allclose([found.cost, found.objective], [dense.cost, dense.objective], rtol=5e-3)
    plan = np.asarray(found.plan.todense(), np.float64)
    assert np.abs(plan.sum(0) - found.plan.sum(-2)).sum() < 1e-4  # the full passes see what the sweeps saw
    assert np.abs(plan - dense.plan).sum() < 0.02


@pytest.mark.slow
def test_100_000_points_are_solved_and_pushed_in_little_memory():
    def pushed(x, y):
        plan = ot.unbalanced(ot.Points(x, y)).plan
        return ot.barycentric_map(plan, y), plan.T @ x, plan.top_k(3)

    points = jax.ShapeDtypeStruct((100_000, 30), np.float32)
    assert jax.jit(pushed).lower(points, points).compile().memory_analysis().temp_size_in_bytes < 500e6


def test_a_result_with_more_attributes_is_still_its_tuple():
    found = solved("sinkhorn", "own")[1]
    longer = ot.sinkhorn(found.plan, epsilon=0.03, history=True, max_iters=20)
    assert isinstance(longer, ot.Solution) and len(longer) == 8
    for copy in (jax.device_get(longer), longer._replace(cost=0), pickle.loads(pickle.dumps(longer))):
        assert_array_equal(copy.history, longer.history)

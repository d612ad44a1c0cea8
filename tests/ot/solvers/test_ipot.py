import jax
import numpy as np
import pytest
import references as ref
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.transport import geometry
from jtemporal import ot


def optimum(cost, a, b):
    """An assignment is exact where the optimum is too small for the linear programme's own tolerance."""
    rows, columns = a[a > 0], b[b > 0]
    if len(rows) != len(columns) or np.ptp(np.r_[rows, columns]) > 0:
        return ref.exact_cost(cost, a, b)
    cost = cost[a > 0][:, b > 0].astype(np.float64)
    return cost[linear_sum_assignment(cost)].sum() * float(rows[0])


def assert_optimal(solution, cost, a, b, tol=1e-3, all_converge=True):
    """Whatever claims to have converged is as near to the linear programme's optimum as was promised."""
    solution = jax.tree.map(np.asarray, solution)
    assert all(np.isfinite(field).all() for field in solution)
    assert solution.converged.all() or not all_converge
    for i in np.flatnonzero(solution.converged):
        found, mass = float(solution.cost[i]), a[i].sum(dtype=np.float64)
        excess = max(found - mass * cost[i][ref.unpadded(a[i], b[i])].min(), 0)
        used = solution.plan[i] > 0
        rounding = 5e-7 * np.abs(solution.plan[i][used] * cost[i][used]).sum()
        allowed = tol * min(excess, mass * ref.cost_scale(cost[i], a[i], b[i])) + rounding
        assert abs(found - optimum(cost[i], a[i], b[i])) <= allowed
        assert ref.marginal_error(solution.plan[i], a[i], b[i]) <= 1e-6
        assert solution.plan[i].min() >= 0


def padded_batch(problems, n, m):
    """Problems of any smaller shapes as one batch, so that tests can share a compiled shape."""
    cost, a, b = (np.zeros((len(problems), *shape), np.float32) for shape in [(n, m), (n,), (m,)])
    for i, (each_cost, each_a, each_b) in enumerate(problems):
        rows, columns = np.shape(each_cost)
        cost[i, :rows, :columns], a[i, :rows], b[i, :columns] = each_cost, each_a, each_b
    return cost, a, b


@pytest.mark.parametrize("seed", range(8))
def test_cost_is_the_linear_programmes(seed):
    problem = ref.problems(seed)
    assert_optimal(ot.ipot(*problem), *problem)


@pytest.mark.parametrize("tol", [0.1, 1e-4, 2e-5])
def test_other_tolerances(tol):
    problem = ref.problems(8)
    assert_optimal(ot.ipot(*problem, tol=tol), *problem, tol)


AWKWARD_COSTS = {
    "negative": lambda cost, a, b: -cost,
    "tiny": lambda cost, a, b: cost * 1e-20,
    "huge": lambda cost, a, b: cost * 1e25,
    "shifted": lambda cost, a, b: cost + 300,
    "tied": lambda cost, a, b: np.round(3 * cost),
    "mostly zero": lambda cost, a, b: np.float32(cost > 0.7),
    "zero or huge": lambda cost, a, b: ref.with_forbidden_pairs(0 * cost, a, b, 1e9),
    "constant": lambda cost, a, b: 0 * cost + 2,
    "skewed": lambda cost, a, b: cost**4,
    "a few huge": lambda cost, a, b: ref.with_forbidden_pairs(cost, a, b, 1e9),
    "a few forbidden": lambda cost, a, b: ref.with_forbidden_pairs(cost, a, b, np.inf),
}


@pytest.mark.parametrize("kind", AWKWARD_COSTS)
def test_awkward_costs(kind):
    cost, a, b = ref.problems(9)
    cost = AWKWARD_COSTS[kind](cost, a, b)
    assert_optimal(ot.ipot(cost, a, b), cost, a, b)


def test_any_mass():
    cost, a, b = ref.problems(10)
    assert_optimal(ot.ipot(cost, 40 * a, 40 * b), cost, 40 * a, 40 * b)


@pytest.mark.parametrize("price", [1e3, 1e6])
def test_a_small_mass_that_must_pay_a_huge_cost_is_not_overlooked(price):
    # Powers of two keep the weights exact. The smallest of them is a millionth of the mass.
    slivers = 2.0 ** -np.linspace(9, 20, ref.COUNT).round()
    cost = [[0, 1, price], [1, 0, price], [1, 2, 0]]
    problems = [(cost, [0.375, 0.375, 0.25], [0.375 - sliver, 0.375, 0.25 + sliver]) for sliver in slivers]
    solution = ot.ipot(*padded_batch(problems, ref.N, ref.M))
    assert solution.converged.all()
    assert_allclose(solution.cost, slivers * price, rtol=1e-3)
    assert_allclose(solution.cost, slivers * price, rtol=1e-6, atol=1e-3)  # the median's bound


def test_close_histograms_cost_what_their_difference_does():
    # On a line, the optimum is the area between the two cumulative sums.
    rng = np.random.default_rng(17)
    a = geometry.normalised(rng.uniform(0.2, 1, (ref.COUNT, ref.N)))
    b = geometry.normalised(a * (1 + np.geomspace(1e-4, 1e-1, ref.COUNT)[:, None] * rng.normal(size=a.shape)))
    cost = np.abs(np.subtract.outer(np.arange(ref.N), np.arange(ref.N)))
    solution = ot.ipot(*padded_batch([(cost, *weights) for weights in zip(a, b, strict=True)], ref.N, ref.M))
    first, second = (w.cumsum(1, dtype=np.float64) / w.sum(1, np.float64, keepdims=True) for w in (a, b))
    assert solution.converged.all()
    assert_allclose(solution.cost, np.abs(first - second).sum(1), rtol=1e-3)


def near_copy(clouds, rng, noise):
    y = rng.permutation(clouds.x + noise * rng.normal(size=clouds.x.shape))
    return cdist(clouds.x, y, "sqeuclidean"), geometry.uniform(len(y)), geometry.uniform(len(y))


def reweighted(clouds, draw):
    return clouds.cost, *(geometry.normalised(draw(len(w))) for w in (clouds.a, clouds.b))


def mostly_huge(clouds, rng):
    """Most pairs of an even assignment cost 1e20, but not those of the diagonal."""
    weights = geometry.uniform(len(clouds.a))
    huge = (rng.random(clouds.cost.shape) < 0.7) & ~np.eye(len(weights), dtype=bool)
    return np.where(huge, 1e20, clouds.cost), weights, weights


VARIATIONS = {
    "plain": lambda clouds, rng: (clouds.cost, clouds.a, clouds.b),
    "tied": lambda clouds, rng: (np.round(20 * clouds.cost / clouds.cost.mean()), clouds.a, clouds.b),
    "log-normal": lambda clouds, rng: reweighted(clouds, lambda size: rng.lognormal(0, 2, size)),
    "near-identical": lambda clouds, rng: near_copy(clouds, rng, 10 ** rng.uniform(-5, -2)),
    "identical": lambda clouds, rng: near_copy(clouds, rng, 0),
    "forbidden": lambda clouds, rng: (
        ref.with_forbidden_pairs(clouds.cost, clouds.a, clouds.b, np.inf),
        clouds.a,
        clouds.b,
    ),
    "mostly huge": mostly_huge,
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_real_geometry(variation):
    rng = np.random.default_rng(list(VARIATIONS).index(variation))
    families = [geometry.colours, geometry.grid, geometry.noise_to_data, geometry.clusters]
    problems = [VARIATIONS[variation](family(rng, size), rng) for family in families for size in (9, 24, 36)]
    problem = padded_batch(problems, 36, 40)
    assert_optimal(ot.ipot(*problem), *problem)


@pytest.mark.slow
@pytest.mark.parametrize("family", [geometry.clusters, geometry.colours])
def test_large_problems_far_below_their_median_cost(family):
    clouds = family(np.random.default_rng(18), 640)
    problem = clouds.cost[None], clouds.a[None], clouds.b[None]
    assert_optimal(ot.ipot(*problem), *problem)


@pytest.mark.parametrize("transposed", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_many_points_against_a_few(transposed):
    # On a line, the optimum sends each third of the sorted points to one of three targets.
    x = np.sort(np.random.default_rng(19).normal(size=30_000))
    cost = (x[:, None] - np.array([-1, 0.2, 0.9])) ** 2
    solution = ot.ipot(cost.T if transposed else cost)
    assert solution.converged
    assert solution.iterations < 300
    assert_allclose(solution.cost, cost[np.arange(len(x)), np.arange(len(x)) // 10_000].mean(), rtol=1e-3)
    assert ref.marginal_error(solution.plan, *map(geometry.uniform, solution.plan.shape)) < 1e-6


@pytest.mark.slow
def test_float64_proves_a_far_smaller_tolerance():
    cost, a, b = (x.astype(np.float64) for x in ref.problems(20))
    a, b = (w / w.sum(1, keepdims=True) for w in (a, b))
    with jax.enable_x64():
        solution = jax.tree.map(np.asarray, ot.ipot(cost, a, b, tol=1e-9))
    assert solution.converged.all()
    assert_allclose(solution.cost, [optimum(*each) for each in zip(cost, a, b, strict=True)], rtol=1e-9)


def test_potentials_are_feasible_centred_and_prove_the_cost():
    cost, a, b = ref.problems(11)
    solution = ot.ipot(cost, a, b)
    slack = cost - solution.f[:, :, None] - solution.g[:, None, :]
    assert slack[ref.unpadded(a, b)].min() > -1e-6
    assert_allclose((a * solution.f).sum(1), (b * solution.g).sum(1), atol=1e-6)
    assert_allclose(2 * (a * solution.f).sum(1), solution.cost, atol=1e-3)


@pytest.mark.parametrize("beta", [1e-12, 1e-4, 0.01, 0.08, 0.15, 0.5, 1e6])
def test_a_given_step(beta):
    problem = ref.problems(12)
    assert_optimal(ot.ipot(*problem, beta=beta), *problem, all_converge=beta < 1)


@pytest.mark.parametrize("beta", [1e-12, 1e-3, 0.1, 1e6])
def test_a_given_step_with_fixed_sweeps(beta):
    problem = ref.problems(13)
    solution = ot.ipot(*problem, beta=beta, inner_iters=2, max_iters=2005)
    assert_optimal(solution, *problem, all_converge=beta == 0.1)
    assert (solution.iterations[~solution.converged] == 2005).all()


def test_too_few_iterations_prove_nothing():
    problem = ref.problems(14)
    solution = ot.ipot(*problem, max_iters=6)
    assert solution.iterations.max() == 6
    assert not solution.converged.all()
    assert_optimal(solution, *problem, all_converge=False)


@pytest.mark.parametrize(("steps", "inner_iters"), [(1, 1), (50, 1), (7, 3)])
def test_zero_tolerance_is_the_papers_algorithm(steps, inner_iters):
    cost = ref.problems(15)[0][0]
    for beta in (0.5, 0.05):
        solution = ot.ipot(cost, beta=beta, inner_iters=inner_iters, tol=0, max_iters=steps)
        expected = ref.algorithm_1(cost, beta, steps, inner_iters)
        assert_allclose(solution.plan, expected, atol=2e-6)
        assert_allclose(solution.cost, (expected * cost).sum(), rtol=1e-5)
        assert solution.iterations == steps


def test_the_papers_algorithm_on_padded_problems():
    cost, a, b = ref.problems(16)
    a, b = (np.float32((w > 0) / (w > 0).sum(1, keepdims=True)) for w in (a, b))
    plans = np.asarray(
        ot.ipot(np.where(ref.unpadded(a, b), cost, np.nan), a, b, beta=0.5, tol=0, max_iters=20).plan
    )
    for i in range(ref.COUNT):
        real = np.ix_(a[i] > 0, b[i] > 0)
        assert_allclose(plans[i][real], ref.algorithm_1(cost[i][real], 0.5, 20, 1), atol=2e-6)


def test_a_larger_rectangular_problem():
    rng = np.random.default_rng(0)
    cost = np.asarray(ot.cosine_cost(rng.normal(size=(2, 40, 16)), rng.normal(size=(2, 70, 16))))
    assert_optimal(ot.ipot(cost), cost, np.full((2, 40), 1 / 40), np.full((2, 70), 1 / 70))

"""Transport on a line: the distance, its sliced form, and soft sorting."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references as ref
from jax.test_util import check_grads
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import wasserstein_distance

from jtemporal import ot
from jtemporal.ot.core import line

KEY = jax.random.key(0)


def samples(seed, count=ref.COUNT, features=()):
    """Ragged, with NaN as padding, and with ties in every fourth problem."""
    _, a, b = ref.problems(seed, count)
    rng = np.random.default_rng(seed)
    x, y = (rng.normal(size=(*w.shape, *features)).astype(np.float32) for w in (a, b))
    x[::4], y[::4] = x[::4].round(), y[::4].round()
    x[a == 0], y[b == 0] = np.nan, np.nan
    return x, y, a, b


def by_scipy(x, y, a, b):
    return wasserstein_distance(x[a > 0], y[b > 0], a[a > 0], b[b > 0])


@pytest.mark.parametrize("count", [ref.COUNT, 200], ids=["sorted by XLA", "sorted on the host"])
def test_the_distance_is_scipys(count):
    problem = samples(0, count)
    assert_allclose(jax.jit(ot.wasserstein_1d)(*problem), list(map(by_scipy, *problem)), atol=2e-6)


def test_a_higher_power_is_the_linear_programmes_value_and_scales_with_the_mass():
    x, y, a, b = samples(1)
    expected = list(map(ref.exact_cost, np.abs(x[:, :, None] - y[:, None]) ** 2.5, a, b))
    assert_allclose(ot.wasserstein_1d(x, y, 7 * a, 7 * b, p=2.5) / 7, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("staircase", [line.staircase_in_xla, line.staircase_on_host])
def test_each_of_many_points_sends_just_its_weight(staircase):
    rng = np.random.default_rng(2)
    x, y = (rng.normal(size=size).astype(np.float32) for size in (30_000, 20_001))
    a, b = np.full(len(x), 1 / len(x), np.float32), rng.dirichlet(np.full(len(y), 50)).astype(np.float32)
    with jax.default_device("cpu" if staircase is line.staircase_on_host else None):  # as the solver has it
        rows, columns, masses = jax.jit(staircase)(x, y, a, b)
    plain = (y < y.max()) & (b < b.max())  # one of these makes up for the rounding of the totals
    assert_allclose(np.bincount(columns, masses)[plain], b[plain], rtol=1e-4)
    assert_allclose(np.bincount(rows, masses)[x < x.max()], a[x < x.max()], rtol=1e-4)
    assert (np.diff(x[rows]) >= 0).all() and (np.diff(y[columns]) >= 0).all()


def test_timestamps_keep_their_digits():
    start = 1_700_000_000_000_000_000
    assert_allclose(ot.wasserstein_1d([start, start + 4], [start + 1, start + 7]), 2)
    assert_allclose(ot.wasserstein_1d([1.7e9, 0], [1.7e9 + 0.25], [1, 0], [1]), 0.25)
    assert ot.wasserstein_1d([3], [np.nan], [0], [0]) == 0


def test_slices_are_distances_between_projections():
    x, y, a, b = samples(3, features=(3,))
    directions = np.random.default_rng(3).normal(size=(5, 3))
    expected = np.mean([list(map(by_scipy, x @ d, y @ d, a, b)) for d in directions], 0)
    assert_allclose(ot.sliced_wasserstein(None, x, y, a, b, projections=directions, p=1), expected, atol=1e-5)


def test_random_slices_of_a_shift_give_its_squared_length_over_the_dimension():
    x = np.random.default_rng(4).normal(size=(10, 3)) + 1e9
    assert_allclose(ot.sliced_wasserstein(KEY, x, x + np.array([1, 2, 2]), projections=2000), 3, rtol=0.05)


def soft_plan(x, epsilon):
    uniform = np.full(len(x), 1 / len(x))
    cost = (expit((x - x.mean()) / (x.std() or 1))[:, None] - np.linspace(0, 1, len(x))) ** 2
    return len(x) * ref.sinkhorn_plan(cost, uniform, uniform, epsilon, 150)


@pytest.mark.parametrize("function", [ot.soft_rank, ot.soft_sort], ids=lambda f: f.__name__)
def test_soft_sorting_is_textbook_sinkhorn_on_the_real_values(function):
    x, _, a, _ = samples(5)
    found = np.asarray(function(x, a > 0, epsilon=0.05, tol=1e-5))
    for answer, values, real in zip(found[:6], x, a > 0, strict=False):
        plan, expected = soft_plan(values[real].astype(float), 0.05), np.zeros(len(real))
        if function is ot.soft_rank:
            expected[real] = plan @ np.arange(len(plan))
        else:
            expected[: len(plan)] = values[real] @ plan
        assert_allclose(answer, expected, atol=1e-4)
    distinct = np.random.default_rng(5).permuted(np.tile(np.arange(ref.N, dtype="f"), (ref.COUNT, 1)), axis=1)
    hard = distinct if function is ot.soft_rank else np.sort(distinct)
    assert_allclose(function(distinct, distinct > -1, epsilon=1e-3, tol=1e-5), hard, atol=1e-2)


@pytest.mark.slow
def test_soft_sorting_agrees_with_ott():
    soft_sort = pytest.importorskip("ott.tools.soft_sort", reason="OTT-JAX is in the `peers` extra")
    x = np.random.default_rng(6).normal(size=12).astype(np.float32)
    for ours, theirs in ((ot.soft_rank, soft_sort.ranks), (ot.soft_sort, soft_sort.sort)):
        assert_allclose(ours(x, tol=1e-5), jax.jit(functools.partial(theirs, threshold=1e-5))(x), atol=1e-3)


def test_bad_input_is_named():
    x, y, a, b = samples(0)
    for call, message in [
        (lambda: ot.wasserstein_1d(x, y), "x or y is NaN"),
        (lambda: ot.wasserstein_1d(x, y, a, 2 * b, p=2.5), "a and b have unequal"),
        (lambda: ot.wasserstein_1d(x, y, -a, -b, p=2.5), "a weight is negative"),
        (lambda: ot.wasserstein_1d(x, y, b, b), "a must have a weight for each point of x"),
        (lambda: ot.wasserstein_1d(x, y[:5]), "batch shapes"),
        (lambda: ot.wasserstein_1d(x, []), "y must hold at least one"),
        (lambda: ot.wasserstein_1d(1.0, y), "x and y must have shapes"),
        (lambda: ot.wasserstein_1d(x, y, p=0.5), "p must be"),
        (lambda: ot.sliced_wasserstein(KEY, x, y), "points must have shapes"),
        (lambda: ot.sliced_wasserstein(0, x, x), "key must"),
        (lambda: ot.sliced_wasserstein(KEY, x, x, projections=0), "projections must"),
        (lambda: ot.sliced_wasserstein(KEY, x, x, projections=y), "projections must"),
        (lambda: ot.soft_rank(x, a > -1, epsilon=0.05, tol=1e-5), "x is NaN"),
        (lambda: ot.soft_rank(x, a > 0, epsilon=0.0, tol=1e-5), "epsilon must"),
        (lambda: ot.soft_sort(x, b > 0), "mask must have shape"),
        (lambda: ot.soft_sort([]), "x must have shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_under_jit_only_the_bad_problem_is_nan():
    x, y, a, b = samples(0)
    x[1, a[1].argmax()], a[2] = np.inf, 2 * a[2]
    assert_array_equal(
        np.isnan(jax.jit(ot.wasserstein_1d)(x, y, a, b)), np.isin(np.arange(ref.COUNT), [1, 2])
    )


@pytest.mark.slow
@pytest.mark.parametrize("features", [(), (2,)], ids=["line", "sliced, on the host"])
def test_derivatives_of_the_distances_on_a_padded_batch(features):
    x, y, a, b = (z[[1, 2, 5]].astype(float) for z in samples(7, features=features))
    distance = (
        functools.partial(ot.sliced_wasserstein, KEY, projections=30) if features else ot.wasserstein_1d
    )

    @jax.jit
    def value(dx, dy, u, v):
        u, v = (w / w.sum(1, keepdims=True) for w in (a * jnp.exp(u), b * jnp.exp(v)))
        return distance(x + dx, y + dy, u, v, p=3) * u[:, 0].sum()

    with jax.enable_x64():
        zeros = tuple(map(np.zeros_like, (x, y, a, b)))
        check_grads(value, zeros, 1, eps=1e-7)
        gradient = jax.jit(jax.grad(lambda *moves: value(*moves).sum(), range(4)))
        check_grads(gradient, zeros, 1, ["fwd"], eps=1e-7)
        assert not np.asarray(gradient(*zeros)[0])[a == 0].any()


@pytest.mark.slow
def test_derivatives_of_soft_ranks_on_a_padded_batch():
    x, _, a, _ = (z[:3].astype(float) for z in samples(8))
    weights = np.random.default_rng(8).normal(size=x.shape)
    with jax.enable_x64():
        both = jax.jit(jax.value_and_grad(lambda x: (weights * ot.soft_rank(x, a > 0, tol=1e-12)).sum()))
        (_, gradient), (below, _), (above, _) = (both(x + step * weights**2) for step in (0, -1e-5, 1e-5))
        assert_allclose(np.vdot(gradient, weights**2), (above - below) / 2e-5, rtol=1e-4)
    assert not np.asarray(gradient)[a == 0].any()


def test_the_call_to_the_host_works_under_vmap_and_shard_map():
    x = np.random.default_rng(9).random((2, 600), np.float32)
    mesh, rows = jax.sharding.Mesh(jax.devices()[:1], ("batch",)), jax.P("batch")
    distances = jax.vmap(lambda x: ot.wasserstein_1d(x, x + 2))
    assert_allclose(
        jax.jit(jax.shard_map(distances, mesh=mesh, in_specs=rows, out_specs=rows))(x), 2, rtol=1e-5
    )


@pytest.mark.parametrize("copies", [1, 300])  # many points are sorted on the host
def test_a_gap_that_no_mass_crosses_counts_at_no_power(copies):
    x, y = np.tile([[0.0, 4.0, 6.0, 900.0, 907.0, 903.0], [1.0, 4.5, 6.0, 901.0, 906.0, 903.0]], copies)
    gaps = np.sort(x) - np.sort(y)
    value, slope = jax.jit(jax.value_and_grad(lambda x: ot.wasserstein_1d(x, y, p=16)))(x)
    assert_allclose(value, np.mean(gaps**16), rtol=1e-4)
    assert_allclose(np.sort(slope), np.sort(16 * gaps**15 / len(x)), atol=1e-4)
    # A third and two sixths are unequal in float32, so a sliver of mass is left between the groups.
    weights = np.tile([1 / 6, 1 / 12, 1 / 12, 1 / 3, 1 / 6, 1 / 6], copies)
    others = np.tile([1 / 9, 1 / 9, 1 / 9, 2 / 9, 2 / 9, 2 / 9], copies)
    assert ot.wasserstein_1d(x, y, weights, others, p=np.inf) == 4.5


def test_integer_timestamps_need_no_long_double(monkeypatch):
    monkeypatch.setattr(np, "longdouble", np.float64)
    x, y = 1_700_000_000_000_000_000 + np.array([[0, 10, 30], [3, 12, 31]])
    assert_allclose(ot.wasserstein_1d(x, y), 2)
    assert_allclose(ot.soft_rank(x[::-1]), [2, 1, 0], atol=0.01)
    assert_array_equal(ot.assignment(x[0] + np.array([[1, 0], [0, 1]])), [1, 0])

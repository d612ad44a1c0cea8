import os
import pty
import signal
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.transport import exact_stress as stress
from jtemporal import ot


def clouds(*batch, n=90, m=70, d=2):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(*batch, size, d)).astype(np.float32) for size in (n, m))
    a, b = (np.float32(rng.dirichlet(np.ones(size), batch)) for size in (n, m))
    return x, y, a, b


def scaled(scales):
    return lambda p, q: jnp.abs(scales * (p - q)).sum()


@pytest.mark.parametrize("cost", ["sqeuclidean", "euclidean"])
@pytest.mark.parametrize("d", [1, 3, 20])
def test_a_thousand_points_get_scipys_cost_and_a_proof(cost, d):
    x, y, _, _ = clouds(n=1000, m=1000, d=d)
    solution, matrix = ot.exact(ot.Points(x, y + 1, cost)), cdist(x, y + 1, cost)
    best, f, g = matrix[linear_sum_assignment(matrix)].mean(), np.float64(solution.f), np.float64(solution.g)
    assert solution.converged and (matrix - f[:, None] - g).min() > -1e-5
    assert_allclose(
        [solution.cost, f.mean() + g.mean(), (solution.plan.todense() * matrix).sum()], best, 1e-6
    )


@pytest.mark.slow
@pytest.mark.parametrize("layout", stress.LAYOUTS)
@pytest.mark.parametrize("cost", stress.COSTS)
def test_every_layout_and_cost_agrees_with_its_matrix(layout, cost):
    for seed in range(3):
        rng = np.random.default_rng([seed, stress.LAYOUTS.index(layout), stress.COSTS.index(cost)])
        assert stress.error_of(stress.make(rng, layout, cost, 900)) <= stress.ACCURACY


@pytest.mark.slow
@pytest.mark.parametrize("geometry", ["points", "grid"])
def test_the_checker_passes_it(geometry):
    ot.testing.check_solver(ot.exact, tol=1e-3, geometry=geometry)


def test_an_image_that_is_shifted_costs_the_shift():
    image = np.zeros((30, 40))
    image[:20, :25] = np.random.default_rng(0).integers(5, size=(20, 25))
    shifted, grid = np.roll(image, (3, 10), (0, 1)), ot.Grid([2 * np.arange(30), np.arange(40)])
    solution = ot.exact(grid, image, shifted)
    assert solution.f.shape == image.shape and not solution.f[image == 0].any()
    assert_allclose(solution.cost, image.sum() * (6**2 + 10**2), 1e-6)
    assert_allclose(np.ones_like(image) @ solution.plan, shifted, atol=1e-5)


def test_a_far_outlier_leaves_the_other_points_their_own_partners():
    x, y, _, _ = clouds(n=600, m=600)
    x[0] = 1e6
    y[0] = x[0] + 1
    solution = ot.exact(ot.Points(x, y))
    assert_array_equal(
        solution.plan.top_k(1)[1][1:, 0], 1 + linear_sum_assignment(cdist(x[1:], y[1:]) ** 2)[1]
    )
    assert_allclose(solution.f.mean() + solution.g.mean(), solution.cost, 1e-4)


def test_the_rounding_of_weights_does_not_cross_between_far_groups():
    x, y, _, _ = clouds(n=100, m=140)
    a, b = np.float32([0.3 / 30] * 30 + [0.7 / 70] * 70), np.float32([0.3 / 70] * 70 + [0.7 / 70] * 70)
    x[:30], y[:70] = x[:30] + 1e5, y[:70] + 1e5
    parts = (x[:30], y[:70], 0.3), (x[30:], y[70:], 0.7)
    expected = sum(mass * ot.exact(ot.Points(p, q)).cost for p, q, mass in parts)
    solution = ot.exact(ot.Points(x, y), a, b)
    assert solution.converged
    assert_allclose([solution.cost, a @ solution.f + b @ solution.g], expected, 1e-4)


def test_equal_points_in_many_dimensions_keep_the_proof_precise():
    case = stress.make(np.random.default_rng([0, 372]), "repeated", "euclidean", 500)
    assert case.geometry.x.shape[1] == 20 and stress.error_of(case) < 1e-10


def test_points_on_a_line_need_no_pivot():
    x, y, _, _ = clouds(n=50_000, m=50_000, d=1)
    solution = ot.exact(ot.Points(x, y, "euclidean"))
    assert solution.converged and solution.iterations == 0
    assert_allclose(solution.cost, abs(np.sort(x, 0) - np.sort(y, 0)).mean(dtype=float), 1e-6)


def test_timestamps_keep_their_digits():
    times = 1_700_000_000_000_000_000 + 10 * np.arange(100)[:, None]
    assert ot.exact(ot.Points(times, times[::-1] + 3)).cost == pytest.approx(9)


def test_the_sparse_plan_is_its_matrix():
    x, y, a, b = clouds(2)
    plan = ot.exact(ot.Points(x, y), a, b).plan
    dense = np.asarray(plan.todense())
    assert (np.count_nonzero(dense, (1, 2)) < 160).all()
    assert_allclose(plan @ y, dense @ y, atol=1e-6)
    assert_allclose(plan.T @ x, dense.mT @ x, atol=1e-6)
    assert_allclose([plan.sum(-1), dense.sum(-1)], [a, a], atol=1e-6)
    masses, columns = map(np.asarray, plan.top_k(3))
    assert_array_equal(masses, -np.sort(-dense)[..., :3])
    assert_array_equal(np.take_along_axis(dense, columns, -1)[masses > 0], masses[masses > 0])
    rows, columns = plan.sample(jax.random.key(0), 20_000)
    drawn = np.histogram2d(rows[1], columns[1], dense.shape[1:], [(0, 90), (0, 70)])[0] / 20_000
    assert abs(drawn - dense[1]).sum() < 0.1 and not drawn[dense[1] == 0].any()


@pytest.mark.slow
@pytest.mark.parametrize("cost", ["sqeuclidean", "euclidean", "cosine", "own"])
def test_gradients_are_those_of_the_matrix_under_jit_and_vmap(cost):
    def on_clouds(x, y, a, b, scales):
        return ot.exact(ot.Points(x, y, scaled(scales) if cost == "own" else cost), a, b).cost

    def on_matrix(x, y, a, b, scales):
        matrices = {
            "sqeuclidean": ot.sqeuclidean_cost(x, y),
            "euclidean": jnp.linalg.norm(x[:, None] - y, axis=-1),
            "cosine": ot.cosine_cost(x, y),
            "own": jnp.abs(scales * (x[:, None] - y)).sum(-1),
        }
        return ot.exact(matrices[cost], a, b).cost

    problem = *clouds(2, d=3), np.float32([[1, 2, 3], [3, 1, 1]])
    found, expected = (
        jax.jit(jax.vmap(jax.value_and_grad(solve, range(5))))(*problem) for solve in (on_clouds, on_matrix)
    )
    if cost == "own":  # its many ties leave the plan open
        found, expected = ((value, gradients[4]) for value, gradients in (found, expected))
    jax.tree.map(lambda p, q: assert_allclose(p, q, atol=2e-5), found, expected)


@pytest.mark.slow
def test_a_grid_has_a_gradient_by_its_axes():
    a, b = np.random.default_rng(0).dirichlet(np.ones(99), 2).reshape(2, 9, 11)

    def cost(size):
        return ot.exact(ot.Grid([size * jnp.arange(9), size * jnp.arange(11)]), a, b).cost

    assert_allclose([jax.grad(cost)(1.0), jax.grad(jax.grad(cost))(1.0)], 2 * cost(1.0), 1e-5)


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [(0, np.nan, "a point is NaN"), (2, -1, "weight is negative"), (3, 1, "unequal total mass")],
)
def test_bad_input_raises_or_under_jit_spoils_only_its_problem(index, value, message):
    x, y, a, b = problem = clouds(2)
    problem[index][1, 5] = value
    with pytest.raises(ValueError, match=rf"{message}.*problem \[1\]"):
        ot.exact(ot.Points(x, y), a, b)
    solution = jax.jit(ot.exact)(ot.Points(x, y), a, b)
    assert solution.converged.tolist() == [True, False] and np.isnan(solution.cost).tolist() == [False, True]


def test_bad_shapes_and_costs_are_named():
    x, y, a, _ = clouds()
    for arguments, message in [
        ((ot.Points(x, y[:, :1]),), "points must have shapes"),
        ((ot.Points(x, y[:0]),), "points must have shapes"),
        ((ot.Points(x, y), a, a), r"b must have shape \[..., 70\]"),
        ((ot.Grid([[0, np.nan]]),), "axes is NaN"),
        ((ot.Points(x, y, lambda p, q: jnp.log(p @ q)),), "cost is NaN"),
        ((ot.Points(x, y, lambda p, q: jnp.where(q[0] > 1, jnp.inf, p @ q)),), "infeasible"),
    ]:
        with pytest.raises(ValueError, match=message):
            ot.exact(*arguments)


def python(code, **options):
    start = (
        "import jax, numpy as np\nfrom jtemporal import ot\nx, y = np.random.rand(2, 300, 2).astype('f')\n"
    )
    return subprocess.Popen([sys.executable, "-uc", start + code], text=True, **options)


@pytest.mark.slow
@pytest.mark.parametrize("devices", [1, 2])
def test_a_cost_function_runs_under_jit_on_one_core_from_threads_and_sharded(devices):
    code = f"""
import os, concurrent.futures
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
jax.config.update("jax_num_cpu_devices", {devices})
solve = jax.jit(lambda x, y: ot.exact(ot.Points(x, y, lambda p, q: ((p - q) ** 2).sum())).cost)
mesh = jax.make_mesh(({devices},), ("batch",), axis_types=(jax.sharding.AxisType.Explicit,))
xs = jax.device_put(np.stack([x, x]), jax.NamedSharding(mesh, jax.P("batch")))
found = list(concurrent.futures.ThreadPoolExecutor(3).map(lambda _: np.asarray(solve(xs, y)), range(6)))
np.testing.assert_allclose(found, ot.exact(ot.Points(x, y)).cost, 1e-5)
"""
    with python(code) as process:
        try:
            assert process.wait(200) == 0
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("solve", ["ot.exact", "jax.jit(ot.exact)"])
def test_ctrl_c_ends_a_solve_that_would_take_hours(solve):
    code = f"""
import signal
from jtemporal.ot.simplex import level
signal.signal(signal.SIGINT, signal.default_int_handler)
solve = level.Basis.optimise
level.Basis.optimise = lambda basis, *rest: (basis.n > 20_000 and print(), solve(basis, *rest))[1]
{solve}(ot.Points(*np.random.rand(2, 600_000, 8).astype("f"))).cost.block_until_ready()
"""
    with python(code, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


@pytest.mark.slow
def test_a_terminal_is_told_of_the_compile_and_the_progress(tmp_path):
    ours, theirs = pty.openpty()
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "TERM": "xterm"}
    with python("ot.exact(ot.Points(x, y), progress=True)", stderr=theirs, env=settings):
        os.close(theirs)
        shown = b""
        while b"100%" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert shown.count(b"compiling exact transport") == 1 and b"pivots" in shown


@pytest.mark.slow
def test_no_kernel_reads_or_writes_out_of_bounds():
    chosen = "thousand or shifted_costs or outlier_leaves or far_groups or timestamps"
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", __file__, "-k", chosen]
    subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, check=True)

"""The Pallas kernels against the plain path. A CPU interprets them; on a GPU or TPU these tests run them."""

import functools
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
import references
from references import marginal_error, problems, unpadded, with_forbidden_pairs
from scipy.special import logsumexp

from jtemporal import ot
from jtemporal.ot.core.problem import Problem
from jtemporal.ot.pallas.points import row_log_sums
from jtemporal.ot.proximal.certificate import cost_scale
from jtemporal.ot.testing import check_solver

sinkhorn, ipot, sinkhorn_points = (
    functools.partial(solve, backend="pallas") for solve in (ot.sinkhorn, ot.ipot, ot.sinkhorn_points)
)
CHANGES = {
    "plain": lambda cost, a, b: cost,
    "offset": lambda cost, a, b: cost + 1000,
    "tiny": lambda cost, a, b: cost * 1e-12,
    "ties": lambda cost, a, b: np.floor(4 * cost),
    "constant": lambda cost, a, b: 0 * cost + 3,
    "forbidden": lambda cost, a, b: with_forbidden_pairs(cost, a, b, np.inf),
    "huge": lambda cost, a, b: with_forbidden_pairs(cost, a, b, 1e9),
}


def with_nan_padding(cost, a, b):
    return np.where(unpadded(a, b), cost, np.float32(np.nan)), a, b


@pytest.mark.parametrize("epsilon", [1e6, 0.3, 0.02])
def test_sinkhorn_finds_the_plain_optimum(epsilon):
    cost, a, b = problems(0)
    problem = with_nan_padding(with_forbidden_pairs(cost, a, b, np.inf if epsilon < 1 else 1), a, b)
    found, plain = (solve(*problem, epsilon=epsilon, tol=1e-5) for solve in (sinkhorn, ot.sinkhorn))
    assert found.converged.all() and (marginal_error(found.plan, a, b) < 1.1e-5).all()
    for name, tolerance in {"plan": 3e-5, "cost": 3e-5, "objective": 3e-5, "f": 2e-3, "g": 2e-3}.items():
        np.testing.assert_allclose(getattr(found, name), getattr(plain, name), atol=tolerance, err_msg=name)


@pytest.mark.parametrize("change", CHANGES)
def test_sinkhorn_nears_the_linear_programme_at_a_tiny_epsilon(change):
    cost, a, b = problems(1)
    cost = CHANGES[change](cost, a, b)
    unit = 1e-12 if change == "tiny" else 1.0
    found = sinkhorn(cost, a, b, epsilon=1e-5 * unit, tol=1e-4)
    assert found.converged.all() and (marginal_error(found.plan, a, b) < 1.01e-4).all()
    optimum = [references.exact_cost(*problem) for problem in zip(cost, a, b, strict=True)]
    np.testing.assert_allclose(found.cost, optimum, atol=1e-3 * unit, rtol=1e-6)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("tol", [1e-2, 1e-3])
def test_ipot_keeps_its_promise(change, tol):
    cost, a, b = problems(2)
    cost = CHANGES[change](cost, a, b)
    found = ipot(*with_nan_padding(cost, a, b), tol=tol)
    assert found.converged.all() and (marginal_error(found.plan, a, b) < 5e-7).all()
    for plan, one, rows, columns in zip(np.asarray(found.plan, float), cost, a, b, strict=True):
        above = one.astype(float) - one[unpadded(rows, columns)].min()
        value, scale = plan[plan > 0] @ above[plan > 0], references.cost_scale(one, rows, columns)
        assert value - references.exact_cost(above, rows, columns) <= tol * value + 1e-6 * scale


@pytest.mark.parametrize("solve", [sinkhorn, ipot])
def test_a_bad_problem_spoils_only_itself(solve):
    cost, a, b = problems(3)
    a[:3], b[:3], cost[0, 0, 0] = 1 / references.N, 1 / references.M, np.nan
    cost[1, :2, 1:] = np.inf  # two rows have only one column, which is too small for them
    a[2], b[2] = 0, 0
    with pytest.raises(ValueError, match="NaN"):
        solve(cost, a, b)
    cost[0, 0, 0] = 0
    found = solve(cost, a, b)
    assert not found.converged[1] and found.iterations[1] == 10_000
    assert np.delete(found.converged, 1).all() and not found.plan[2].any()


@pytest.mark.parametrize("loops", [True, False])
def test_the_scale_is_the_same_without_loops(loops):
    cost, a, b = problems(4)
    cost = np.floor(np.exp(12 * cost * np.linspace(0.01, 1, len(a), dtype=np.float32)[:, None, None])) / 64
    lowest = np.where(unpadded(a, b), cost, np.inf).min((1, 2))
    scale = jax.jit(cost_scale, static_argnums=2)(Problem(cost, a, b, lowest), lowest, loops)
    for found, one, low, real in zip(np.asarray(scale), cost, lowest, unpadded(a, b), strict=True):
        above = np.sort(one[real] - low)
        median = above[(len(above) - 1) // 2] or above[above > 0].min(initial=1)
        assert median / 1.25 < found <= median


def test_row_sums_over_several_tiles():
    rng = np.random.default_rng(0)
    x, y, bias = (3 * rng.normal(size=shape) for shape in ((300, 5), (1100, 5), 1100))
    found = jax.jit(functools.partial(row_log_sums, mesh=None))(x, y, bias)
    np.testing.assert_allclose(found, logsumexp(x @ y.T + bias, 1), rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ot.ipot(np.ones((2, 2)), backend="triton"), "backend must be one of"),
        (
            lambda: sinkhorn_points(np.ones((2, 2)), np.ones((2, 2)), gradient="unrolled"),
            "needs backend='xla'",
        ),
        (lambda: sinkhorn(np.ones((200, 200))), "not 200 × 200"),
        (lambda: ipot(np.ones((2, 2000))), "not 2 × 2000"),
        (lambda: jax.enable_x64(True)(ipot)(np.ones((2, 2))), "float32, not float64"),
    ],
)
def test_what_a_kernel_cannot_do_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solve", "derivatives"),
    [(functools.partial(sinkhorn, epsilon=0.2), ("plan", "cost", "objective", "f", "g")), (ipot, ("cost",))],
)
def test_the_whole_contract(solve, derivatives):
    check_solver(jax.jit(functools.partial(solve, tol=1e-4)), tol=1e-4, derivatives=derivatives)


@pytest.mark.slow
@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="this JAX cannot simulate a GPU's loads")
@pytest.mark.parametrize("shape", [(9, 12), (5, 50)], ids=["upright", "transposed"])
def test_the_gpus_layout_gives_the_tpus_results(shape):
    """In Pallas's simulation of a GPU, whose option has no public name yet."""
    from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams

    from jtemporal.ot.pallas import gpu, sweeps, tile, tpu

    def one_stage(ops, problem, settings):
        return sweeps.run_stage(ops, problem, sweeps.first_answer(ops, problem), *settings).answer

    cost, a, b = problems(6, 2, *shape)
    problem = tile.TileProblem(np.where(unpadded(a, b), cost, np.inf), a, b, 0 * a, 0 * b)
    settings = tuple(np.full(2, value, np.float32) for value in (0.1, 0.2, 0, 7))
    points = cost[:, :, :3].repeat(14, 1), cost.mT[:, :, :3].repeat(7, 1), b.repeat(7, 1)

    def results(device, interpret):
        kernel = tile.SmallKernel(one_stage, sweeps.ANSWER_KINDS)
        return device.solve_small(kernel, problem, settings, interpret) + device.row_sums(*points, interpret)

    run = jax.jit(results, static_argnums=(0, 1))
    for found, expected in zip(run(gpu, InterpretGPUParams()), run(tpu, True), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
def test_algorithm_1_is_the_papers_listing():
    cost = problems(5)[0]
    settings = {"beta": 0.5, "inner_iters": 2, "max_iters": 995}
    solve = jax.jit(lambda tol: ipot(cost, tol=tol, **settings))
    expected = [references.algorithm_1(one, 0.5, 995, 2) for one in cost]
    np.testing.assert_allclose(solve(0.0).plan, expected, atol=2e-5)
    stopped = solve(0.02)
    assert stopped.converged.all() and (stopped.iterations < 995).all()
    np.testing.assert_allclose(stopped.cost, (expected * cost).sum((1, 2)), rtol=0.02)


@pytest.mark.slow
def test_points_give_the_plain_values_and_gradients():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 70, 3), np.float32), rng.random((2, 45, 3), np.float32)
    x[1, :35] += 300  # distant clusters, which the kernel leaves to the plain sweeps
    y[1, :20] += 300
    a, b = np.tile(np.arange(70) % 35 < 30, (2, 1)) / 60, np.tile(np.arange(45) < 40, (2, 1)) / 40
    x[a == 0] = np.nan

    def value(x, solve):
        solution = solve(x, y, a, b, epsilon=0.01, tol=1e-4, gradient="envelope")
        return solution.objective.sum(), solution

    differentiated = jax.jit(jax.grad(value, has_aux=True), static_argnums=1)
    (gradient, found), (expected, plain) = (
        differentiated(x, solve) for solve in (sinkhorn_points, ot.sinkhorn_points)
    )
    assert found.converged[0] and found.converged[1] == plain.converged[1]
    assert abs(found.iterations[0] - plain.iterations[0]) <= 5
    np.testing.assert_allclose(found.objective, plain.objective, rtol=1e-4)
    np.testing.assert_allclose(gradient, expected, atol=1e-4)


SHARDED = """
import jax, numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
from jtemporal import ot
from jtemporal.ot.pallas.points import row_log_sums

mesh = jax.make_mesh((2, 2), ("outer", "inner"), axis_types=(AxisType.Auto,) * 2)
cost = np.random.default_rng(0).random((6, 4, 5), np.float32)
solve = lambda cost: ot.sinkhorn(cost, epsilon=0.2, tol=1e-5, backend="pallas").plan
expected = jax.jit(solve)(cost)
placed = jax.device_put(cost, NamedSharding(mesh, P("outer")))
checked = jax.__version_info__ < (0, 12)
by_hand = jax.shard_map(solve, mesh=mesh, in_specs=P("outer"), out_specs=P("outer"), check_vma=checked)
for sharded in jax.vmap(solve), by_hand:
    np.testing.assert_allclose(jax.jit(sharded)(placed), expected, atol=1e-5)
x = cost.reshape(30, 4)
sums = [jax.jit(lambda x: row_log_sums(x, x, x[:, 0], mesh))(x) for mesh in (mesh, None)]
np.testing.assert_allclose(*sums, rtol=1e-5)
"""


@pytest.mark.slow
def test_a_batch_that_the_devices_do_not_divide():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", SHARDED], env=environment, check=True)

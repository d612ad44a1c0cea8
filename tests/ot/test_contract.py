"""What the solvers promise on every geometry: padding, batching, transformations, and bad input."""

import functools
import os
import subprocess
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references as ref
from numpy.testing import assert_allclose, assert_array_equal

from jtemporal import ot

BALANCED = {"sinkhorn": ot.sinkhorn, "ipot": ot.ipot, "exact": ot.exact}
SOLVERS = BALANCED | {
    "unbalanced": functools.partial(ot.unbalanced, epsilon=0.05, rho=0.3),
    "partial": functools.partial(ot.partial, epsilon=0.05, mass=0.4),
}
on_matrices = pytest.mark.parametrize("solve", BALANCED.values(), ids=BALANCED)


class Case(NamedTuple):
    """A solver on a geometry. A problem is the arrays that make the geometry, and then the weights."""

    solver: str
    geometry: str

    def problem(self, seed, junk=0):
        """With ``junk`` wherever there is padding."""
        cost, a, b = ref.problems(seed, n=ref.M if self.geometry == "grid" else ref.N)
        if self.geometry == "points":
            x, y = np.random.default_rng(seed).random((2, ref.COUNT, ref.M, 2), np.float32)
            return (
                *(np.where(w[..., None] > 0, z, np.float32(junk)) for z, w in ((x[:, : ref.N], a), (y, b))),
                a,
                b,
            )
        return (
            (a, b)
            if self.geometry == "grid"
            else (np.where(ref.unpadded(a, b), cost, np.float32(junk)), a, b)
        )

    def solve(self, *problem):
        *arrays, a, b = problem
        if self.geometry == "matrix":
            return SOLVERS[self.solver](*problem)
        found = SOLVERS[self.solver](
            ot.Points(*arrays) if arrays else ot.Grid([np.linspace(0, 1, ref.M)]), a, b
        )
        return found._replace(plan=found.plan.todense())

    def faults(self):
        by_geometry = {"matrix": ["NaN", "-inf"], "points": ["a point is NaN"], "grid": []}[self.geometry]
        balanced = ["unequal"] + ["infeasible"] * (self.geometry == "matrix")
        return ["negative", *by_geometry, *balanced * (self.solver in BALANCED)]

    def spoiled(self, fault):
        problem = *arrays, a, b = self.problem(5)
        row, column = a[2].argmax(), b[2].argmax()
        match fault:
            case "unequal":
                a[2] *= 1.01
            case "negative":
                a[2, row] *= -1
            case "NaN" | "-inf":
                arrays[0][2, row, column] = float(fault)
            case "a point is NaN":
                arrays[0][2, row, 0] = np.nan
            case "infeasible":
                arrays[0][2, :, column] = np.inf
        return problem


def cases():
    for case in (Case(name, geometry) for geometry in ("matrix", "points", "grid") for name in SOLVERS):
        if case.solver != "ipot" or case.geometry == "matrix":
            quick = case.geometry == "matrix" or case == ("sinkhorn", "points")
            yield pytest.param(case, id="-".join(case), marks=[] if quick else [pytest.mark.slow])


@pytest.mark.parametrize("case", [*cases()], scope="class")
class TestOnEveryGeometry:
    def test_padding_changes_nothing(self, case):
        *_, a, b = problem = case.problem(0)
        clean = case.solve(*problem)
        assert not np.asarray(clean.plan)[~ref.unpadded(a, b)].any()
        assert not np.asarray(clean.f)[a == 0].any() and not np.asarray(clean.g)[b == 0].any()
        for junk in (np.nan, np.inf, -np.inf, -1e30):
            for expected, actual in zip(clean, case.solve(*case.problem(0, junk)), strict=True):
                assert_allclose(actual, expected, rtol=1e-6)

    def test_no_mass_gives_zeros(self, case):
        *arrays, a, b = case.problem(1)
        a[3], b[3] = 0, 0
        for values in arrays:
            values[3] = np.nan
        solution = case.solve(*arrays, a, b)
        assert solution.converged.all()
        for field in solution[:-1]:
            assert not np.asarray(field)[3].any()

    def test_bad_values_raise(self, case):
        for fault in case.faults():
            with pytest.raises(ValueError, match=rf"{fault}.*problem \[2\]"):
                case.solve(*case.spoiled(fault))

    def test_under_jit_and_nested_vmap_a_bad_problem_spoils_only_itself(self, case):
        nested, good = jax.jit(jax.vmap(jax.vmap(case.solve))), np.arange(ref.COUNT) != 2
        expected = np.where(good, case.solve(*case.problem(5)).cost, np.nan)
        for fault in case.faults():
            found = nested(*(x.reshape(4, 6, *x.shape[1:]) for x in case.spoiled(fault)))
            assert_array_equal(np.ravel(found.converged), good)
            assert_allclose(np.ravel(found.cost), expected, atol=1e-3)


@on_matrices
def test_a_problem_is_solved_alike_alone_and_in_a_batch(solve):
    # One problem takes the whole-batch path that accelerators get; the batch is cut into chunks.
    cost, a, b = ref.problems(3)
    batch = solve(cost, a, b)
    for i in range(ref.COUNT):
        assert_allclose(solve(cost[i], a[i], b[i]).cost, batch.cost[i], atol=5e-4)


@on_matrices
def test_bfloat16_is_computed_in_float32(solve):
    cost = jnp.asarray(ref.problems(4)[0][0], jnp.bfloat16)
    solution = solve(cost, jnp.full(ref.N, 1 / ref.N, jnp.bfloat16))
    assert solution.plan.dtype == solution.cost.dtype == jnp.float32
    assert solution.converged
    uniform = np.full(ref.N, 1 / ref.N, np.float32), np.full(ref.M, 1 / ref.M, np.float32)
    assert_allclose(solution.cost, solve(np.float32(cost), *uniform).cost, rtol=5e-3)


@on_matrices
def test_one_point_given_as_a_list_of_integers(solve):
    solution = solve([[3]])
    assert solution.converged
    assert_allclose([solution.cost, solution.f[0], solution.plan[0, 0]], [3, 1.5, 1], rtol=1e-5)


@on_matrices
def test_an_infeasible_pattern_does_not_converge(solve):
    cost, a, b = (np.zeros_like(x[0]) for x in ref.problems(0))
    cost[0, 1] = cost[1, 0] = np.inf
    a[:2], b[:2] = [0.7, 0.3], [0.5, 0.5]
    assert not solve(cost, a, b).converged


@on_matrices
def test_bad_shapes_and_options_raise(solve):
    cost, a, b = ref.problems(6)
    step = "epsilon" if solve is ot.sinkhorn else "beta"
    for arguments, options, message in [
        ((cost[0, 0],), {}, "cost must have shape"),
        ((cost, b, a), {}, "a must have shape"),
        ((cost, a[:5], b), {}, "batch shapes"),
        ((cost, a, b), {step: 0.0}, f"{step} must be positive"),
        ((cost,), {"tol": -1}, "tol must"),
        ((cost,), {"max_iters": 0}, "max_iters must"),
        ((cost,), {"gradient": "exact"}, "gradient must"),
    ]:
        if options and solve is ot.exact:  # it has none
            continue
        with pytest.raises(ValueError, match=message):
            solve(*arguments, **options)


SHARDED = """
import sys
import jax, numpy as np
from jax.sharding import AxisType, PartitionSpec as P
from jtemporal import ot

solve = getattr(ot, sys.argv[1])
cost = np.random.default_rng(0).random((80, 4, 5), np.float32)
mesh = jax.make_mesh((4,), ("batch",), axis_types=(AxisType.Auto,))
sharded = jax.shard_map(lambda cost: solve(cost), mesh=mesh, in_specs=P("batch"), out_specs=P("batch"))

def with_gradient(solver):
    def total(cost):
        solution = solver(cost)
        return solution.cost.sum(), solution
    return jax.jit(jax.grad(total, has_aux=True))(cost)

(gradient, solution), (expected_gradient, expected) = with_gradient(sharded), with_gradient(solve)
assert len(solution.plan.sharding.device_set) == 4 and solution.converged.all()
np.testing.assert_allclose(solution.cost, expected.cost, atol=1e-4)
np.testing.assert_allclose(gradient, expected_gradient, atol=2e-3)
"""


@pytest.mark.slow
@on_matrices
def test_values_and_gradients_under_shard_map(solve):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", SHARDED, solve.__name__], env=environment, check=True)

"""``implicit_solver`` with pytrees of parameters, penalties on the marginals, and geometries."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references as ref
from finite_differences import assert_gradient
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from jtemporal import ot
from jtemporal.ot.toolkit import blocks

RNG = np.random.default_rng(0)
COST, A, B = RNG.random((4, 5)), np.array([0.3, 0, 0.5, 0.4]), np.array([0.2, 0.1, 0.1, 0.6, 0.2])
FIELDS = ("plan", "cost", "objective", "f", "g")


def squares(**options):
    def plan(slack, a, b, epsilon, **_):
        return jnp.maximum(slack, 0) / epsilon

    return ot.implicit_solver(
        plan, lambda t, a, b, epsilon, **_: epsilon / 2 * t**2, separable=True, **options
    )


def near_prior(**options):
    def plan(slack, a, b, epsilon, prior, **_):
        return prior["plan"] * jnp.exp(slack / epsilon)

    def entropy(plan, a, b, epsilon, prior, **_):
        return epsilon * plan * (jnp.log(plan / prior["plan"]) - 1)

    return ot.implicit_solver(plan, entropy, epsilon=0.2, prior={"plan": np.ones((4, 5))}, **options)


def columns_first(f, g, cost, a, b, epsilon, prior):
    g = epsilon * (jnp.log(b) - jax.nn.logsumexp((f[:, None] - cost) / epsilon, 0, prior["plan"]))
    return epsilon * (jnp.log(a) - jax.nn.logsumexp((g - cost) / epsilon, 1, prior["plan"])), g


def shrunk(x, step, weights, price, **_):
    return x - jnp.clip(x - weights, -step * price, step * price)


VARIATION = ot.Penalty(lambda p, weights, price, **_: price * jnp.abs(p - weights), shrunk)
BOX = ot.Penalty(
    lambda p, weights, **_: 0 * p, lambda x, step, weights, **_: x.clip(0.7 * weights, 1.2 * weights)
)


def test_a_prior_plan_is_shared_by_the_batch_and_changes_the_cost():
    solve, prior = near_prior(step=columns_first), 0.1 + RNG.random((4, 5))
    costs = np.stack([COST, 1 - COST])
    found = solve(costs, A, B, prior={"plan": prior}, tol=1e-5)
    expected = ref.sinkhorn_plan(costs - 0.2 * np.log(prior), np.stack([A, A]), np.stack([B, B]), 0.2, 500)
    assert found.converged.all()
    assert_allclose(found.plan, expected, atol=2e-5)
    with pytest.raises(ValueError, match="prior must be finite"):
        solve(costs, A, B, prior={"plan": prior * np.nan}, tol=1e-5)
    with pytest.raises(ValueError, match="need a solver with separable=True"):
        solve(ot.Points(COST, COST))
    with pytest.raises(ValueError, match="marginals must be a Penalty"):
        near_prior(marginals=[BOX])


def best_with_variation_and_box(cost, a, b, price):
    """A linear programme in the plan and in each row's deviation."""
    n, m = cost.shape
    rows, columns, none = np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m)), np.zeros((m, n))
    sums = np.block([[rows, -np.eye(n)], [-rows, -np.eye(n)], [columns, none], [-columns, none]])
    return linprog(np.r_[cost.ravel(), np.full(n, price)], sums, np.r_[a, -a, 1.2 * b, -0.7 * b]).fun


@pytest.mark.slow
def test_total_variation_and_a_box_reach_the_linear_programme():
    solve, (cost, a, b) = squares(marginals=(VARIATION, BOX), epsilon=2e-3, price=0.2), ref.problems(0)
    cost, b = np.where(ref.unpadded(a, b), cost - 0.1, np.nan), 1.1 * b
    found = solve(cost, a, b, history=True)
    assert found.converged.all()
    best = [
        best_with_variation_and_box(c[u > 0][:, v > 0], u[u > 0], v[v > 0], 0.2)
        for c, u, v in zip(cost, a, b, strict=True)
    ]
    assert_allclose(found.objective, best, atol=2e-3)
    assert (np.isfinite(found.history).sum(1) == found.iterations).all()


@pytest.mark.slow
def test_gradients_by_a_prior_plan_and_by_a_price_for_each_point():
    solver = near_prior(marginals=(VARIATION, BOX), price=np.ones(1))

    def solve(prior, **given):
        return solver(prior={"plan": prior}, tol=1e-12, max_iters=200, **given)

    prior, price = 0.1 + RNG.random((4, 5)), np.array([0.05, 0.1, 2, 0.2])
    assert_gradient(solve, FIELDS, cost=COST, a=A, b=B, prior=prior, price=price, epsilon=0.2)


@pytest.mark.slow
def test_clouds_give_what_their_matrix_does(monkeypatch):
    monkeypatch.setattr(blocks, "_ENTRIES", 4 * ref.M)
    solve, (x, y, a, b) = squares(epsilon=0.5), (z[3:6] for z in ref.clouds(0))
    found, expected = (solve(of(x, y), a, b, tol=1e-5) for of in (ot.Points, ot.sqeuclidean_cost))
    assert found.converged.all()
    assert_allclose([found.plan.todense(), found.plan.T.todense().mT], [expected.plan] * 2, atol=5e-5)
    assert_allclose(found.plan @ np.arange(ref.M), expected.plan @ np.arange(ref.M), atol=1e-3)
    assert_allclose([found.cost, found.objective], [expected.cost, expected.objective], atol=1e-4)


@pytest.mark.slow
def test_gradients_on_clouds():
    solver = squares(epsilon=2.0)
    x, y = RNG.random((4, 2)), RNG.random((5, 2))
    assert_gradient(
        lambda x, y, **given: solver(ot.Points(x, y), tol=1e-12, max_iters=200, **given),
        FIELDS,
        x=x,
        y=y,
        a=A,
        b=B,
        epsilon=2.0,
    )

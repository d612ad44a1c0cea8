"""Our solvers pass ``check_solver``, and broken ones do not."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jtemporal import ot
from jtemporal.ot.testing import check_solver


def between_paths(cost, a, b):
    """Graphs of the real points' order."""
    x, y = (jnp.sign(t[..., None, :] - t[..., None]) for t in (jnp.cumsum(w > 0, -1) for w in (a, b)))
    return ot.fused_gromov_wasserstein(cost, x, y, a, b, alpha=0.1, epsilon=0.2)


def linear(plan, cost, a, b):
    return (plan * cost).sum()


def entropic(epsilon):
    return lambda plan, cost, a, b: (plan * (cost + epsilon * jnp.log(plan / jnp.outer(a, b)))).sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (functools.partial(ot.sinkhorn, epsilon=0.05), {"objective": entropic(0.05)}),
        (ot.ipot, {"objective": linear}),
        (ot.unbalanced, {"marginals": "free"}),
        (functools.partial(ot.partial, mass=0.6), {"marginals": "at most"}),
        (ot.exact, {"objective": linear}),
        (ot.order_preserving, {}),
        (between_paths, {"linear": False}),
    ],
    ids=["sinkhorn", "ipot", "unbalanced", "partial", "exact", "order_preserving", "graphs"],
)
def test_our_solvers_pass(solver, options):
    check_solver(solver, **options)


@jax.jit
def plain(cost, a, b):
    """A sound solver that compiles fast."""
    return ot.sinkhorn(cost, a, b, epsilon=0.2, gradient="unrolled", max_iters=60)


def changed(**changes):
    def solver(cost, a, b):
        found = plain(cost, a, b)
        return found._replace(**{name: change(found, cost) for name, change in changes.items()})

    return solver


def eager_only(cost, a, b):
    return plain(np.asarray(cost), a, b)


def mixes_the_batch(cost, a, b):
    real = (a > 0)[..., :, None] & (b > 0)[..., None, :]
    found = plain(cost, a, b)
    return found._replace(objective=found.objective * (1 + jnp.where(real, cost, 0).sum() / 100))


def leaks_nan_into_gradients(cost, a, b):
    found = plain(cost, a, b)
    return found._replace(cost=found.cost + 0 * jnp.where(found.plan > 0, cost**2, 0).sum((-2, -1)))


def counts_the_padding(cost, a, b):
    found = plain(cost, a, b)
    return found._replace(objective=found.objective * cost.shape[-1] / 7)


def with_gradient_scaled(factor):
    return changed(cost=lambda s, _: factor * s.cost + jax.lax.stop_gradient((1 - factor) * s.cost))


def with_noise_in_the_gradient(solution, cost):
    moved = jnp.where(solution.plan > 0, cost, 0)
    noise = jax.lax.stop_gradient(jnp.sin(1e4 * moved))
    return solution.cost + (noise * (moved - jax.lax.stop_gradient(moved))).sum((-2, -1))


BROKEN = {
    "marginals: the plan's are": changed(plan=lambda s, _: s.plan * 0.99),
    "marginals: error is smaller": changed(plan=lambda s, _: s.plan * 1.0002),
    "fields: cost is": changed(cost=lambda s, _: s.objective),
    "fields: converged is false": changed(converged=lambda s, _: ~s.converged),
    "padding: cost differs": changed(cost=lambda s, cost: (s.plan * cost).sum((-2, -1))),
    "padding: a problem with no mass": changed(objective=lambda s, _: s.objective + 1),
    "padding: objective changes": counts_the_padding,
    "jit: raised TracerArrayConversionError": eager_only,
    "vmap: objective differs": mixes_the_batch,
    "derivatives: that of cost by cost": changed(cost=lambda s, _: jax.lax.stop_gradient(s.cost)),
    "derivatives: that of cost by cost is off by 0.0": with_gradient_scaled(0.95),
    "derivatives: that of cost by cost is off": changed(cost=with_noise_in_the_gradient),
    "derivatives: that of plan by cost": changed(plan=lambda s, _: jax.lax.stop_gradient(s.plan)),
    "derivatives: that of objective by a": lambda cost, a, b: plain(cost, jax.lax.stop_gradient(a), b),
    "derivatives: that of cost is not finite": leaks_nan_into_gradients,
}


def test_the_solver_that_the_broken_ones_wrap_passes():
    check_solver(plain, objective=entropic(0.2))


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_solver_is_caught(message):
    derivatives = [message.split()[3]] if message.startswith("derivatives") else []
    with pytest.raises(AssertionError, match=message):
        check_solver(BROKEN[message], derivatives=derivatives)


def test_kinks_and_a_jump_are_no_fault():
    def rough(solution, cost):
        first = jnp.where(solution.plan > 0, cost, 0).sum((-2, -1))
        return solution.objective + (jnp.abs(first * 9 % 2 - 1) / 20 + (first > 8)) * (first > 0)

    check_solver(changed(objective=rough), derivatives=["objective"])


def relabelled(objective, share=1.0):
    """A share of the sound plan, with the value that another objective gives it."""

    def solver(cost, a, b):
        found = plain(cost, a, b)
        plan, real = share * found.plan, found.plan > 0
        value = jnp.where(real, objective(plan, jnp.where(real, cost, 0)), 0).sum((-2, -1))
        return found._replace(plan=plan, cost=share * found.cost, objective=value)

    return solver


@pytest.mark.parametrize(("marginals", "share"), [("equal", 1), ("at most", 0.6), ("free", 1)])
def test_a_feasible_plan_that_is_not_the_best_is_caught(marginals, share):
    def terms(plan, cost):
        return plan * cost + 2 * plan**2

    with pytest.raises(AssertionError, match=r"checks:\n- optimality: another plan's objective is lower"):
        check_solver(
            relabelled(terms, share),
            marginals=marginals,
            derivatives=[],
            objective=lambda plan, cost, a, b: terms(plan, cost).sum(),
        )


def test_another_objective_is_caught():
    with pytest.raises(AssertionError, match=r"optimality: objective is \S+ from the given one"):
        check_solver(plain, derivatives=[], objective=entropic(0.25))

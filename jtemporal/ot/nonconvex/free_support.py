"""A barycenter's points, by alternating between the plans to the clouds and the points' best places.

With the plans fixed, the best points are x = Σ w T y / a. That is a gradient step on the objective, of a
length that always lowers it, so Nesterov's momentum speeds it up.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff import semidual
from jtemporal.ot.autodiff.linear_systems import solve_positive
from jtemporal.ot.core.linalg import PRECISION, inner, matmul, safe_divide, vecmat
from jtemporal.ot.core.logarithms import masked_log, xlogx
from jtemporal.ot.core.problem import Potentials, Problem
from jtemporal.ot.core.results import recorded
from jtemporal.ot.entropic.balanced import annealed
from jtemporal.ot.geometry.distances import squared_distances

_FIRST_TOL = 0.02
_MAX_SWEEPS = 2000  # in one step; the next goes on from there


class Support(NamedTuple):
    x: Array  # [n, d]
    g: Array  # [k, m], the clouds' potentials


class SupportProblem(NamedTuple):
    """One problem of mass 1, whose clouds are centred."""

    y: Array
    a: Array
    b: Array
    weights: Array
    epsilon: Array

    def costs(self, x: Array) -> Array:
        count, size, _ = self.y.shape
        flat = squared_distances((x,), (self.y.reshape(count * size, -1),))
        return jnp.moveaxis(flat.reshape(len(x), count, size), 1, 0)

    def logits(self, support: Support) -> Array:
        bias = support.g / self.epsilon + masked_log(self.b)
        return bias[:, None, :] - self.costs(support.x) / self.epsilon

    def shares(self, support: Support) -> Array:
        """The plans, with each row divided by its weight."""
        return jax.nn.softmax(self.logits(support))

    def destinations(self, shares: Array) -> Array:
        means = jnp.tensordot(self.weights, matmul(shares, self.y), 1, precision=PRECISION)
        return jnp.where(self.a[:, None] > 0, means, 0)

    def dual(self, support: Support) -> Array:
        f = -self.epsilon * jax.nn.logsumexp(self.logits(support), -1)
        f = jnp.where(self.weights[:, None] > 0, f, 0)
        return inner(self.weights, inner(f, self.a) + inner(self.b, support.g))

    def cost(self, x: Array, shares: Array) -> Array:
        return inner(self.weights, inner((shares * self.costs(x)).sum(-1), self.a))

    def regulariser(self, support: Support) -> Array:
        """ε Σ w KL(T | a⊗b), for plans whose columns are right."""
        negentropy = inner(xlogx(self.shares(support)).sum(-1), self.a) - xlogx(self.b).sum(-1)
        return self.epsilon * inner(self.weights, jnp.where(self.weights > 0, negentropy, 0))

    def columns(self, shares: Array) -> Array:
        return jnp.where(self.b > 0, vecmat(self.a, shares), 0)

    def distance(self, move: Array) -> Array:
        """The root-mean-square length of a move, relative to the clouds' radius."""
        variance = inner(self.weights, inner(self.b, (self.y**2).sum(-1)))
        return jnp.sqrt(safe_divide(inner(self.a, (move**2).sum(-1)), variance))


class Found(NamedTuple):
    support: Support
    error: Array
    iterations: Array
    history: Array | None


class _State(NamedTuple):
    found: Found
    best_x: Array  # for the plans from ``found``'s points
    last_x: Array  # the same, one step earlier
    streak: Array  # steps since the momentum was reset
    sweep_tol: Array


def search(problem: SupportProblem, x: Array, tol: Array, history: Any, max_iters: int) -> Found:
    zeros = jnp.zeros_like(problem.weights)
    a = jnp.where(problem.weights[:, None] > 0, problem.a, 0)
    limit = jnp.where(problem.weights > 0, _MAX_SWEEPS, 0).astype(jnp.int32)

    def solved(
        x: Array, init: Potentials | None, sweep_tol: Array, count: Array, history: Any
    ) -> tuple[Found, Array]:
        transport = Problem(problem.costs(x), a, problem.b, zeros + problem.epsilon)
        solution = annealed(transport, zeros + sweep_tol, limit, init).solution
        real = problem.weights > 0
        best_x = problem.destinations(safe_divide(solution.plan, a[..., None]))
        error = jnp.maximum(jnp.where(real, solution.error, 0).max(), problem.distance(best_x - x))
        return Found(Support(x, solution.g), error, count, recorded(history, count - 1, count, error)), best_x

    def step(state: _State) -> _State:
        last, velocity = state.found, state.best_x - state.last_x
        descent = state.best_x - last.support.x
        # The momentum is reset when it points uphill (O'Donoghue and Candès 2015).
        streak = jnp.where(inner(problem.a, inner(descent, velocity)) < 0, 0, state.streak)
        x = state.best_x + streak / (streak + 3) * velocity
        # An error in the plans moves the points too. It must keep falling, or the two could cycle.
        sweep_tol = jnp.minimum(0.95 * state.sweep_tol, 0.5 * problem.distance(descent))
        sweep_tol = jnp.maximum(sweep_tol, 0.05 * tol + 16 * jnp.finfo(tol.dtype).eps)
        found, best_x = solved(
            x, Potentials(0 * a, last.support.g), sweep_tol, last.iterations + 1, last.history
        )
        return _State(found, best_x, state.best_x, streak + 1, sweep_tol)

    def unfinished(state: _State) -> Array:
        return (state.found.error > tol) & (state.found.iterations < max_iters)

    first_tol = jnp.maximum(_FIRST_TOL, tol)
    first, best_x = solved(x, None, first_tol, jnp.int32(1), history)
    return lax.while_loop(
        unfinished, step, _State(first, best_x, best_x, jnp.zeros_like(tol), first_tol)
    ).found


def unrolled(problem: SupportProblem, x: Array, history: Any, steps: int) -> Found:
    """Plain steps of one sweep each, which autodiff can follow."""

    def error(support: Support) -> Array:
        shares = problem.shares(support)
        marginal_error = jnp.abs(problem.columns(shares) - problem.b).sum(-1).max()
        return lax.stop_gradient(
            jnp.maximum(marginal_error, problem.distance(problem.destinations(shares) - support.x))
        )

    @jax.checkpoint
    def step(support: Support, _: None) -> tuple[Support, Any]:
        log_plans = jax.nn.log_softmax(problem.logits(support)) + masked_log(problem.a)[:, None]
        fitted = masked_log(problem.b) - jax.nn.logsumexp(log_plans, -2)
        g = jnp.where(problem.b > 0, support.g + problem.epsilon * fitted, 0)
        support = Support(problem.destinations(problem.shares(support._replace(g=g))), g)
        return support, None if history is None else error(support)

    support, errors = lax.scan(step, Support(x, jnp.zeros_like(problem.b)), length=steps)
    return Found(support, error(support), jnp.int32(steps), errors)


def as_optimum(problem: SupportProblem, support: Support) -> Support:
    """Returns ``support``, and differentiates it by the implicit function theorem: g given x, and then x."""

    def with_best_g(x: Array) -> Support:
        return Support(x, semidual.as_optimum(_column_errors, _curvature, (problem, x), support.g))

    def half_gradient(flat: Array) -> Array:
        x = flat.reshape(support.x.shape)
        return (problem.a[:, None] * (x - problem.destinations(problem.shares(with_best_g(x))))).ravel()

    diagonal = jnp.repeat(lax.stop_gradient(problem.a), support.x.shape[-1])
    x = lax.custom_root(
        half_gradient, support.x.ravel(), lambda _, x: x, lambda apply, y: solve_positive(apply, y, diagonal)
    )
    return with_best_g(x.reshape(support.x.shape))


def _column_errors(given: tuple[SupportProblem, Array], g: Array) -> Array:
    problem, x = given
    return problem.columns(problem.shares(Support(x, g))) - problem.b


def _curvature(given: tuple[SupportProblem, Array]) -> Array:
    problem, _ = given
    return problem.b / problem.epsilon

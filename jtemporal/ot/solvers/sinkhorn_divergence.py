"""The Sinkhorn divergence: entropic transport, debiased."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner, safe_divide, vecmat
from jtemporal.ot.core.logdomain import safe_log
from jtemporal.ot.core.problem import Gradient
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic.divergences import LAYOUT, spoiled_by_rounding, three_costs, verdict
from jtemporal.ot.entropic.unit_mass import at_unit_mass
from jtemporal.ot.frontend.buckets import bucketed
from jtemporal.ot.geometry.costs import sqeuclidean_cost
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.sinkhorn import sinkhorn
from jtemporal.ot.solvers.sinkhorn_points import CloudSolution


class Divergence(NamedTuple):
    """Every field leads with the batch dimensions.

    Attributes:
        value: the divergence.
        error: the largest of the three solutions' errors.
        converged: whether all three converged.
        between: the solution from x to y.
        within_x: from x to itself.
        within_y: from y to itself.
    """

    value: Array
    error: Array
    converged: Array
    between: Solution | CloudSolution
    within_x: Solution | CloudSolution
    within_y: Solution | CloudSolution


def sinkhorn_divergence(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    cost: Callable[[ArrayLike, ArrayLike], Array] = sqeuclidean_cost,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
) -> Divergence:
    """S = OT(x, y) − ½ OT(x, x) − ½ OT(y, y), with OT ``sinkhorn``'s objective (Feydy et al. 2019).

    Unlike OT, it is zero between equal clouds, and positive otherwise under both of this package's costs.

    Args:
        x: ``[..., n, d]`` points, with weights ``a``.
        y: ``[..., m, d]`` points, with weights ``b`` of the same mass.
        cost: a function from two sets of points to their cost matrix. One of your own gets JAX arrays;
            if rounding float64 or int64 points to those changes the answer, a ``ValueError`` says so.

    The other arguments are ``sinkhorn``'s.
    """
    clouds = three_costs(x, y, a, b, cost)
    if epsilon is None:
        epsilon = defaults.divergence(clouds, False)["epsilon"]

    def divergence(a: Any, b: Any) -> Divergence:
        solutions = [
            sinkhorn(matrix, *weights, epsilon=epsilon, tol=tol, max_iters=max_iters, gradient=gradient)
            for matrix, weights in zip(clouds.costs, ((a, b), (a, a), (b, b)), strict=True)
        ]
        value, error, converged, spoiled = _combined(solutions, *clouds._replace(a=a, b=b), epsilon)
        clouds.raise_if_known(spoiled)
        return Divergence(value, error, converged, *solutions)

    return at_unit_mass(divergence, a, b, epsilon)


@bucketed(**LAYOUT, epsilon="")
def _combined(
    solutions: list[Solution],
    costs: list[Array],
    rerounded: Array | None,
    a: Array | None,
    b: Array | None,
    epsilon: Array,
) -> tuple[Array, Array, Array, Array]:
    """The divergence, its error, whether it converged, and whether rounding the points spoiled it."""
    (between, within_x, within_y), (cost_xy, _, _) = solutions, costs
    dtype = between.f.dtype
    a = problems.given_or_uniform("a", a, between.f.shape[-1], dtype)
    b = problems.given_or_uniform("b", b, between.g.shape[-1], dtype)
    primal = between.objective - (within_x.objective + within_y.objective) / 2
    value = _value(*lax.stop_gradient((solutions, costs, a, b, jnp.asarray(epsilon, dtype))))
    spoiled = spoiled_by_rounding(between.plan, cost_xy, rerounded, jnp.abs(value) + epsilon * a.sum(-1))
    error, converged = verdict(solutions, value)
    converged &= ~spoiled
    return value + (primal - lax.stop_gradient(primal)), error, converged, spoiled


def _value(solutions: list[Solution], costs: list[Array], a: Array, b: Array, epsilon: Array) -> Array:
    """The divergence from the duals, whose error is only the square of the marginal error."""
    (between, within_x, within_y), (cost_xy, cost_xx, cost_yy) = solutions, costs
    by_x, by_y = between.f - (within_x.f + within_x.g) / 2, between.g - (within_y.f + within_y.g) / 2
    dual = inner(a, by_x) + inner(b, by_y)
    cancelled = jnp.abs(dual) < 1e-2 * (inner(a, jnp.abs(between.f)) + inner(b, jnp.abs(between.g)))

    def for_close_clouds() -> Array:
        """For nearly equal clouds, where the duals cancel: each cloud's own potential also solves x to y."""
        p, q = (within_x.f + within_x.g) / 2, (within_y.f + within_y.g) / 2
        forward, forward_residual = _semidual(cost_xy, a, b, q, epsilon)
        backward, backward_residual = _semidual(cost_xy.mT, b, a, p, epsilon)
        within = _semidual(cost_xx, a, a, p, epsilon).value + _semidual(cost_yy, b, b, q, epsilon).value
        solved = forward_residual + backward_residual < 3e-5 * a.sum(-1)
        return jnp.where(solved, (forward + backward - within) / 2, dual)

    return where_needed(cancelled, for_close_clouds, dual)


class _Semidual(NamedTuple):
    value: Array
    residual: Array  # the L1 error of the column sums


def _semidual(cost: Array, a: Array, b: Array, g: Array, epsilon: Array) -> _Semidual:
    """The semi-dual objective at g, minus ε times the entropy of b, which cancels in the divergence.

    Without that term the value is small if each point has one partner, and so is its rounding error.
    """
    allowed, epsilon = problems.Problem(cost, a, b, epsilon).allowed, epsilon[..., None]
    potential = g + epsilon * safe_log(b)
    conditional = jax.nn.softmax((potential[..., None, :] - cost) / epsilon[..., None], where=allowed)
    rows = (
        conditional * (jnp.where(conditional > 0, cost, 0) + epsilon[..., None] * safe_log(conditional))
    ).sum(-1)
    residual = b - vecmat(a, conditional)
    potential -= safe_divide(inner(b, potential), b.sum(-1))[..., None]
    return _Semidual(inner(a, rows) + inner(residual, potential), jnp.abs(residual).sum(-1))

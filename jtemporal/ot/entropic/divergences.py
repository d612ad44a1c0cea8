"""The divergences by cost matrices: each solves x to y, x to x and y to y, in that order."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.semidual import differentiated_as
from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner, safe_divide, vecmat
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.frontend.buckets import Uniform, bucketed, solution_axes
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.costs import cosine_cost, sqeuclidean_cost
from jtemporal.ot.geometry.points import TOO_WIDE
from jtemporal.ot.solution import Solution

_PAIRS = ("nm", "nn", "mm")


class ThreeCosts(NamedTuple):
    costs: list[Array]
    rerounded: Array | None  # the cost from x to y with the points rounded the other way, if they are rounded
    a: Any
    b: Any

    def terms(self) -> list[tuple[Array, Any, Any]]:
        return list(zip(self.costs, (self.a, self.a, self.b), (self.b, self.a, self.b), strict=True))


def three_costs(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None,
    b: ArrayLike | None,
    cost: Callable[[ArrayLike, ArrayLike], Array],
) -> ThreeCosts:
    x, y = problems.as_array(x), problems.as_array(y)
    if min(x.ndim, y.ndim) < 2:
        raise ValueError(f"points must have shapes [..., n, d] and [..., m, d], not {x.shape} and {y.shape}")
    a, b = map(narrowed_weights, problems.as_arrays(a, b))
    own_cost = cost not in (sqeuclidean_cost, cosine_cost)
    given = _without_padding("a", x, a, own_cost), _without_padding("b", y, b, own_cost)
    x, y = map(_for_own_cost, given) if own_cost else given
    rerounded = None
    if own_cost and any(map(precision.is_narrowed, given)):
        rerounded = cost(*(_for_own_cost(precision.rounded_the_other_way(points)) for points in given))
    return ThreeCosts([cost(x, y), cost(x, x), cost(y, y)], rerounded, a, b)


@bucketed(
    solutions=[*map(solution_axes, _PAIRS)],
    shares=("", "", ""),
    costs=_PAIRS,
    rerounded="nm",
    a=Uniform("n"),
    b=Uniform("m"),
    epsilon="",
)
def from_terms(
    solutions: list[Solution], shares: Any, costs: list[Array], rerounded: Any, a: Any, b: Any, epsilon: Array
) -> tuple[Array, Array, Array, Array]:
    """The value, its error, whether it converged, and whether rounding the points changed it by over 1%.

    ``shares`` are unbalanced objectives without the terms that cancel. A balanced divergence has none.
    """
    plan, dtype = solutions[0].plan, solutions[0].f.dtype
    a, b = (
        problems.given_or_uniform("weights", *side, dtype)
        for side in zip((a, b), plan.shape[-2:], strict=True)
    )
    between, within_x, within_y = shares or [solution.objective for solution in solutions]
    value = between - (within_x + within_y) / 2
    if shares is None:
        precise = _from_duals(*lax.stop_gradient((solutions, costs, a, b, jnp.asarray(epsilon, dtype))))
        value = differentiated_as(value, precise)
    change = 0 if rerounded is None else problems.transport_cost(plan, jnp.abs(rerounded - costs[0]))
    spoiled = change > 0.01 * (jnp.abs(value) + epsilon * a.sum(-1))
    error, converged = verdict(solutions, value)
    return value, error, converged & ~spoiled, spoiled


def verdict(solutions: Sequence[Any], value: Array) -> tuple[Array, Array]:
    """The divergence's ``error`` and ``converged``."""
    error = functools.reduce(jnp.maximum, (solution.error for solution in solutions))
    return error, functools.reduce(jnp.logical_and, (x.converged for x in solutions), jnp.isfinite(value))


def _without_padding(name: str, points: Any, weights: Any, own_cost: bool) -> Any:
    """Zeroes the padding points, so that a user's cost function cannot be affected by their values."""
    if weights is None:
        return points
    if weights.shape[-1:] != points.shape[-2:-1]:
        raise ValueError(
            f"{name} must have shape [..., {points.shape[-2]}] to match cost, not {weights.shape}"
        )
    if isinstance(points, np.ndarray):
        if not isinstance(weights, jax.core.Tracer):
            return np.where(np.asarray(weights)[..., None] == 0, points.dtype.type(0), points)
        if points.dtype.itemsize > 4 or not own_cost:  # JAX would round them
            return points
    return _zeroed(points, weights)


@bucketed("nd", points="nd", weights="n")
def _zeroed(points: Array, weights: Array) -> Array:
    return jnp.where(weights[..., None] == 0, 0, points)


def _for_own_cost(points: Any) -> Array:
    """Casts points to a JAX array, for a user's cost function."""
    if not isinstance(points, np.ndarray):
        return points
    with np.errstate(over="ignore"):
        narrowed = points.astype(jax.dtypes.canonicalize_dtype(points.dtype))
    if points.dtype.kind in "iu" and (narrowed != points).any():
        raise ValueError(TOO_WIDE)
    return jax.device_put(narrowed)


def _from_duals(solutions: list[Solution], costs: list[Array], a: Array, b: Array, epsilon: Array) -> Array:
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

"""The barycenter of point clouds, whose own points are free to move."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff import semidual
from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, safe_divide, vecmat
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.precision import Parts, difference, leading, map_parts, sum_parts
from jtemporal.ot.core.problem import Fault, Gradient, Options
from jtemporal.ot.core.results import blank_history, extended, with_axes
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.histograms import Histograms, checked_histograms
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.clouds import centred, centred_differentiably
from jtemporal.ot.nonconvex import free_support
from jtemporal.ot.nonconvex.free_support import SupportProblem


@with_axes(points="n")
class FreeBarycenter(NamedTuple):
    """Every field leads with the batch dimensions.

    Attributes:
        points: ``[..., n, d]``, the barycenter's points; zero on padding.
        cost: Σ w ⟨T, C⟩ over the plans from it to each cloud.
        objective: ``cost`` + ε Σ w KL(T | a⊗b).
        error: the larger of the plans' marginal errors, relative to the mass, and of how far one more step
            would move the points, relative to the clouds' radius.
        iterations: the steps spent.
        converged: whether ``error <= tol``.
    """

    points: Array
    cost: Array
    objective: Array
    error: Array
    iterations: Array
    converged: Array


def free_barycenter(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 1000,
    gradient: Gradient = "implicit",
    history: bool = False,
) -> FreeBarycenter:
    """Moves the points x to minimise Σ w OT(x, yₖ) over k clouds (Cuturi and Doucet 2014).

    OT is ``sinkhorn``'s objective for the squared distance. At the optimum, each point is the mean of where
    its mass goes: x = Σ w Tₖ yₖ / a. The problem is not convex, and the answer is a local minimum.

    Args:
        x: ``[..., n, d]``, distinct points to start from, such as one of the clouds or an earlier result's.
            They get no derivative.
        y: ``[..., k, m, d]``, the clouds.
        a: ``[..., n]``, the barycenter's weights, which stay fixed. Uniform by default.
        b: ``[..., k, m]``, the clouds' weights, each of the same mass as ``a``. Uniform by default.
        weights: ``[..., k]``, uniform by default, and scaled to sum to 1. A zero marks padding.
        max_iters: the most steps, each of which solves k Sinkhorn problems and moves the points.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    start, a, clouds, masses, weights = prepared(x, y, a, b, weights)
    if epsilon is None:
        epsilon = defaults.free_barycenter(clouds, masses, weights)["epsilon"]
    result, fault = _free_barycenter(
        start, clouds, a, masses, weights, epsilon, tol, Options(max_iters, gradient, history)
    )
    problems.raise_if_known(fault, "epsilon")
    return result


def prepared(x: Any, y: Any, a: Any, b: Any, weights: Any) -> tuple[Parts, Any, Parts, Any, Any]:
    """The start and its weights, the clouds and theirs, and ``weights``."""
    start, clouds = precision.split(x), precision.split(y)
    first, all_y = leading(start).shape, leading(clouds).shape
    if len(first) < 2 or len(all_y) < 3 or first[-1] != all_y[-1] or 0 in first[-2:] + all_y[-3:]:
        raise ValueError(f"x and y must have shapes [..., n, d] and [..., k, m, d], not {first} and {all_y}")
    a, masses, weights = map(narrowed_weights, problems.as_arrays(a, b, weights))
    if masses is None:
        masses = np.full(
            all_y[-3:-1], 1 / all_y[-2], problems.working_type(leading(start), leading(clouds), a)
        )
    if masses.shape[-2:] != all_y[-3:-1]:
        raise ValueError(f"b must end in the shape {all_y[-3:-1]} to match y, not {masses.shape}")
    return start, a, clouds, masses, weights


@bucketed(x="nd", y="kmd", a=Uniform("n"), b="km", weights=Uniform("k"), epsilon="", tol="")
def _free_barycenter(
    x: Parts,
    y: Parts,
    a: Array | None,
    b: Array,
    weights: Array | None,
    epsilon: Array,
    tol: Array,
    options: Options,
) -> tuple[FreeBarycenter, Array]:
    dtype, tolerance = (
        problems.working_type(leading(x), leading(y), a, b, weights),
        problems.mass_tolerance(a, b),
    )
    a = problems.given_or_uniform("a", a, leading(x).shape[-2], dtype)
    given = checked_histograms(
        b, weights, epsilon, dtype, leading(x)[..., 0, 0], leading(y)[..., 0, 0, 0], a[..., 0]
    )
    mass, zero = given.mass[..., None], jnp.zeros_like(given.mass)
    a, _, _, weight_fault = problems.validated(a + zero[..., None], mass, given.epsilon)
    a, mass, mass_fault = problems.balanced(jnp.where(mass > 0, a, 0), mass, tolerance)
    finite = (jnp.isfinite(leading(x)).all(-1) | (a == 0)).all(-1)
    finite &= (jnp.isfinite(leading(y)).all(-1) | (given.histograms == 0)).all((-2, -1))
    fault = jnp.where(given.fault == Fault.SETTING, Fault.MASS, given.fault)
    fault = jnp.where(finite, jnp.maximum(fault, jnp.maximum(weight_fault, mass_fault)), Fault.POINT)

    valid = (fault == Fault.NONE)[..., None]
    a, b = jnp.where(valid, a, 0), jnp.where(valid[..., None], given.histograms, 0)
    x = map_parts(lambda part: jnp.where(a[..., None] > 0, part.astype(dtype), 0), lax.stop_gradient(x))
    y = map_parts(lambda part: jnp.where(b[..., None] > 0, part.astype(dtype), 0), y)
    solve = functools.partial(_solve_one, options=options)
    result = semidual.each_problem(solve, zero.shape, x, y, a, given._replace(histograms=b), zero + tol)
    return problems.mark_faults(precision.unconverged_if_not_finite(result), fault), fault


def _solve_one(
    x: Parts, y: Parts, a: Array, given: Histograms, tol: Array, options: Options
) -> FreeBarycenter:
    """Shifting a cloud changes no plan, so all are centred. The barycenter's mean is the mean of theirs."""
    mass, b, weights, epsilon = a.sum(), given.histograms, given.weights, given.epsilon
    a = safe_divide(a, mass)
    clouds = jax.vmap(centred_differentiably)(y, b)
    origin = map_parts(lambda part: part[weights.argmax()], clouds.anchor)
    means = difference(clouds.anchor, origin)[:, 0] + clouds.mean
    centre = vecmat(weights, means)
    between_means = inner(weights, ((means - centre) ** 2).sum(-1))
    problem, start = (
        SupportProblem(clouds.points, a, b, weights, epsilon),
        lax.stop_gradient(centred(x, a).points),
    )

    (max_iters, gradient), history = options[:2], blank_history(tol, options.history, options.max_iters)
    if gradient == "unrolled":
        support, error, iterations, history = free_support.unrolled(problem, start, history, max_iters)
    else:
        support, error, iterations, history = free_support.search(
            *lax.stop_gradient((problem, start, tol)), history, max_iters
        )
    if gradient == "implicit":
        support = free_support.as_optimum(problem, support)
    shares, value = problem.shares(support), problem.dual(support)
    if gradient != "unrolled":
        value = semidual.as_optimal_value(SupportProblem.dual, problem, support, value)
    objective = mass * (value + between_means - epsilon * safe_log(mass)) + epsilon * mass * (mass - 1)
    cost = problem.cost(support.x, shares)
    if gradient != "unrolled":
        # One float cannot hold a far point's potential to within ε, so its mass in the cost is corrected.
        cost -= lax.stop_gradient(inner(weights, inner(support.g, problem.columns(shares) - b)))
    if gradient == "implicit":
        cost = semidual.as_value_less(SupportProblem.regulariser, problem, support, value, cost)
    points, cost = support.x + centre, mass * (cost + between_means)
    if gradient == "envelope":
        points, cost = _with_constant_plans(points, cost, shares, y, origin, weights, mass * a)
    points = jnp.where(a[:, None] > 0, points + lax.stop_gradient(sum_parts(origin)), 0)
    return extended(FreeBarycenter(points, cost, objective, error, iterations, error <= tol), history=history)


def _with_constant_plans(
    points: Array, cost: Array, shares: Array, y: Parts, origin: Parts, weights: Array, a: Array
) -> tuple[Array, Array]:
    """The same points and cost, which now depend only on where the clouds lie and on their ``weights``."""
    points, cost, shares, a = lax.stop_gradient((points, cost, shares, a))
    held = SupportProblem(difference(y, origin), a, shares[:, 0], weights, jnp.ones_like(cost))
    moved, paid = held.destinations(shares), held.cost(points, shares)
    return points + (moved - lax.stop_gradient(moved)), cost + (paid - lax.stop_gradient(paid))

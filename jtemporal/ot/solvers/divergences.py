"""The Sinkhorn divergences: entropic transport, debiased."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.logarithms import masked_log
from jtemporal.ot.core.problem import Gradient, Options
from jtemporal.ot.core.results import with_axes
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import variants
from jtemporal.ot.entropic.divergences import ThreeCosts, from_terms, three_costs, verdict
from jtemporal.ot.entropic.unit_mass import at_unit_mass
from jtemporal.ot.frontend import geometries, host
from jtemporal.ot.frontend.geometries import Given
from jtemporal.ot.geometry.base import Form, Geometry
from jtemporal.ot.geometry.costs import sqeuclidean_cost
from jtemporal.ot.geometry.points import TOO_WIDE
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.sinkhorn import sinkhorn
from jtemporal.ot.solvers.unbalanced import BAD_RHO

_CANCELLED = 1e-4  # a divergence below this fraction of the costs' scale has only three digits left


@with_axes(between="nm", within_x="nn", within_y="mm")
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
    between: Any
    within_x: Any
    within_y: Any


def sinkhorn_divergence(
    x: ArrayLike | Geometry,
    y: Any = ...,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    cost: Callable[[ArrayLike, ArrayLike], Array] = sqeuclidean_cost,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> Divergence:
    """S = OT(x, y) − ½ OT(x, x) − ½ OT(y, y), with OT ``sinkhorn``'s objective (Feydy et al. 2019).

    Unlike OT, it is zero between equal clouds, and positive otherwise under both of this package's costs.

    Args:
        x: ``[..., n, d]`` points, with weights ``a``. Or ``Points`` or a ``Grid`` in place of x, y and
            ``cost``, as in ``sinkhorn_divergence(geometry, a, b)``, and then no matrix is formed.
        y: ``[..., m, d]`` points, with weights ``b`` of the same mass.
        cost: a function from two sets of points to their cost matrix. One of your own gets JAX arrays;
            if rounding float64 or int64 points to those changes the answer, a ``ValueError`` says so.
        init: the potentials to start from, for the problem from x to y.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    clouds = prepared(x, y, a, b, cost)
    if epsilon is None:
        epsilon = defaults.divergence(clouds, False)["epsilon"]
    if not isinstance(clouds, ThreeCosts):
        geometry, *weights = clouds
        options = Options(max_iters, gradient, history)
        return geometries.solve(_balanced, geometry.parts(), tuple(weights), epsilon, tol, init, options)

    def divergence(a: Any, b: Any) -> Divergence:
        options: dict = {"epsilon": epsilon, "tol": tol, "max_iters": max_iters, "gradient": gradient}
        scaled = clouds._replace(a=a, b=b)
        solutions = [
            sinkhorn(*term, init=start, history=history, **options)
            for term, start in zip(scaled.terms(), (init, None, None), strict=True)
        ]
        return _combined(solutions, None, scaled, epsilon)

    return at_unit_mass(divergence, clouds.a, clouds.b, epsilon)


def unbalanced_divergence(
    x: ArrayLike | Geometry,
    y: Any = ...,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    cost: Callable[[ArrayLike, ArrayLike], Array] = sqeuclidean_cost,
    epsilon: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> Divergence:
    """S = OT(x, y) − ½ OT(x, x) − ½ OT(y, y) + ε/2 (Σ a − Σ b)² (Séjourné et al. 2019).

    OT is ``unbalanced``'s objective. S is zero between equal clouds of equal weights. An outlier adds at most
    about ρ times its weight, however far away it lies.

    Args:
        rho: what creating or destroying mass costs. Both sides share it, since S must be symmetric.

    The other arguments are ``sinkhorn_divergence``'s, but the masses may differ.
    """
    problems.check_options(tol, max_iters, gradient)
    clouds, options = prepared(x, y, a, b, cost), Options(max_iters, gradient, history)
    epsilon, rho = defaults.completed(lambda: defaults.divergence(clouds, True), epsilon=epsilon, rho=rho)
    sides = geometries.Settings(rho_a=rho, rho_b=rho)
    if not isinstance(clouds, ThreeCosts):
        geometry, a, b = clouds
        return geometries.solve(
            _unbalanced, geometry.parts(), (a, b), epsilon, tol, init, options, sides, BAD_RHO
        )
    solutions = [
        geometries.on_cost(
            variants.unbalanced_term, term, "none", epsilon, tol, start, options, sides, BAD_RHO
        )
        for term, start in zip(clouds.terms(), (init, None, None), strict=True)
    ]
    return _combined(solutions, [vars(solution).pop("share") for solution in solutions], clouds, epsilon)


def _combined(solutions: list[Solution], shares: Any, clouds: ThreeCosts, epsilon: Any) -> Divergence:
    *found, spoiled = from_terms(solutions, shares, *clouds, epsilon)
    if clouds.rerounded is not None and host.is_readable(spoiled) and np.any(spoiled):
        raise ValueError(TOO_WIDE)
    return Divergence(*found, *solutions)


def prepared(x: Any, y: Any, a: Any, b: Any, cost: Any) -> ThreeCosts | tuple[Geometry, Any, Any]:
    """The matrices; or a geometry and its weights, which may have been passed in the places of y and a."""
    if not isinstance(x, Geometry):
        if y is ...:
            raise TypeError("a divergence takes the points x and y, or Points or a Grid")
        return three_costs(x, y, a, b, cost)
    if cost is not sqeuclidean_cost or (y is not ... and a is not None and b is not None):
        raise TypeError("with Points or a Grid, a divergence takes the weights a and b, and no y or cost")
    return (x, a, b) if y is ... else (x, y, a if b is None else b)


def _three_terms(
    one: Callable[..., variants.Solved], form: Form, given: Given, options: Options
) -> tuple[Divergence, Array]:
    arrays, own = given.arrays, options._replace(symmetric=True)
    between, within_x, within_y = terms = (
        one(form, given, options),
        one(form, given._replace(arrays=arrays._replace(y=arrays.x), b=given.a, init=None), own),
        one(form, given._replace(arrays=arrays._replace(x=arrays.y), a=given.b, init=None), own),
    )
    value, solutions = (
        between.share - (within_x.share + within_y.share) / 2,
        [term.solution for term in terms],
    )
    return Divergence(value, *verdict(solutions, value), *solutions), jnp.stack(
        [term.fault for term in terms]
    ).max()


def _unbalanced(form: Form, given: Given, options: Options) -> tuple[Divergence, Array]:
    return _three_terms(variants.unbalanced, form, given, options)


def _balanced(form: Form, given: Given, options: Options) -> tuple[Divergence, Array]:
    found, fault = _three_terms(variants.balanced, form, given, options)
    rough, (between, within_x, within_y), mass = lax.stop_gradient((found.value, found[3:], given.a.sum()))

    def semidual(plan: Any, g: Array) -> Array:
        kernel, (a, b) = plan.kernel.precise(), plan.kernel.weights
        log_sums = kernel.log_sums(g.ravel() / plan.epsilon + masked_log(b), plan.epsilon)
        return inner(b, g.ravel()) - plan.epsilon * inner(a, jnp.where(a > 0, log_sums, 0))

    def for_close_clouds() -> Array:
        # Any potential gives a lower bound on OT(x, y). The closer the clouds are, the better is y's own.
        bound = lax.map(functools.partial(semidual, between.plan), jnp.stack([between.g, within_y.g])).max()
        return mass * (
            bound - (semidual(within_x.plan, within_x.g) + semidual(within_y.plan, within_y.g)) / 2
        )

    precise = where_needed(rough < _CANCELLED * mass * between.plan.kernel.scale, for_close_clouds, rough)
    return found._replace(value=precise + (found.value - rough)), fault

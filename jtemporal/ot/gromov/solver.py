"""Gromov-Wasserstein: transport between two spaces, by the distances or the edges within each."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import matmul
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.core.problem import Gradient, Options
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.frontend.buckets import bucketed
from jtemporal.ot.frontend.narrowing import narrowed, narrowed_weights, solve_narrowed
from jtemporal.ot.geometry.plans import FactoredPlan, Plan
from jtemporal.ot.geometry.points import Points
from jtemporal.ot.gromov import descent, inputs, unregularised
from jtemporal.ot.gromov.inputs import Given
from jtemporal.ot.solution import Solution


def gromov_wasserstein(
    x: ArrayLike | Points,
    y: ArrayLike | Points,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    cost: ArrayLike | Points | None = None,
    alpha: ArrayLike = 0.5,
    epsilon: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    rho_a: ArrayLike | None = None,
    rho_b: ArrayLike | None = None,
    rank: int | None = None,
    tol: ArrayLike | None = None,
    max_iters: int = descent.STEPS,
    gradient: Gradient = "implicit",
    init: ArrayLike | Plan | None = None,
    history: bool = False,
) -> Any:
    """Minimises Σ (X[i, k] − Y[j, l])² T[i, j] T[k, l] over plans T with marginals a and b (Mémoli 2011).

    The problem is not convex, so the answer is a local minimum. The result is a ``Solution``, whose ``cost``
    is this sum and whose ``iterations`` count steps, each of which solves a transport problem.

    Args:
        x: X, as ``[..., n, n]``, which need not be symmetric; or as ``Points(x, x)``. If both structures are
            ``Points``, the result's ``plan`` is a ``Plan``, and squared distances and cosines form no matrix.
        y: Y, as ``[..., m, m]`` or ``Points(y, y)``.
        a: ``[..., n]`` weights, uniform by default. A zero weight marks padding.
        b: ``[..., m]`` weights, of the same mass unless there is a ρ.
        cost: C, ``[..., n, m]`` or ``Points``, between the points' own features. It makes the problem
            *fused* (Vayer et al. 2019): (1 − α) ⟨T, C⟩ plus α times the sum.
        alpha: α, from 0 to 1. It is used only with a ``cost``.
        epsilon: adds ε KL(T | a⊗b). Without it, ρ or ``rank``, the steps are exact and run on the host.
        rho: frees the marginals, and adds ρ KL(T1 | a) + ρ KL(Tᵀ1 | b). ε then has a default.
        rho_a: the same for the rows alone. A side that has no ρ is exact.
        rho_b: the same for the columns.
        rank: for ``Points`` that form no matrix, the rank of the plan. The result is then a
            ``LowRankSolution``, and ε, which has a default, regularises its factors.
        tol: with no regulariser, the share of the loss that one more step may promise to gain: 1e-4 by
            default. Otherwise how far that step may move the plan: 1e-3 by default.
        max_iters: the most steps. ``gradient="unrolled"`` differentiates exactly so many.
        gradient: as for ``sinkhorn``. An unregularised plan is constant, and cannot be unrolled.
        init: a plan to start from, as ``[..., n, m]`` or a ``Plan``. It gets no derivative.
        history: whether the result keeps each step's error.

    Raises:
        ValueError: for bad input. Where its values are traced, ``converged`` is false instead.
    """
    strengths = _strengths(rho, rho_a, rho_b)
    if rank is not None:
        problems.check_count("rank", rank)
    if epsilon is None and (strengths or rank):
        epsilon = default_epsilon(x, y, a, b, cost, alpha, rho, rho_a, rho_b, rank)["epsilon"]
    tol = (1e-4 if epsilon is None else 1e-3) if tol is None else tol
    problems.check_options(tol, max_iters, gradient)
    if gradient == "unrolled" and epsilon is None:
        raise ValueError('gradient="unrolled" needs an epsilon')

    def solve(cost: Any, a: Any, b: Any) -> Any:
        given, forms = _given(x, y, cost, a, b, alpha, epsilon, strengths)
        factored, start = inputs.factorises(given, forms), init
        if rank and (strengths or not factored):
            raise ValueError("rank needs Points with the squared distance or the cosine, and no rho")
        if not (factored and isinstance(init, Plan)):
            (start,) = problems.as_arrays(init.todense() if isinstance(init, Plan) else init)
        run = _unpadded if isinstance(start, Plan) else _solve
        found, fault = run(
            given, *problems.as_arrays(tol), start, forms, rank, Options(max_iters, gradient, history)
        )
        problems.raise_if_known(fault, "epsilon", inputs.BAD_SETTING)
        return found

    if cost is None or isinstance(cost, Points):
        found = solve(cost, a, b)
    else:
        invariance: Any = "none" if strengths else "rows and columns"
        found = solve_narrowed(solve, (cost, a, b), invariance, cost_factor=1 - problems.as_array(alpha))
    if isinstance(x, Points) and isinstance(y, Points) and not isinstance(found.plan, Plan):
        ones = jnp.ones_like(found.g)
        return found._replace(plan=FactoredPlan(found.plan, ones[..., None] * jnp.eye(ones.shape[-1]), ones))
    return found


def fused_gromov_wasserstein(
    cost: ArrayLike,
    row_graph: ArrayLike,
    column_graph: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    alpha: ArrayLike = 0.5,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = descent.STEPS,
    gradient: Gradient = "implicit",
    init: ArrayLike | None = None,
    history: bool = False,
) -> Solution:
    """A short form of ``gromov_wasserstein`` with a ``cost``. It is always entropic, so ε has a default."""
    if epsilon is None:
        epsilon = default_epsilon(row_graph, column_graph, a, b, cost, alpha)["epsilon"]
    options: Any = {
        "tol": tol,
        "max_iters": max_iters,
        "gradient": gradient,
        "init": init,
        "history": history,
    }
    return gromov_wasserstein(
        row_graph, column_graph, a, b, cost=cost, alpha=alpha, epsilon=epsilon, **options
    )


def _given(x: Any, y: Any, cost: Any, a: Any, b: Any, alpha: Any, *settings: Any) -> tuple[Given, Any]:
    arrays, forms = zip(*map(inputs.parts, (x, y, cost)), strict=True)
    a, b = map(narrowed_weights, problems.as_arrays(a, b))
    return Given(*arrays, a, b, 1.0 if cost is None else alpha, *settings), forms  # type: ignore[call-arg]


def _strengths(rho: Any, rho_a: Any, rho_b: Any) -> tuple[Any, ...] | None:
    sides = [rho if side is None else side for side in (rho_a, rho_b)]
    return None if all(z is None for z in sides) else tuple(np.inf if z is None else z for z in sides)


def default_epsilon(
    x: Any,
    y: Any,
    a: Any,
    b: Any,
    cost: Any,
    alpha: Any,
    rho: Any = None,
    rho_a: Any = None,
    rho_b: Any = None,
    rank: Any = None,
) -> dict[str, Array]:
    if not (cost is None or isinstance(cost, Points)):
        cost, a, b = problems.as_arrays(cost, a, b)
        cost = narrowed(cost, a, b, "rows and columns").cost
    return _default(*_given(x, y, cost, a, b, alpha, None, _strengths(rho, rho_a, rho_b)), rank)


@bucketed(given=inputs.AXES)
def _default(given: Given, forms: Any, rank: Any) -> dict[str, Array]:
    return defaults.gromov_wasserstein(inputs.checked(given, forms, rank)[0])


@bucketed(given=inputs.AXES, tol="", init="nm")
def _solve(given: Given, tol: Array, init: Any, forms: Any, rank: Any, options: Options) -> tuple[Any, Array]:
    graphs, fault = inputs.checked(given, forms, rank)
    tol, shape = jnp.zeros_like(graphs.alpha) + tol, (*graphs.a.shape, graphs.b.shape[-1])
    if init is not None:
        if init.shape[-2:] != shape[-2:] or jnp.broadcast_shapes(init.shape, shape) != shape:
            raise ValueError(f"init must be a plan of shape {shape}, not {init.shape}")
        if not isinstance(init, Plan):
            usable = graphs.with_cost(graphs.a).unpadded & (init > 0) & (init < jnp.inf)
            init = jnp.where(usable, init, 0).astype(tol.dtype)
    if graphs.epsilon is None:
        push = init.times if isinstance(init, Plan) else functools.partial(matmul, init)
        start = push(graphs.y.features) if graphs.factored and init is not None else init
        found = unregularised.solve(graphs, start, tol, options)
    else:
        start = graphs.independent()
        if init is not None:
            start = lax.stop_gradient(jax.tree.map(lambda z, own: 0 * z + own, start, graphs.moments(init)))
        elif graphs.factored:  # clouds have too many local minima for a⊗b, and samples are quick to match
            rough = unregularised.solve(lax.stop_gradient(graphs), None, tol, options, rough=True)
            start = start._replace(cross=lax.stop_gradient(graphs.moments(rough.plan).cross))
        found = descent.solve(graphs, start, init is None, tol, options)
    return problems.mark_faults(unconverged_if_not_finite(found), fault), fault


_unpadded = jax.jit(_solve.__wrapped__, static_argnums=(3, 4, 5))  # type: ignore[attr-defined]

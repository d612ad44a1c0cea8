"""Regularised Gromov-Wasserstein (Peyré et al. 2016): each step solves the problem that the gradient gives.

The steps end at a fixed point of the plan's ``Moments``. All derivatives come from that fixed point, and from
the linear solver's own.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.semidual import as_optimal_value, with_derivatives_of
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import safe_divide, select
from jtemporal.ot.core.problem import Options, transport_cost
from jtemporal.ot.core.results import blank_history, extended, recorded
from jtemporal.ot.frontend.batching import chunked_on_cpu, natively_batched
from jtemporal.ot.gromov import saddles
from jtemporal.ot.gromov.graphs import Graphs, Moments, warm_start
from jtemporal.ot.nonconvex.roots import as_root
from jtemporal.ot.solution import Solution

STEPS = 1000
_ROUGH = 3e-3  # the error of a linearised problem, while the plan still changes much
_TRIES = 8  # the most descent directions that are tried from the first saddle
_COOLING = 0.85  # after a saddle, ε starts higher and shrinks by this factor at each step
_FIRMNESS, _LOOSENING = 4.0, 0.7  # ρ starts at this multiple of the mean gradient, and shrinks likewise


class _Descent(NamedTuple):
    moments: Moments
    slope: Moments
    warm: tuple[Array, Array]
    error: Array
    steps: Array
    objective: Array
    regulariser: Array
    temperature: Array  # the present ε, divided by its target
    least_rho: Array
    history: Array | None


def solve(graphs: Graphs, start: Moments, cold: bool, tol: Array, options: Options) -> Any:
    """From a ``cold`` start, an unbalanced plan keeps its mass at first, while it matches nothing."""
    unrolled = options.gradient == "unrolled"
    limit = options._replace(max_iters=STEPS, history=False) if unrolled else options

    def find(graphs: Graphs, given: tuple[Moments, Array]) -> tuple[_Descent, Array]:
        history = blank_history(given[1], limit.history, limit.max_iters)
        run = functools.partial(_found, cold=cold, max_iters=limit.max_iters)
        return chunked_on_cpu(
            run, given[0].cross, graphs, *given, history, entries=1 if graphs.factored else 2**16
        )

    # Only the bare sweeps on a matrix need this. The public solvers see to ``vmap`` and meshes themselves.
    run = find if graphs.factored or graphs.rho else functools.partial(natively_batched, find)
    end, escapes = run(*lax.stop_gradient((graphs, (start, tol))))
    error, steps, history = end.error, end.steps, end.history
    held: Any = end.moments, end.warm, tol
    if unrolled:
        # Plain steps can neither escape a saddle nor be shortened. Where that matters, they start at the end.
        plain = (escapes == 0) & (graphs.rho is None)
        moments, errors = _unrolled(graphs, select(plain, start, end.moments), tol, options.max_iters)
        error, steps = errors[..., -1], jnp.full_like(steps, options.max_iters)
        found, history = _answer(graphs, (moments, None, tol)), errors if options.history else None
    elif graphs.factored:
        found = _at_fixed_point(graphs, held)
    else:  # the moments are the plan, which spares a last step
        fixed = lax.stop_gradient(graphs)
        cost = fixed.cost(end.moments.cross)
        known = end.moments.cross, cost, cost + end.regulariser, *fixed.potentials(*end.warm)
        fields = with_derivatives_of(lambda *given: _at_fixed_point(*given)[:5], known, graphs, held, False)
        found = Solution(*fields, error, steps, error <= tol)  # type: ignore[call-arg]
    if options.gradient == "envelope":
        objective, found = found.objective, lax.stop_gradient(found)
        cost = as_optimal_value(Graphs.cost, graphs, found.plan, found.cost)
        found = found._replace(cost=cost, objective=objective)
    error = jnp.maximum(error, lax.stop_gradient(found.error))
    return extended(found._replace(error=error, iterations=steps, converged=error <= tol), history=history)


def _answer(graphs: Graphs, held: tuple[Moments, Any, Array]) -> Any:
    moments, warm, tol = held
    found, regulariser = graphs.solved(graphs.slope(moments), warm, tol / 4)
    cost = graphs.cost(found.plan)
    if not graphs.rank:
        f, g = graphs.potentials(found.f, found.g)
        found = found._replace(f=f, g=g)
    return found._replace(cost=cost, objective=cost + regulariser)


def _at_fixed_point(graphs: Graphs, held: tuple[Moments, Any, Array]) -> Any:
    moments, warm, tol = lax.stop_gradient(held)
    held = as_root(_residual, (graphs, warm, tol), moments, tol.shape), warm, tol
    found = _answer(graphs, held)
    return found._replace(objective=as_optimal_value(_bound, graphs, held, found.objective))


def _bound(graphs: Graphs, held: tuple[Moments, Any, Array]) -> Array:
    """Equal to the objective at a fixed point, and stationary there. So its derivative needs no system."""
    moments, warm, tol = held
    slope = graphs.slope(moments)
    return (
        graphs.solved(slope, warm, tol / 4)[0].objective
        - graphs.quadratic(moments, slope)
        + _constant(graphs)
    )


def _constant(graphs: Graphs) -> Any:
    return 0 if graphs.rho else graphs.marginal_terms(graphs.a, graphs.b)[0]


def _residual(given: tuple[Graphs, Any, Array], moments: Moments) -> Moments:
    graphs, warm, tol = given
    return moments.less(graphs.moments(graphs.solved(graphs.slope(moments), warm, tol / 4)[0].plan))


def _distance(moments: Moments, target: Moments) -> Array:
    moved, whole = (jnp.abs(z).sum((-2, -1)) for z in (target.cross - moments.cross, target.cross))
    return lax.stop_gradient(safe_divide(moved, whole))


def _unrolled(graphs: Graphs, start: Moments, tol: Array, steps: int) -> tuple[Moments, Array]:
    def step(moments: Moments, _: None) -> tuple[Moments, Array]:
        target = moments.less(_residual((graphs, None, tol), moments))
        return target, _distance(moments, target)

    moments, errors = lax.scan(step, start, length=steps)
    return moments, jnp.moveaxis(errors, 0, -1)


def _found(
    _: Array, graphs: Graphs, moments: Moments, tol: Array, history: Any, cold: bool, max_iters: int
) -> tuple[_Descent, Array]:
    """The minimum, and how many saddles it has left."""
    zero, none = jnp.zeros_like(tol), jnp.zeros_like(tol, jnp.int32)
    slope = graphs.slope(moments)
    mismatch = graphs.quadratic(moments, slope) + _constant(graphs)
    least_rho = _FIRMNESS * safe_divide(2 * mismatch, graphs.mass) if cold and graphs.rho else zero
    first, _ = _relaxed(graphs, zero + 1, least_rho).solved(slope, None, jnp.maximum(_ROUGH, tol / 4), True)
    if cold:  # which may use forbidden pairs, so none of it is kept
        moments = graphs.moments(first.plan)
    error = jnp.where(graphs.mass > 0, jnp.inf, zero)
    start = _Descent(
        moments,
        graphs.slope(moments),
        warm_start(first),
        error,
        none,
        zero,
        zero,
        zero + 1,
        least_rho,
        history,
    )
    if graphs.factored:
        return _descend(graphs, start, tol, max_iters), none
    # Rounding alone can break a strong symmetry before the descent ends, so such a start is tested first.
    costs = jnp.where(graphs.with_cost(graphs.nodes).allowed, graphs.nodes + slope.cross, 0)
    # A match whose cost is negligible beside the start's cannot be improved, so it ends the search.
    negligible = 1e-3 * jnp.abs(mismatch + transport_cost(first.plan, graphs.nodes))
    return _search(graphs, start, saddles.has_ties(costs, graphs.a, graphs.b), negligible, tol, max_iters)


def _relaxed(graphs: Graphs, temperature: Array, least_rho: Array) -> Graphs:
    rho = jax.tree.map(lambda rho: jnp.maximum(rho, least_rho), graphs.rho)
    return dataclasses.replace(graphs, epsilon=temperature * graphs.epsilon, rho=rho)


def _descend(graphs: Graphs, start: _Descent, tol: Array, limit: Any) -> _Descent:
    """Steps to a stationary point, or until ``limit``."""

    def unfinished(state: _Descent) -> Array:
        return (state.error > tol) & (state.steps < limit)

    def step(state: _Descent) -> _Descent:
        active, stage = unfinished(state), _relaxed(graphs, state.temperature, state.least_rho)
        step_tol = jnp.clip(0.03 * state.error, tol / 4, jnp.maximum(_ROUGH, tol / 4))
        found, regulariser = stage.solved(state.slope, state.warm, jnp.where(active, step_tol, 10), True)
        target = graphs.moments(found.plan)
        direction, bend = target.less(state.moments), graphs.slope(target).less(state.slope)
        change = _distance(state.moments, target) + found.error
        firm = graphs.rho is not None and state.least_rho > jnp.minimum(*graphs.rho)
        error = jnp.where((state.temperature > 1) | firm, jnp.inf, change)

        # Where the quadratic's curvature exceeds the regulariser's, full steps would oscillate.
        curvature, resistance = (
            direction.dot(bend),
            _resistance(stage, direction, target.plus(tol**0, state.moments)),
        )
        length = jnp.where(curvature > resistance / 2, safe_divide(resistance, resistance + curvature), 1)
        length = jnp.where((error > tol) & (state.steps + 1 < limit), length, 1)
        objective = found.objective - graphs.quadratic(state.moments, state.slope)
        moved = _Descent(
            state.moments.plus(length, direction),
            state.slope.plus(length, bend),
            warm_start(found),
            error,
            state.steps + 1,
            objective,
            regulariser,
            jnp.maximum(_COOLING * state.temperature, 1),
            _LOOSENING * state.least_rho,
            recorded(state.history, state.steps, state.steps + 1, change),
        )
        return select(active, moved, state)

    return lax.while_loop(lambda state: unfinished(state).any(), step, start)


def _resistance(graphs: Graphs, direction: Moments, sums: Moments) -> Array:
    """The regulariser's curvature along ``direction``, between two plans with these ``sums``."""
    cross, rows, columns = jax.tree.map(lambda x, total: safe_divide(2 * x**2, total), direction, sums)
    # Clouds have only the marginals' bound on the entropy's. With fixed marginals their quadratic is concave.
    entropy = (rows.sum(-1) if graphs.rho else jnp.inf) if graphs.factored else cross.sum((-2, -1))
    penalties = zip(graphs.rho or (), (rows, columns), strict=False)
    return sum(
        (jnp.where(rho < jnp.inf, rho * x.sum(-1), 0) for rho, x in penalties), graphs.epsilon * entropy
    )


class _Search(NamedTuple):
    start: _Descent
    saddle: _Descent  # the first saddle that was met
    best: _Descent
    lowest: Array  # the objective of ``best``
    previous: Array  # the objective of the saddle that ``start`` leaves
    escapes: Array
    tries: Array
    tied: Array  # whether ``start`` has a symmetry, and has not yet been tested for a saddle
    running: Array


def _search(
    graphs: Graphs, start: _Descent, tied: Array, negligible: Array, tol: Array, max_iters: int
) -> tuple[_Descent, Array]:
    """Descends, and escapes each saddle that it meets, until it reaches a minimum.

    If it met a saddle, it repeats this from the first one in other directions, and keeps the lowest minimum.
    """

    constant = _constant(graphs)

    def minus_hessian(direction: Array) -> Array:
        return -graphs.cross_slope(direction) / graphs.epsilon[..., None, None]

    def attempt(state: _Search) -> _Search:
        end = _descend(graphs, state.start, tol, jnp.where(state.running & ~state.tied, max_iters, 0))
        stationary, first = state.running & (end.error <= tol) & (graphs.mass > 0), state.escapes == 0
        margin = tol * graphs.epsilon * graphs.mass
        better = state.running & jnp.isinf(state.lowest) | stationary & (
            end.objective < state.lowest - margin
        )
        saddle = select(first, end, state.saddle)

        # Either go on from this point if it is lower than the last saddle, or retry from the first saddle.
        onward = state.tied | stationary & (end.objective < state.previous - margin)
        retry = (
            ~first
            & (state.tries < _TRIES)
            & ~(stationary & (jnp.abs(end.objective - end.regulariser + constant) <= negligible))
        )
        again = state.running & ~onward & retry
        origin = select(again, saddle, end)
        noise = saddles.tie_breaker(graphs.a, graphs.b, state.escapes)
        eigenvalue, plan = saddles.escape(origin.moments.cross, minus_hessian, noise, onward | again)
        unstable, moments = (onward | again) & (eigenvalue > saddles.UNSTABLE), graphs.moments(plan)
        # Deterministic annealing (Rose 1998): just below the ε at which the saddle appears, only its steepest
        # directions are unstable. So the descent restarts from there.
        perturbed = origin._replace(
            moments=moments,
            slope=where_needed(unstable, lambda: graphs.slope(moments), end.slope),
            error=jnp.full_like(tol, jnp.inf),
            steps=end.steps,
            temperature=jnp.maximum(eigenvalue / 2, 1),
            history=end.history,
        )
        spent = end.steps >= max_iters
        best = select(better, end, state.best)._replace(steps=end.steps, history=end.history)
        # If the steps ran out before the first saddle was escaped, the result has not converged.
        stuck = (
            state.running & spent & (state.tries == 1) & (unstable | ~stationary & jnp.isfinite(state.lowest))
        )
        return _Search(
            start=select(unstable, perturbed, end),
            saddle=saddle,
            best=best._replace(error=jnp.where(stuck, jnp.inf, best.error)),
            lowest=jnp.where(better & stationary, end.objective, state.lowest),
            previous=jnp.where(again | state.tied, jnp.inf, end.objective),
            escapes=state.escapes + unstable,
            tries=state.tries + again,
            tied=jnp.zeros_like(state.tied),
            running=~spent & (unstable | state.tied | onward & retry),
        )

    none, highest = jnp.zeros_like(start.steps), jnp.full_like(tol, jnp.inf)
    search = _Search(start, start, start, highest, highest, none, none + 1, tied, none == 0)
    last = lax.while_loop(lambda state: state.running.any(), attempt, search)
    return last.best, last.escapes

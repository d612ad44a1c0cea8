"""Fused Gromov-Wasserstein: transport between two graphs, by their nodes and their edges."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff import rules
from jtemporal.ot.autodiff.gromov_wasserstein import envelope_rule, implicit_rule
from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner, matvec, outer_sum, safe_divide, select
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.precision import Parts, leading, map_parts
from jtemporal.ot.core.problem import Fault, Gradient, Potentials, Problem
from jtemporal.ot.core.results import blank_history, extended, recorded
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic.balanced import annealed
from jtemporal.ot.entropic.optimum import Options
from jtemporal.ot.frontend.batching import chunked_on_cpu, natively_batched
from jtemporal.ot.frontend.buckets import MATRIX_AXES, bucketed
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.geometry.distances import central_point
from jtemporal.ot.nonconvex import saddles
from jtemporal.ot.nonconvex.graphs import Graphs, check_graphs
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.sinkhorn import sinkhorn

_SWEEPS_PER_STEP = 2000
_STEPS = 1000
_TRIES = 8  # the most descent directions that are tried from the first saddle
_COOLING = 0.85  # after a saddle, ε starts higher and shrinks by this factor at each step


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
    max_iters: int = _STEPS,
    gradient: Gradient = "implicit",
    init: ArrayLike | None = None,
    history: bool = False,
) -> Solution:
    """Minimises (1 − α) ⟨T, C⟩ + α Σ (X[i, k] − Y[j, l])² T[i, j] T[k, l] + ε KL(T | a⊗b).

    The model is Vayer et al. 2019's, and the steps are Peyré et al. 2016's, from T = a⊗b: each is Sinkhorn
    on the gradient of the first two terms, whose sum is ``cost``. The problem is not convex, so the answer
    is a local minimum. A saddle, where symmetric graphs would stop, is left along its steepest descent.
    ``error`` is the plan's marginal error plus how far one more step would move it.

    Args:
        cost: ``[..., n, m]``, between the nodes.
        row_graph: X, ``[..., n, n]``. It need not be symmetric: say 1 for before and −1 for after.
        column_graph: Y, ``[..., m, m]``.
        alpha: from 0, for the nodes alone, to 1, for the edges alone.
        max_iters: the most steps. ``"unrolled"`` differentiates exactly so many, each at its own optimum.
        init: ``[..., n, m]``, a plan to start from in place of a⊗b. It gets no derivative.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    if epsilon is None:
        epsilon = defaults.fused_gromov_wasserstein(cost, row_graph, column_graph, a, b, alpha)["epsilon"]
    x, y = precision.split(row_graph), precision.split(column_graph)

    def solve(cost: Array, a: Array | None, b: Array | None) -> Solution:
        solution, fault = _fused(
            cost,
            x,
            y,
            a,
            b,
            alpha,
            epsilon,
            tol,
            *problems.as_arrays(init),
            Options(max_iters, gradient, history),
        )
        problems.raise_if_known(
            fault, "epsilon", "alpha must be from 0 to 1, and the graphs finite outside padding"
        )
        return solution

    return solve_narrowed(solve, (cost, a, b), cost_factor=1 - problems.as_array(alpha))


@bucketed(**MATRIX_AXES, x_parts="nn", y_parts="mm", alpha="", epsilon="", init="nm")
def _fused(
    cost: Array,
    x_parts: Parts,
    y_parts: Parts,
    a: Array | None,
    b: Array | None,
    alpha: Array,
    epsilon: Array,
    tol: Array,
    init: Array | None,
    options: Options,
) -> tuple[Solution, Array]:
    gradient = options.gradient
    x, y = leading(x_parts), leading(y_parts)
    check_graphs(cost, x, y)
    dtype = problems.working_type(cost, x, y, a, b)
    zero = problems.batch_zeros(dtype, cost[..., 0, 0], x[..., 0, 0], y[..., 0, 0], jnp.asarray(alpha))
    problem, fault = problems.build(cost + zero[..., None, None], a, b, epsilon)
    fault = jnp.maximum(fault, problems.row_and_column_minima(lax.stop_gradient(problem)).fault)
    (offset_x, x), (offset_y, y) = (
        _without_offset(x_parts, problem.a, dtype),
        _without_offset(y_parts, problem.b, dtype),
    )
    valid = (alpha >= 0) & (alpha <= 1) & jnp.isfinite(x).all((-2, -1)) & jnp.isfinite(y).all((-2, -1))
    fault = jnp.where(valid, fault, Fault.SETTING)
    graphs = Graphs(*problem, alpha + jnp.zeros_like(problem.mass), x, y)
    harmless = jax.tree.map(jnp.zeros_like, graphs)._replace(regularisation=problem.regularisation)
    graphs, tol = select(fault == Fault.NONE, graphs, harmless), jnp.zeros_like(problem.mass) + tol
    if init is not None:
        if init.shape[-2:] != cost.shape[-2:]:
            raise ValueError(f"init must be a plan of shape {cost.shape}, not {init.shape}")
        init = lax.stop_gradient(
            jnp.where(problem.unpadded & (init > 0) & (init < jnp.inf), init, 0).astype(dtype)
        )
    if gradient == "unrolled":
        solution = _unrolled(graphs, tol, init, options)
    else:
        solver = functools.partial(natively_batched, functools.partial(_solve, options=options))
        rule = implicit_rule if gradient == "implicit" else envelope_rule
        solution, _ = rules.differentiable(solver, rule)(graphs, (tol, init))
    offset = jnp.where(fault == Fault.NONE, precision.difference(offset_x, offset_y), 0)
    solution = _with_offset(solution, graphs, offset, hold_plan=gradient == "envelope")
    return problems.mark_faults(precision.unconverged_if_not_finite(solution), fault), fault


def _without_offset(graph: Parts, weights: Array, dtype: jnp.dtype) -> tuple[Parts, Array]:
    """A typical entry of the graph, and the graph minus it. A large offset, squared, would swamp the rest."""
    pairs = weights[..., :, None] * weights[..., None, :]
    real = (weights[..., :, None] > 0) & (weights[..., None, :] > 0)
    graph = map_parts(lambda part: jnp.where(real, part.astype(dtype), 0), graph)
    entries = map_parts(lambda part: part.reshape(*part.shape[:-2], -1, 1), graph)
    offset = central_point(entries, pairs.reshape(*pairs.shape[:-2], -1))
    return map_parts(lambda part: part[..., 0, 0], offset), jnp.where(
        real, precision.difference(graph, offset), 0
    )


def _with_offset(solution: Solution, graphs: Graphs, offset: Array, hold_plan: bool) -> Solution:
    """The solution after adding ``offset`` to all of X. The added terms depend only on the marginals."""

    def added(a: Array, b: Array) -> tuple[Array, Array, Array]:
        half = (offset * a.sum(-1) / 2)[..., None]
        f = matvec(graphs.x + graphs.x.mT, a) + half
        g = half - matvec(graphs.y + graphs.y.mT, b)
        f, g = (2 * (graphs.alpha * offset)[..., None] * potential for potential in (f, g))
        return (inner(a, f) + inner(b, g)) / 2, *problems.centred(graphs, f, g)

    objective, f, g = added(graphs.a, graphs.b)
    cost = objective
    if hold_plan:
        cost, _, _ = added(*lax.stop_gradient((graphs.a, graphs.b)))
        f, g = lax.stop_gradient((f, g))
    return solution._replace(
        cost=solution.cost + cost,
        objective=solution.objective + objective,
        f=solution.f + f,
        g=solution.g + g,
    )


class _Descent(NamedTuple):
    plan: Array
    quadratic_gradient: Array
    f: Array
    g: Array
    error: Array
    steps: Array
    temperature: Array  # the present ε, divided by its target
    history: Array | None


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


def _solve(graphs: Graphs, given: tuple[Array, Any], options: Options) -> tuple[Solution, Array]:
    """The solution from a tolerance and a start, and how many saddles it has left."""
    (tol, init), search = given, functools.partial(_search, max_iters=options.max_iters)
    history = blank_history(tol, options.history, options.max_iters)
    end, escapes = chunked_on_cpu(search, graphs.initial_gradient, graphs, tol, init, history)
    return extended(
        _solution(graphs, end.plan, end.f, end.g, end.error, end.steps, tol), history=end.history
    ), escapes


def _search(
    initial_gradient: Array, graphs: Graphs, tol: Array, init: Any, history: Any, max_iters: int
) -> tuple[_Descent, Array]:
    """Descends, and escapes each saddle that it meets, until it reaches a minimum.

    If it met a saddle, it repeats this from the first one in other directions, and keeps the lowest minimum.
    """
    problem, factors = graphs.with_cost(initial_gradient), graphs.factors()
    epsilon, node_costs = problem.regularisation, graphs.node_costs
    # A match whose cost is negligible beside that of a⊗b cannot be improved, so it ends the search.
    product_plan = safe_divide(graphs.a[..., :, None] * graphs.b[..., None, :], problem.mass[..., None, None])
    negligible = 1e-3 * jnp.abs(problems.transport_cost(product_plan, initial_gradient + node_costs)) / 2

    def minus_hessian(direction: Array) -> Array:
        return -graphs.quadratic_gradient(direction, factors) / epsilon[..., None, None]

    def attempt(state: _Search) -> _Search:
        end = _descend(
            problem, graphs, factors, state.start, tol, jnp.where(state.running & ~state.tied, max_iters, 0)
        )
        terms = (initial_gradient + end.quadratic_gradient + node_costs) / 2
        cost = problems.transport_cost(end.plan, terms)
        objective = cost + epsilon * _relative_entropy(graphs, end.plan)
        stationary, first = state.running & (end.error <= tol) & (problem.mass > 0), state.escapes == 0
        margin = tol * epsilon * problem.mass
        better = state.running & jnp.isinf(state.lowest) | stationary & (objective < state.lowest - margin)
        saddle = select(first, end, state.saddle)

        # Either go on from this point if it is lower than the last saddle, or retry from the first saddle.
        onward = state.tied | stationary & (objective < state.previous - margin)
        retry = ~first & (state.tries < _TRIES) & ~(stationary & (jnp.abs(cost) <= negligible))
        again = state.running & ~onward & retry
        origin = select(again, saddle, end)
        noise = saddles.tie_breaker(graphs.a, graphs.b, state.escapes)
        eigenvalue, plan = saddles.escape(origin.plan, minus_hessian, noise, onward | again)
        unstable = (onward | again) & (eigenvalue > saddles.UNSTABLE)
        # Deterministic annealing (Rose 1998): just below the ε at which the saddle appears, only its steepest
        # directions are unstable. So the descent restarts from there.
        perturbed = _Descent(
            plan,
            where_needed(unstable, lambda: graphs.quadratic_gradient(plan, factors), end.quadratic_gradient),
            origin.f,
            origin.g,
            jnp.full_like(tol, jnp.inf),
            end.steps,
            jnp.maximum(eigenvalue / 2, 1),
            end.history,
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
            lowest=jnp.where(better & stationary, objective, state.lowest),
            previous=jnp.where(again | state.tied, jnp.inf, objective),
            escapes=state.escapes + unstable,
            tries=state.tries + again,
            tied=jnp.zeros_like(state.tied),
            running=~spent & (unstable | state.tied | onward & retry),
        )

    sweeps = jnp.where(problem.mass > 0, _SWEEPS_PER_STEP, 0).astype(jnp.int32)
    linear = problem if init is None else graphs.linearised(init)
    first = annealed(linear, jnp.maximum(3e-3, tol / 4), sweeps).solution
    zero, none = jnp.zeros_like(tol), 0 * sweeps
    error = jnp.where(problem.mass > 0, jnp.inf, zero)
    start = _Descent(
        first.plan,
        graphs.quadratic_gradient(first.plan, factors),
        first.f,
        first.g,
        error,
        none,
        zero + 1,
        history,
    )
    # Rounding alone can break a strong symmetry before the descent converges, so such a start is tested
    # first.
    tied = saddles.has_ties(jnp.where(problem.allowed, linear.cost, 0), graphs.a, graphs.b)
    search = _Search(start, start, start, zero + jnp.inf, zero + jnp.inf, none, none + 1, tied, none == 0)
    last = lax.while_loop(lambda state: state.running.any(), attempt, search)
    return last.best, last.escapes


def _descend(
    problem: Problem, graphs: Graphs, factors: tuple[Array, ...], start: _Descent, tol: Array, limit: Array
) -> _Descent:
    """Steps to a stationary point, or until ``limit``. ``problem``'s cost is the initial gradient.

    Each step solves the linearised problem by Sinkhorn, and moves the plan towards that solution.
    """
    sweeps = jnp.where(problem.mass > 0, _SWEEPS_PER_STEP, 0).astype(jnp.int32)

    def unfinished(state: _Descent) -> Array:
        return (state.error > tol) & (state.steps < limit)

    def step(state: _Descent) -> _Descent:
        active, epsilon = unfinished(state), state.temperature * problem.regularisation
        linearised = problem._replace(cost=problem.cost + state.quadratic_gradient, regularisation=epsilon)
        # While the plan still changes much, the linearised problem is solved only roughly.
        step_tol = jnp.clip(0.03 * state.error, tol / 4, jnp.maximum(3e-3, tol / 4))
        target = annealed(
            linearised, step_tol, jnp.where(active, sweeps, 0), Potentials(state.f, state.g)
        ).solution
        direction, quadratic_gradient = (
            target.plan - state.plan,
            graphs.quadratic_gradient(target.plan, factors),
        )
        own_error = problems.marginal_error(problem, *problems.marginals(state.plan))
        change = safe_divide(jnp.abs(direction).sum((-2, -1)), problem.mass) + own_error
        error = jnp.where(state.temperature > 1, jnp.inf, change)

        # Where the quadratic's curvature exceeds the entropy's, full steps would oscillate, so they are
        # damped.
        curvature = (direction * (quadratic_gradient - state.quadratic_gradient)).sum((-2, -1))
        entropy_curvature = 2 * epsilon * safe_divide(direction**2, target.plan + state.plan).sum((-2, -1))
        length = jnp.where(
            curvature > entropy_curvature / 2,
            safe_divide(entropy_curvature, entropy_curvature + curvature),
            1,
        )
        length = jnp.where((error > tol) & (state.steps + 1 < limit), length, 0)[..., None, None]
        plan, quadratic_gradient = (
            state.plan + length * direction,
            state.quadratic_gradient + length * (quadratic_gradient - state.quadratic_gradient),
        )
        temperature = jnp.maximum(_COOLING * state.temperature, 1)
        history = recorded(state.history, state.steps, state.steps + 1, change)
        moved = _Descent(
            plan, quadratic_gradient, target.f, target.g, error, state.steps + 1, temperature, history
        )
        return select(active, moved, state)

    return lax.while_loop(lambda state: unfinished(state).any(), step, start)


def _unrolled(graphs: Graphs, tol: Array, init: Any, options: Options) -> Solution:
    def step(plan: Array) -> Solution:
        cost, a, b, epsilon = graphs.linearised(plan)
        return sinkhorn(cost, a, b, epsilon=epsilon, tol=tol / 4, max_iters=_SWEEPS_PER_STEP)

    # Plain steps cannot escape a saddle. If there is one, they start from the minimum that ``_solve`` finds.
    solver = functools.partial(_solve, options=Options(_STEPS, "envelope"))
    minimum, escapes = natively_batched(solver, *lax.stop_gradient((graphs, (tol, init))))
    start = select(escapes > 0, minimum.plan, jnp.zeros_like(graphs.cost) if init is None else init)
    problem = graphs.with_cost(graphs.cost)

    def error(plan: Array, target: Array) -> Array:
        moved = safe_divide(jnp.abs(target - plan).sum((-2, -1)), problem.mass)
        return lax.stop_gradient(moved + problems.marginal_error(problem, *problems.marginals(plan)))

    plan, errors = lax.scan(
        lambda plan, _: (new := step(plan).plan, error(plan, new)), start, length=options.max_iters
    )
    target, steps = step(plan), jnp.full_like(minimum.iterations, options.max_iters)
    solution = _solution(graphs, plan, target.f, target.g, error(plan, target.plan), steps, tol)
    return extended(solution, history=jnp.moveaxis(errors, 0, -1) if options.history else None)


def _solution(
    graphs: Graphs, plan: Array, f: Array, g: Array, error: Array, steps: Array, tol: Array
) -> Solution:
    cost, mass = graphs.value(plan), graphs.a.sum(-1)
    objective = cost + graphs.regularisation * (_relative_entropy(graphs, plan) + mass * (mass - 1))
    return Solution(plan, cost, objective, f, g, error, steps, error <= tol)


def _relative_entropy(graphs: Graphs, plan: Array) -> Array:
    log_density = safe_log(plan) - outer_sum(safe_log(graphs.a), safe_log(graphs.b))
    return (plan * log_density).sum((-2, -1))

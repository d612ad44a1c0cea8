"""IPOT: unregularised optimal transport by inexact proximal steps (Xie et al. 2020).

``algorithm_1`` is the EOT paper's listing. By default ``ipot`` runs a faster method with adaptive steps,
which is in ``proximal/``.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.rules import Solver, differentiable, linear_rule
from jtemporal.ot.core import logarithms
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import safe_divide, select
from jtemporal.ot.core.logarithms import LogPlan
from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.core.problem import Fault, Gradient, Problem
from jtemporal.ot.core.results import blank_history, extended
from jtemporal.ot.frontend.batching import (
    chunked_if_cost_is_shared,
    chunked_on_cpu,
    natively_batched,
    simd_padder,
)
from jtemporal.ot.frontend.buckets import MATRIX_AXES, bucketed
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.pallas import algorithm_1 as algorithm_1_kernel
from jtemporal.ot.pallas import ipot as ipot_kernel
from jtemporal.ot.pallas.choice import Backend, Choice, chosen_backend, run_choice
from jtemporal.ot.proximal.certificate import Certificate, Criterion, Rounding, certify
from jtemporal.ot.proximal.residuals import marginal_residual
from jtemporal.ot.proximal.steps import adaptive_steps
from jtemporal.ot.solution import Solution

_STEPS_BETWEEN_CERTIFICATES = 10
_CHUNK_ENTRIES = 16_384  # small, since a chunk waits for its hardest problem, and those differ widely


def ipot(
    cost: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    beta: ArrayLike | None = None,
    inner_iters: int | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
    backend: Backend | None = None,
) -> Solution:
    """Minimises ⟨T, C⟩ by steps T ← argmin ⟨T', C⟩ + β KL(T' | T) (Xie et al. 2020).

    It stops once a duality gap proves ``cost`` within ``tol`` × (cost − mass × min C) of the optimum, or
    within ``tol`` × mass × the median of C − min C if that is less. With ``tol=0`` it is Algorithm 1 of
    Zhou et al. 2022, for ``max_iters`` steps.

    Args:
        cost: ``[..., n, m]``. ``+inf`` forbids a pair.
        a: ``[..., n]`` weights, uniform by default. A zero weight marks padding.
        b: ``[..., m]`` weights of the same total mass.
        beta: the inverse step size, in the cost's units. By default the solver picks its own steps.
        inner_iters: sweeps in each step. By default as many as the step needs, or 1 for a static ``tol=0``.
        tol: the relative duality gap, and marginal error, at which to stop.
        max_iters: the most steps to take if ``inner_iters`` is fixed, else the most sweeps. A Newton
            step counts as 20 sweeps.
        gradient: ``"implicit"`` and ``"envelope"`` agree here: ∂cost/∂C is the plan, ∂cost/∂a is f, and
            the plan is constant. ``"unrolled"`` runs and differentiates exactly ``max_iters`` steps.
        init: the potentials ``(f, g)`` of a similar problem, to start from at a small step.
        history: whether to record each sweep's marginal error. This and ``init`` need the solver's own steps.
        backend: ``"pallas"`` solves each small problem inside one GPU or TPU kernel, with no Newton steps.
            By default, an H100 or H200 tries that first on a cost of up to 128 a side.

    Raises:
        ValueError: for bad input. Where its values are traced, ``converged`` is false instead.
    """
    problems.check_options(tol, max_iters, gradient)
    exhaustive = gradient == "unrolled" or (not isinstance(tol, jax.core.Tracer) and not np.any(tol))
    if inner_iters is not None:
        problems.check_count("inner_iters", inner_iters)
    elif exhaustive:
        inner_iters = 1
    choice = chosen_backend(
        backend, gradient, (cost, a, b), beta is inner_iters is init is None and not history
    )
    options = _Options(
        beta is None, inner_iters, max_iters, exhaustive, gradient == "unrolled", choice, history
    )
    if (history or init is not None) and (beta is not None or inner_iters is not None or backend == "pallas"):
        raise ValueError(
            "init and history need IPOT's own steps: no beta, inner_iters, tol=0, unrolling or Pallas"
        )

    def solve(*problem: Array, start: Any = None) -> Solution:
        solution, fault = _ipot(*problem, 1.0 if beta is None else beta, tol, start, options)
        problems.raise_if_known(fault, "beta")
        return solution

    # Subtracting column offsets would change Algorithm 1's iterates. Row offsets do not.
    return solve_narrowed(solve, (cost, a, b), "rows" if exhaustive else "rows and columns", init=init)


def algorithm_1(problem: Problem, row_minima: Array, steps: int, inner_iters: int) -> LogPlan:
    """Algorithm 1 of Zhou et al. 2022, for T = ``steps`` and K = ``inner_iters``. Comments give its lines.

    It differs in three ways, none of which changes the plan for the paper's weights a = 1/n and b = 1/m. It
    works on logarithms, so that a small β cannot underflow. It subtracts ``row_minima`` from C, and starts
    from σ = 1, which both only rescale δ. Line 10, ⟨T, C⟩, is the ``cost`` that ``ipot`` returns.
    """
    log_A = logarithms.log_kernel(problem, row_minima)  # 2: A = exp(−C / β)

    @jax.checkpoint
    def outer_step(_t: int, iterate: LogPlan) -> LogPlan:
        log_T, _, log_sigma = iterate
        log_Q = log_T + log_A  # 4: Q = A ⊙ T
        update = logarithms.Updates.of(problem)

        @jax.checkpoint
        def inner_step(_k: int, scalings: tuple[Array, Array]) -> tuple[Array, Array]:
            log_delta, log_sigma = scalings
            log_delta = update.rows(log_Q, log_sigma)  # 6: δ = a / (Q σ)
            log_sigma = update.columns(log_Q, log_delta)  # 6: σ = b / (Qᵀ δ)
            return log_delta, log_sigma

        scalings = jnp.zeros_like(problem.a), log_sigma
        log_delta, log_sigma = lax.fori_loop(0, inner_iters, inner_step, scalings)  # 5: for k = 1, …, K
        log_T = update.plan(log_Q, log_delta)  # 8: T = diag(δ) Q diag(σ)
        return LogPlan(log_T, log_delta, log_sigma)

    start = _first_iterate(problem)  # 1: T = 1 1ᵀ
    return lax.fori_loop(0, steps, outer_step, start)  # 3: for t = 1, …, T


class _Options(NamedTuple):
    default_beta: bool  # whether the solver chooses β
    inner_iters: int | None
    max_iters: int
    exhaustive: bool  # whether to run exactly max_iters steps of Algorithm 1
    unrolled: bool
    backend: Choice
    history: bool


@bucketed(small_steps=True, **MATRIX_AXES, beta="", init=("n", "m"))
@chunked_if_cost_is_shared(static=1)
def _ipot(
    cost: Array, a: Array | None, b: Array | None, beta: Array, tol: Array, init: Any, options: _Options
) -> tuple[Solution, Array]:
    problem, fault = problems.build(cost, a, b, beta)
    problem = problem._replace(a=_as_given(problem.a, a), b=_as_given(problem.b, b))
    tol = jnp.zeros_like(problem.mass) + jnp.asarray(tol, problem.cost.dtype)
    solver: Solver = functools.partial(_solve, options=options)
    if not options.unrolled:
        solver = differentiable(functools.partial(natively_batched, solver), linear_rule)
    solution, cost_fault = solver(
        problem, (tol, init and problems.initial_potentials(init, problem.a, problem.b).g)
    )
    fault = jnp.maximum(fault, cost_fault)
    return problems.mark_faults(solution, fault), fault


def _as_given(balanced: Array, given: Array | None) -> Array:
    """The caller's weights, if balancing changed only their last bits.

    Between nearly equal histograms, even those bits change the optimum.
    """
    if given is None:
        return balanced
    given = given.astype(balanced.dtype)
    close = ((given == 0) | _about_one(given / balanced)).all(-1, keepdims=True)
    return balanced + lax.stop_gradient(jnp.where(close, given - balanced, 0))


def _about_one(x: Array) -> Array:
    return jnp.abs(x - 1) <= 8 * jnp.finfo(x.dtype).eps


def _solve(problem: Problem, given: tuple[Array, Any], options: _Options) -> tuple[Solution, Array]:
    def solve_chunk(cost: Array, rest: Problem, *given: Any) -> tuple[Solution, Array]:
        return _solve_chunk(rest._replace(cost=cost), *given, options=options)  # type: ignore[misc]

    if options.backend == "kernel first":
        return run_choice(
            options.backend, lambda name: _solve(problem, given, options._replace(backend=name))
        )
    if options.backend == "pallas" or options.exhaustive:
        return _solve_chunk(problem, *given, options)
    return chunked_on_cpu(
        solve_chunk, problem.cost, problem._replace(cost=given[0]), *given, entries=_CHUNK_ENTRIES
    )


def _solve_chunk(problem: Problem, tol: Array, init: Any, options: _Options) -> tuple[Solution, Array]:
    (n, m), padded = problem.cost.shape[-2:], simd_padder(problem.cost)
    problem = problem._replace(cost=padded(problem.cost, 2), a=padded(problem.a), b=padded(problem.b))
    # A mass that is 1 up to rounding is taken as 1, since dividing by it would round the weights again.
    mass = problem.mass + lax.stop_gradient(jnp.where(_about_one(problem.mass), 1 - problem.mass, 0))
    unit = problem._replace(
        a=safe_divide(problem.a, mass[..., None]), b=safe_divide(problem.b, mass[..., None])
    )
    f, g, fault = problems.row_and_column_minima(unit)
    criterion = Criterion.of(unit, f, g, tol, loops=options.backend == "xla")
    solvable = (fault == Fault.NONE) & (problem.mass > 0)
    limit = jnp.where(solvable, options.max_iters, 0).astype(jnp.int32)
    history = blank_history(tol, options.history, options.max_iters)
    if options.inner_iters is not None and options.default_beta:
        unit = unit._replace(regularisation=criterion.scale / 10)
    if options.backend == "pallas":
        certificate, iterations = _in_one_kernel(unit, criterion, options, limit)
    elif options.inner_iters is None and options.default_beta:
        start = init if init is None else padded(init)
        certificate, iterations, history = adaptive_steps(unit, criterion, 0 * tol, limit, start, history)
    elif options.inner_iters is None:
        # For a large β, a short step, one sweep is enough. With a small β, one sweep would make the plan
        # oscillate.
        short_step = problem.regularisation >= 0.2 * criterion.scale
        certificate, iterations = select(
            short_step,
            _fixed_steps(unit, criterion, 1, jnp.where(short_step, limit, 0)),
            adaptive_steps(unit, criterion, problem.regularisation, jnp.where(short_step, 0, limit))[:2],
        )
    elif options.exhaustive:
        end = algorithm_1(unit, lax.stop_gradient(criterion.f), options.max_iters, options.inner_iters)
        certificate, iterations = _certify_iterate(unit, criterion, end, round_plan=False), limit
    else:
        certificate, iterations = _fixed_steps(unit, criterion, options.inner_iters, limit)

    plan = jnp.where(solvable[..., None, None], certificate.plan * mass[..., None, None], 0)
    cost = problems.transport_cost(plan, problem.cost)
    error = lax.stop_gradient(jnp.where(solvable, certificate.error, 0))
    f, g = problems.centred(problem, certificate.f, certificate.g)
    plan, f, g = plan[..., :n, :m], f[..., :n], g[..., :m]
    solution = Solution(plan, cost, cost, f, g, error, iterations, certificate.proved | ~solvable)
    return extended(solution, history=history), fault


def _in_one_kernel(
    problem: Problem, criterion: Criterion, options: _Options, limit: Array
) -> tuple[Certificate, Array]:
    """A Pallas kernel's answer, with a proof that does not rely on the kernel; and the iterations spent."""
    if options.inner_iters is None:
        min_beta = problem.regularisation * (not options.default_beta)
        answer = ipot_kernel.solve(problem, criterion, min_beta, limit)
    else:
        answer = algorithm_1_kernel.solve(problem, criterion, options.inner_iters, limit)
    return certify(problem, criterion, answer.plan, answer.f, answer.g, None), answer.iterations.astype(
        limit.dtype
    )


def _first_iterate(problem: Problem) -> LogPlan:
    return LogPlan(jnp.zeros_like(problem.cost), jnp.zeros_like(problem.a), jnp.zeros_like(problem.b))


def _certify_iterate(
    problem: Problem, criterion: Criterion, iterate: LogPlan, round_plan: bool
) -> Certificate:
    """Tries to certify an iterate of Algorithm 1. As that converges, β log σ tends to an optimal g."""
    plan = jnp.exp(iterate.log_plan)
    f, g = Potential.of(criterion.f), Potential.of(problem.regularisation[..., None] * iterate.log_v)
    if not round_plan:
        return certify(problem, criterion, plan, f, g, None)
    rounding = Rounding(
        marginal_residual(problem, plan), criterion.allowed_gap(criterion.cost_above_min(problem, plan))
    )
    return certify(problem, criterion, plan, f, g, rounding)


class _Carry(NamedTuple):
    iterate: LogPlan
    certificate: Certificate
    steps: Array


def _fixed_steps(
    problem: Problem, criterion: Criterion, inner_iters: int, limit: Array
) -> tuple[Certificate, Array]:
    """Algorithm 1's steps, until a certificate succeeds or ``limit`` is reached; and the steps taken."""
    log_A = logarithms.log_kernel(problem, lax.stop_gradient(criterion.f))

    def unfinished(state: _Carry) -> Array:
        return ~state.certificate.proved & (state.steps < limit)

    def attempt(state: _Carry) -> _Carry:
        steps = jnp.where(unfinished(state), jnp.minimum(limit - state.steps, _STEPS_BETWEEN_CERTIFICATES), 0)

        def step(index: int, iterate: LogPlan) -> LogPlan:
            running = index < steps
            stepped, _ = logarithms.sweeps(problem, iterate.log_plan + log_A, iterate.log_v, inner_iters)
            return select(running, stepped, iterate)

        iterate = lax.fori_loop(0, _STEPS_BETWEEN_CERTIFICATES, step, state.iterate)
        certificate = select(
            steps > 0, _certify_iterate(problem, criterion, iterate, round_plan=True), state.certificate
        )
        return _Carry(iterate, certificate, state.steps + steps)

    start = _Carry(_first_iterate(problem), Certificate.empty(problem), jnp.zeros_like(limit))
    end = lax.while_loop(lambda state: unfinished(state).any(), attempt, start)
    # A traced tol may turn out to be zero, which asks for Algorithm 1's plan without rounding.
    plan = jnp.exp(end.iterate.log_plan)
    unrounded = end.certificate._replace(plan=plan, error=marginal_residual(problem, plan).error)
    return select(criterion.tol > 0, end.certificate, unrounded), end.steps

"""The optimum of a ``Transport``. Every derivative comes from its one residual and its one dual."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff import semidual
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.logarithms import masked_log, safe_log
from jtemporal.ot.core.problem import Options
from jtemporal.ot.core.results import blank_history
from jtemporal.ot.entropic import log_domain
from jtemporal.ot.entropic.log_domain import Found, Progress
from jtemporal.ot.entropic.marginals import Bounded, Penalised
from jtemporal.ot.entropic.transport import Sweep, Transport
from jtemporal.ot.geometry.plans import GibbsPlan


class Optimum(NamedTuple):
    """For a plan of mass 1. With ``gradient="envelope"``, only ``cost`` and ``value`` have derivatives."""

    problem: Transport
    reduced_g: Array
    sweep: Sweep
    cost: Array
    value: Array  # the dual's
    progress: Progress

    @property
    def s(self) -> Array:
        return self.sweep.s + self.problem.kernel.offsets[0]

    @property
    def g(self) -> Array:
        columns, offset = self.problem.columns, self.problem.kernel.offsets[1]
        return (
            columns.total(self.reduced_g, offset) if isinstance(columns, Bounded) else self.reduced_g + offset
        )

    @property
    def t(self) -> Array:
        """The columns' soft minima, −ε log(Kᵀ u)."""
        problem = self.problem
        logs = jnp.where(problem.real, self.sweep.log_columns - masked_log(problem.columns.reference), 0)
        return self.g - problem.epsilon * logs

    def plan(self, mass: Array, grid: tuple[int, ...]) -> GibbsPlan:
        return _plan(self.problem, self.reduced_g, self.sweep, mass, grid)


def _plan(problem: Transport, g: Array, sweep: Sweep, mass: Any = 1, grid: tuple[int, ...] = ()) -> GibbsPlan:
    rows = jnp.where(problem.rows.weights > 0, mass * sweep.rows, 0)
    logs = problem.log_u(sweep), problem.log_v(g)
    return GibbsPlan(problem.kernel, problem.epsilon, *logs, rows, mass * sweep.columns, grid)


Search = Callable[[Transport, Any, Progress, Array, Options], tuple[Found, Array]]


def in_log_domain(
    problem: Transport, init: Any, progress: Progress, tol: Array, options: Options
) -> tuple[Found, Array]:
    """What the loop finds, and the transport cost of that."""
    problem = problem._replace(kernel=problem.kernel.quick(tol))
    if options.symmetric:
        init = log_domain.symmetric_start(problem, tol)
    found = log_domain.search(problem, init, progress, tol, options.max_iters)
    return found, _transport_cost(found)


def _with_emptied_columns(found: Found) -> Sweep:
    """Measures again, in the log domain, each column that gets too little mass for the sweeps to see."""
    problem, g, sweep, _ = found
    if not isinstance(problem.columns, Penalised):
        return sweep
    emptied = problem.real & (sweep.columns < 100 * problem.kernel.unseen * problem.columns.weights)
    logs = where_needed(emptied, lambda: problem.log_v(g) + problem.column_log_sums(sweep), sweep.log_columns)
    return sweep._replace(log_columns=logs)


def _transport_cost(found: Found) -> Array:
    problem, g, sweep, _ = found
    costs = problem.kernel.transport_cost(problem.log_v(g), sweep.rows, sweep.columns, problem.epsilon)
    return jnp.where(problem.shares > 0, problem.shares * costs, 0).sum()


def solve(
    problem: Transport, init: Any, tol: Array, options: Options, search: Search = in_log_domain
) -> Optimum:
    """``init`` is a potential g to start from, offsets included, or None."""
    zero, tol = jnp.zeros_like(tol), lax.stop_gradient(tol)
    progress = Progress(zero.astype(jnp.int32), zero, blank_history(zero, options.history, options.max_iters))
    if options.gradient == "unrolled":
        found = problem, g, sweep, progress = log_domain.unrolled(problem, init, progress, options.max_iters)
        cost = semidual.differentiated_as(
            differentiable_cost(problem, g, held=False), _transport_cost(lax.stop_gradient(found))
        )
        return Optimum(problem, g, sweep, cost, problem.dual(g, sweep.s), progress)

    found, cost = search(lax.stop_gradient(problem), init, progress, tol, options)
    (end, g, _, progress), sweep = found, _with_emptied_columns(found)
    problem = problem._replace(kernel=problem.kernel.like(end.kernel))
    if isinstance(problem.columns, Bounded):
        held = end.columns.held(g, end.kernel.offsets[1], sweep.columns, end.epsilon)  # type: ignore[union-attr]
        problem = problem._replace(columns=problem.columns._replace(free=held.free, empty=held.empty))
    if options.gradient == "envelope":
        # With the plan constant, only the costs change ⟨T, C⟩, and they change the dual just as much.
        cost = semidual.as_optimal_value(dual_by_costs, problem, g, cost)
        return Optimum(lax.stop_gradient(problem), g, sweep, cost, _value(problem, g, sweep.s), progress)

    diagonal = end.shares[..., None] * jnp.where(end.real, sweep.columns, 0) / end.epsilon
    g = semidual.as_optimum(
        lambda given, g: given[0].residual(g), lambda given: given[1], (problem, diagonal), g
    )
    cost = semidual.with_derivatives_of(differentiable_cost, cost, problem, g)
    sweep = semidual.with_derivatives_of(Transport.sweep, sweep, problem, g)
    return Optimum(problem, g, sweep, cost, _value(problem, g, sweep.s), progress)


def dual_by_costs(problem: Transport, g: Array) -> Array:
    return lax.stop_gradient(problem)._replace(kernel=problem.kernel).dual(g)


@jax.custom_jvp
def _value(problem: Transport, g: Array, s: Array) -> Array:
    """The dual at its optimum. By the envelope theorem, its derivative needs no linear system."""
    return problem.dual(g, s)


@_value.defjvp
def _value_jvp(primals: tuple[Transport, Array, Array], tangents: Any) -> tuple[Array, Array]:
    (problem, g, s), (tangent, _, _) = primals, tangents

    def by_marginals(rows: Any, columns: Any) -> Array:
        # With v held fixed in place of g, the soft minima stay as they are, and this takes no pass.
        shift = safe_log(columns.reference) - safe_log(problem.columns.reference)
        return problem._replace(rows=rows, columns=columns).dual(g - problem.epsilon * shift, s)

    def by_kernel(kernel: Any, epsilon: Array) -> Array:
        return problem._replace(kernel=kernel, epsilon=epsilon).dual(g)

    _, first = jax.jvp(by_marginals, problem[1:3], tangent[1:3])
    if problem.kernel.plan is None:
        _, second = jax.jvp(by_kernel, problem[::3], tangent[::3])
    else:  # a stored plan is the derivative by the costs
        _, second = jax.jvp(lambda epsilon: by_kernel(problem.kernel, epsilon), problem[3:], tangent[3:])
        plan = _plan(problem, g, problem.sweep(g)).matrix(problem.kernel.plan)
        second += jnp.where(plan > 0, plan * tangent.kernel.cost, 0).sum()
    return _value(problem, g, s), first + second


def differentiable_cost(problem: Transport, g: Array, held: bool = True) -> Array:
    """⟨T, C⟩, for its derivatives. If the residual is ``held`` at zero, it is taken out.

    Its derivative is then only the linear system's error, which the potential would magnify by g / ε.
    """
    sweep, (p, q), shares = problem.sweep(g), problem.kernel.offsets, problem.shares
    means = jnp.where(
        problem.real.any(-1, keepdims=True), problem.kernel.mean_costs(problem.log_v(g), problem.epsilon), 0
    )
    rows = inner(sweep.rows, jnp.where(problem.rows.weights > 0, means + p, 0))
    residual = problem.residual(g, sweep) if held else 0
    columns = (shares[..., None] * sweep.columns - residual) * q - lax.stop_gradient(g) * residual
    return (shares * rows).sum() + columns.sum()

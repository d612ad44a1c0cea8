"""Solves a ``Transport`` on a matrix by the sweeps on a stored kernel, whatever its two marginals."""

import dataclasses
import functools
from typing import Any

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core.linalg import joint_sum, matvec, safe_divide, vecmat
from jtemporal.ot.core.logarithms import LOG_ZERO, masked_log, safe_log
from jtemporal.ot.core.potentials import finite_row_minima
from jtemporal.ot.core.problem import Options, Potentials, Problem, quick_transport_cost
from jtemporal.ot.entropic import annealing, initialisation
from jtemporal.ot.entropic.balanced import schedule_for
from jtemporal.ot.entropic.constraints import LOWEST_LOG_SCALING, SMALLEST_SUM
from jtemporal.ot.entropic.log_domain import Found, Progress
from jtemporal.ot.entropic.sweeps import residual
from jtemporal.ot.entropic.transport import Sweep, Transport
from jtemporal.ot.frontend.batching import natively_batched


def search(
    problem: Transport, init: Any, progress: Progress, tol: Array, options: Options
) -> tuple[Found, Array]:
    """The kernel that it gives has absorbed the potentials, and holds the plan."""
    kernel: Any = problem.kernel
    run = functools.partial(_annealed, max_iters=options.max_iters)
    plan, cost, offsets, *rest = natively_batched(
        run, problem._replace(kernel=kernel.cost), (init, progress.history, tol)
    )
    kernel = dataclasses.replace(kernel, offsets=offsets, plan=plan)
    return Found(problem._replace(kernel=kernel), *rest), cost


def _annealed(batch: Any, given: tuple[Any, ...], max_iters: int) -> tuple[Any, ...]:
    (cost, rows, columns, epsilon), (init, history, tol) = batch, given
    unit = Problem(cost, rows.weights, columns.weights, epsilon)
    limit = jnp.where((unit.mass > 0) & columns.weights.any(-1), max_iters, 0).astype(jnp.int32)
    schedule = schedule_for(epsilon, 0.9 * tol, limit, history)._replace(marginals=(rows, columns))
    if init is not None:
        g = init + epsilon[..., None] * (safe_log(columns.reference) - safe_log(unit.b))
        init = Potentials(finite_row_minima(jnp.where(unit.unpadded, cost - g[..., None, :], jnp.inf)), g)
    state, kernel = annealing.anneal(unit, *initialisation.start(unit, schedule, init), schedule)

    f, g, epsilon, v = state.f.plus(state.row_offset), state.g, state.epsilon[..., None], state.scaling.v
    row_constraint, column_constraint = schedule.constraints(unit, state)
    log_u = row_constraint.log_scaling(jnp.log(state.scaling.kernel_v + SMALLEST_SUM))  # type: ignore[union-attr]
    u = jnp.where(unit.a > 0, jnp.exp(log_u), 0)
    u_kernel = vecmat(u, kernel)
    # A column at the lowest scaling was clipped there. It gets no mass, in case its costs are huge.
    clipped = v <= 10 * jnp.exp(LOWEST_LOG_SCALING) * unit.b
    v = jnp.where(columns.exact[..., None], safe_divide(unit.b, u_kernel), jnp.where(clipped, 0, v))
    kernel_v = matvec(kernel, v)
    error = joint_sum(residual(row_constraint, u, kernel_v), residual(column_constraint, v, u_kernel))
    plan = annealing.plan_in_place(kernel, u, state.scaling._replace(v=v, kernel_v=kernel_v))

    log_v = jnp.where(v > 0, safe_log(v), 3 * LOWEST_LOG_SCALING)
    sweep = Sweep(
        jnp.where(unit.a > 0, f.low - epsilon * safe_log(kernel_v), 0),
        masked_log(u * kernel_v),
        jnp.where(unit.b > 0, log_v + jnp.log(u_kernel + 1e-37), LOG_ZERO),
    )
    rest = jnp.where(unit.b > 0, g.low + epsilon * (log_v - safe_log(columns.reference)), 0)
    progress = Progress(state.scaling.iterations, jnp.where(limit > 0, error, 0), state.scaling.history)
    return plan, quick_transport_cost(plan, cost), (f.high, g.high), rest, sweep, progress

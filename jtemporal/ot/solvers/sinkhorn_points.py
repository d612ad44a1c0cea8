"""Sinkhorn between point clouds too large for their cost matrix."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import Mesh
from jax.typing import ArrayLike

from jtemporal.ot.autodiff import semidual
from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner, matmul, safe_divide, select, vecmat
from jtemporal.ot.core.logdomain import masked_log, safe_log, xlogx
from jtemporal.ot.core.precision import Parts
from jtemporal.ot.core.problem import Gradient
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic.annealing import COOLING, initial_epsilon
from jtemporal.ot.entropic.potentials import Potential
from jtemporal.ot.entropic.sweeps import optimal_momentum, over_relaxed
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry import distances
from jtemporal.ot.geometry.blocks import Block, Blocks, Clouds, Scanned, rows_in_block
from jtemporal.ot.geometry.clouds import (
    BAD_POINT,
    CloudProblem,
    checked_clouds,
    default_potential,
    factored,
    spread,
)
from jtemporal.ot.geometry.costs import is_zero, split_directions, unit_length
from jtemporal.ot.pallas.launch import Backend, check_backend
from jtemporal.ot.pallas.points import row_sums

Metric = Literal["sqeuclidean", "cosine"]
_SWEEPS_BETWEEN_TUNINGS = 3


class CloudSolution(NamedTuple):
    """A ``Solution`` without its plan, which is a b exp((f + g − C) / ε).

    Attributes:
        history: ``[..., max_iters]``, if asked for: the error at each sweep's own ε, and NaN past the last.
    """

    cost: Array
    objective: Array
    f: Array
    g: Array
    error: Array
    iterations: Array
    converged: Array
    history: Array | None


class _Options(NamedTuple):
    metric: Metric
    max_iters: int
    gradient: Gradient
    history: bool
    block_size: int | None
    mesh: Mesh | None
    backend: Backend


def sinkhorn_points(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    metric: Metric = "sqeuclidean",
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
    block_size: int | None = None,
    mesh: Mesh | None = None,
    backend: Backend = "xla",
) -> CloudSolution:
    """Minimises ⟨T, C⟩ + ε KL(T | a⊗b) as ``sinkhorn`` does (Cuturi 2013), but never stores C or T.

    A sweep computes each block of rows once, and uses it for both the rows and the columns.

    Args:
        x: ``[..., n, d]`` points, with weights ``a``.
        y: ``[..., m, d]`` points, with weights ``b`` of the same mass.
        metric: the cost, as ``sqeuclidean_cost`` or ``cosine_cost`` gives it.
        history: whether to record each sweep's error.
        block_size: the rows in a block. By default a block has about two million entries.
        mesh: devices to share the rows among. Each holds all of y.
        backend: ``"pallas"`` sweeps with a fused GPU or TPU kernel, which stores not even a block.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    check_backend(backend, gradient)
    problems.check_count("block_size", 1 if block_size is None else block_size)
    if metric not in ("sqeuclidean", "cosine"):
        raise ValueError(f"metric must be 'sqeuclidean' or 'cosine', not {metric!r}")
    if epsilon is None:
        epsilon = defaults.sinkhorn_points(x, y, a, b, metric)["epsilon"]
    # The same mesh with automatic axes, so that the compiler chooses the sharding of all but the rows.
    automatic = None if mesh is None else Mesh(mesh.devices, mesh.axis_names)
    options = _Options(metric, max_iters, gradient, history, block_size, automatic, backend)
    start = None if init is None else problems.as_arrays(*init)
    split = split_directions if metric == "cosine" else precision.split
    weights = map(narrowed_weights, problems.as_arrays(a, b))
    solution, fault = _points(split(x), split(y), *weights, epsilon, tol, start, options)
    problems.raise_if_known(fault, "epsilon", BAD_POINT)
    return solution


@bucketed(x_parts="nd", y_parts="md", a=Uniform("n"), b=Uniform("m"), epsilon="", tol="", init=("n", "m"))
def _points(
    x_parts: Parts,
    y_parts: Parts,
    a: Array | None,
    b: Array | None,
    epsilon: Array,
    tol: Array,
    init: Any,
    options: _Options,
) -> tuple[CloudSolution, Array]:
    problem, fault = checked_clouds(x_parts, y_parts, a, b, epsilon)
    zero = jnp.zeros_like(problem.epsilon)
    initial_g = init and problems.initial_potentials(init, problem.a, problem.b).g
    solve = functools.partial(_cosine if options.metric == "cosine" else _sqeuclidean, options=options)
    solution = semidual.each_problem(solve, zero.shape, problem, zero + tol, initial_g)
    return problems.mark_faults(precision.unconverged_if_not_finite(solution), fault), fault


def _cosine(problem: CloudProblem, tol: Array, initial_g: Array | None, options: _Options) -> CloudSolution:
    """Twice the cosine cost is the squared distance between unit vectors, and 1 more for each zero vector."""
    x, y = unit_length(problem.x), unit_length(problem.y)
    doubled, offsets = CloudProblem(x, y, problem.a, problem.b, 2 * problem.epsilon), (is_zero(x), is_zero(y))
    found = _sqeuclidean(doubled, tol, None if initial_g is None else 2 * initial_g, options, offsets)
    return found._replace(cost=found.cost / 2, objective=found.objective / 2, f=found.f / 2, g=found.g / 2)


def _sqeuclidean(
    problem: CloudProblem,
    tol: Array,
    initial_g: Array | None,
    options: _Options,
    offsets: tuple[Array, Array] | None = None,
) -> CloudSolution:
    """Solves one problem, whose cost is ‖x − y‖² plus an offset for each row and each column."""
    mass, epsilon = problem.a.sum(), problem.epsilon
    a, b = safe_divide(problem.a, mass), safe_divide(problem.b, problem.b.sum())
    row_offset, column_offset = offsets or (jnp.zeros_like(a), jnp.zeros_like(b))
    clouds, p, q, cancels = factored(problem.x, problem.y, a, b, epsilon)
    direct = clouds.by_differences > 0
    blocks = Blocks(rows_in_block(options.block_size, len(b)), options.mesh)
    if initial_g is None:
        start = default_potential(lax.stop_gradient(clouds), blocks.rows * len(b))
    else:
        start = lax.stop_gradient(initial_g - column_offset - jnp.where(direct, 0, q))
    start = jnp.where(b > 0, start, 0)
    clouds = clouds._replace(base=jnp.where(direct, start, 0))
    start = jnp.where((b > 0) & ~direct, start - lax.stop_gradient(inner(b, start)), 0)

    def residual(clouds: Clouds, g: Array) -> Array:
        return _column_sums(blocks, clouds, g) - clouds.b

    def dual(clouds: Clouds, g: Array) -> Array:
        f = blocks.scan(clouds, g, lambda block: Scanned(per_row=block.f)).per_row
        return inner(clouds.a, f) + inner(clouds.b, g)

    def measures(block: Block) -> Scanned:
        held = lax.stop_gradient(block) if options.gradient == "envelope" else block
        costs = where_needed(
            cancels, lambda: distances.by_differences(block.points, problem.y), -block.products
        )
        columns, cost = _columns(held), inner(held.a / held.sums, (held.kernel * costs).sum(-1))
        return Scanned(per_row=(held.f, block.base), summed=(columns, cost))

    def regulariser(clouds: Clouds, g: Array) -> Array:
        """ε KL(T | a⊗b), for a plan whose columns are right."""
        negentropy = blocks.scan(clouds, g, lambda block: Scanned(summed=_negentropy(block))).summed
        return clouds.epsilon * (negentropy - inner(clouds.b, safe_log(clouds.b)))

    if options.gradient == "unrolled":
        g, errors = _unrolled(blocks, clouds, start, options.max_iters)
        iterations, history = jnp.int32(options.max_iters), errors if options.history else None
    else:
        last = _iterate(blocks, lax.stop_gradient(clouds), start, initial_g is None, tol, options)
        clouds, g = clouds._replace(base=last.base), last.g
        iterations, history = last.iterations, last.history
    if options.gradient == "implicit":
        g = semidual.as_optimum(residual, lambda clouds: clouds.b / clouds.epsilon, clouds, g)
    (f, row_base), (columns, cost) = blocks.scan(clouds, g, measures)
    value = inner(a, f) + inner(b, g)
    if options.gradient != "unrolled":
        value = semidual.as_optimal_value(dual, clouds, g, value)

    error = lax.stop_gradient(jnp.abs(columns - b).sum())
    row_shift = jnp.where(a > 0, jnp.where(direct, row_base, p) + row_offset, 0)
    column_shift = jnp.where(direct, clouds.base, q) + column_offset
    value += precision.accurate_inner(jnp.concatenate([a, b]), jnp.concatenate([row_shift, column_shift]))
    objective = mass * (value - epsilon * safe_log(mass)) + epsilon * mass * (mass - 1)
    f, g = problems.centred(problem, f + row_shift - epsilon * safe_log(mass), g + column_shift)
    if options.gradient == "envelope":
        f, g, a, mass = lax.stop_gradient((f, g, a, mass))
    cost += inner(a, jnp.where(cancels, 0, p) + row_offset)
    cost += inner(columns, jnp.where(cancels, 0, q) + column_offset)
    if options.gradient == "implicit":
        cost = semidual.as_value_less(regulariser, clouds, g, value, cost)
    return CloudSolution(mass * cost, objective, f, g, error, iterations, error <= tol, history)


def _columns(block: Block) -> Array:
    """A block's contribution to the plan's column sums."""
    return vecmat(block.a / block.sums, block.kernel)


def _negentropy(block: Block) -> Array:
    """Σ T log(T / a) over a block."""
    return inner(block.a, xlogx(block.kernel / block.sums[:, None]).sum(-1))


def _column_sums(blocks: Blocks, clouds: Clouds, g: Array) -> Array:
    return blocks.scan(clouds, g, lambda block: Scanned(summed=_columns(block))).summed


def _over_relaxation(step: Array, momentum: Array) -> Array:
    """``over_relaxed`` in the log domain: what to add to Sinkhorn's ``step``."""
    return jnp.log(over_relaxed(jnp.exp(-jnp.clip(step, -30, 30)), jnp.ones_like(step), momentum))


def _column_step(b: Array, columns: Array) -> Array:
    """Sinkhorn's update of log v: log(b / columns), kept finite where a column's sum has underflowed."""
    return safe_log(safe_divide(b, columns + 1e-30 * b + 1e-37))


class _Sweeps(NamedTuple):
    f: Array
    g: Array
    base: Array
    epsilon: Array
    momentum: Array
    error_at_tuning: Array  # the error when the momentum was last tuned
    stage_sweeps: Array  # sweeps at this ε
    done: Array
    iterations: Array
    history: Array | None


def _by_blocks(blocks: Blocks, clouds: Clouds, state: _Sweeps, momentum: Array) -> Scanned:
    """The new f, and the column sums for it without and with over-relaxation."""

    def update_rows(block: Block, last_f: Array) -> Scanned:
        overshoot = _over_relaxation((block.f - last_f) / state.epsilon, momentum)
        u = block.a / block.sums
        f = block.f + state.epsilon * overshoot
        return Scanned(f, matmul(jnp.stack([u, u * jnp.exp(overshoot)]), block.kernel))

    return blocks.scan(clouds, state.g, update_rows, state.f)


def _fused(blocks: Blocks, clouds: Clouds, state: _Sweeps, momentum: Array) -> Scanned:
    """``_by_blocks`` as two passes of a Pallas kernel, for a cost that is not by differences."""
    x, y, bias = clouds.x, clouds.y / state.epsilon, state.g / state.epsilon + masked_log(clouds.b)
    rows = row_sums(x, y, bias, clouds.b, blocks.mesh)
    log_sums = rows.top + jnp.log(rows.plain)
    overshoot = _over_relaxation(-log_sums - state.f / state.epsilon, momentum)
    columns = row_sums(y, x, masked_log(clouds.a) - log_sums, jnp.exp(overshoot), blocks.mesh)
    sums = jnp.exp(columns.top + bias) * jnp.stack([columns.plain, columns.weighted])
    return Scanned(state.epsilon * (overshoot - log_sums), sums)


def _iterate(blocks: Blocks, clouds: Clouds, g: Array, cold: bool, tol: Array, options: _Options) -> _Sweeps:
    """Over-relaxed sweeps in the log domain. From a ``cold`` start they use ε-scaling."""
    target, limit, direct = clouds.epsilon, options.max_iters, clouds.by_differences > 0

    def sweep(rows_and_sums: Callable[..., Scanned], tol: Array, limit: int, state: _Sweeps) -> _Sweeps:
        momentum = jnp.where(state.stage_sweeps > 0, state.momentum, 0)
        staged = clouds._replace(epsilon=state.epsilon, base=state.base)
        f, (exact, relaxed) = rows_and_sums(blocks, staged, state, momentum)
        error = jnp.abs(exact - clouds.b).sum()
        iterations, last = state.iterations + 1, state.epsilon <= target
        step = _column_step(clouds.b, relaxed)
        done = (last & (error <= 0.99 * tol)) | (iterations >= limit) | ~jnp.isfinite(error)
        g = jnp.where(done, state.g, state.g + state.epsilon * (step + _over_relaxation(step, momentum)))

        out_of_patience = iterations >= limit // 4 * 3
        # Mass left in the wrong one of two distant clusters would take later stages very many sweeps to move,
        # so the early stages of such a problem are solved precisely.
        early_tol = jnp.where(direct & (state.epsilon > 20 * target), 1e-5, 0.03)
        cooling = ~last & ~done & ((error <= jnp.maximum(0.5 * tol, early_tol)) | out_of_patience)
        absorbed = Potential.of(state.base).plus(g)
        base, g = select(direct & cooling, (absorbed.high, absorbed.low), (state.base, g))
        cooled = jnp.where(
            out_of_patience | (state.epsilon < 1.001 * COOLING * target), target, state.epsilon / COOLING
        )
        tuning = state.stage_sweeps % _SWEEPS_BETWEEN_TUNINGS == 1
        tuned = optimal_momentum(state.momentum, state.error_at_tuning, error, _SWEEPS_BETWEEN_TUNINGS)
        return _Sweeps(
            f=f,
            g=g,
            base=base,
            epsilon=jnp.where(cooling, cooled, state.epsilon),
            momentum=jnp.where(tuning, tuned, state.momentum),
            error_at_tuning=jnp.select([cooling, tuning], [jnp.inf, error], state.error_at_tuning),
            stage_sweeps=jnp.where(cooling, 0, state.stage_sweeps + 1),
            done=done,
            iterations=iterations,
            history=None if state.history is None else state.history.at[state.iterations].set(error),
        )

    zero, none = jnp.zeros_like(tol), jnp.zeros_like(tol, jnp.int32)
    epsilon = initial_epsilon(spread(clouds), target) if cold else target
    history = jnp.full(limit, jnp.nan, tol.dtype) if options.history else None
    first = _Sweeps(
        0 * clouds.a, g, clouds.base, epsilon, zero, zero + jnp.inf, none, clouds.a.sum() == 0, none, history
    )

    def run(start: _Sweeps, *settings: Any) -> _Sweeps:
        return lax.while_loop(lambda state: ~state.done, functools.partial(sweep, *settings), start)

    if options.backend == "pallas" and limit > 1:
        # The kernel's two passes round differently, so it stops at that noise. Plain sweeps then finish,
        # which usually takes one.
        noise = jnp.finfo(tol.dtype).eps * (16 + spread(clouds) / target)
        fused = run(first._replace(done=first.done | direct), _fused, jnp.maximum(tol, noise), limit - 1)
        first = fused._replace(done=first.done)
    return run(first, _by_blocks, tol, limit)


def _unrolled(blocks: Blocks, clouds: Clouds, g: Array, sweeps: int) -> tuple[Array, Array]:
    @jax.checkpoint
    def sweep(g: Array, _: None) -> tuple[Array, Array]:
        columns = _column_sums(blocks, clouds, g)
        return g + clouds.epsilon * _column_step(clouds.b, columns), jnp.abs(columns - clouds.b).sum()

    return lax.scan(sweep, g, length=sweeps)

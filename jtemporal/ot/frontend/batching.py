"""Running a batch of problems: under ``vmap``, in chunks, and padded for vector instructions."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Result = TypeVar("Result")

# A chunk is large enough to hide the cost of starting an operation, and small enough to stay in cache.
CHUNK_ENTRIES = 65_536
_CHUNK_PROBLEMS = 32
_SHARED_COST_ENTRIES = 2**20  # the most entries in the copies of a shared cost that exist at once


def natively_batched(solve: Callable[[Any, Any], Result], problem: Any, tol: Any) -> Result:
    """``solve(problem, tol)``, to which ``vmap`` adds a batch axis. Plain ``vmap`` would run every branch."""
    run = jax.custom_batching.custom_vmap(lambda problem, tol: solve(problem, tol))

    @run.def_vmap
    def as_batch_axis(size: int, batched: Any, *arguments: Any) -> tuple[Result, Any]:
        def with_axis(has_axis: bool, x: Array) -> Array:
            return x if has_axis else jnp.broadcast_to(x, (size, *x.shape))

        result = natively_batched(solve, *jax.tree.map(with_axis, tuple(batched), arguments))
        return result, jax.tree.map(lambda _: True, result)

    return run(problem, tol)


def shares_cost(cost: Array, batch: tuple[int, ...]) -> bool:
    """Whether one cost matrix serves a batch of several problems."""
    return math.prod(cost.shape[:-2]) == 1 and math.prod(batch) > 1


def chunk_size(cost: Array, count: int, entries: int = _SHARED_COST_ENTRIES) -> int:
    """How many of ``count`` problems to take at once, so that their matrices fit into ``entries``."""
    return max(1, min(count, entries // math.prod(cost.shape[-2:])))


def map_in_chunks(function: Callable[..., Result], max_size: int, *arguments: Any) -> Result:
    """Applies ``function`` along the first axis of ``arguments``, in equal chunks of at most ``max_size``."""
    count = len(jax.tree.leaves(arguments)[0])
    chunks = -(-count // max_size)
    if chunks == 1:
        return function(*arguments)
    size = -(-count // chunks)

    def stacked(x: Array) -> Array:
        # The last chunk is filled up with problems from the first.
        return jnp.concatenate([x, x[: chunks * size - count]]).reshape(chunks, size, *x.shape[1:])

    results = lax.map(lambda chunk: function(*chunk), jax.tree.map(stacked, arguments))
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[:count], results)


def chunk_shared_cost(
    solve: Callable[..., Result], cost: Array, a: Array | None, b: Array | None, *settings: Any
) -> Result:
    """``solve(cost, a, b, *settings)``, in chunks if many problems share the cost.

    The cost is then never copied for the whole batch. Only the plans take a matrix for each problem, and the
    compiler drops them if they are not used. A setting is None, a scalar, or one value for each problem.
    """
    given = (a, b, *jax.tree.map(lambda setting: jnp.asarray(setting)[..., None], settings))
    try:
        batch = jnp.broadcast_shapes(cost.shape[:-2], *(x.shape[:-1] for x in jax.tree.leaves(given)))
    except ValueError:
        batch = ()  # ``solve`` will raise the error, with a better message
    count = math.prod(batch)
    valid = cost.ndim >= 2 and cost.size > 0 and all(x.ndim for x in jax.tree.leaves(given))
    if not (valid and shares_cost(cost, batch) and count > chunk_size(cost, count)):
        return solve(cost, a, b, *settings)

    def solve_chunk(a: Array | None, b: Array | None, *settings: Array) -> Result:
        return solve(
            cost.reshape(cost.shape[-2:]), a, b, *jax.tree.map(lambda setting: setting[:, 0], settings)
        )

    flat = jax.tree.map(lambda x: jnp.broadcast_to(x, (*batch, x.shape[-1])).reshape(count, -1), given)
    results = map_in_chunks(solve_chunk, chunk_size(cost, count), *flat)
    return jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), results)


def chunked_if_cost_is_shared(static: int) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """``chunk_shared_cost`` as a decorator. The solver's last ``static`` arguments are passed unchanged.

    The one before those is the potentials to start from, or None. With potentials, the batch is not chunked.
    """

    def decorate(solve: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(solve)
        def call(*arguments: Any) -> Result:
            if arguments[-static - 1] is not None:
                return solve(*arguments)
            return chunk_shared_cost(lambda *chunk: solve(*chunk, *arguments[-static:]), *arguments[:-static])

        return call

    return decorate


def simd_padder(matrices: Array) -> Callable[..., Array]:
    """A function that pads a small problem's axes to multiples of 8, which nearly halves a sweep's time."""
    multiple = 8 if math.prod(matrices.shape[-2:]) <= CHUNK_ENTRIES else 1

    def aligned(x: Array, axes: int = 1) -> Array:
        return jnp.pad(x, [(0, 0)] * (x.ndim - axes) + [(0, -size % multiple) for size in x.shape[-axes:]])

    return aligned


def chunked_on_cpu(
    iterate: Callable[..., Result], matrices: Array, *rest: Any, entries: int = CHUNK_ENTRIES
) -> Result:
    """``iterate(matrices, *rest)``. On a CPU it runs in chunks, and each stops as soon as it has converged.

    Chunks would leave an accelerator mostly idle, so there the whole batch runs at once.
    """
    size = max(1, min(_CHUNK_PROBLEMS, entries // math.prod(matrices.shape[-2:])))
    if math.prod(matrices.shape[:-2]) <= size:
        return iterate(matrices, *rest)
    return lax.platform_dependent(
        matrices, *rest, cpu=functools.partial(_in_chunks, iterate, size), default=iterate
    )


def _in_chunks(iterate: Callable[..., Result], size: int, *arguments: Any) -> Result:
    batch = arguments[0].shape[:-2]
    count = math.prod(batch)
    arguments = jax.tree.map(lambda x: x.reshape(count, *x.shape[len(batch) :]), arguments)
    # The last chunk overlaps the one before, which spares padding the batch.
    starts = np.minimum(np.arange(0, count, size), count - size)

    def run_chunk(start: Array) -> Result:
        return iterate(
            *jax.tree.map(
                lambda x: lax.dynamic_slice_in_dim(x, start, size, allow_negative_indices=False), arguments
            )
        )

    def joined(chunks: Array) -> Array:
        rows = chunks.reshape(-1, *chunks.shape[2:])
        return jnp.concatenate([rows[: starts[-1]], rows[-size:]]).reshape(*batch, *rows.shape[1:])

    return jax.tree.map(joined, lax.map(run_chunk, starts.astype(np.int32)))

"""Casting float64 or integer costs to the solver's narrower type.

A constant added to a row or a column of C changes no balanced plan, but a large one would use up the digits
of a float32. So large offsets are subtracted before the cast, and added back to the solution.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, safe_divide
from jtemporal.ot.core.precision import minus
from jtemporal.ot.core.problem import as_arrays, given_or_uniform, marginals, working_type
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.buckets import Uniform, bucketed, solution_axes
from jtemporal.ot.solution import Solution

# The offsets that leave a solver's plan as it is.
Invariance = Literal["rows and columns", "rows", "constant", "none"]
_MAX_OFFSET_RATIO = 256  # an offset below this multiple of the costs' spread leaves them five digits
_ADVICE = "or turn on jax_enable_x64 and pass float64"


class Narrowed(NamedTuple):
    """C = cost + rows ⊕ columns, to within ``cast_error``. The last three are None after a plain cast."""

    cost: Any
    rows: Any = None
    columns: Any = None
    cast_error: Any = None


def solve_narrowed(
    solve: Callable[..., Solution],
    problem: tuple[Any, Any, Any],
    invariance: Invariance = "rows and columns",
    *,
    cost_factor: Any = 1.0,
    epsilon: Any = None,
    dtype: np.dtype | None = None,
    init: Any = None,
) -> Solution:
    """``solve(*problem)`` on the narrowed cost, with the offsets added back.

    Args:
        cost_factor: the factor on ⟨T, C⟩ in the objective.
        epsilon: given by a solver whose plan depends on some offsets, so that they must stay in the cost. The
            rounding error of the costs in use must then be far below it.
        init: potentials to pass on as ``start``. Where offsets are subtracted, they are too coarse for that.
    """
    cost, a, b = as_arrays(*problem)
    narrow, rows, columns, cast_error = narrowed(cost, a, b, invariance, dtype)
    a, b = (w if dtype == np.float64 else narrowed_weights(w) for w in (a, b))
    if rows is None:
        return solve(narrow, a, b) if init is None else solve(narrow, a, b, start=as_arrays(*init))
    solution = solve(narrow, a, b)
    kind = solution.plan.dtype
    rows, columns, cast_error = (np.asarray(x, kind) for x in (rows, columns, cast_error))
    shifted, rounding = _with_offsets(
        solution, a, b, rows, columns, cast_error, cost_factor, invariance.startswith("rows")
    )
    solution = solution._replace(**shifted._asdict())
    if epsilon is None:
        return solution
    precise = ~(rounding > 1e-3 * epsilon)
    if host.is_readable(precise) and not precise.all():
        raise ValueError(
            f"the costs in use are too large for float32 to resolve epsilon; shift them, {_ADVICE}"
        )
    return solution._replace(converged=solution.converged & precise)


@bucketed(
    solution=solution_axes("nm"),
    a=Uniform("n"),
    b=Uniform("m"),
    rows="n",
    columns="m",
    cast_error="nm",
    cost_factor="",
)
def _with_offsets(
    solution: Solution,
    a: Any,
    b: Any,
    rows: Array,
    columns: Array,
    cast_error: Array,
    cost_factor: Array,
    balanced: bool,
) -> tuple[Solution, Array]:
    """The solution for the original costs, and the mean rounding error of the costs that its plan uses."""
    (row_sums, column_sums), cost_factor = (
        marginals(solution.plan),
        jnp.asarray(cost_factor, rows.dtype)[..., None],
    )
    a, b = (given_or_uniform("a weight", w, x.shape[-1], x.dtype) for w, x in ((a, rows), (b, columns)))
    rows, columns = jnp.where(a > 0, cost_factor * rows, 0), jnp.where(b > 0, cost_factor * columns, 0)
    primal, mass, shift = (
        inner(row_sums, rows) + inner(column_sums, columns),
        row_sums.sum(-1),
        0 * cost_factor,
    )
    if balanced:  # the derivative comes from the dual, which is right even if the plan is constant
        dual = inner(a, rows) + inner(b, columns)
        primal = lax.stop_gradient(primal) + (dual - lax.stop_gradient(dual))
        shift = safe_divide(inner(a, rows) - inner(b, columns), 2 * mass)[..., None]
    solution = solution._replace(
        cost=solution.cost + primal,
        objective=solution.objective + primal,
        f=solution.f + jnp.where(a > 0, rows - shift, 0),
        g=solution.g + jnp.where(b > 0, columns + shift, 0),
    )
    return solution, safe_divide((solution.plan * cast_error).sum((-2, -1)), mass)


def narrowed_weights(weights: Any) -> Any:
    """Makes 64-bit weights safe: JAX would overflow large counts, and round tiny weights to padding."""
    if not isinstance(weights, np.ndarray) or jax.dtypes.canonicalize_dtype(weights.dtype) == weights.dtype:
        return weights
    if weights.ndim and weights.size and ((largest := weights.max(-1)) < 1e-30).any(where=largest > 0):
        raise ValueError(f"the weights are outside the range of float32; scale them, {_ADVICE}")
    return weights.astype(np.float32) if weights.dtype.kind in "iu" else weights


def narrowed(cost: Any, a: Any, b: Any, invariance: Invariance, dtype: np.dtype | None = None) -> Narrowed:
    """``cost`` as ``dtype``, by default the working type. Bad input is left for the solver to refuse."""
    if not host.is_readable(cost) or cost.dtype.kind not in "iuf" or cost.ndim < 2 or not cost.size:
        return Narrowed(cost)
    dtype = np.dtype(dtype or working_type(cost, a, b))
    if cost.dtype.itemsize < dtype.itemsize + (cost.dtype.kind == "f"):
        return Narrowed(cost)
    cost, a, b, _ = host.with_weights(np.asarray(cost), a, b)
    with np.errstate(all="ignore"):
        plain, real = cost.astype(dtype), _unpadded(cost, a, b)
        if _offsets_are_small(plain if real is None or real.all() else np.where(real, plain, np.inf)):
            return Narrowed(plain)
        wide = minus(cost) if real is None else np.where(real, minus(cost), np.inf)
        if ((minus(cost, plain) == 0) | ~np.isfinite(wide)).all():
            return Narrowed(plain)
        return _without_offsets(cost, wide, invariance, real is not None, dtype)


def _unpadded(cost: np.ndarray, a: Any, b: Any) -> np.ndarray | None:
    """The entries of ``cost`` that some problem uses; None if the weights are traced."""
    if not host.is_readable(a, b):
        return None

    def used(weights: Any) -> np.ndarray:
        real: Any = np.asarray(weights) > 0
        real = real.any(tuple(range(real.ndim + 1 - cost.ndim))) if real.ndim >= cost.ndim else real
        shared = tuple(axis for axis in range(-real.ndim, -1) if cost.shape[axis - 1] == 1)
        return real.any(shared, keepdims=True) if shared else real

    rows, columns = used(a), used(b)
    return (
        np.ones((1, 1), bool) if rows.all() and columns.all() else rows[..., :, None] & columns[..., None, :]
    )


def _offsets_are_small(cost: np.ndarray) -> bool:
    """Whether C's row and column minima are small beside its spread, so that a plain cast is enough.

    The spread is the lower quartile of a sample of C[i, j] − C[i, l] − C[k, j] + C[k, l], where offsets
    cancel.
    """
    n, m = cost.shape[-2:]
    sample = cost[..., :: n // 8 + 1, :: m // 8 + 1]
    sample = sample[..., 1:, :] - sample[..., :-1, :]
    differences = np.abs(sample[..., 1:] - sample[..., :-1]).reshape(*cost.shape[:-2], -1)
    if not differences.size:
        return False
    spread = np.sort(differences)[..., differences.shape[-1] // 4]
    minima = np.abs(np.concatenate([cost.min(-1), cost.min(-2)], -1))
    offset = minima.max(-1, initial=0, where=minima < np.inf)
    return bool(((offset < _MAX_OFFSET_RATIO * spread) & (spread > 1e-30) & (spread < 1e30)).all())


def _without_offsets(
    cost: np.ndarray, wide: np.ndarray, invariance: Invariance, padding_known: bool, dtype: np.dtype
) -> Narrowed:
    """``wide`` is ``cost`` as floats, with infinity on padding."""

    def less(*offsets: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(wide), minus(cost, *offsets), wide)

    def lowest(values: np.ndarray, axis: Any) -> np.ndarray:
        finite = np.isfinite(values)
        low = values.min(axis, keepdims=True, initial=np.inf, where=finite)
        if not padding_known:  # the minimum may be padding, so use it only if all entries are near it
            high = values.max(axis, keepdims=True, initial=-np.inf, where=finite)
            low = np.where(high - low < np.abs(low), low, 0)
        return np.where(np.isfinite(low), low, 0)

    rows, columns = np.zeros_like(wide[..., :1]), np.zeros_like(wide[..., :1, :])
    if invariance == "constant":
        rows, columns = (side + lowest(wide, (-2, -1)) / 2 for side in (rows, columns))
    elif invariance != "none":
        rows = lowest(wide, -1)
        columns = columns if invariance == "rows" else lowest(less(rows), -2)
    reduced, limits = less(rows, columns), np.finfo(dtype)
    largest = np.abs(wide).max((-2, -1), initial=0, where=np.isfinite(wide))
    if ((largest > 0) & (largest < 1e8 * limits.tiny)).any() or max(
        abs(rows).max(), abs(columns).max()
    ) > limits.max:
        raise ValueError(f"the costs are outside the range of {dtype}; scale them, {_ADVICE}")
    narrow = reduced.astype(dtype)
    return Narrowed(
        narrow, rows[..., 0], columns[..., 0, :], np.where(np.isfinite(narrow), abs(reduced - narrow), 0)
    )

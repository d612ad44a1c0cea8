"""Transport on a line, where the optimal plan matches equal quantiles (Peyré and Cuturi 2019, §2.6)."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import safe_divide
from jtemporal.ot.core.powers import absolute_power
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.callback import fill_on_host

_FEW_POINTS = 1024  # up to here in a whole batch, XLA's sort takes less time than a call to the host
# Rounded weights leave slivers of mass between groups of points that should balance, and at a high power a
# sliver across a wide gap would decide the distance. So an entry is dropped if it is below this many
# roundings of the mass, and below this share of both of its points' weights.
_ROUNDING, _SLIVER = 2, 0.01


class Staircase(NamedTuple):
    """The plan's n + m − 1 entries, in order. From each to the next, either the row or the column changes."""

    rows: Array
    columns: Array
    masses: Array


def checked_weights(x: Array, y: Array, a: Array | None, b: Array | None) -> tuple[Array, Array, Array]:
    """Weights of equal mass for the points ``[..., n, d]`` and ``[..., m, d]``, and each problem's ``Fault``.

    A point that is not finite is ``Fault.SETTING``, unless it is padding.
    """
    dtype, tolerance = problems.working_type(x, y, a, b), problems.mass_tolerance(a, b)
    for name, weights, side, points in (("a", a, "x", x), ("b", b, "y", y)):
        if not points.shape[-2]:
            raise ValueError(f"{side} must hold at least one point")
        if weights is not None and weights.shape[-1:] != points.shape[-2:-1]:
            raise ValueError(f"{name} must have a weight for each point of {side}, not shape {weights.shape}")
    a, b = (problems.given_or_uniform("", w, points.shape[-2], dtype) for w, points in ((a, x), (b, y)))
    zero = problems.batch_zeros(dtype, x[..., 0, 0], y[..., 0, 0], a[..., 0], b[..., 0])
    a, b, _, weight_fault = problems.validated(a, b, jnp.ones((), dtype))
    a, b, mass_fault = problems.balanced(a, b, tolerance)
    bad_x, bad_y = (((w > 0) & ~jnp.isfinite(points).all(-1)).any(-1) for w, points in ((a, x), (b, y)))
    fault = jnp.where(bad_x | bad_y, Fault.SETTING, jnp.maximum(weight_fault, mass_fault))
    return a, b, (fault + zero).astype(jnp.int32)


def distance(x: Array, y: Array, a: Array, b: Array, p: float) -> Array:
    """Wₚᵖ between finite points ``[..., n]`` and ``[..., m]``, whose weights have equal mass; or W∞."""
    x, y = _with_padding_last(x, a), _with_padding_last(y, b)
    rows, columns, masses = _staircase(*lax.stop_gradient((x, y, a, b)))
    gaps = _taken(x, rows) - _taken(y, columns)
    if p > 2:
        lighter, rounding = jnp.minimum(_taken(a, rows), _taken(b, columns)), jnp.finfo(a.dtype).eps
        sliver = masses < jnp.minimum(_ROUNDING * rounding * a.sum(-1, keepdims=True), _SLIVER * lighter)
        masses = jnp.where(sliver, 0, masses)
    if p == math.inf:
        return jnp.where(masses > 0, absolute_power(gaps, 1), 0).max(-1)
    following = _following_the_weights(masses, a, b, rows, columns)
    if p <= 2:
        return (following * absolute_power(gaps, p)).sum(-1)
    # A gap's power may overflow though little or no mass crosses it, so the mass goes inside the power. The
    # second term is zero, and carries the derivatives by the weights.
    longest = (float(jnp.finfo(gaps.dtype).max) / (4 * p)) ** (1 / p) * (1 - 1e-6)
    by_weights = (following - masses) * absolute_power(jnp.clip(gaps, -longest, longest), p)
    return (absolute_power(jnp.where(masses > 0, masses ** (1 / p), 0) * gaps, p) + by_weights).sum(-1)


def _with_padding_last(points: Array, weights: Array) -> Array:
    """Padding is put on the last real point, where it changes no potential."""
    last = lax.stop_gradient(jnp.where(weights > 0, points, -jnp.inf)).max(-1, keepdims=True)
    return jnp.where(weights > 0, points, jnp.where(last > -jnp.inf, last, 0))


def _taken(values: Array, index: Array) -> Array:
    values = jnp.broadcast_to(values, (*index.shape[:-1], values.shape[-1]))
    return jnp.take_along_axis(values, index, -1, mode="promise_in_bounds", wrap_negative_indices=False)


def _staircase(x: Array, y: Array, a: Array, b: Array) -> Staircase:
    batch = jnp.broadcast_shapes(*(values.shape[:-1] for values in (x, y, a, b)))
    if math.prod(batch) * (x.shape[-1] + y.shape[-1]) <= _FEW_POINTS:
        return staircase_in_xla(x, y, a, b)
    return lax.platform_dependent(x, y, a, b, cpu=staircase_on_host, default=staircase_in_xla)


def staircase_on_host(x: Array, y: Array, a: Array, b: Array) -> Staircase:
    """On a CPU, NumPy sorts many times faster than XLA."""
    from jtemporal.ot.simplex.north_west import fill_plan

    entries = (x.shape[-1] + y.shape[-1] - 1,)
    results = tuple(jax.ShapeDtypeStruct(entries, dtype) for dtype in (np.int32, np.int32, a.dtype))
    return Staircase(*fill_on_host(fill_plan, results, *((values, 1) for values in (x, y, a, b))))


def staircase_in_xla(x: Array, y: Array, a: Array, b: Array) -> Staircase:
    batch, n = jnp.broadcast_shapes(*(values.shape[:-1] for values in (x, y, a, b))), x.shape[-1]
    x_order, y_order = (jnp.broadcast_to(jnp.argsort(z), (*batch, z.shape[-1])) for z in (x, y))
    # Counted in whole units, the cumulative weights are exact, and so are their differences.
    whole = jnp.dtype(f"int{8 * a.dtype.itemsize}")
    units, mass = 2.0 ** (8 * a.dtype.itemsize - 2), a.sum(-1, keepdims=True)
    x_weights, y_weights = _taken(a, x_order), _taken(b, y_order)
    x_levels, y_levels = (_levels(safe_divide(w, mass) * units, whole) for w in (x_weights, y_weights))
    # The heaviest point makes up for the totals' rounding, so that a light one at the end keeps its mass.
    total, past_heaviest = x_levels[..., -1:], jnp.arange(y.shape[-1]) >= y_weights.argmax(-1, keepdims=True)
    y_levels += jnp.where(past_heaviest, total - y_levels[..., -1:], 0)
    levels = jnp.concatenate([x_levels[..., :-1], y_levels[..., :-1]], -1)
    levels, source = lax.sort_key_val(levels, lax.broadcasted_iota(np.int32, levels.shape, len(batch)))
    first = [(0, 0)] * len(batch) + [(1, 0)]
    i = jnp.pad(jnp.cumsum(source < n - 1, -1, np.int32), first)
    j = jnp.arange(i.shape[-1], dtype=np.int32) - i
    masses = jnp.diff(jnp.concatenate([jnp.pad(levels, first), total], -1)).astype(a.dtype) / units * mass
    rows, columns = _taken(x_order, i).astype(np.int32), _taken(y_order, j).astype(np.int32)
    # A point with one partner sends it all of its weight, even if that is less than a unit.
    supply, demand = _taken(a, rows), _taken(b, columns)
    lighter_is_alone = jnp.where(supply < demand, _is_alone(i), _is_alone(j))
    masses = jnp.where(lighter_is_alone, jnp.minimum(supply, demand), masses)
    # Under shard_map, these zeros make the plan vary over the devices as the host's does.
    zero = problems.batch_zeros(rows.dtype, *(values[..., 0] for values in (x, y, a, b)))[..., None]
    return Staircase(rows + zero, columns + zero, masses + zero)


def _is_alone(index: Array) -> Array:
    """Whether each entry of a rising sequence differs from both of its neighbours."""
    return (jnp.diff(index, prepend=-1) != 0) & (jnp.diff(index, append=-1) != 0)


def _levels(counts: Array, whole: np.dtype) -> Array:
    """The cumulative sums, rounded. The fractions are added up apart, so their rounding does not build up."""
    floors = jnp.floor(counts)
    return jnp.cumsum(floors.astype(whole), -1) + jnp.round(jnp.cumsum(counts - floors, -1)).astype(whole)


@jax.custom_jvp
def _following_the_weights(masses: Array, a: Array, b: Array, rows: Array, columns: Array) -> Array:
    """``masses``, with its derivative: on a fixed staircase it is linear in the weights."""
    return masses


def _following_the_weights_jvp(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Any]:
    (masses, _, _, rows, columns), (_, da, db, _, _) = primals, tangents
    ends_row = jnp.diff(rows, append=-1) != 0
    levels = jnp.zeros_like(masses)  # each entry ends where its row or its column does
    for tangent, index, ends in ((da, rows, ends_row), (db, columns, ~ends_row)):
        if not isinstance(tangent, jax.custom_derivatives.SymbolicZero):
            levels += jnp.where(ends, jnp.cumsum(jnp.where(ends, _taken(tangent, index), 0), -1), 0)
    return _following_the_weights(*primals), jnp.diff(levels, prepend=0)


_following_the_weights.defjvp(_following_the_weights_jvp, symbolic_zeros=True)


def near_zero(x: Any, y: Any, a: Any, b: Any, features: int) -> tuple[Any, Any, Any]:
    """Moves 64-bit NumPy points that are all far from zero towards it, so that rounding keeps their gaps.

    Returns them, and what was subtracted. ``features`` is the number of axes after that of the points.
    """
    wide = [precision.is_narrowed(z) or (isinstance(z, np.ndarray) and z.dtype.kind in "iu") for z in (x, y)]
    # JAX would cut a large integer down to its last 32 bits.
    floats = [precision.minus(z) if is_wide else z for z, is_wide in zip((x, y), wide, strict=True)]
    if not (all(wide) and x.size and y.size):
        return floats[0], floats[1], 0.0
    known = host.is_readable(a, b)
    try:
        real = [
            np.asarray(w)[(..., *[None] * features)] > 0 if known and w is not None else True for w in (a, b)
        ]
        low, high = (
            pick(
                *(
                    pick.reduce(np.where(r, z, unused), -1 - features, keepdims=True)
                    for z, r in zip(floats, real, strict=True)
                )
            )
            for pick, unused in ((np.fmin, np.inf), (np.fmax, -np.inf))
        )
    except (ValueError, IndexError):  # wrong shapes, which the solver will name
        return floats[0], floats[1], 0.0
    origin = np.nan_to_num(np.clip(0, low, high), posinf=0, neginf=0)
    return precision.minus(x, origin), precision.minus(y, origin), origin

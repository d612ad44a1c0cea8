"""The exact Wasserstein distance between points on a line."""

import math

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.core import line
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.powers import checked_order
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.narrowing import narrowed_weights


def wasserstein_1d(
    x: ArrayLike, y: ArrayLike, a: ArrayLike | None = None, b: ArrayLike | None = None, *, p: float = 1
) -> Array:
    """Wₚᵖ = ∫ |F⁻¹(t) − G⁻¹(t)|ᵖ dt, from the two quantile functions (Peyré and Cuturi 2019, section 2.6).

    It is min ⟨T, C⟩ for C = |x − y|ᵖ, found exactly by sorting. The root is not taken.

    Args:
        x: ``[..., n]`` points, in any order.
        y: ``[..., m]`` points.
        a: ``[..., n]`` weights, uniform by default. A zero weight marks padding.
        b: ``[..., m]`` weights of the same total mass.
        p: 1 or more; static under ``jit``. Infinity gives W∞, the longest way that any mass must move.

    Raises:
        ValueError: for bad input. Where its values are traced, the distance is NaN instead.
    """
    points, others, a, b = problems.as_arrays(x, y, a, b)
    if min(points.ndim, others.ndim) < 1:
        raise ValueError(
            f"x and y must have shapes [..., n] and [..., m], not {points.shape}, {others.shape}"
        )
    points, others, _ = line.near_zero(points, others, a, b, features=0)
    value, fault = _distance(
        points, others, narrowed_weights(a), narrowed_weights(b), checked_order(p, math.inf)
    )
    problems.raise_if_known(fault, "", "x or y is NaN or infinite outside padding")
    return value


@bucketed(x="n", y="m", a=Uniform("n"), b=Uniform("m"))
def _distance(x: Array, y: Array, a: Array | None, b: Array | None, p: float) -> tuple[Array, Array]:
    a, b, fault = line.checked_weights(x[..., None], y[..., None], a, b)
    x, y = (jnp.where(jnp.isfinite(points), points, 0).astype(a.dtype) for points in (x, y))
    return jnp.where(fault == Fault.NONE, line.distance(x, y, a, b, p), jnp.nan), fault

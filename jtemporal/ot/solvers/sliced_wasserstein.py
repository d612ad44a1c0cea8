"""The sliced Wasserstein distance: the mean of distances on lines."""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import line
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import matmul, safe_divide, vecmat
from jtemporal.ot.core.powers import checked_order
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.costs import check_shapes


def sliced_wasserstein(
    key: Array | None,
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    projections: int | ArrayLike = 128,
    p: float = 2,
) -> Array:
    """The mean of Wₚᵖ(⟨θ, x⟩, ⟨θ, y⟩) over directions θ (Rabin et al. 2012; Bonneel et al. 2015).

    Args:
        key: draws the directions uniformly from the unit sphere. All problems of a batch share them.
        x: ``[..., n, d]`` points.
        y: ``[..., m, d]`` points.
        projections: how many directions to draw (static under ``jit``). Or the directions themselves, as
            ``[k, d]``, which are used as they are and can be differentiated; ``key`` may then be None.

    The other arguments and the errors are ``wasserstein_1d``'s, but p is finite. The root is not taken.
    """
    points, others, a, b = problems.as_arrays(x, y, a, b)
    check_shapes(points, others)
    directions = _directions(key, projections, points.shape[-1])
    points, others, _ = line.near_zero(points, others, a, b, features=1)
    a, b, p = narrowed_weights(a), narrowed_weights(b), checked_order(p, sys.float_info.max)
    value, fault = _distance(points, others, a, b, directions, len(directions), p)
    problems.raise_if_known(fault, "", "x, y or projections is NaN or infinite outside padding")
    return value


def _directions(key: Any, projections: Any, dimension: int) -> Array | np.ndarray:
    if not dimension:
        raise ValueError("x and y must have at least one feature")
    given = problems.as_array(projections)
    if given.ndim:
        if given.shape[1:] != (dimension,) or not len(given):
            raise ValueError(f"projections must be a count or have shape [k, {dimension}], not {given.shape}")
        return given
    problems.check_count("projections", projections)
    if not isinstance(key, Array | np.ndarray):
        raise ValueError(f"key must come from jax.random.key, not be {key!r}")
    normal = jax.random.normal(key, (projections, dimension))
    return safe_divide(normal, jnp.linalg.norm(normal, axis=-1, keepdims=True))


@bucketed(x="nd", y="md", a=Uniform("n"), b=Uniform("m"), directions="kd", count="")
def _distance(
    x: Array, y: Array, a: Array | None, b: Array | None, directions: Array, count: Array, p: float
) -> tuple[Array, Array]:
    """``count`` leaves out the directions that are padding. They are zero, and so is their distance."""
    a, b, fault = line.checked_weights(x, y, a, b)
    fault = jnp.where(jnp.isfinite(directions).all(), fault, Fault.SETTING)
    x, y = (
        jnp.where((w > 0)[..., None] & jnp.isfinite(z), z, 0).astype(a.dtype) for z, w in ((x, a), (y, b))
    )
    # Far from the origin, projecting would round away the gaps between points.
    centre = lax.stop_gradient(vecmat(safe_divide(a, a.sum(-1, keepdims=True)), x))[..., None, :]
    on_x, on_y = (matmul(directions.astype(a.dtype), (points - centre).mT) for points in (x, y))
    # Dividing the weights makes the sum a mean, where one direction's distance alone could overflow.
    a, b = (weights[..., None, :] / count for weights in (a, b))
    return jnp.where(fault == Fault.NONE, line.distance(on_x, on_y, a, b, p).sum(-1), jnp.nan), fault

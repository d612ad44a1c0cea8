"""The checks on two weighted clouds, and their centring."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import vecmat
from jtemporal.ot.core.precision import Parts, difference, leading, map_parts
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.geometry.distances import central_point


class CloudProblem(NamedTuple):
    x: Parts
    y: Parts
    a: Array
    b: Array
    epsilon: Array


def checked_clouds(
    x_parts: Parts, y_parts: Parts, a: Array | None, b: Array | None, epsilon: Array
) -> tuple[CloudProblem, Array]:
    """``real_clouds``, with weights that are checked and have equal masses; and the problem's ``Fault``."""
    tolerance = problems.mass_tolerance(a, b)
    x, y, a, b, finite = real_clouds(x_parts, y_parts, a, b, jnp.asarray(epsilon))
    a, b, epsilon, fault = problems.validated(a, b, jnp.asarray(epsilon, a.dtype) + jnp.zeros_like(a[..., 0]))
    a, b, mass_fault = problems.balanced(a, b, tolerance)
    x, y = _zero_unless(a > 0, x), _zero_unless(b > 0, y)
    return CloudProblem(x, y, a, b, epsilon), jnp.where(finite, jnp.maximum(fault, mass_fault), Fault.POINT)


def real_clouds(
    x_parts: Parts, y_parts: Parts, a: Array | None, b: Array | None, *settings: Array, one_space: bool = True
) -> tuple[Parts, Parts, Array, Array, Array]:
    """The input in one type and batch shape, with zeros for padding; and whether the points were finite."""
    x, y = leading(x_parts), leading(y_parts)
    if (
        min(x.ndim, y.ndim) < 2
        or (one_space and x.shape[-1] != y.shape[-1])
        or 0 in (x.shape[-2], y.shape[-2])
    ):
        raise ValueError(f"points must have shapes [..., n, d] and [..., m, d], not {x.shape} and {y.shape}")
    dtype = problems.working_type(x, y, a, b)
    a, b = (
        problems.given_or_uniform(name, w, p.shape[-2], dtype) for name, w, p in (("a", a, x), ("b", b, y))
    )
    zero = problems.batch_zeros(dtype, x[..., 0, 0], y[..., 0, 0], a[..., 0], b[..., 0], *settings)
    a, b = a + zero[..., None], b + zero[..., None]
    finite = (jnp.isfinite(x).all(-1) | ~(a > 0)).all(-1) & (jnp.isfinite(y).all(-1) | ~(b > 0)).all(-1)
    x_parts, y_parts = (
        _zero_unless((w > 0) & finite[..., None], map_parts(lambda part: part.astype(dtype), parts))
        for parts, w in ((x_parts, a), (y_parts, b))
    )
    return x_parts, y_parts, a, b, finite


def _zero_unless(kept: Array, points: Parts) -> Parts:
    return map_parts(lambda part: jnp.where(kept[..., None], part, 0), points)


class Centred(NamedTuple):
    anchor: Parts  # a central point
    mean: Array  # minus the anchor
    points: Array  # minus the mean


def centred(points: Parts, weights: Array) -> Centred:
    anchor = central_point(points, weights)
    offsets = difference(points, anchor)
    mean = lax.stop_gradient(vecmat(weights, offsets))
    return Centred(anchor, mean, jnp.where(weights[:, None] > 0, offsets - mean, 0))


def centred_differentiably(points: Parts, weights: Array) -> Centred:
    """As ``centred``, but the mean has its derivative, so the points stay centred when they move."""
    anchor, mean, offsets = centred(points, weights)
    rest = vecmat(weights, offsets)
    return Centred(anchor, mean + rest, jnp.where(weights[:, None] > 0, offsets - rest, 0))

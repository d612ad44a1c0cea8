"""A problem between two clouds: its checks, and its squared distances in factored form, for ``blocks``."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import inner, select, vecmat
from jtemporal.ot.core.precision import Parts, difference, leading, map_parts
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.geometry.blocks import Clouds
from jtemporal.ot.geometry.distances import CANCELLED, central_point, to_nearest

BAD_POINT = "a point is NaN or infinite, and its weight is not zero"  # what ``Fault.SETTING`` means here
_PROBES = 16  # points of x whose nearest neighbours are searched, to test for cancellation
_MAX_ROUNDING = 1e-3  # the rounding error that a cost may have, as a fraction of ε
_OUTLIER = 25  # an outlier's squared distance from the centre is over this many times the mean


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
    return CloudProblem(x, y, a, b, epsilon), jnp.where(finite, jnp.maximum(fault, mass_fault), Fault.SETTING)


def real_clouds(
    x_parts: Parts, y_parts: Parts, a: Array | None, b: Array | None, *settings: Array
) -> tuple[Parts, Parts, Array, Array, Array]:
    """The input in one type and batch shape, with zeros for padding; and whether the points were finite."""
    x, y = leading(x_parts), leading(y_parts)
    if min(x.ndim, y.ndim) < 2 or x.shape[-1] != y.shape[-1] or 0 in (x.shape[-2], y.shape[-2]):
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


class Factored(NamedTuple):
    """The squared distances are p ⊕ q − ⟨x, y⟩, for the x and y of ``clouds``."""

    clouds: Clouds
    p: Array
    q: Array
    cancels: Array  # whether that sum loses many digits for the pairs that carry the mass


def factored(x: Parts, y: Parts, a: Array, b: Array, epsilon: Array) -> Factored:
    """Centres each cloud on its own mean, so that precision does not depend on where the clouds lie."""
    (anchor_x, mean_x, centred_x), (anchor_y, mean_y, centred_y) = centred(x, a), centred(y, b)
    gap = difference(anchor_x, anchor_y)[0] + (mean_x - mean_y)
    p, q = ((centred_x + gap) ** 2).sum(-1), (centred_y * (centred_y - 2 * gap)).sum(-1)
    clouds = Clouds(2 * centred_x, centred_y, a, b, epsilon, x, y, jnp.zeros_like(b), jnp.zeros_like(epsilon))

    fixed = lax.stop_gradient(clouds)
    probes = (jnp.cumsum(fixed.a) < (jnp.arange(_PROBES)[:, None] + 0.5) / _PROBES).sum(-1)
    sample = map_parts(lambda part: part[probes], fixed.x_points)
    cancels = to_nearest(sample, fixed.y_points, b > 0, _PROBES).min() < CANCELLED * spread(fixed)
    imprecise = cancels & (jnp.finfo(a.dtype).eps * spread(fixed) > _MAX_ROUNDING * epsilon)
    return Factored(clouds._replace(by_differences=imprecise.astype(a.dtype)), p, q, cancels)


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


def spread(clouds: Clouds) -> Array:
    """The typical size of ⟨x, y⟩: the product of the clouds' root-mean-square norms."""
    return jnp.sqrt(inner(clouds.a, (clouds.x**2).sum(-1))) * jnp.sqrt(inner(clouds.b, (clouds.y**2).sum(-1)))


def default_potential(clouds: Clouds, entries: int) -> Array:
    """The g to start from when none is given. It is computed in blocks of ``entries`` costs.

    An outlier starts at the cost to its nearest partner. Sweeps would take very long to raise it so far.
    """
    squared_norms, direct = (clouds.y**2).sum(-1), clouds.by_differences > 0

    def nearest() -> Array:
        points = [clouds.x_points, clouds.y_points]
        centred = [
            (cloud, *map_parts(jnp.zeros_like, parts[1:]))
            for cloud, parts in zip((clouds.x / 2, clouds.y), points, strict=True)
        ]
        x, y = select(direct, points, centred)
        return to_nearest(y, x, clouds.a > 0, max(entries // len(clouds.a), 1))

    has_outlier = squared_norms.max() > _OUTLIER * inner(clouds.b, squared_norms)
    return where_needed(direct | has_outlier, nearest, jnp.zeros_like(squared_norms)) - jnp.where(
        direct, 0, squared_norms
    )

"""Differentiable sorting and ranking, by entropic transport to a sorted grid."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import line
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import matvec, safe_divide, vecmat
from jtemporal.ot.core.problem import Fault, Gradient
from jtemporal.ot.core.results import with_axes
from jtemporal.ot.defaults.scales import first_positive, of_clouds
from jtemporal.ot.entropic.balanced import solution_and_fault
from jtemporal.ot.frontend.buckets import Uniform, bucketed

_EPSILON = 0.01  # for values that span about 1


@with_axes(per_point="n")
class _Answer(NamedTuple):
    per_point: Array
    fault: Array


def soft_rank(
    x: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    squash: bool = True,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
) -> Array:
    """Ranks from 0 to n − 1 along the last axis, which vary smoothly with x (Cuturi, Teboul and Vert 2019).

    Sinkhorn's plan T moves the values to n evenly spaced points from 0 to 1, at the squared distance. A
    value's rank is the mean index of the points that it is sent to: Σⱼ j Tᵢⱼ / Σⱼ Tᵢⱼ.

    Args:
        x: ``[..., n]`` values.
        mask: ``[..., n]``, false or zero on padding. Padding is not counted, and its rank is 0.
        epsilon: the smaller, the nearer to the true ranks. Values closer than about √ε are blurred. By
            default it is 0.01 with ``squash``, and 0.01 of the values' span without.
        squash: whether the values are first standardised and put through a sigmoid, so that ε does not depend
            on their scale.

    The other arguments are ``sinkhorn``'s.

    Raises:
        ValueError: for bad input. Where its values are traced, that problem's answer is NaN instead.
    """
    return _checked(x, mask, epsilon, tol, squash, max_iters, gradient, ranks=True)


def soft_sort(
    x: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    squash: bool = True,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
) -> Array:
    """The last axis in rising order, each entry a mean of nearby values: Σᵢ xᵢ Tᵢⱼ / Σᵢ Tᵢⱼ.

    T and the arguments are ``soft_rank``'s. The real values come first, and then a zero for each of padding.
    """
    return _checked(x, mask, epsilon, tol, squash, max_iters, gradient, ranks=False)


def default_epsilon(x: Any, mask: Any, squash: bool) -> dict[str, Array]:
    return {"epsilon": _default_epsilon(*_prepared(x, mask)[:2], squash)}


@bucketed(x="n", mask=Uniform("n"))
def _default_epsilon(x: Array, mask: Array | None, squash: bool) -> Array:
    x, weights, _ = _real_values(x, mask)
    return _EPSILON * (jnp.ones_like(x[..., 0]) if squash else _span(x, weights))


def _prepared(x: Any, mask: Any) -> tuple[Any, Any, Any]:
    """The values less an origin, the mask, and the origin."""
    x, mask = problems.as_arrays(x, mask)
    if not x.ndim or not x.shape[-1]:
        raise ValueError(f"x must have shape [..., n] with n >= 1, not {x.shape}")
    if mask is not None and mask.shape[-1:] != x.shape[-1:]:
        raise ValueError(f"mask must have shape [..., {x.shape[-1]}] to match x, not {mask.shape}")
    x, _, origin = line.near_zero(x, x, mask, mask, features=0)
    return x, mask, np.zeros(x.shape[:-1]) + np.squeeze(origin, -1 if np.ndim(origin) else None)


def _checked(
    x: Any, mask: Any, epsilon: Any, tol: Any, squash: bool, max_iters: int, gradient: str, ranks: bool
) -> Array:
    problems.check_options(tol, max_iters, gradient)
    found = _solve(*_prepared(x, mask), epsilon, tol, squash, max_iters, gradient, ranks)
    problems.raise_if_known(found.fault, "epsilon", "x is NaN or infinite outside padding")
    return found.per_point


def _real_values(x: Array, mask: Array | None) -> tuple[Array, Array, Array]:
    """The values with zeros for padding, their uniform weights, and whether they were finite."""
    dtype = problems.working_type(x)
    real = jnp.ones(x.shape[-1], bool) if mask is None else mask != 0
    real = real & (problems.batch_zeros(dtype, x[..., 0], real[..., 0]) == 0)[..., None]
    finite = (jnp.isfinite(x) | ~real).all(-1)
    x = jnp.where(real & finite[..., None], x, 0).astype(dtype)
    return x, safe_divide(real.astype(dtype), real.sum(-1, keepdims=True).astype(dtype)), finite


def _span(x: Array, weights: Array) -> Array:
    """The width of an even spread of values that has the standard deviation of x; or 1."""
    points = (x[..., None],)
    return jnp.sqrt(first_positive(6 * of_clouds(points, points, weights, weights), 1))


@bucketed(x="n", mask=Uniform("n"), origin="", epsilon="", tol="")
def _solve(
    x: Array,
    mask: Array | None,
    origin: Array,
    epsilon: Array | None,
    tol: Array,
    squash: bool,
    max_iters: int,
    gradient: str,
    ranks: bool,
) -> _Answer:
    x, a, finite = _real_values(x, mask)
    real, index = a > 0, jnp.arange(x.shape[-1], dtype=x.dtype)
    count = real.sum(-1, keepdims=True).astype(x.dtype)
    b = safe_divide((index < count).astype(x.dtype), count)

    # Shifting the values changes no plan. Centred on the grid, they keep the costs small.
    places = x - (a * x).sum(-1, keepdims=True)
    if epsilon is None and not squash:  # the same plan as a scaled ε gives, with no digits lost
        places /= _span(x, a)[..., None]
    places = _squashed(jnp.where(real, places, 0), a) if squash else places + 0.5
    cost = (places[..., :, None] - safe_divide(index, count - 1)[..., None, :]) ** 2
    solution, fault = solution_and_fault(
        cost, a, b, _EPSILON if epsilon is None else epsilon, tol, None, max_iters, gradient, "xla", False
    )
    rows, columns = problems.marginals(solution.plan)
    if ranks:
        values = safe_divide(matvec(solution.plan, index), rows)
    else:
        values = safe_divide(vecmat(x, solution.plan), columns) + jnp.where(
            b > 0, origin.astype(x.dtype)[..., None], 0
        )
    fault = jnp.where(finite, fault, Fault.SETTING)
    return _Answer(jnp.where((fault == Fault.NONE)[..., None], values, jnp.nan), fault)


def _squashed(centred: Array, weights: Array) -> Array:
    """sigmoid(x / its deviation). Values that are all equal stay so."""
    scaled = safe_divide(centred, lax.stop_gradient(jnp.abs(centred).max(-1, keepdims=True)))
    variance = (weights * scaled**2).sum(-1, keepdims=True)
    return jax.nn.sigmoid(scaled * lax.rsqrt(jnp.where(variance > 0, variance, 1)))

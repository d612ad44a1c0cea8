"""An ε that follows the scale of the costs."""

from typing import Literal, get_args

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, matvec, safe_divide
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.narrowing import narrowed, narrowed_weights

Scale = Literal["std", "mean", "max"]


def relative_epsilon(
    cost: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    fraction: ArrayLike = 0.05,
    scale: Scale = "std",
) -> Array:
    """ε = ``fraction`` × the scale of C, for each problem, as OTT-JAX's option of this name gives it.

    With this ε, a balanced plan does not depend on the cost's units. Padding and forbidden pairs do not
    count, and a scale of zero counts as 1. The result is differentiable.

    Args:
        scale: ``"std"`` is the standard deviation of C under a⊗b, which a constant in C does not change.
            ``"mean"`` is the mean of |C| under a⊗b, and ``"max"`` the largest |C|.

    The other arguments are ``sinkhorn``'s, but the masses may differ. Under ``jit``, bad input gives NaN, for
    which every solver gives ``converged=False``.
    """
    if scale not in get_args(Scale):
        raise ValueError(f"scale must be one of {get_args(Scale)}, not {scale!r}")
    cost, a, b = problems.as_arrays(cost, a, b)
    narrow = narrowed(cost, a, b, "constant" if scale == "std" else "none").cost
    epsilon, fault = _relative(narrow, narrowed_weights(a), narrowed_weights(b), fraction, scale)
    problems.raise_if_known(fault, "fraction")
    return epsilon


@bucketed(cost="nm", a=Uniform("n"), b=Uniform("m"), fraction="")
def _relative(
    cost: Array, a: Array | None, b: Array | None, fraction: Array, scale: Scale
) -> tuple[Array, Array]:
    problem, _, fault = problems.build_unbalanced(cost, a, b, fraction)
    invalid = (problem.unpadded & ~(problem.cost > -jnp.inf)).any((-2, -1))
    fault = jnp.maximum(fault, jnp.where(invalid, Fault.COST, Fault.NONE))
    allowed = problem.allowed
    cost = jnp.where(allowed, problem.cost, 0)
    a, b = (safe_divide(w, w.sum(-1, keepdims=True)) for w in (problem.a, problem.b))

    def mean(values: Array) -> Array:
        total, weight = (inner(a, matvec(jnp.where(allowed, x, 0), b)) for x in (values, jnp.ones_like(cost)))
        return safe_divide(total, weight)

    size = jnp.abs(cost).max((-2, -1))
    if scale == "mean":
        size = mean(jnp.abs(cost))
    elif scale == "std":
        # Costs are taken from the lowest, so that equal costs give exactly zero, and scaled, so that no
        # square overflows.
        lowest = jnp.where(allowed, cost, size[..., None, None]).min((-2, -1), keepdims=True)
        size = lax.stop_gradient(size)
        unit = safe_divide(cost - lax.stop_gradient(lowest), size[..., None, None])
        variance = mean((unit - mean(unit)[..., None, None]) ** 2)
        size = jnp.where(variance > 0, size * jnp.sqrt(jnp.where(variance > 0, variance, 1)), 0)
    epsilon = problem.regularisation * jnp.where(size > 0, size, 1)
    return jnp.where(fault == Fault.NONE, epsilon, jnp.nan), fault

"""Where a plan sends each point."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import matmul, safe_divide
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.frontend.buckets import bucketed


class _Mapped(NamedTuple):
    per_point: Array
    fault: Array


def barycentric_map(plan: ArrayLike, y: ArrayLike) -> Array:
    """The mean of the points that each row's mass goes to: Σⱼ Tᵢⱼ yⱼ / Σⱼ Tᵢⱼ (Ferradans et al. 2014).

    Args:
        plan: ``[..., n, m]``. A row with no mass maps to zero, and a column with none is padding.
        y: ``[..., m, d]``, a point for each column.

    Returns:
        ``[..., n, d]``.

    Raises:
        ValueError: for bad input. Where its values are traced, that problem's answer is NaN instead.
    """
    masses, points = problems.as_arrays(plan, y)
    if min(masses.ndim, points.ndim) < 2 or masses.shape[-1] != points.shape[-2] or 0 in masses.shape[-2:]:
        raise ValueError(
            f"plan and y must have shapes [..., n, m] and [..., m, d], not {masses.shape} and {points.shape}"
        )
    found = _mapped(masses, points)
    problems.raise_if_known(
        found.fault, "", "plan must be finite and not negative, and y finite outside padding"
    )
    return found.per_point


@bucketed(plan="nm", y="md")
def _mapped(plan: Array, y: Array) -> _Mapped:
    dtype = problems.working_type(plan, y)
    zero = problems.batch_zeros(dtype, plan[..., 0, 0], y.sum((-2, -1)))
    plan = plan.astype(dtype)
    # One pass finds both the columns in use and, as NaN, any negative entry.
    columns = jnp.where(plan < 0, jnp.nan, plan).sum(-2)
    y = jnp.where((columns > 0)[..., None], y, 0).astype(dtype)
    valid = jnp.isfinite(columns.sum(-1) + zero) & jnp.isfinite(y).all((-2, -1))
    sums = matmul(plan, jnp.concatenate([y, jnp.ones((*y.shape[:-1], 1), dtype)], -1))
    means = safe_divide(sums[..., :-1], sums[..., -1:])
    return _Mapped(
        jnp.where(valid[..., None, None], means, jnp.nan), jnp.where(valid, Fault.NONE, Fault.SETTING)
    )

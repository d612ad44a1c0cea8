"""Where a plan sends each point."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import matmul, safe_divide
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.core.results import with_axes
from jtemporal.ot.frontend.buckets import bucketed
from jtemporal.ot.geometry.plans import Plan


@with_axes(per_point="n")
class _Mapped(NamedTuple):
    per_point: Array
    fault: Array


def barycentric_map(plan: ArrayLike | Plan, y: ArrayLike) -> Array:
    """The mean of the points that each row's mass goes to: Σⱼ Tᵢⱼ yⱼ / Σⱼ Tᵢⱼ (Ferradans et al. 2014).

    Args:
        plan: ``[..., n, m]``, or a ``Plan``. A row with no mass maps to zero, and a column with none is
            padding.
        y: ``[..., m, d]``, a point for each column.

    Returns:
        ``[..., n, d]``.

    Raises:
        ValueError: for bad input. Where its values are traced, that problem's answer is NaN instead.
    """
    masses, points = plan if isinstance(plan, Plan) else problems.as_array(plan), problems.as_array(y)
    if (
        min(len(masses.shape), points.ndim) < 2
        or masses.shape[-1] != points.shape[-2]
        or 0 in masses.shape[-2:]
    ):
        raise ValueError(
            f"plan and y must have shapes [..., n, m] and [..., m, d], not {masses.shape} and {points.shape}"
        )
    found = (_mapped_by_plan if isinstance(masses, Plan) else _mapped)(masses, points)
    problems.raise_if_known(
        found.fault, "", "plan must be finite and not negative, and y finite outside padding"
    )
    return found.per_point


@bucketed(plan="nm", y="md")
def _mapped(plan: Array, y: Array) -> _Mapped:
    dtype = problems.working_type(plan, y)
    problems.batch_zeros(dtype, plan[..., 0, 0], y.sum((-2, -1)))
    plan = plan.astype(dtype)
    # One pass finds both the columns in use and, as NaN, any negative entry.
    return _means(functools.partial(matmul, plan), jnp.where(plan < 0, jnp.nan, plan).sum(-2), y)


@jax.jit
def _mapped_by_plan(plan: Plan, y: Array) -> _Mapped:
    return _means(plan.times, plan.columns, y)


def _means(push: Callable[[Array], Array], columns: Array, y: Array) -> _Mapped:
    y = jnp.where((columns > 0)[..., None], y, 0).astype(columns.dtype)
    valid = jnp.isfinite(columns.sum(-1)) & jnp.isfinite(y).all((-2, -1))
    sums = push(jnp.concatenate([y, jnp.ones((*y.shape[:-1], 1), y.dtype)], -1))
    means = safe_divide(sums[..., :-1], sums[..., -1:])
    return _Mapped(
        jnp.where(valid[..., None, None], means, jnp.nan), jnp.where(valid, Fault.NONE, Fault.SETTING)
    )

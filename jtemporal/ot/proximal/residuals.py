"""The marginal residual of a plan, far more precise than a plain float sum would give it."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.problem import Problem, marginals


class Residual(NamedTuple):
    """a − T 1 and b − Tᵀ 1. They are adjusted to equal sums, in case rounding left the masses unequal."""

    rows: Array
    columns: Array
    error: Array  # the L1 norm of both


def rounding_error(like: Array) -> float:
    """The marginal error that rounding each entry of a feasible plan can leave, with room to spare."""
    return 2 * float(jnp.finfo(like.dtype).eps)


@jax.jit
def marginal_residual(problem: Problem, plan: Array) -> Residual:
    """The residual of a plan of about unit mass.

    A float32 sum of 1,000 entries can be off by 1e-5. But multiples of the machine epsilon add up exactly, in
    any order. So each entry is split into such a multiple, and a remainder too small for its rounding to
    matter.
    """
    rows, columns, parts = problem.a, problem.b, []
    for unit in _units(max(plan.shape[-2:]), float(jnp.finfo(plan.dtype).eps)):
        parts.append(jnp.floor(plan / unit) * unit)
        plan -= parts[-1]
    for row_sums, column_sums in map(marginals, [*parts, plan]):
        rows, columns = rows - row_sums, columns - column_sums
    both = jnp.concatenate([rows, columns], -1)
    signs = np.r_[np.ones(rows.shape[-1]), -np.ones(columns.shape[-1])].astype(both.dtype)
    columns += problem.b * inner(both, signs)[..., None]
    return Residual(rows, columns, inner(jnp.abs(jnp.concatenate([rows, columns], -1)), np.abs(signs)))


def _units(terms: int, eps: float) -> list[float]:
    """The powers of two to take multiples of. Beyond about 1,400 terms, the remainders are split again."""
    units, shrink = [eps], eps * 2 ** math.ceil(math.log2(terms))
    while terms**2 * units[-1] > 0.25 and shrink < 1:
        units.append(units[-1] * shrink)
    return units

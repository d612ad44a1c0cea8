"""A balanced divergence, computed at a mass of about 1.

The divergence is proportional to the mass. But each of its three objectives has a term ε × mass², whose
rounding would swamp their difference if the weights are counts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.results import with_axes
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.buckets import bucketed
from jtemporal.ot.frontend.narrowing import narrowed_weights


def at_unit_mass(divergence: Callable[[Any, Any], Any], a: Any, b: Any, epsilon: Any) -> Any:
    """``divergence(a, b)``, from weights that are divided by a power of two, which rounds nothing."""
    a, b = map(narrowed_weights, problems.as_arrays(a, b))
    if a is None or b is None or not (a.ndim and b.ndim):
        return divergence(a, b)
    known = host.is_readable(a, b)
    xp, given = (np, np.asarray(a)) if known else (jnp, lax.stop_gradient(a))
    mass = given.astype(problems.working_type(a, b)).sum(-1)
    _, exponent = xp.frexp(0.75 * xp.where((mass > 0) & (mass < np.inf), mass, 1))
    if known and not exponent.any():
        return divergence(a, b)
    unit = xp.ldexp(xp.ones_like(mass), exponent)
    a, b = (_divided(xp.asarray(w), unit) for w in (a, b))
    found = divergence(a, b)
    solutions = []
    for solution, (rows, columns) in zip(found[3:], ((a, b), (a, a), (b, b)), strict=True):
        solutions.append(
            solution._replace(**_scaled(_Scaled(*solution[:5]), rows, columns, unit, epsilon)._asdict())
        )
    return found._make((found.value * unit, found.error, found.converged, *solutions))


def _divided(weights: Any, unit: Any) -> Any:
    """bf16 weights stay so, since their type sets how much the masses may differ."""
    quotient = weights / unit[..., None]
    return quotient.astype(weights.dtype) if weights.dtype == jnp.bfloat16 else quotient


@with_axes(plan="nm", f="n", g="m")
class _Scaled(NamedTuple):
    plan: Any
    cost: Any
    objective: Any
    f: Any
    g: Any


@bucketed(solution=("nm", "", "", "n", "m"), a="n", b="m", unit="", epsilon="")
def _scaled(solution: _Scaled, a: Array, b: Array, unit: Array, epsilon: Array) -> _Scaled:
    """The solution for ``unit`` times the weights."""
    mass, shift = jnp.where(a > 0, a, 0).sum(-1, solution.f.dtype), epsilon * jnp.log(unit)
    return _Scaled(
        unit[..., None, None] * solution.plan,
        unit * solution.cost,
        unit * (solution.objective - shift * mass + epsilon * mass**2 * (unit - 1)),
        solution.f - jnp.where(a > 0, shift[..., None] / 2, 0),
        solution.g - jnp.where(b > 0, shift[..., None] / 2, 0),
    )

"""Powers whose derivatives are finite at zero."""

import math
import numbers

import jax.numpy as jnp
from jax import Array

_MOST_FACTORS = 1024  # up to here, a whole power is taken by multiplying


def checked_order(p: float, most: float) -> float:
    """``p`` as a float, if it is a plain number from 1 to ``most``."""
    if not isinstance(p, numbers.Real) or not 1 <= p <= most:
        bounds = "1 or more" if most == math.inf else "finite, and 1 or more"
        raise ValueError(f"p must be a number that is {bounds} (static under jit), not {p!r}")
    return float(p)


def absolute_power(x: Array, p: float) -> Array:
    """|x| ** p. Where a derivative does not exist at zero, it is given as zero."""
    if p % 2 == 0 and p <= _MOST_FACTORS:
        return x ** int(p)
    return positive_power(x * jnp.sign(x), p)


def positive_power(x: Array, p: float) -> Array:
    """x ** p for x ≥ 0. Where a derivative would be infinite at zero, it is given as zero."""
    if p % 1 == 0 and p <= _MOST_FACTORS:
        return x ** int(p)
    safe = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 0, jnp.sqrt(safe) if p == 0.5 else safe**p)

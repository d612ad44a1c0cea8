"""A user's penalty on a marginal. It may have kinks or be a constraint, so it comes with its proximal map.

A marginal p and its potential f are optimal if p = prox(p − τ f, τ), for any step τ (Parikh and Boyd 2014).
With a fixed centre in place of the second p, the difference of the two sides is a convex function's gradient.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Penalty(NamedTuple):
    """A convex penalty F on the rows' or the columns' sums p, which is a sum of one term for each point.

    Both functions also get the solver's parameters by name.

    Attributes:
        value: ``(p, weights) ->`` the terms of F. For a constraint, these are zero.
        prox: ``(x, step, weights) ->`` for each point, the p that minimises step F(p) + (p − x)² / 2.
    """

    value: Callable[..., Array]
    prox: Callable[..., Array]


EXACT = Penalty(lambda p, weights, **_: jnp.zeros_like(p), lambda x, step, weights, **_: weights)

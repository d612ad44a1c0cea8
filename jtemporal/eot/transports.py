"""The transport losses that EOT's settings can name."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jtemporal import ot

Solver = Callable[[Array, Array, Array], ot.Solution]


def _partial(cost: Array, a: Array, b: Array) -> ot.Solution:
    """Every event weighs the same, so the longer side's extra events stay unmatched."""
    weight = jnp.maximum(a.max(-1, keepdims=True), b.max(-1, keepdims=True))
    return ot.partial(cost, weight * (a > 0), weight * (b > 0), gradient="envelope")


# As in the paper, each holds its plan constant.
SOLVERS: dict[str, Solver] = {
    "ipot": ot.ipot,
    "sinkhorn": lambda cost, a, b: ot.sinkhorn(cost, a, b, gradient="envelope"),
    "partial": _partial,
    "order-preserving": lambda cost, a, b: ot.order_preserving(cost, a, b, gradient="envelope"),
}

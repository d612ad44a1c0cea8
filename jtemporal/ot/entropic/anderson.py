"""Anderson acceleration (Walker and Ni 2011) of an iteration x ← F(x), for one problem.

The next x is the affine combination of the last few F(x) whose residuals combine to the smallest norm.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core.linalg import matvec, safe_divide, vecmat

_MEMORY = 8
_RIDGE = 1e-5


class History(NamedTuple):
    """The last updates F(x) and their residuals, flattened, in a ring."""

    updates: Array
    residuals: Array
    gram: Array
    length: Array  # how many were added; set it to zero to start afresh

    @staticmethod
    def empty(x: Array) -> "History":
        ring, gram = (jnp.zeros_like(x, shape=(_MEMORY, size)) for size in (x.size, _MEMORY))
        return History(ring, ring, gram, jnp.zeros_like(x, jnp.int32, shape=()))

    def add(self, update: Array, residual: Array) -> "History":
        slot = self.length % _MEMORY
        residuals = self.residuals.at[slot].set(residual.ravel())
        products = matvec(residuals, residual.ravel())
        gram = self.gram.at[slot].set(products).at[:, slot].set(products)
        return History(self.updates.at[slot].set(update.ravel()), residuals, gram, self.length + 1)

    def extrapolated(self) -> Array:
        used = jnp.arange(_MEMORY) < self.length
        scale = jnp.where(used, 1 / jnp.sqrt(jnp.diag(self.gram) + 1e-30), 0)
        system = jnp.where(used[:, None] & used, scale[:, None] * self.gram * scale, 0)
        system += _RIDGE * jnp.eye(_MEMORY, dtype=scale.dtype)
        scale = safe_divide(scale, scale.max())
        weights = scale * jnp.linalg.solve(system, scale)
        # Differences from the latest update, since the weights can be large and the updates nearly equal.
        latest = self.updates[(self.length - 1) % _MEMORY]
        return latest + vecmat(safe_divide(weights, weights.sum()), self.updates - latest)

"""Speeds up an iteration x ← x + step that raises a concave function, for one problem.

Anderson's method (Walker and Ni 2011) is the faster while the iteration is nearly linear. Its next x is the
affine combination of the last few updates whose steps combine to the smallest norm. At a small ε the
potentials may instead drift for long at a constant speed, which only momentum shortens. So Nesterov's takes
over once Anderson's method has failed, with the restarts of O'Donoghue and Candès (2015).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core.linalg import matvec, safe_divide, vecmat

_MEMORY = 8
_RIDGE = 1e-5
_MOST_FAILURES, _MOST_STEPS = 2, 60  # of Anderson's method, before momentum takes over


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


class Acceleration(NamedTuple):
    history: History
    plain: Array  # where the last step led without acceleration
    value: Array  # before that step
    failures: Array  # of Anderson's method
    steps: Array
    streak: Array  # steps since the momentum was reset

    @staticmethod
    def at(x: Array) -> "Acceleration":
        history = History.empty(x)
        return Acceleration(history, x, history.gram[0, 0], *[history.length] * 3)

    def restarted(self, wanted: Array) -> "Acceleration":
        length, failures, steps, streak = (jnp.where(wanted, 0, n) for n in (self.history.length, *self[3:]))
        return Acceleration(
            self.history._replace(length=length), self.plain, self.value, failures, steps, streak
        )

    def advanced(
        self, x: Array, step: Array, unit: Array, weights: Array, value: Array, noise: Array
    ) -> tuple["Acceleration", Array]:
        """The next x after a step of ``unit`` × ``step``.

        ``weights`` × ``step`` is about the gradient, and ``value`` is known to within ``noise``.
        """
        # A plain step always raises the value. An extrapolation that lowered it is taken back.
        failed = (self.history.length > 1) & ~(value >= self.value - noise)
        plain, failures = jnp.where(failed, self.plain, x + unit * step), self.failures + failed
        linear = (failures < _MOST_FAILURES) & (self.steps < _MOST_STEPS)
        history = self.history.add(plain, jnp.where(failed, 0, jnp.sqrt(weights) * step))
        velocity = plain - self.plain
        streak = jnp.where(linear | ((weights * step * velocity).sum() < 0), 0, self.streak)
        moved = jnp.where(
            linear & ~failed,
            history.extrapolated().reshape(x.shape),
            plain + streak / (streak + 3) * velocity,
        )
        history = history._replace(length=jnp.where(linear & ~failed, history.length, 0))
        return Acceleration(
            history, plain, value, failures, self.steps + 1, jnp.where(linear, 0, streak + 1)
        ), moved

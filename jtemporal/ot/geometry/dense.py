"""A cost matrix as a geometry."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.branching import where_needed
from jtemporal.ot.core.linalg import matvec
from jtemporal.ot.core.logarithms import LOG_ZERO
from jtemporal.ot.core.potentials import finite_row_minima, mean_reduced_cost
from jtemporal.ot.core.problem import Fault, Problem
from jtemporal.ot.geometry.base import Arrays, Kernel


class Dense(NamedTuple):
    grid: tuple[int, ...] = ()

    def checked(self, arrays: Arrays, a: Any, b: Any, *settings: Array) -> tuple[Arrays, Array, Array, Array]:
        zero = problems.batch_zeros(jnp.dtype(bool), jnp.zeros(()), *settings)
        (cost, a, b, _), _ = problems.broadcast(arrays.matrix, a, b, zero, 0.0)
        return Arrays(matrix=cost), a, b, jnp.zeros_like(a[..., 0], jnp.int32)

    def kernel(self, arrays: Arrays, a: Array, b: Array, epsilon: Array, tol: Array) -> "DenseKernel":
        fixed = lax.stop_gradient(Problem(arrays.matrix, a, b, epsilon))
        cost, a, b, epsilon = fixed

        def surveyed() -> tuple[Array, Array, Array]:
            fault = jnp.where((fixed.unpadded & ~(cost > -jnp.inf)).any(), Fault.COST, Fault.NONE)
            return a * fixed.allowed.any(-1), b * fixed.allowed.any(-2), fault + 0 * epsilon

        all_allowed = a * b.any(), b * a.any(), 0 * epsilon
        a, b, fault = where_needed(~jnp.isfinite(cost.sum()), surveyed, all_allowed)
        minima = finite_row_minima(jnp.where(fixed.allowed, cost, jnp.inf))
        scale = mean_reduced_cost(fixed, minima, 0 * b, epsilon)
        return DenseKernel(arrays.matrix, (a, b), (minima, 0 * b), scale, fault)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class DenseKernel(Kernel):
    cost: Array
    weights: tuple[Array, Array]
    offsets: tuple[Array, Array]
    scale: Array
    fault: Any = None
    plan: Any = None

    unseen = 1e-22

    @property
    def reduced(self) -> Array:
        """C', which is infinite where a pair is not allowed."""
        allowed, (p, q) = Problem(self.cost, *self.weights, self.scale).allowed, self.offsets
        return jnp.where(allowed, (jnp.where(allowed, self.cost, 0) - p[:, None]) - q, jnp.inf)

    @property
    def T(self) -> Self:
        return type(self)(self.cost.T, self.weights[::-1], self.offsets[::-1], self.scale, self.fault)

    def log_row(self, index: Any, epsilon: Array) -> Array:
        costs = self.reduced[index]
        logs = -jnp.where(costs < jnp.inf, costs, 0) / epsilon
        return jnp.where(costs < jnp.inf, jnp.maximum(logs, LOG_ZERO), LOG_ZERO)

    @jax.jit  # so that it is traced once, however many derivatives use it
    def _factors(self, log_v: Array, epsilon: Array) -> tuple[Array, Array, Array]:
        """K diag(v) as the logarithms of its rows' scales, a matrix, and ones that carry v's derivatives.

        A derivative by v is then one product, with a matrix that a linear solver keeps.
        """
        fixed = lax.stop_gradient(log_v)
        logits = self.log_row(..., epsilon) + fixed[..., None, :]
        top = lax.stop_gradient(logits).max(-1)
        return top, jnp.exp(logits - top[..., None]), jnp.exp(log_v - fixed)

    def log_sums(self, log_v: Array, epsilon: Array) -> Array:
        top, terms, ones = self._factors(log_v, epsilon)
        return top + jnp.log(matvec(terms, ones))

    def mean_costs(self, log_v: Array, epsilon: Array) -> Array:
        _, terms, ones = self._factors(log_v, epsilon)
        costs = jnp.where(self.reduced < jnp.inf, self.reduced, 0)
        return matvec(terms * costs, ones) / matvec(terms, ones)

    def like(self, other: Self) -> Self:
        return dataclasses.replace(self, offsets=other.offsets, plan=other.plan)

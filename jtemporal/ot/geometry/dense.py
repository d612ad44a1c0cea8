"""A cost matrix as a geometry, for the sweeps in the log domain and for derivatives."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.logarithms import LOG_ZERO
from jtemporal.ot.core.potentials import mean_reduced_cost
from jtemporal.ot.core.problem import Fault, Problem
from jtemporal.ot.geometry.base import Arrays, Kernel


class Dense(NamedTuple):
    grid: tuple[int, ...] = ()

    def checked(self, arrays: Arrays, a: Any, b: Any, *settings: Array) -> tuple[Arrays, Array, Array, Array]:
        zero = problems.batch_zeros(jnp.dtype(bool), arrays.matrix[..., 0, 0], *settings)
        (cost, a, b, _), _ = problems.broadcast(arrays.matrix, a, b, zero, 0.0)
        return Arrays(matrix=cost), a, b, jnp.zeros_like(a[..., 0], jnp.int32)

    def kernel(self, arrays: Arrays, a: Array, b: Array, epsilon: Array, tol: Array) -> "DenseKernel":
        fixed = lax.stop_gradient(Problem(arrays.matrix, a, b, epsilon))
        costs = jnp.where(fixed.unpadded, jnp.where(jnp.isnan(fixed.cost), -jnp.inf, fixed.cost), jnp.inf)
        lowest = costs.min(-1), costs.min(-2)
        a, b = (jnp.where(jnp.isfinite(low), w, 0) for low, w in zip(lowest, fixed[1:3], strict=True))
        minima, allowed = jnp.where(jnp.isfinite(lowest[0]), lowest[0], 0), jnp.isfinite(costs)
        reduced = jnp.where(allowed, jnp.where(allowed, arrays.matrix, 0) - minima[:, None], jnp.inf)
        scale = mean_reduced_cost(fixed, minima, 0 * fixed.b, fixed.regularisation)
        fault = jnp.where(jnp.isneginf(lowest[0]).any(), Fault.COST, Fault.NONE)
        return DenseKernel(reduced, (a, b), (minima, 0 * fixed.b), scale, fault.astype(scale.dtype))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class DenseKernel(Kernel):
    reduced: Array  # C', which is infinite where a pair is not allowed
    weights: tuple[Array, Array]
    offsets: tuple[Array, Array]
    scale: Array
    fault: Any = None

    @property
    def T(self) -> Self:
        return dataclasses.replace(
            self, reduced=self.reduced.T, weights=self.weights[::-1], offsets=self.offsets[::-1]
        )

    def log_row(self, index: Any, epsilon: Array) -> Array:
        costs = self.reduced[index]
        logs = -jnp.where(costs < jnp.inf, costs, 0) / epsilon
        return jnp.where(costs < jnp.inf, jnp.maximum(logs, LOG_ZERO), LOG_ZERO)

    def log_sums(self, log_v: Array, epsilon: Array) -> Array:
        return jax.nn.logsumexp(self.log_row(..., epsilon) + log_v[..., None, :], -1)

"""Entropic transport on a grid: from one histogram, given or free, to each of k others."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core.linalg import inner, vecmat
from jtemporal.ot.core.logdomain import masked_log
from jtemporal.ot.core.problem import as_array
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.convolution import log_convolve

BAD_AXES = "a coordinate in axes is NaN or infinite"


class Rows(NamedTuple):
    """The half of a sweep that fits the plans' rows."""

    log_sums: Array  # log(K v), [k, bins]
    log_marginal: Array  # the rows' common marginal: the given one, or the barycenter
    log_u: Array


class GridProblem(NamedTuple):
    """One problem of mass 1, with its bins flattened. Its methods take the potentials g, ``[k, bins]``."""

    axes: tuple[Array, ...]
    a: Array | None  # None for a barycenter
    b: Array  # [k, bins]
    weights: Array
    epsilon: Array

    def convolved(self, h: Array, targets: Sequence[Array] | None = None, **options: Any) -> Array:
        """log(K exp(h)), on the same grid or on ``targets``."""
        sources, targets = (
            [x * lax.rsqrt(self.epsilon) for x in g] for g in (self.axes, targets or self.axes)
        )
        h = h.reshape(len(h), *map(len, sources))
        return log_convolve(h, sources, targets, **options).reshape(len(h), -1)

    def rows(self, log_v: Array, **options: Any) -> Rows:
        real = (self.weights > 0)[:, None]
        log_sums = jnp.where(real, self.convolved(log_v, **options), 0)
        if self.a is None:
            log_marginal = jax.nn.log_softmax(vecmat(self.weights, log_sums))
        else:
            log_marginal = masked_log(self.a)
        return Rows(log_sums, log_marginal, log_marginal - log_sums)

    def log_v(self, g: Array) -> Array:
        return g / self.epsilon + masked_log(self.b)

    def rows_at(self, g: Array) -> Rows:
        return self.rows(self.log_v(g), differentiable=True)

    def column_step(self, g: Array) -> Array:
        """log(b / the plans' column sums); zero on empty bins."""
        log_sums = self.convolved(self.rows_at(g).log_u, differentiable=True)
        return jnp.where(self.b > 0, -(g / self.epsilon + log_sums), 0)

    def residual(self, g: Array) -> Array:
        """The error of each plan's column sums, times its weight. It is minus the gradient of ``dual``."""
        return self.weights[:, None] * excess(masked_log(self.b), self.column_step(g))

    def curvature(self) -> Array:
        """About the diagonal of the Jacobian of ``residual``."""
        return self.weights[:, None] * self.b / self.epsilon

    def dual(self, g: Array, log_sums: Array | None = None) -> Array:
        """For a given ``a``, the entropy is relative to a⊗b. For a barycenter it is relative to b alone."""
        mean = vecmat(self.weights, self.rows_at(g).log_sums if log_sums is None else log_sums)
        rows = jax.nn.logsumexp(mean) if self.a is None else (self.a * mean).sum()
        return inner(self.weights, (self.b * g).sum(-1)) - self.epsilon * rows

    def rows_and_cost(self, g: Array, differentiable: bool = True) -> tuple[Rows, Array]:
        """``rows_at``, and Σ w ⟨T, C⟩."""

        def rows(sharpness: Array) -> Rows:
            return self.rows(self.log_v(g), sharpness=sharpness, differentiable=differentiable)

        one = jnp.ones_like(self.epsilon)
        found, slope = jax.jvp(rows, (one,), (one,))
        mean_costs = -self.epsilon * vecmat(self.weights, slope.log_sums)
        return found, (jnp.exp(found.log_marginal) * mean_costs).sum()


@jax.custom_jvp
def optimal_value(problem: GridProblem, g: Array, log_sums: Array) -> Array:
    """The dual at its optimum, where its derivative by a histogram needs no convolution."""
    return problem.dual(g, log_sums)


@optimal_value.defjvp
def _optimal_value_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    (problem, g, log_sums), (tangent, _, _) = primals, tangents

    def by_weights(a: Array | None, b: Array, weights: Array) -> Array:
        return problem._replace(a=a, b=b, weights=weights).dual(g, log_sums)

    def by_kernel(axes: tuple[Array, ...], epsilon: Array) -> Array:
        return problem._replace(axes=axes, epsilon=epsilon).dual(g)

    _, weights = jax.jvp(
        by_weights, (problem.a, problem.b, problem.weights), (tangent.a, tangent.b, tangent.weights)
    )
    _, kernel = jax.jvp(by_kernel, (problem.axes, problem.epsilon), (tangent.axes, tangent.epsilon))
    through_sums = -problem.epsilon * inner(problem.weights, tangent.b.sum(-1))
    return optimal_value(problem, g, log_sums), weights + kernel + through_sums


def excess(log_weights: Array, step: Array) -> Array:
    """A marginal minus its weights, given the ``step`` = log(weights / marginal) that would fit it."""
    return jnp.exp(jnp.minimum(log_weights - step, 30)) - jnp.exp(log_weights)


def checked_axes(name: str, shape: tuple[int, ...], axes: Sequence[ArrayLike] | None) -> tuple[Any, ...]:
    """The coordinates along each axis. By default, each axis of ``shape`` goes from 0 to 1."""
    found = [np.linspace(0, 1, size) for size in shape] if axes is None else [as_array(x) for x in axes]
    if not found or any(x.ndim != 1 or not x.size or x.dtype.kind not in "iufV" for x in found):
        raise ValueError(f"axes must hold a vector of coordinates for each axis of the grid in {name}")
    # Only differences matter, so they are taken before JAX rounds or truncates the coordinates.
    with np.errstate(invalid="ignore"):
        return tuple((x - x.min()).astype(np.float64) if isinstance(x, np.ndarray) else x for x in found)


def flattened(name: str, histograms: Any, axes: Sequence[Any]) -> Any:
    """``histograms`` with the grid's axes joined into one."""
    grid = tuple(map(len, axes))
    if histograms.shape[-len(grid) :] != grid:
        raise ValueError(f"{name} must end in the grid's shape {grid}, to match axes, not {histograms.shape}")
    return narrowed_weights(histograms.reshape(*histograms.shape[: -len(grid)], math.prod(grid)))


def usable_axes(axes: Sequence[Array], dtype: np.dtype) -> tuple[tuple[Array, ...], Array]:
    """The axes from their lowest coordinates, or zeros if any is not finite; and whether all are finite."""
    finite = jnp.stack([jnp.isfinite(x).all() for x in axes]).all()
    wide = (x if x.dtype.itemsize >= 4 else x.astype(dtype) for x in axes)
    return tuple(jnp.where(finite, x - lax.stop_gradient(x).min(), 0).astype(dtype) for x in wide), finite

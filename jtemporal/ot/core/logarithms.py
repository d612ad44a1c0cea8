"""Sinkhorn's iteration on logarithms: slow, but stable at any ε, and differentiable by autodiff."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.problem import Problem

LOG_ZERO = -1e30  # the log of zero; a true -inf would put NaN into derivatives


class LogPlan(NamedTuple):
    """The logarithms of a plan diag(u) K diag(v), and of its scalings."""

    log_plan: Array
    log_u: Array
    log_v: Array


class Scaled(NamedTuple):
    """``values`` × exp(``log_scale``), for sums whose terms may be far outside the floats' range."""

    values: Array
    log_scale: Array

    @staticmethod
    def zeros(like: Array) -> "Scaled":
        return Scaled(jnp.zeros_like(like), jnp.zeros_like(like.ravel()[0]) + LOG_ZERO)

    def plus(self, other: "Scaled") -> "Scaled":
        top = jnp.maximum(self.log_scale, other.log_scale)
        return Scaled(
            self.values * jnp.exp(self.log_scale - top) + other.values * jnp.exp(other.log_scale - top), top
        )

    def summed(self) -> "Scaled":
        """Over the first axis."""
        top = self.log_scale.max()
        return Scaled((self.values * jnp.exp(self.log_scale - top)[:, None]).sum(0), top)


def safe_log(weights: Array) -> Array:
    """The logarithm, or 0 where the value is 0. Its derivative is finite too."""
    return jnp.where(weights > 0, jnp.log(jnp.where(weights > 0, weights, 1)), 0)


def masked_log(weights: Array) -> Array:
    """The logarithm, or ``LOG_ZERO`` where the value is 0."""
    return jnp.where(weights > 0, safe_log(weights), LOG_ZERO)


def xlogx(x: Array) -> Array:
    """x log x. An x too small to matter counts as 0, which keeps two orders of derivatives finite."""
    return x * safe_log(jnp.where(x > 1e-18, x, 0))


def log_kernel(problem: Problem, row_shift: Array) -> Array:
    """log K = −(C − row_shift) / regularisation. The shift keeps precision, and changes only u."""
    shifted = jnp.where(problem.allowed, problem.cost, row_shift[..., None]) - row_shift[..., None]
    return jnp.maximum(-shifted / problem.regularisation[..., None, None], LOG_ZERO)


class Updates(NamedTuple):
    """Sinkhorn's updates for one problem. Every argument and result is a logarithm."""

    problem: Problem
    allowed: Array
    log_a: Array
    log_b: Array

    @staticmethod
    def of(problem: Problem) -> "Updates":
        return Updates(problem, problem.allowed, safe_log(problem.a), safe_log(problem.b))

    def rows(self, log_k: Array, log_v: Array) -> Array:
        """u = a / (K v)."""
        log_u = self.log_a - jax.nn.logsumexp(self._masked(log_k + log_v[..., None, :]), axis=-1)
        return jnp.where(self.problem.a > 0, log_u, 0)

    def columns(self, log_k: Array, log_u: Array) -> Array:
        """v = b / (Kᵀ u)."""
        log_v = self.log_b - jax.nn.logsumexp(self._masked(log_k + log_u[..., :, None]), axis=-2)
        return jnp.where(self.problem.b > 0, log_v, 0)

    def plan(self, log_k: Array, log_u: Array) -> Array:
        """diag(u) K diag(v), for the v that ``columns`` gives."""
        # A softmax, because log K + log u + log v would lose all its digits when the three are large.
        shares = jax.nn.log_softmax(self._masked(log_k + log_u[..., :, None]), axis=-2)
        return self._masked(shares + self.log_b[..., None, :])

    def _masked(self, x: Array) -> Array:
        return jnp.where(self.allowed, jnp.maximum(x, LOG_ZERO), 2 * LOG_ZERO)


def sweeps(problem: Problem, log_k: Array, log_v: Array, count: int) -> tuple[LogPlan, Array]:
    """``count`` Sinkhorn iterations on the kernel K from the column scalings v, and the error of each."""
    update = Updates.of(problem)

    @jax.checkpoint
    def sweep(scalings: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        log_u = update.rows(log_k, scalings[1])
        log_v = update.columns(log_k, log_u)
        b, change = lax.stop_gradient((problem.normalised().b, scalings[1] - log_v))
        return (log_u, log_v), (b * jnp.abs(jnp.expm1(jnp.where(b > 0, change, 0)))).sum(-1)

    (log_u, log_v), errors = lax.scan(sweep, (jnp.zeros_like(problem.a), log_v), length=count)
    return LogPlan(update.plan(log_k, log_u), log_u, log_v), jnp.moveaxis(errors, 0, -1)

"""GELU, softmax and standardisation, with derivatives that are written in terms of their outputs.

A gradient keeps each output anyway, for the matrix product that follows. Automatic differentiation would also
keep every step on the way to it, which nearly doubles the memory of a training step.
"""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name

KEPT = "kept"  # marks what a gradient under ``scan`` stores: products, reductions and random draws


def _normal_cdf(x: Array) -> Array:
    return 0.5 + 0.5 * lax.erf(x * math.sqrt(0.5))  # jax.nn.gelu's erfc is slower


@jax.custom_jvp
def gelu(x: Array) -> Array:
    """x Φ(x), whose derivative is Φ(x) + x φ(x)."""
    return x * _normal_cdf(x)


@gelu.defjvp
def _gelu_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    cdf = _normal_cdf(x)
    y = x * cdf
    if x.dtype == jnp.float32:  # half precision is too coarse to recover x
        x = y / jnp.where(cdf == 0, 1, cdf)
    return y, dx * (cdf + x * jnp.exp(-0.5 * x * x) / math.sqrt(2 * math.pi))


@jax.custom_jvp
def softmax(x: Array) -> Array:
    """Over the last axis."""
    return jax.nn.softmax(x)


@softmax.defjvp
def _softmax_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    y = checkpoint_name(softmax(x), KEPT)
    return y, y * (dx - (y * dx).sum(-1, keepdims=True))


def _standardised_and_factor(x: Array, epsilon: float) -> tuple[Array, Array]:
    centred = x - x.mean(-1, keepdims=True)
    factor = lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + epsilon)
    return centred * factor, factor


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def standardise(x: Array, epsilon: float) -> Array:
    """(x − mean) / √(variance + ε), over the last axis."""
    y, _ = _standardised_and_factor(x, epsilon)
    return y


@standardise.defjvp
def _standardise_jvp(epsilon: float, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    y, factor = (checkpoint_name(part, KEPT) for part in _standardised_and_factor(x, epsilon))
    return y, (dx - dx.mean(-1, keepdims=True) - y * (y * dx).mean(-1, keepdims=True)) * factor

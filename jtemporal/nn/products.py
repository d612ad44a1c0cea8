"""Products with frozen weights in bfloat16, which a CPU that has such instructions takes twice as fast.

XLA uses those instructions only if the sum is float32 and the weight is laid out as ``[in, out]``. The
gradient multiplies by its transpose, so both layouts are kept.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array

TRANSPOSED = "transposed"


def in_bfloat16(params: dict[str, Any]) -> dict[str, Any]:
    """``Linear`` layers with these parameters use ``frozen_product``."""
    flat = flatten_dict(params)
    for path in [path for path in flat if path[-1] == "weight"]:
        flat[path] = jnp.asarray(flat[path], jnp.bfloat16)
        flat[(*path[:-1], TRANSPOSED)] = flat[path].T
    return unflatten_dict(flat)


def _product(x: Array, weight: Array) -> Array:
    rows = x.reshape(-1, x.shape[-1]).astype(weight.dtype)
    return jnp.matmul(rows, weight, preferred_element_type=x.dtype).reshape(*x.shape[:-1], -1)


@jax.custom_vjp
def frozen_product(x: Array, weight: Array, transposed: Array) -> Array:
    """``x @ weight.T``, with a gradient for ``x`` alone."""
    return _product(x, transposed)


frozen_product.defvjp(
    lambda x, weight, transposed: (_product(x, transposed), weight),
    lambda weight, cotangent: (_product(cotangent, weight), None, None),
)

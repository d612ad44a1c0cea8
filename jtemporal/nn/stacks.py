"""Running a stack of like layers, of which only one is traced.

Stacked parameters run under ``lax.scan``. A scan copies each layer's weights out of the stack, which makes
decoding a third slower on a CPU. So parameters that lie apart go to one jitted layer, each in turn.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array, lax

from jtemporal.nn.functions import KEPT
from jtemporal.nn.layers import Params, TransformerLayer
from jtemporal.stacking import STACKED, layer_name

# Takes a layer, its input, and what is its own. Returns the next layer's input, and anything else.
LayerStep = Callable[[TransformerLayer, Array, Any], tuple[Array, Any]]


def run_layers(
    owner: nn.Module,
    layer: TransformerLayer,
    indices: range,
    step: LayerStep,
    x: Array,
    own: Sequence[Any] | None = None,
    *,
    deterministic: bool = True,
    remat: bool = False,
) -> tuple[Array, tuple[Any, ...]]:
    """Takes ``step`` with each of these layers of ``owner``. Returns the last output, and each one's other.

    With ``remat``, the backward pass runs each layer again, and only their inputs are stored.
    """
    if not indices:
        return x, ()
    if owner.is_initializing():
        for name in map(layer_name, indices):
            if not owner.has_variable("params", name):
                owner.put_variable("params", name, _initial_params(layer, owner.make_rng("params")))
    params = owner.variables["params"]
    key = None if deterministic or not owner.has_rng("dropout") else owner.make_rng("dropout")

    def apply(x: Array, of_layer: tuple[Any, Params, Any]) -> Any:
        index, weights, own = of_layer
        rngs = None if key is None else {"dropout": jax.random.fold_in(key, index)}
        return layer.apply({"params": weights}, x, own, method=step, rngs=rngs)

    if STACKED not in params:
        apply_one, others = jax.jit(jax.checkpoint(apply) if remat else apply), []
        for index, mine in zip(indices, own or [None] * len(indices), strict=True):
            x, other = apply_one(x, (index, params[layer_name(index)], mine))
            others.append(other)
        return x, tuple(others)

    # A scan stores every value that the gradient reads, where XLA would otherwise compute cheap ones again.
    policy = None if remat else jax.checkpoint_policies.save_only_these_names(KEPT)
    of_layers = jnp.array(indices), _stacked_weights(params, indices), own and _stacked(own)
    x, stacked = lax.scan(jax.checkpoint(apply, prevent_cse=False, policy=policy), x, of_layers)
    return x, tuple(jax.tree.map(operator.itemgetter(place), stacked) for place in range(len(indices)))


def _stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *arrays: jnp.stack(arrays), *trees)


def _stacked_weights(params: Any, indices: range) -> Params:
    """Adapters may be stacked while the frozen weights beside them lie apart."""
    frozen = _stacked([params.get(layer_name(index), {}) for index in indices])
    return unflatten_dict(flatten_dict(frozen) | flatten_dict(params[STACKED]))


@functools.partial(jax.jit, static_argnames="layer")
def _initial_params(layer: TransformerLayer, key: Array) -> Any:
    x, mask = jnp.zeros((1, 1, layer.width), layer.dtype), jnp.ones((1, 1), bool)
    if layer.has_cross_attention:
        return layer.init(key, x, x, mask, True, method="decode")["params"]
    return layer.init(key, x, mask, True, method="encode")["params"]

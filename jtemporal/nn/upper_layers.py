"""BERT's upper layers with LoRA adapters, on the states of the lower ones, which all models share."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jtemporal.compile_cache import stored_jit
from jtemporal.nn.adapters import join_params, split_params, with_lora
from jtemporal.nn.bert import BertConfig, bert_layer, layer_states, shared_depth
from jtemporal.nn.layers import Params


def adapted_layers(config: BertConfig) -> range:
    """The 8th to the 11th of 12. The last serves BERT's own training task, and is left out."""
    first = shared_depth(config.num_hidden_layers)
    return range(first, max(config.num_hidden_layers - 1, first + 1))


class UpperLayers(nn.Module):
    """The last shared layer's states in; the mean of those and of each adapted layer's out."""

    config: BertConfig
    rank: int

    @nn.compact
    def __call__(self, shared: Array, mask: Array) -> Array:
        layer = bert_layer(self.config, jnp.float32, self.rank)
        states = layer_states(self, layer, adapted_layers(self.config), shared.astype(jnp.float32), mask)
        return jnp.mean(jnp.stack(states), 0)


def pretrained_part(config: BertConfig, bert: Params) -> Params:
    """The weights of the adapted layers, out of all of BERT's."""
    return {f"layers_{index}": bert[f"layers_{index}"] for index in adapted_layers(config)}


def new_adapters(config: BertConfig, bert: Params, key: Array, rank: int) -> Params:
    """Adapters that change nothing yet."""
    return split_params(with_lora(pretrained_part(config, bert), key, rank)).added


def initial_adapters(config: BertConfig, rank: int, key: Array) -> Params:
    """The same without BERT's weights, to tell their shapes."""
    inputs = jnp.zeros((1, 1, config.hidden_size)), jnp.ones((1, 1), bool)
    return split_params(dict(UpperLayers(config, rank).init(key, *inputs)["params"])).added


def rank_of(adapters: Params) -> int:
    return min(jax.tree.leaves(adapters)[0].shape)


@functools.partial(stored_jit, static_argnames="config")
def adapted_states(
    config: BertConfig, bert: Params, adapters: Params, shared: ArrayLike, mask: ArrayLike
) -> Array:
    params = join_params(adapters, pretrained_part(config, bert))
    return jnp.asarray(UpperLayers(config, rank_of(adapters)).apply({"params": params}, shared, mask))

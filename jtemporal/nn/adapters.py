"""Adding a few trainable weights to a pretrained model: LoRA adapters and new tokens."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array

from jtemporal.compile_cache import stored_jit
from jtemporal.nn.bart import Bart
from jtemporal.nn.layers import LORA_SCALE, Params, lora_down

_ADDED = {"lora_down", "lora_up", "extra_embedding"}


def add_adapters(model: Bart, params: Params, key: Array, rank: int) -> tuple[Bart, Params]:
    """Puts a LoRA adapter on every linear layer. They start at zero, so the outputs do not change."""
    if rank < 1 or model.lora_rank:
        raise ValueError("rank must be positive, and the model must not have adapters already")
    return model.clone(lora_rank=rank), with_lora(params, key, rank)


def with_lora(params: Params, key: Array, rank: int) -> Params:
    flat = flatten_dict(params)
    for index, path in enumerate(sorted(path for path in flat if path[-1] == "weight")):
        outputs, inputs = flat[path].shape
        flat[(*path[:-1], "lora_down")] = lora_down(jax.random.fold_in(key, index), (rank, inputs))
        flat[(*path[:-1], "lora_up")] = jnp.zeros((outputs, rank), jnp.float32)
    return unflatten_dict(flat)


def merge_adapters(model: Bart, params: Params, *, donate: bool = False) -> tuple[Bart, Params]:
    """Folds the adapters into their weights, for the same outputs at less cost.

    With ``donate``, the weights in ``params`` are changed in place, and cannot be used again.
    """
    merged = _merged_in_place if donate else _merged
    flat = flatten_dict(params)
    for layer in [path[:-1] for path in flat if path[-1] == "lora_up"]:
        up, down = flat.pop((*layer, "lora_up")), flat.pop((*layer, "lora_down"))
        flat[(*layer, "weight")] = merged(flat[(*layer, "weight")], up, down)
    return model.clone(lora_rank=0), unflatten_dict(flat)


def _sum(weight: Array, up: Array, down: Array) -> Array:
    return weight + jnp.dot(LORA_SCALE * up, down, precision="highest")


_merged, _merged_in_place = stored_jit(_sum), stored_jit(_sum, donate_argnames="weight")


def add_tokens(model: Bart, params: Params, embeddings: Array) -> tuple[Bart, Params]:
    """Adds a token for each row of ``embeddings``, with ids that follow those the model has."""
    if model.extra_tokens:
        embeddings = jnp.concatenate([params["extra_embedding"], embeddings])
    return model.clone(extra_tokens=len(embeddings)), {**params, "extra_embedding": embeddings}


class SplitParams(NamedTuple):
    added: Params
    base: Params


def split_params(params: Params) -> SplitParams:
    """Separates the adapters and new tokens, which are trained, from the pretrained weights."""
    flat = flatten_dict(params)
    added = {path: flat.pop(path) for path in list(flat) if path[-1] in _ADDED}
    return SplitParams(unflatten_dict(added), unflatten_dict(flat))


def join_params(added: Params, base: Params) -> Params:
    """Undoes ``split_params``."""
    return unflatten_dict(flatten_dict(added) | flatten_dict(base))

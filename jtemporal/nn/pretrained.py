"""Turning a Hugging Face checkpoint into a model and its parameters."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array
from jax.typing import DTypeLike
from tokenizers import Tokenizer

from jtemporal.errors import require
from jtemporal.files import read_json
from jtemporal.nn import hub
from jtemporal.nn.bart import Bart, BartConfig
from jtemporal.nn.layers import ACTIVATIONS, Params

# Applied in turn to a checkpoint's tensor names.
_RENAMES = [
    (r"^model\.", ""),
    (r"^(shared|lm_head|(en|de)coder\.embed_tokens)\.weight$", "embedding"),
    (r"^final_logits_bias$", "logits_bias"),
    (r"embed_positions\.weight$", "positions"),
    (r"layers\.(\d+)", r"layers_\1"),
    (r"layernorm_embedding", "embedding_norm"),
    (r"self_attn_layer_norm", "self_norm"),
    (r"encoder_attn_layer_norm", "cross_norm"),
    (r"final_layer_norm", "final_norm"),
    (r"_norm\.weight$", "_norm.scale"),
    (r"self_attn", "self_attention"),
    (r"encoder_attn", "cross_attention"),
    (r"q_proj", "query"),
    (r"k_proj", "key"),
    (r"v_proj", "value"),
    (r"out_proj", "output"),
    (r"fc1", "feed_forward.expand"),
    (r"fc2", "feed_forward.contract"),
]
# Heads for other tasks, and fairseq's version marks, are no part of the sequence-to-sequence model.
_NOT_THE_MODEL = re.compile(r"(classification_head|qa_outputs)\..*|(model\.)?(en|de)coder\.version")


class Pretrained(NamedTuple):
    model: Bart
    params: Params
    tokenizer: Tokenizer


def load_pretrained(source: str | os.PathLike[str], *, dtype: DTypeLike = jnp.float32) -> Pretrained:
    """Loads a BART checkpoint by hub name or from a folder. ``dtype`` is what the model computes in.

    Raises:
        InputError: if it cannot be had, or a tensor is missing, unknown or of the wrong shape.
    """
    folder = hub.locate(source)
    model = Bart(bart_config(read_json(folder / "config.json"), folder / "config.json"), dtype)
    tensors: dict[str, Array] = {}
    for original, tensor in hub.read_tensors(folder).items():
        if _NOT_THE_MODEL.fullmatch(original):
            continue
        name = parameter_name(original)
        tied = name not in tensors or np.array_equal(tensors[name], tensor)
        require(tied, f"{source}: {original} differs from the other embeddings; only tied ones are supported")
        tensors[name] = tensor
    # A checkpoint of the bare encoder-decoder has no bias on its logits.
    tensors["logits_bias"] = tensors.get("logits_bias", jnp.zeros(model.config.vocab_size)).reshape(-1)
    return Pretrained(model, checked_params(model, tensors, source), hub.read_tokenizer(folder))


def parameter_name(checkpoint_name: str) -> str:
    name = checkpoint_name
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def bart_config(record: dict[str, Any], path: Path) -> BartConfig:
    kind = record.get("model_type")
    require(kind == "bart", f"{path}: model_type is {kind!r}, but a BART model is needed")
    settings = {}
    for field in dataclasses.fields(BartConfig):
        if (value := record.get(field.name)) is not None:
            expected = (int, float) if field.type is float else type(field.default)
            require(isinstance(value, expected), f"{path}: {field.name} cannot be {value!r}")
            settings[field.name] = value
    config = BartConfig(**settings)
    activation = config.activation_function
    require(activation in ACTIVATIONS, f"{path}: activation {activation!r} is not one of {list(ACTIVATIONS)}")
    return config


def checked_params(model: Bart, tensors: dict[str, Array], source: object) -> Params:
    """Nests tensors with dotted names, once they are seen to be exactly the model's."""
    tokens = jnp.zeros((1, 1), jnp.int32)
    expected = flatten_dict(
        jax.eval_shape(model.init, jax.random.key(0), tokens, tokens, tokens)["params"], sep="."
    )
    for problem, names in (("missing", expected.keys() - tensors), ("unknown", tensors.keys() - expected)):
        require(
            not names, f"{source}: {len(names)} {problem} tensors, such as {', '.join(sorted(names)[:3])}"
        )
    for name, tensor in tensors.items():
        shape = expected[name].shape
        require(
            tensor.shape == shape, f"{source}: {name} has shape {tensor.shape}, but the config says {shape}"
        )
    return unflatten_dict({name: tensor.astype(jnp.float32) for name, tensor in tensors.items()}, sep=".")

"""Turning a Hugging Face checkpoint into a model and its parameters."""

import functools
import hashlib
import os
import re
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array
from jax.typing import DTypeLike
from tokenizers import Tokenizer

from jtemporal import paths
from jtemporal.compile_cache import stored_shapes
from jtemporal.errors import require
from jtemporal.files import read_json
from jtemporal.nn import hub, weights
from jtemporal.nn.bart import Bart, bart_config
from jtemporal.nn.bert import Bert, bert_config
from jtemporal.nn.layers import Params

# Applied in turn to a checkpoint's tensor names.
_BART_RENAMES = [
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
_BERT_RENAMES = [
    (r"^(bert|roberta)\.", ""),
    (r"LayerNorm\.(weight|gamma)$", "norm.scale"),
    (r"LayerNorm\.(bias|beta)$", "norm.bias"),
    (r"^embeddings\.word_embeddings\.weight$", "embedding"),
    (r"^embeddings\.position_embeddings\.weight$", "positions"),
    (r"^embeddings\.token_type_embeddings\.weight$", "segments"),
    (r"^embeddings\.norm", "embedding_norm"),
    (r"^encoder\.layer\.(\d+)", r"layers_\1"),
    (r"attention\.output\.norm", "self_norm"),
    (r"attention\.output\.dense", "self_attention.output"),
    (r"attention\.self", "self_attention"),
    (r"intermediate\.dense", "feed_forward.expand"),
    (r"output\.dense", "feed_forward.contract"),
    (r"output\.norm", "final_norm"),
]
# Tensors to skip: heads for other tasks, fairseq's version numbers, and buffers of position or segment ids.
_NOT_BART = re.compile(r"(classification_head|qa_outputs)\..*|(model\.)?(en|de)coder\.version")
_NOT_BERT = re.compile(
    r"(cls|lm_head|classifier|qa_outputs|(\w+\.)?pooler)\..*|.*\.(position|token_type)_ids"
)


class Pretrained(NamedTuple):
    model: Bart | Bert
    params: Params
    tokenizer: Tokenizer


def load_pretrained(source: str | os.PathLike[str], *, dtype: DTypeLike = jnp.float32) -> Pretrained:
    """Loads a BART, BERT or RoBERTa checkpoint by hub name or from a folder, to compute in ``dtype``.

    Raises:
        InputError: if it cannot be had, or a tensor is missing, unknown or of the wrong shape.
    """
    path = hub.locate(source) / "config.json"
    kind = read_json(path).get("model_type")
    require(kind in ("bart", "bert", "roberta"), f"{path}: model_type is {kind!r}, not BART, BERT or RoBERTa")
    return Pretrained(*(load_bart(source, dtype) if kind == "bart" else load_bert(source, dtype)))


def load_bart(
    source: str | os.PathLike[str], dtype: DTypeLike = jnp.float32
) -> tuple[Bart, Params, Tokenizer]:
    folder = hub.locate(source)
    model = Bart(bart_config(read_json(folder / "config.json"), folder / "config.json"), dtype)
    tensors: dict[str, Array] = {}
    for original, tensor in weights.read_tensors(folder, source).items():
        if _NOT_BART.fullmatch(original):
            continue
        name = parameter_name(original)
        tied = name not in tensors or np.array_equal(tensors[name], tensor)
        require(tied, f"{source}: {original} differs from the other embeddings; only tied ones are supported")
        tensors[name] = tensor
    # A checkpoint of the bare encoder-decoder has no bias on its logits.
    bias = tensors.get("logits_bias", np.zeros(model.config.vocab_size, np.float32))
    tensors["logits_bias"] = jax.device_put(np.asarray(bias).ravel())
    return model, checked_params(model, tensors, source), hub.read_tokenizer(folder)


def load_bert(
    source: str | os.PathLike[str], dtype: DTypeLike = jnp.float32
) -> tuple[Bert, Params, Tokenizer]:
    folder = hub.locate(source)
    model = Bert(bert_config(read_json(folder / "config.json"), folder / "config.json"), dtype)
    tensors = {
        parameter_name(name, _BERT_RENAMES): tensor
        for name, tensor in weights.read_tensors(folder, source).items()
        if not _NOT_BERT.fullmatch(name)
    }
    return model, checked_params(model, tensors, source), hub.read_tokenizer(folder)


def shared_bert(source: str) -> tuple[Bert, Params, Tokenizer]:
    """Models on the same base share one copy of it, until its files change."""
    files = sorted(path for path in hub.locate(source).iterdir() if path.is_file())
    return _last_bert(source, *map(paths.version, files))


@functools.lru_cache(maxsize=1)
def _last_bert(source: str, *_version: object) -> tuple[Bert, Params, Tokenizer]:
    return load_bert(source)


def parameter_name(checkpoint_name: str, renames: list[tuple[str, str]] = _BART_RENAMES) -> str:
    """Our dotted name for a checkpoint's tensor."""
    name = checkpoint_name
    for pattern, replacement in renames:
        name = re.sub(pattern, replacement, name)
    return name


def fingerprint(params: Params) -> str:
    """A hash of the start of every tensor, which tells checkpoints apart."""
    digest = hashlib.sha256()
    for _, tensor in sorted(flatten_dict(params).items()):
        digest.update(np.asarray(tensor).reshape(-1)[:1024].tobytes())
    return digest.hexdigest()[:16]


def checked_params(model: Bart | Bert, tensors: dict[str, Array], source: object) -> Params:
    """Turns tensors with dotted names into the model's parameters. Errors name ``source``."""
    return checked_like(stored_shapes(initial_params, model), tensors, source)


def initial_params(model: Bart | Bert, key: Array) -> Params:
    inputs = [jnp.zeros((1, 1), jnp.int32)] * (3 if isinstance(model, Bart) else 2)
    return dict(model.init(key, *inputs)["params"])


def checked_like(shapes: Params, tensors: dict[str, Array], source: object) -> Params:
    """Nests ``tensors`` as float32, after checking that they have the names and shapes of ``shapes``."""
    expected = flatten_dict(shapes, sep=".")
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

"""GPT-2 (Radford et al. 2019), from the library's layers."""

import functools
from typing import NamedTuple

import flax.linen as linen
import jax
import jax.numpy as jnp
from jax import Array
from tokenizers import Tokenizer

from jtemporal.files import read_json
from jtemporal.nn import hub, weights
from jtemporal.nn.layers import INITIALISER, Attention, Context, FeedForward, LayerNorm, Params, project
from jtemporal.nn.pretrained import checked_like, parameter_name

_RENAMES = [
    (r"^transformer\.", ""),
    (r"^wte\.weight$", "embedding"),
    (r"^wpe\.weight$", "positions"),
    (r"^h\.(\d+)", r"layers_\1"),
    (r"(ln_\w)\.weight$", r"\1.scale"),
    (r"attn\.c_proj", "attn.output"),
    (r"mlp\.c_fc", "mlp.expand"),
    (r"mlp\.c_proj", "mlp.contract"),
]
_NOT_WEIGHTS = (".attn.bias", ".attn.masked_bias", "lm_head.weight")  # causal masks, and the tied embedding


class Block(linen.Module):
    """Unlike BERT's layer, it normalises what goes into each part."""

    heads: int
    lora_rank: int

    @linen.compact
    def __call__(self, x: Array) -> Array:
        _, length, width = x.shape
        attention = Attention(width, self.heads, 0.0, self.lora_rank, name="attn")
        normed = LayerNorm(jnp.float32, name="ln_1")(x)
        x += attention(
            normed, Context(attention.keys_values(normed), jnp.tri(length, dtype=bool)[None]), True
        )
        feed_forward = FeedForward(4 * width, "gelu_new", 0.0, self.lora_rank, name="mlp")
        return x + feed_forward(LayerNorm(jnp.float32, name="ln_2")(x), True)


class Gpt2(linen.Module):
    """The fields but the last have the names of a Hugging Face ``config.json``."""

    vocab_size: int
    n_positions: int
    n_embd: int
    n_layer: int
    n_head: int
    lora_rank: int = 0

    @linen.compact
    def __call__(self, tokens: Array) -> Array:
        """``[batch, length]`` → the logits of each next token. Any padding is at the end of a row."""
        embedding = self.param("embedding", INITIALISER, (self.vocab_size, self.n_embd))
        positions = self.param("positions", INITIALISER, (self.n_positions, self.n_embd))
        x = embedding[tokens] + positions[: tokens.shape[1]]
        for index in range(self.n_layer):
            x = Block(self.n_head, self.lora_rank, name=f"layers_{index}")(x)
        return project(LayerNorm(jnp.float32, name="ln_f")(x), embedding)


class Loaded(NamedTuple):
    model: Gpt2
    params: Params
    tokenizer: Tokenizer
    end_of_text: int


@functools.lru_cache(maxsize=1)
def load(source: str) -> Loaded:
    folder, tensors = hub.locate(source), {}
    config = read_json(folder / "config.json")
    model = Gpt2(*(config[name] for name in ("vocab_size", "n_positions", "n_embd", "n_layer", "n_head")))
    for original, tensor in weights.read_tensors(folder, source).items():
        name = parameter_name(original, _RENAMES)
        if name.endswith(".weight"):
            tensor = tensor.T  # GPT-2 stores its linear layers as [in, out]
        if "c_attn" in name:
            for part, third in zip(("query", "key", "value"), jnp.split(tensor, 3), strict=True):
                tensors[name.replace("c_attn", part)] = third
        elif not name.endswith(_NOT_WEIGHTS):
            tensors[name] = tensor
    shapes = jax.eval_shape(model.init, jax.random.key(0), jnp.zeros((1, 1), jnp.int32))["params"]
    return Loaded(
        model, checked_like(shapes, tensors, source), hub.read_tokenizer(folder), config["eos_token_id"]
    )

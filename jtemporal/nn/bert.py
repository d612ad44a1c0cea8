"""BERT (Devlin et al. 2019) and RoBERTa (Liu et al. 2019)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chex
import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from jtemporal.errors import require
from jtemporal.nn.configs import TransformersConfig, read_architecture, record_of
from jtemporal.nn.layers import INITIALISER, LayerNorm, TransformerLayer
from jtemporal.nn.stacks import run_layers


@dataclass(frozen=True)
class BertConfig:
    """The architecture, under the names of a Hugging Face ``config.json`` and with its defaults."""

    model_type: str = "bert"
    vocab_size: int = 30522
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    pad_token_id: int = 0

    @property
    def first_position(self) -> int:
        """RoBERTa counts positions from just after its padding token's id."""
        return self.pad_token_id + 1 if self.model_type == "roberta" else 0

    @property
    def max_tokens(self) -> int:
        return self.max_position_embeddings - self.first_position


def bert_config(record: dict[str, Any], path: Path | str) -> BertConfig:
    """Reads the content of a ``config.json``. Errors name ``path``."""
    kind, positions = record.get("model_type"), record.get("position_embedding_type", "absolute")
    require(kind in ("bert", "roberta"), f"{path}: model_type is {kind!r}, but BERT or RoBERTa is needed")
    require(positions == "absolute", f"{path}: positions of type {positions!r} are not supported")
    require(not record.get("is_decoder"), f"{path}: is a decoder, but an encoder is needed")
    defaults = {"pad_token_id": 1 if kind == "roberta" else 0}
    return read_architecture(BertConfig, defaults | record, path, "hidden_act")


def as_bert_config(config: BertConfig | TransformersConfig) -> BertConfig:
    """Returns our config as it is, and converts a ``transformers.BertConfig`` or ``RobertaConfig``."""
    if isinstance(config, BertConfig):
        return config
    return bert_config(record_of(config, BertConfig), type(config).__name__)


class Bert(nn.Module):
    """The encoder of BERT or of RoBERTa.

    Attributes:
        config: the architecture. A ``transformers.BertConfig`` or ``RobertaConfig`` is converted to ours.
        dtype: what to compute in. The weights stay float32.
        remat: whether gradients compute each layer again, to save memory.
        lora_rank: of the adapter on every linear layer; zero for none.
    """

    config: BertConfig
    dtype: DTypeLike = jnp.float32
    remat: bool = False
    lora_rank: int = 0

    def __post_init__(self) -> None:
        self.config = as_bert_config(self.config)
        super().__post_init__()

    @nn.compact
    def __call__(self, tokens: Array, mask: Array, *, deterministic: bool = True) -> tuple[Array, ...]:
        """The states ``[batch, length, width]`` of the embeddings, and then of each layer.

        ``tokens`` and ``mask`` are ``[batch, length]``: one segment a row, with any padding at its end.
        """
        chex.assert_rank([tokens, mask], 2)
        config, length = self.config, tokens.shape[1]
        if length > config.max_tokens:
            raise ValueError(f"{length} tokens are more than the model's {config.max_tokens} positions")

        def table(name: str, rows: int) -> Array:
            return jnp.asarray(self.param(name, INITIALISER, (rows, config.hidden_size)))

        x = table("embedding", config.vocab_size)[tokens] + table("segments", config.type_vocab_size)[0]
        x += table("positions", config.max_position_embeddings)[config.first_position :][:length]
        x = LayerNorm(self.dtype, config.layer_norm_eps, name="embedding_norm")(x)
        x = nn.Dropout(config.hidden_dropout_prob)(x, deterministic)
        layer, indices = bert_layer(config, self.dtype, self.lora_rank), range(config.num_hidden_layers)
        return layer_states(self, layer, indices, x, mask.astype(bool), deterministic, self.remat)


def layer_states(
    owner: nn.Module,
    layer: TransformerLayer,
    indices: range,
    x: Array,
    mask: Array,
    deterministic: bool = True,
    remat: bool = False,
) -> tuple[Array, ...]:
    """``x``, and then the output of each of these layers of ``owner``."""

    def step(layer: TransformerLayer, x: Array, _: None) -> tuple[Array, Array]:
        return layer.encode(x, mask, deterministic), x

    last, inputs = run_layers(owner, layer, indices, step, x, deterministic=deterministic, remat=remat)
    return *inputs, last


def bert_layer(config: BertConfig, dtype: DTypeLike, lora_rank: int = 0) -> TransformerLayer:
    return TransformerLayer(
        width=config.hidden_size,
        heads=config.num_attention_heads,
        hidden=config.intermediate_size,
        activation=config.hidden_act,
        dropout=config.hidden_dropout_prob,
        attention_dropout=config.attention_probs_dropout_prob,
        dtype=dtype,
        epsilon=config.layer_norm_eps,
        lora_rank=lora_rank,
        parent=None,
    )


def shared_depth(depth: int) -> int:
    """How many layers have no adapters, and so serve every model: 7 of 12."""
    return min(round(depth * 7 / 12), depth - 1)


def last_shared_layer(states: tuple[Array, ...]) -> Array:
    return states[shared_depth(len(states) - 1)]


def middle_layers(states: tuple[Array, ...]) -> Array:
    """The mean of layers 7 to 11 of 12, which are the most semantic. Other depths are scaled to match."""
    depth = len(states) - 1
    return jnp.mean(jnp.stack(states[round(depth * 7 / 12) : max(depth, 2)]), 0)


def lower_layers(states: tuple[Array, ...]) -> Array:
    """The mean of layers 3 to 6 of 12, which are more syntactic. Other depths are scaled to match."""
    depth = len(states) - 1
    return jnp.mean(jnp.stack(states[depth // 4 : round(depth * 7 / 12)]), 0)

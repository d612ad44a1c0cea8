"""The node encoders: a document in, a vector for each event out."""

import dataclasses
import functools
import hashlib
import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from jtemporal import nn
from jtemporal.data import Document
from jtemporal.data.glove import read_glove
from jtemporal.data.sources import cache_root
from jtemporal.files import write_atomically
from jtemporal.nn import hub
from jtemporal.nn.layers import Params
from jtemporal.nn.pretrained import fingerprint, load_bert
from jtemporal.ucgraph import passages
from jtemporal.ucgraph.config import EncoderConfig, States
from jtemporal.ucgraph.graphs import bucket
from jtemporal.ucgraph.passages import Passages

logger = logging.getLogger(__name__)

_TOKENS_AT_ONCE = 256
_CACHE_VERSION = 1  # raise it with any change to what a frozen encoder gives


class Reader(linen.Module):
    """The mean state of each event's tokens, from ``bert`` or else from a BiLSTM over word vectors."""

    bert: nn.BertConfig | None
    states: States

    def setup(self) -> None:
        self.body = nn.Bert(self.bert) if self.bert else nn.BiLSTM()

    def __call__(self, text: Passages, *, deterministic: bool = True) -> Array:
        return _span_means(self.token_states(text.tokens, text.mask, deterministic=deterministic), text.spans)

    def token_states(self, tokens: Any, mask: Any, *, deterministic: bool = True) -> Array:
        states = self.body(tokens, mask, deterministic=deterministic)
        if not isinstance(states, tuple):
            return states
        depth = len(states) - 1
        chosen = states[-1:] if self.states == "last" else states[round(depth * 7 / 12) : max(depth, 2)]
        return jnp.mean(jnp.stack(chosen), 0)


def _span_means(states: Array, spans: Any) -> Array:
    rows, first, after = spans.T
    sums = jnp.pad(states.cumsum(1), [(0, 0), (1, 0), (0, 0)])
    return (sums[rows, after] - sums[rows, first]) / jnp.maximum(after - first, 1)[:, None]


@functools.partial(jax.jit, static_argnames="reader")
def _token_states(reader: Reader, params: Params, tokens: np.ndarray, mask: np.ndarray) -> Any:
    return reader.apply({"params": params}, tokens, mask, method="token_states")


@dataclass(frozen=True)
class Encoder:
    """``table`` holds a BiLSTM's word vectors. ``fingerprint`` is of what was pretrained."""

    config: EncoderConfig
    reader: Reader
    fingerprint: str
    tokenizer: Tokenizer = dataclasses.field(repr=False)
    params: Params = dataclasses.field(repr=False)
    table: np.ndarray | None = dataclasses.field(repr=False, default=None)

    @property
    def width(self) -> int:
        return self.reader.bert.hidden_size if self.reader.bert else nn.BiLSTM.features

    def cut(self, document: Document) -> Passages:
        length = passages.LENGTHS[self.config.context]
        length = min(length, self.reader.bert.max_tokens) if self.reader.bert else length
        return passages.cut(document, self.tokenizer, self.config.context, length)

    def reader_input(self, text: Passages, rows: int | None = None) -> Passages:
        """Padded to one of a few numbers of rows."""
        padding = [(0, (rows or bucket(len(text.tokens), 4)) - len(text.tokens)), (0, 0)]
        tokens, mask = np.pad(text.tokens, padding), np.pad(text.mask, padding)
        return Passages(tokens if self.table is None else self.table[tokens], mask, text.spans)

    def features(self, text: Passages) -> np.ndarray:
        """``[events, width]``. Rows are run a few at a time, so that any document takes one compilation."""
        rows, length = text.tokens.shape
        size, found = max(_TOKENS_AT_ONCE // length, 1), {}
        for start in range(0, rows, size):
            part = Passages(text.tokens[start : start + size], text.mask[start : start + size], text.spans)
            states = np.asarray(_token_states(self.reader, self.params, *self.reader_input(part, size)[:2]))
            for index, (row, first, after) in enumerate(text.spans.tolist()):
                if start <= row < start + size:
                    found[index] = states[row - start, first:after].sum(0) / max(after - first, 1)
        return np.stack([found[index] for index in range(len(text.spans))])

    def cached_features(self, text: Passages) -> np.ndarray:
        """Those of the pretrained weights, kept in the user's cache folder."""
        digest = hashlib.sha256(
            repr((_CACHE_VERSION, self.fingerprint, self.reader.bert, self.config.states)).encode()
        )
        for array in text:
            digest.update(repr(array.shape).encode() + array.tobytes())
        path = cache_root() / "features" / f"{digest.hexdigest()[:32]}.npy"
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            features = self.features(text)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(buffer := io.BytesIO(), features)
            write_atomically(path, buffer.getvalue())
        except OSError as error:
            logger.debug("the features are not cached: %s", error)
        return features


def load_encoder(config: EncoderConfig, seed: int = 0) -> Encoder:
    """With pretrained weights, or an untrained BiLSTM."""
    if config.glove:
        vectors = read_glove(Path(config.glove))
        tokenizer, table = _word_table(vectors)
        mark = hashlib.sha256(table.tobytes() + "\n".join(vectors).encode()).hexdigest()[:16]
    else:
        bert, params, tokenizer = _pretrained(config.base, *_version(config.base))
        table, mark = np.asarray(params["embedding"]), fingerprint(params)
        if config.kind != "bilstm":
            params = (
                jax.tree.map(jnp.copy, params) if config.kind == "fine-tuned" else params
            )  # training uses them up
            return Encoder(config, Reader(bert.config, config.states), mark, tokenizer, {"body": params})
    reader, table = Reader(None, config.states), table / table.std()
    example = Passages(table[None, :1], np.ones((1, 1), bool), np.zeros((1, 3), int))
    return Encoder(
        config, reader, mark, tokenizer, jax.jit(reader.init)(jax.random.key(seed), example)["params"], table
    )


def _version(base: str) -> list[tuple[Path, int]]:
    return [(path.resolve(), path.stat().st_mtime_ns) for path in sorted(hub.locate(base).iterdir())]


@functools.lru_cache(maxsize=1)
def _pretrained(base: str, *_version: object) -> tuple[nn.Bert, Params, Tokenizer]:
    """Models on the same base share one copy of it."""
    return load_bert(base)


def _word_table(vectors: dict[str, np.ndarray]) -> tuple[Tokenizer, np.ndarray]:
    """Row 0 is for unknown words."""
    unknown = "\0"
    vocabulary = {word: index for index, word in enumerate([unknown, *vectors])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unknown))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if all(word == word.lower() for word in vectors):
        tokenizer.normalizer = normalizers.Lowercase()
    rows: Sequence[np.ndarray] = list(vectors.values())
    return tokenizer, np.stack([np.zeros_like(rows[0]), *rows])

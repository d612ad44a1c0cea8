"""The text encoder that the extractor and UCGraph share: spans of a text in, a vector for each out."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tokenizers import Tokenizer

from jtemporal import paths
from jtemporal.compile_cache import stored_jit
from jtemporal.config import Checked
from jtemporal.data import Document, sentences
from jtemporal.data.documents import Span
from jtemporal.errors import require
from jtemporal.nn import feature_cache, passages, row_states, upper_layers
from jtemporal.nn.bert import Bert, BertConfig, last_shared_layer, lower_layers, middle_layers
from jtemporal.nn.bilstm import BiLSTM
from jtemporal.nn.encoding import Encoding, Layers, Source, split_into_words
from jtemporal.nn.layers import Params
from jtemporal.nn.passages import Passages
from jtemporal.nn.pretrained import fingerprint, load_bert, shared_bert
from jtemporal.nn.row_states import RowStates
from jtemporal.nn.word_vectors import load_glove

_ROW_LENGTHS = {"document": 256, "sentence": 64}
_LAYERS = {
    "lower": lower_layers,
    "middle": middle_layers,
    "last": lambda states: states[-1],
    "shared": last_shared_layer,
}


@dataclass(frozen=True, kw_only=True)
class EncoderConfig(Checked):
    """How an event becomes a vector.

    Attributes:
        kind: ``base`` frozen or fine-tuned, or a BiLSTM over word vectors.
        base: a BERT or RoBERTa checkpoint, as a hub name or a folder.
        glove: the BiLSTM's word vectors. Without this file it gets the embedding table of ``base``.
        context: whether an event is read in its sentence alone.
        states: the mean of the upper-middle layers (7 to 11 of 12), or the last layer.
    """

    kind: Literal["frozen", "fine-tuned", "bilstm"] = "frozen"
    base: str = "FacebookAI/roberta-base"
    glove: str | None = None
    context: Literal["document", "sentence"] = "document"
    states: Literal["middle", "last"] = "middle"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.glove is None or self.kind == "bilstm", "only the bilstm encoder reads a GloVe file")


class SpanEncoder(linen.Module):
    """The mean state of each span's tokens, from ``bert`` or else from a BiLSTM over word vectors."""

    bert: BertConfig | None
    layers: tuple[Layers, ...]  # BERT's states from each of these stand side by side
    dtype: Any = jnp.float32
    remat: bool = False

    def setup(self) -> None:
        self.body = Bert(self.bert, self.dtype, self.remat) if self.bert else BiLSTM()

    def __call__(self, text: Passages, *, deterministic: bool = True) -> Array:
        states = self.token_states(text.tokens, text.mask, deterministic=deterministic)
        rows, first, after = text.spans.T
        sums = jnp.pad(states.cumsum(1), [(0, 0), (1, 0), (0, 0)])
        return (sums[rows, after] - sums[rows, first]) / jnp.maximum(after - first, 1)[:, None]

    def token_states(self, tokens: Any, mask: Any, *, deterministic: bool = True) -> Array:
        states = self.body(tokens, mask, deterministic=deterministic)
        if not isinstance(states, tuple):
            return states
        return jnp.concatenate([_LAYERS[name](states) for name in self.layers], -1).astype(jnp.float32)


@functools.partial(stored_jit, static_argnames="module")
def _token_states(module: SpanEncoder, params: Params, tokens: np.ndarray, mask: np.ndarray) -> Any:
    return module.apply({"params": params}, tokens, mask, method="token_states")


def row_length(config: EncoderConfig, bert: BertConfig | None) -> int:
    length = _ROW_LENGTHS[config.context]
    return min(length, bert.max_tokens) if bert else length


@dataclass(frozen=True)
class Encoder:
    """An encoder with its weights.

    Attributes:
        fingerprint: identifies the pretrained weights that it started from.
        adapters: LoRA weights for the upper layers of a frozen encoder, from ``ucgraph.tune``.
    """

    config: EncoderConfig
    module: SpanEncoder
    fingerprint: str
    tokenizer: Tokenizer = dataclasses.field(repr=False)
    params: Params = dataclasses.field(repr=False)
    word_vectors: np.ndarray | None = dataclasses.field(repr=False, default=None)  # a BiLSTM's input
    adapters: Params | None = dataclasses.field(repr=False, default=None)

    @property
    def base(self) -> str:
        return self.config.base

    @property
    def width(self) -> int:
        bert = self.module.bert
        return bert.hidden_size * len(self.module.layers) if bert else BiLSTM.features

    def encode(self, documents: Sequence[Document | Encoding]) -> list[Encoding]:
        """A vector for each word. An ``Encoding`` that already holds this encoder's is not read again."""
        encodings = [text if isinstance(text, Encoding) else split_into_words(text) for text in documents]
        source = self._source
        known = [encoding.vectors_from(source) for encoding in encodings]
        unread = [self.cut(e.document, e.words) for e, x in zip(encodings, known, strict=True) if x is None]
        shared = {row: x for encoding in encodings for row, x in encoding.shared_from(source).items()}
        fresh = iter(self._features(unread, shared))
        return [
            dataclasses.replace(e, vectors=next(fresh) if x is None else x, source=source, shared=shared)
            for e, x in zip(encodings, known, strict=True)
        ]

    def event_features(self, text: Document | Encoding, *, cache: bool = False) -> np.ndarray:
        """``[events, width]``, taken from an ``Encoding`` if it has them."""
        if isinstance(text, Document):
            return self.cached_features(self.cut(text)) if cache else self.features(self.cut(text))
        if (known := text.event_vectors_from(self._source)) is not None:
            return known
        if self.adapters and (shared := text.shared_from(self._source)):
            return self._features([self.cut(text.document)], shared)[0]
        return self.event_features(text.document, cache=cache)

    def shared_vectors(self, text: Passages, known: RowStates) -> np.ndarray:
        """``[spans, hidden size]``, from the last layer that has no adapters."""
        states_of = functools.partial(self.shared_states, known)
        return passages.span_vectors(states_of, [text], self.width // len(self.module.layers))[0]

    def shared_states(self, known: RowStates, tokens: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """That layer's ``[rows, length, hidden size]``. Only rows that are not ``known`` are computed."""
        module = self.module.clone(layers=("shared",))
        return row_states.recall(
            known, tokens, mask, lambda: np.asarray(_token_states(module, self.params, tokens, mask))
        )

    @property
    def cached_rows(self) -> RowStates:
        """The shared states that training keeps in the user's cache folder."""
        return feature_cache.CachedRows(self._source.of_shared_layers)

    def cut(self, document: Document, spans: Sequence[Span] | None = None) -> Passages:
        """Rows of tokens that hold ``spans``, by default the document's events."""
        spans = [(event.start, event.end) for event in document.events] if spans is None else spans
        parts = sentences.starts_of(document) if self.config.context == "sentence" else (0,)
        length = row_length(self.config, self.module.bert)
        return passages.cut(document.text, spans, self.tokenizer, length, parts)

    def module_input(self, text: Passages, rows: int, spans: int) -> Passages:
        """What ``module`` takes in training, padded to so many rows and spans."""
        tokens, mask = (np.pad(x, [(0, rows - len(x)), (0, 0)]) for x in (text.tokens, text.mask))
        return Passages(
            self._embedded(tokens), mask, np.pad(text.spans, [(0, spans - len(text.spans)), (0, 0)])
        )

    def features(self, text: Passages) -> np.ndarray:
        """``[spans, width]``."""
        return self._features([text])[0]

    def cached_features(self, text: Passages) -> np.ndarray:
        """The same, kept in the user's cache folder."""
        return feature_cache.cached(self._source, [text], self._features, np.float32)[0]

    def corpus_features(self, texts: Sequence[Passages], dtype: type = np.float32) -> list[np.ndarray]:
        """The same for many texts, with a progress bar."""
        features = functools.partial(self._features, shared=self.cached_rows if self.adapters else None)
        return feature_cache.cached_corpus(self._source, texts, features, dtype)

    @property
    def _source(self) -> Source:
        weights = self.fingerprint if self.config.kind == "frozen" else fingerprint(self.params)
        adapters = fingerprint(self.adapters) if self.adapters else ""
        return Source(weights, adapters, repr(self.module.bert), self.config.context, self.module.layers)

    def _embedded(self, tokens: np.ndarray) -> np.ndarray:
        return tokens if self.word_vectors is None else self.word_vectors[tokens]

    def _features(self, texts: Sequence[Passages], shared: RowStates | None = None) -> list[np.ndarray]:
        """An encoder with adapters starts from the ``shared`` states. Any other BERT adds to them."""
        bert = self.module.bert

        def states_of(tokens: np.ndarray, mask: np.ndarray) -> Array | np.ndarray:
            if bert and self.adapters:
                below = self.shared_states({} if shared is None else shared, tokens, mask)
                return upper_layers.adapted_states(bert, self.params["body"], self.adapters, below, mask)
            if bert is None or shared is None:
                return _token_states(self.module, self.params, self._embedded(tokens), mask)
            module = self.module.clone(layers=(*self.module.layers, "shared"))
            states = np.asarray(_token_states(module, self.params, tokens, mask))
            row_states.remember(shared, tokens, mask, states[..., self.width :])
            return states[..., : self.width]

        return passages.span_vectors(states_of, texts, self.width)


def load_encoder(config: EncoderConfig, seed: int = 0) -> Encoder:
    """The pretrained encoder that ``config`` names, or a BiLSTM whose weights are drawn with ``seed``."""
    if config.glove:
        return _bilstm(config, seed, *load_glove(paths.as_path(config.glove)))
    # Only frozen weights are shared. Training donates the others, and a shared copy would stay on the device.
    bert, params, tokenizer = (shared_bert if config.kind == "frozen" else load_bert)(config.base)
    if config.kind == "bilstm":
        return _bilstm(config, seed, tokenizer, np.asarray(params["embedding"]), fingerprint(params))
    module = SpanEncoder(bert.config, (config.states,))
    return Encoder(config, module, fingerprint(params), tokenizer, {"body": params})


def _bilstm(config: EncoderConfig, seed: int, tokenizer: Tokenizer, table: np.ndarray, mark: str) -> Encoder:
    module, table = SpanEncoder(None, (config.states,)), table / table.std()
    example = Passages(table[None, :1], np.ones((1, 1), bool), np.zeros((1, 3), int))
    params = jax.jit(module.init)(jax.random.key(seed), example)["params"]
    return Encoder(config, module, mark, tokenizer, params, table)

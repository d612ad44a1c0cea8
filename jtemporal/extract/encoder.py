"""A vector for each word of a text, from a frozen BERT or RoBERTa."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tokenizers import Tokenizer

from jtemporal.data.documents import Span
from jtemporal.nn import Bert, feature_cache, passages
from jtemporal.nn.bert import lower_layers, middle_layers
from jtemporal.nn.layers import Params
from jtemporal.nn.passages import Passages
from jtemporal.nn.pretrained import fingerprint, shared_bert
from jtemporal.progress import progress_bar

Marked = tuple[str, Sequence[Span]]  # a text, and the spans that want a vector
_TEXTS_AT_ONCE = 100


@functools.partial(jax.jit, static_argnames="bert")
def _token_states(bert: Bert, params: Params, tokens: Any, mask: Any) -> Array:
    states = bert.bind({"params": params})(tokens, mask)
    return jnp.concatenate([middle_layers(states), lower_layers(states)], -1)


@dataclass(frozen=True)
class Encoder:
    """The first half of a vector is what UCGraph's default encoder gives for the same span."""

    base: str
    fingerprint: str
    bert: Bert = dataclasses.field(repr=False)
    params: Params = dataclasses.field(repr=False)
    tokenizer: Tokenizer = dataclasses.field(repr=False)

    @property
    def width(self) -> int:
        return 2 * self.bert.config.hidden_size

    def vectors(self, texts: Sequence[Marked]) -> list[np.ndarray]:
        """``[spans, width]`` for each text."""
        return self._encode(self._cut(texts))

    def corpus_vectors(self, texts: Sequence[Marked]) -> list[np.ndarray]:
        """The same in half precision, and kept in the user's cache folder."""
        reader, found = (self.fingerprint, self.bert.config, "words"), []
        with progress_bar() as bar:
            for start in bar.track(range(0, len(texts), _TEXTS_AT_ONCE), description="encoding"):
                found += feature_cache.cached(
                    reader,
                    self._cut(texts[start : start + _TEXTS_AT_ONCE]),
                    lambda missing: (x.astype(np.float16) for x in self._encode(missing)),
                )
        return found

    def _cut(self, texts: Sequence[Marked]) -> list[Passages]:
        length = min(passages.ROW_LENGTH, self.bert.config.max_tokens)
        return [passages.cut(text, spans, self.tokenizer, length) for text, spans in texts]

    def _encode(self, texts: Sequence[Passages]) -> list[np.ndarray]:
        states_of = functools.partial(_token_states, self.bert, self.params)
        return passages.span_vectors(states_of, texts, self.width)


def load_encoder(base: str) -> Encoder:
    bert, params, tokenizer = shared_bert(base)
    return Encoder(base, fingerprint(params), bert, params, tokenizer)

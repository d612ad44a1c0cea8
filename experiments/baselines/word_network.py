"""What Deep SSVM and Multi-Task share: a BiLSTM over a frozen encoder's words, and a pair classifier."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from experiments.baselines.fitting import Training, fit
from experiments.baselines.linked_pairs import Linked, linked
from jtemporal import nn, ucgraph
from jtemporal.algebra import LABELS, inverse
from jtemporal.buckets import bucket
from jtemporal.data import Document
from jtemporal.data.sentences import sentence_numbers
from jtemporal.nn.encoding import split_into_words
from jtemporal.nn.layers import Params
from jtemporal.nn.standardise import standardiser

PAIRS = 512  # in a step
_INVERSE = np.array([LABELS.index(inverse(label)) for label in LABELS])


class Text(NamedTuple):
    """``[words]`` arrays, padded. ``sentences`` is known only for the events' words."""

    vectors: Any
    mask: Any
    is_event: Any
    sentences: Any


class Example(NamedTuple):
    text: Text
    gold: Linked  # its pairs index words


class Network(linen.Module):
    width: int = 128
    dropout: float = 0.3
    feature_dropout: float = 0.5

    @linen.compact
    def __call__(
        self, scale: Params, text: Text, pairs: Array, training: bool = False
    ) -> tuple[Array, Array]:
        """The logits of each pair's labels, and of each word being an event."""
        drop = functools.partial(linen.Dropout, deterministic=not training)
        x = linen.Dense(self.width)(drop(self.feature_dropout)(ucgraph.standardised(scale, text.vectors)))
        x += nn.BiLSTM(self.width, self.dropout)(x[None], text.mask[None], deterministic=not training)[0]
        (i, j), x = pairs.T, drop(self.dropout)(x)
        apart = jnp.log2(1.0 + text.sentences[j] - text.sentences[i]).astype(int).clip(0, 5)
        hidden, output, distances = (
            linen.Dense(self.width),
            linen.Dense(len(LABELS)),
            linen.Embed(12, self.width),
        )
        # Both ways round, which makes the papers' constraint of symmetry hold by itself.
        there, back = (
            output(linen.relu(hidden(jnp.hstack([x[a], x[b]])) + distances(apart + offset)))
            for a, b, offset in ((i, j, 0), (j, i, 6))
        )
        return there + back[:, _INVERSE], linen.Dense(1)(linen.relu(linen.Dense(self.width)(x)))[:, 0]


@functools.cache
def _encoder(base: str) -> nn.Encoder:
    return nn.load_encoder(ucgraph.EncoderConfig(base=base))


def example(document: Document, base: str) -> Example:
    encoder, encoding = _encoder(base), split_into_words(document)
    vectors = encoder.cached_features(encoder.cut(document, encoding.words))
    words = np.array([encoding.words_of(event).start for event in document.events], np.int32)
    size, gold = bucket(len(vectors), 128, per_doubling=1), linked(document)
    sentences = np.zeros(size, np.int32)
    sentences[words] = sentence_numbers(document)
    padded, places = np.pad(vectors, [(0, size - len(vectors)), (0, 0)]), np.arange(size)
    text = Text(padded, places < len(vectors), np.isin(places, words), sentences)
    return Example(text, Linked(words[gold.pairs], gold.labels))


def _loss(
    settings: tuple[Network, float], params: Params, scale: Params, batch: Example, key: Array
) -> Array:
    (network, event_weight), (text, gold) = settings, batch
    labels, events = network.apply({"params": params}, scale, text, gold.pairs, True, rngs={"dropout": key})
    event_loss = optax.sigmoid_binary_cross_entropy(events, text.is_event).mean(where=text.mask)
    return (
        optax.softmax_cross_entropy_with_integer_labels(labels, gold.labels).mean()
        + event_weight * event_loss
    )


_initial = jax.jit(Network().init)
_logits = jax.jit(Network().apply)


def train(examples: Sequence[Example], training: Training, event_weight: float) -> Params:
    """By cross-entropy, on a sample of one document's links in each step."""
    rng = np.random.default_rng(training.seed)
    scale = jax.device_put(standardiser(np.concatenate([x.text.vectors[x.text.mask] for x in examples])))

    def batch_at(_step: int) -> Example:
        text, gold = examples[rng.integers(len(examples))]
        chosen = rng.integers(len(gold.labels), size=PAIRS)
        return Example(text, Linked(gold.pairs[chosen], gold.labels[chosen]))

    params = _initial(jax.random.key(training.seed), scale, examples[0].text, np.zeros((1, 2), int))["params"]
    return {
        "scale": scale,
        "network": fit(_loss, (Network(), event_weight), params, batch_at, training, scale),
    }


def logits(params: Params, text: Text, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    padded = np.pad(pairs, [(0, bucket(len(pairs), 2048, per_doubling=1) - len(pairs)), (0, 0)])
    labels, events = _logits({"params": params["network"]}, params["scale"], text, padded)
    return np.asarray(labels)[: len(pairs)], np.asarray(events)

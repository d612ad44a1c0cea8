"""Deep SSVM (Han et al. 2019): a pair classifier, trained further by a hinge loss through an ILP."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from experiments.baselines import word_network
from experiments.baselines.fitting import Training, fit
from experiments.baselines.linked_pairs import PART, Linked, as_links, consistent, label_bias, linked, part
from jtemporal.algebra import LABELS
from jtemporal.data import Document, Link
from jtemporal.nn.layers import Params

MOST_PAIRS = PART * (PART - 1) // 2


def _rival(pairs: Array, scores: Array, count: Array) -> np.ndarray:
    labels = consistent(np.asarray(pairs)[:count], np.asarray(scores)[:count])
    return np.pad(labels, (0, len(pairs) - len(labels)))


def hinge(logits: Array, pairs: Array, truth: Array, count: Array, allowed: Array) -> Array:
    """The true labels must beat every consistent labelling, by a point for each label that differs."""
    augmented = logits + 1 - jax.nn.one_hot(truth, len(LABELS))
    shape = jax.ShapeDtypeStruct(truth.shape, jnp.int32)
    rival = jax.pure_callback(_rival, shape, pairs, jax.lax.stop_gradient(augmented) + allowed, count)
    rows = jnp.arange(len(truth))
    return jnp.maximum((augmented[rows, rival] - logits[rows, truth]).mean(where=rows < count), 0)


def _loss(network: word_network.Network, params: Params, frozen: Params, batch: tuple, key: Array) -> Array:
    text, words, gold, count = batch
    logits, _ = network.apply({"params": params}, frozen["scale"], text, words, True, rngs={"dropout": key})
    return hinge(logits, gold.pairs, gold.labels, count, frozen["allowed"])


def train(documents: Sequence[Document], training: Training) -> Params:
    """The structured stage has a quarter of the local one's steps, at a tenth of its rate."""
    documents = [document for document in documents if document.links]
    examples = [word_network.example(document, training.base) for document in documents]
    golds, rng = list(map(linked, documents)), np.random.default_rng(training.seed)
    local = word_network.train(examples, training, event_weight=0.0)

    def batch_at(_step: int) -> tuple:
        index = rng.integers(len(examples))
        chosen, (text, in_words) = part(golds[index].pairs, rng), examples[index]
        rows = np.resize(chosen, MOST_PAIRS)
        return text, in_words.pairs[rows], Linked(*(x[rows] for x in golds[index])), len(chosen)

    further = dataclasses.replace(
        training, steps=-(-training.steps // 4), learning_rate=training.learning_rate / 10
    )
    frozen = {"scale": local["scale"], "allowed": label_bias(golds)}
    network = fit(_loss, word_network.Network(), local["network"], batch_at, further, frozen)
    return local | {"network": network, "bias": frozen["allowed"]}


def predict(params: Params, training: Training, document: Document) -> list[Link]:
    (text, gold), pairs = word_network.example(document, training.base), linked(document).pairs
    scores = special.softmax(word_network.logits(params, text, gold.pairs)[0] + params["bias"], 1)
    return as_links(
        document, pairs, consistent(pairs, np.where(np.isfinite(params["bias"]), scores, -np.inf))
    )

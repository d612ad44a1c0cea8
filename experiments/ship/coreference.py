"""Rebuilds the shipped classifier of event coreference, from ECB+'s training topics.

python -m experiments.ship.coreference
"""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import optax

from experiments.common.script import run_script
from experiments.ship.coreference_data import (
    Article,
    articles,
    conll,
    described,
    gold_chains,
    ordered_texts,
    topic_of,
)
from jtemporal.coreference.descriptions import Description, head_of, stems
from jtemporal.coreference.model import FORMAT, Model, Settings
from jtemporal.coreference.pairs import Collection
from jtemporal.data import sentences
from jtemporal.files import SHIPPED

THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
_WIDTH, _SHRINKAGE = 256, 0.4  # of the projections
_FOLDS, _HIDDEN, _BATCH, _DECAY = 4, 64, 1024, 2e-4
_COMMON_IN = 4  # topics
_NEGLIGIBLE = 0.5  # points of F1

Weights = dict[str, np.ndarray]


def common_words(training: Sequence[Article]) -> str:
    """By the number of topics that have them, so that no story's own words are among them."""
    words = {
        (topic_of(article), word)
        for article in training
        for word in stems(article.whole.text[start:end] for start, end in sentences.words(article.whole.text))
    }
    counts = Counter(word for _, word in words)
    least = min(_COMMON_IN, max(counts.values()))
    return " ".join(sorted((x for x in counts if counts[x] >= least), key=lambda x: (-counts[x], x)))


class Projections:
    """Principal components, rescaled so that the ways in which one event's mentions differ count for little.

    This is within-class covariance normalisation, as in recognising speakers.
    """

    def __init__(self, texts: Sequence[Description], chains: Sequence[str]) -> None:
        vectors = np.concatenate([text.vectors for text in texts])
        is_there, deviation = vectors.any(-1), vectors[:, 0].std(0)
        self._means, self._parts = vectors.sum(0) / is_there.sum(0)[:, None], {}
        classes = np.unique(chains, return_inverse=True)[1][:, None] * vectors.shape[1] + range(
            vectors.shape[1]
        )
        for name, kinds in ("word", slice(0, 1)), ("context", slice(1, None)):
            chosen = is_there[:, kinds]
            rows = ((vectors - self._means) / deviation)[:, kinds][chosen]
            axes = np.linalg.eigh(rows.T @ rows)[1][:, -_WIDTH:]
            self._parts[name] = (
                axes / deviation[:, None],
                rows @ axes,
                classes[:, kinds][chosen],
                chosen.nonzero()[0],
            )

    def fitted_to(self, is_used: np.ndarray) -> Weights:
        weights = {"means": self._means}
        for name, (axes, rows, classes, mentions) in self._parts.items():
            rows, classes = rows[is_used[mentions]], classes[is_used[mentions]]
            sums = np.zeros((classes.max() + 1, rows.shape[1]))
            np.add.at(sums, classes, rows)
            residuals = rows - sums[classes] / np.bincount(classes)[classes, None]
            spread, directions = np.linalg.eigh(residuals.T @ residuals)
            projection = axes @ (directions / np.sqrt(spread + _SHRINKAGE * spread.mean() + 1e-9))
            weights[name] = projection / np.abs(projection).max()
        return {name: x.astype(np.float16) for name, x in weights.items()}


def labelled_pairs(mentions: Collection, chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    features, labels = [], []
    for block, others in mentions.compared():
        columns = np.concatenate(others)
        is_new = columns > np.array(block)[:, None]
        features.append(mentions.features(block, others)[is_new])
        labels.append((chains[block, None] == chains[columns])[is_new])
    return np.concatenate(features), np.concatenate(labels)


def pairs_within(article: Article, mentions: Collection) -> tuple[np.ndarray, np.ndarray]:
    """ECB+ marks a few sentences on one event, and so takes too many pairs of one text for the same.

    Here two mentions are different events if a link says that they are not simultaneous, and the same if
    they are simultaneous and have one stem. In a story, which has no links, different stems are different.
    """
    document = article.encoding.document
    index, heads = (
        {e.id: n for n, e in enumerate(document.events)},
        np.array([*map(head_of, document.events)]),
    )
    labels = np.where((heads[:, None] != heads) & (not document.links), 0, -1)
    for link in (link for link in document.links if link.label != "vague"):
        one, other = sorted((index[link.source], index[link.target]))
        labels[one, other] = 0 if link.label != "simultaneous" else 1 if heads[one] == heads[other] else -1
    is_known, every = np.triu(labels >= 0, 1), range(len(mentions))
    return mentions.features(every, [every])[is_known], labels[is_known] > 0


def classifier(features: np.ndarray, labels: np.ndarray, steps: int) -> Weights:
    mean, deviation, rng = features.mean(0), features.std(0) + 1e-3, np.random.default_rng(0)
    first, second = (rng.normal(size=x, scale=x[0] ** -0.5) for x in ((len(mean), _HIDDEN), (_HIDDEN,)))
    params = first, np.zeros(_HIDDEN), second, np.array(-3.0)
    optimizer = optax.adam(optax.cosine_decay_schedule(5e-3, steps))

    def loss(params: tuple, batch: np.ndarray, targets: np.ndarray) -> jax.Array:
        first, bias, second, offset = params
        logits = jax.nn.relu((batch - mean) / deviation @ first + bias) @ second + offset
        decay = _DECAY * ((first**2).sum() + (second**2).sum())
        return optax.sigmoid_binary_cross_entropy(logits, targets).mean() + decay

    @jax.jit
    def step(params: tuple, state: optax.OptState, *batch: np.ndarray) -> tuple:
        updates, state = optimizer.update(jax.grad(loss)(params, *batch), state)
        return optax.apply_updates(params, updates), state

    state = optimizer.init(params)
    for chosen in rng.integers(len(labels), size=(steps, _BATCH)):
        params, state = step(params, state, features[chosen], labels[chosen])
    first, bias, second, offset = jax.device_get(params)
    first = first / deviation[:, None]
    return {
        "hidden": first,
        "hidden_bias": bias - mean @ first,
        "output": second,
        "output_bias": offset[None],
    }


def trained(training: Sequence[Article], ordered: Sequence[Article], steps: int) -> Model:
    """The classifier learns from pairs whose projections were fitted to other topics, as in use."""
    settings = Settings(training[0].encoding.source.weights, 0.5, common_words(training))
    texts, chains = described(Model(settings, {}), training), np.array(gold_chains(training))
    projections, sizes = Projections(texts, chains), [len(text.sentences) for text in texts]
    folds, parts = np.unique([*map(topic_of, training)], return_inverse=True)[1] % _FOLDS, []
    for fold in np.unique(folds):
        is_held_out = np.repeat(folds == fold, sizes)
        model = Model(settings, projections.fitted_to(~is_held_out | is_held_out.all()))
        held_out = Collection([model.projected(texts[number]) for number in np.flatnonzero(folds == fold)])
        parts.append(labelled_pairs(held_out, chains[is_held_out]))
    model = Model(settings, projections.fitted_to(np.ones(len(chains), bool)))
    for article, text in zip(ordered, described(model, ordered), strict=True):
        if len(text.sentences) > 1:
            parts.append(pairs_within(article, Collection([model.projected(text)])))
    weights = classifier(*(np.concatenate(part) for part in zip(*parts, strict=True)), steps)
    return Model(settings, model.weights | weights)


def main(model: Path = SHIPPED / "coreference", steps: int = 2000, most_documents: int | None = None) -> None:
    found = trained(articles("train", most_documents), ordered_texts(most_documents), steps)
    dev = articles("dev", most_documents)
    mentions = Collection([found.projected(text) for text in described(found, dev)])
    scored = list(found.scored(mentions))
    scores = {least: conll(gold_chains(dev), mentions.chains(scored, least)) for least in THRESHOLDS}
    print("dev CoNLL F1 by threshold:", {least: round(score, 1) for least, score in scores.items()})
    # A wrong join costs a reader more than a missed one, so take the strictest that is about as good.
    least = max(least for least, score in scores.items() if score >= max(scores.values()) - _NEGLIGIBLE)
    FORMAT.save(model, dataclasses.replace(found.settings, least=least), found.weights)


if __name__ == "__main__":
    run_script(main)

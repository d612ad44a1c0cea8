"""Rebuilds the shipped UCGraph model from every corpus's training documents, and calibrates it.

python -m experiments.ship.ucgraph
"""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.common.graph_runs import DEFAULT, documents
from experiments.common.runs import changed, run_folder
from experiments.common.script import RESULTS, run_script
from experiments.ship import adapters
from experiments.ship.own_texts import other_genres
from experiments.ship.ucgraph_data import CORPORA, training_documents
from jtemporal import ucgraph
from jtemporal.api.timelines import with_dates
from jtemporal.data import Dates, Document, Link, Relation
from jtemporal.data.documents import distinct_links, unmarked
from jtemporal.data.sentences import sentence_numbers
from jtemporal.files import SHIPPED
from jtemporal.metrics import relation_scores
from jtemporal.metrics.relations import answers, outcomes
from jtemporal.report.results import save
from jtemporal.ucgraph import calibration

CONFIG = changed(
    DEFAULT,
    steps=1600,
    checkpoint_every=1600,
    mask__listed_share=0.0,
    mask__empty_share=0.8,
    mask__na_weight=0.1,
    mask__dated_share=0.8,
)
SEEDS, VAGUE_BIASES = (0, 1, 2), (-2.0, 0.0, 1.0)
CHOSEN_ON = ("matres", "tb-dense", "tdd-auto", "other genres")
Found = dict[str, Sequence[Relation]]  # by the document's id


class Judged(NamedTuple):
    """For each answer, its confidence and whether it is right."""

    confidence: np.ndarray
    right: np.ndarray


class Read(NamedTuple):
    """What the models make of a text and its events, before any graph is completed."""

    document: Document
    dates: Dates
    features: np.ndarray


def unseen(split: str) -> dict[str, list[Document]]:
    """Each corpus's split, without training documents. TDDiscourse trains on two of MATRES's dev ones."""
    seen = {document.id for document in training_documents()}
    return {corpus: [d for d in documents(corpus, split) if d.id not in seen] for corpus in CORPORA}


def read(model: ucgraph.Model, gold: dict[str, list[Document]]) -> list[Read]:
    """Blind: the corpora's times and links are taken away first."""
    texts = {document.id: unmarked(document) for part in gold.values() for document in part}
    dated = (with_dates(document, model) for document in texts.values())
    return [Read(text.document, dates, model.encoder.event_features(text)) for text, dates in dated]


def predictions(model: ucgraph.Model, texts: Sequence[Read], **changes: float) -> Found:
    config = changed(model.completion, **changes)
    return {
        document.id: ucgraph.predict(model, document, config, features=features, dates=dates).relations
        for document, dates, features in texts
    }


def in_text_order(document: Document) -> list[Link]:
    return [
        Link(first.id, second.id, "before") for first, second in itertools.combinations(document.events, 2)
    ]


def f1(gold: list[Document], found: Found) -> float:
    return relation_scores(gold, [found[document.id] for document in gold])["f1"]


def judged(gold: list[Document], found: Found) -> Judged:
    """The answers to the links that are not vague."""
    confidences, right = [], []
    for document in gold:
        confidence = {frozenset((r.source, r.target)): r.confidence for r in found[document.id]}
        for link, outcome in zip(
            distinct_links(document), outcomes(document, answers(found[document.id])), strict=True
        ):
            if link.label != "vague" and outcome.predicted:
                confidences.append(confidence[frozenset((link.source, link.target))])
                right.append(outcome.predicted == link.label)
    return Judged(np.array(confidences), np.array(right))


def calibrated(model: ucgraph.Model, dev: dict[str, list[Document]], found: Found) -> ucgraph.Model:
    """On the model's own guesses, near and far apart. Each corpus gets the same weight, whatever its size."""
    sentences = {
        d.id: dict(zip((e.id for e in d.events), sentence_numbers(d), strict=True))
        for gold in dev.values()
        for d in gold
    }
    sizes = [max(sum(len(document.links) for document in gold), 1) for gold in dev.values()]

    def fitted(far: bool) -> calibration.Calibration | None:
        guesses = {
            name: [
                r
                for r in relations
                if r.basis == "model"
                and far == (sentences[name][r.target] - sentences[name][r.source] > calibration.MOST_NEAR)
            ]
            for name, relations in found.items()
        }
        parts = [judged(gold, guesses) for gold in dev.values()]
        weights = np.concatenate(
            [np.full(len(part.right), 1 / size) for part, size in zip(parts, sizes, strict=True)]
        )
        confidence, right = (np.concatenate(column) for column in zip(*parts, strict=True))
        return calibration.fit(confidence, right, weights) if len(right) else None

    return dataclasses.replace(model, calibration=fitted(far=False), far_calibration=fitted(far=True))


def main(
    config: ucgraph.TrainConfig = CONFIG,
    tuning: ucgraph.TuningConfig = adapters.CONFIG,
    seeds: tuple[int, ...] = SEEDS,
    vague_biases: tuple[float, ...] = VAGUE_BIASES,
    model: Path = SHIPPED / "ucgraph",
    out: Path = RESULTS / "shipped_ucgraph_training.json",
) -> None:
    """Writes the model to the folder ``model``, with the seed and bias for ``vague`` that do best on dev."""
    train, dev = training_documents(), unseen("dev") | {"other genres": other_genres()}
    tuned, models, scores = adapters.tuned(tuning), {}, {}
    for seed in seeds:
        seeded = changed(config, seed=seed)
        models[seed] = ucgraph.train(
            train, run_folder("ucgraph", train, seeded, tuning), seeded, adapters=tuned
        )
    texts = read(models[seeds[0]], dev)  # the models share their encoder
    for seed, bias in itertools.product(seeds, vague_biases):
        quick = predictions(models[seed], texts, samples=1, rounds=1, vague_bias=bias)
        scores[seed, bias] = {corpus: f1(gold, quick) for corpus, gold in dev.items()}
        print(seed, bias, scores[seed, bias], flush=True)
    seed, bias = max(scores, key=lambda tried: sum(scores[tried][corpus] for corpus in CHOSEN_ON))

    chosen = dataclasses.replace(models[seed], completion=changed(config.completion, vague_bias=bias))
    found = predictions(chosen, texts)
    chosen = calibrated(chosen, dev, found)
    ucgraph.save(model, chosen)
    results = {
        "config": dataclasses.asdict(changed(config, seed=seed, completion=chosen.completion)),
        "tuning": dataclasses.asdict(tuning),
        "documents": len({document.id for document in train}),
        "quick_dev_f1": {f"seed {seed}, vague_bias {bias}": row for (seed, bias), row in scores.items()},
        "dev_f1": {corpus: f1(gold, found) for corpus, gold in dev.items()},
        "dev_f1_of_text_order": {
            corpus: f1(gold, {d.id: in_text_order(d) for d in gold}) for corpus, gold in dev.items()
        },
        "calibration": chosen.calibration._asdict(),
    }
    save(out, results)


if __name__ == "__main__":
    run_script(main)

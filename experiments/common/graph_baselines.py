"""The baselines of UCGraph's Table 3: the settings that each may choose among on dev, and its answers."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from experiments.baselines import deep_ssvm, multi_task, perceptron, sieves
from experiments.baselines.fitting import Training
from experiments.baselines.pair_features import Analysed
from experiments.common.found_dates import found_dates
from experiments.common.graph_runs import RATES, documents
from experiments.common.runs import remembered
from experiments.common.search import climb, highest
from jtemporal import extract, ucgraph
from jtemporal.algebra import LABELS
from jtemporal.data import Document, Link
from jtemporal.extract.corpus import cached_events
from jtemporal.metrics.relations import f1, tallies, vague_abstains

Name = Literal["caevo", "sp", "sp+ilp", "deep ssvm", "multi-task"]
NEURAL = {"deep ssvm": deep_ssvm, "multi-task": multi_task}
VAGUE_BIASES = (-6.0, -4.5, -3.0, -1.5, -0.75, 0.0)
PERCEPTRON_STEPS = (0.1, 0.3, 1, 3, 10)  # as multiples of UCGraph's. A perceptron has no learning rate


@functools.cache
def analysed(corpus: str, split: str) -> list[Analysed]:
    texts = documents(corpus, split)
    found = cached_events(extract.load(), texts)
    return [Analysed(text, own.events, found_dates(text)) for text, own in zip(texts, found, strict=True)]


@functools.lru_cache(maxsize=len(RATES))
def _trained(name: Name, corpus: str, training: Training) -> Any:
    if module := NEURAL.get(name):
        return module.train(documents(corpus, "train"), training)
    return perceptron.train(analysed(corpus, "train"), training.steps, training.seed, name == "sp+ilp")


def _predicted(
    split: str, name: Name, corpus: str, training: Training, vague_bias: float
) -> list[list[Link]]:
    model, bias = _trained(name, corpus, training), vague_bias * np.equal(LABELS, "vague")
    if module := NEURAL.get(name):
        params = model | {"bias": model["bias"] + bias}
        return [module.predict(params, training, text) for text in documents(corpus, split)]
    model = model._replace(bias=model.bias + bias)
    if name == "caevo":
        cascade = sieves.ranked(model, analysed(corpus, "dev"))
        return [sieves.predict(cascade, text) for text in analysed(corpus, split)]
    return [perceptron.predict(model, text, name == "sp+ilp") for text in analysed(corpus, split)]


def baseline_links(split: str, _texts: Sequence[Document], *settings: Any) -> list[list[list[str]]]:
    return [[[x.source, x.target, x.label] for x in links] for links in _predicted(split, *settings)]


def answers(
    name: Name, corpus: str, config: ucgraph.TrainConfig, seeds: Sequence[int]
) -> tuple[list[list[list[Link]]], dict[str, Any]]:
    """Each seed's answers on test, and how its settings were chosen. ``config`` sets encoder and budget."""
    dev, vague_bias = documents(corpus, "dev"), config.completion.vague_bias
    like = Training(
        config.encoder.base, config.steps, batch_size=1, weight_decay=config.weight_decay, seed=seeds[0]
    )

    def links(split: str, training: Training, bias: float) -> list[list[Link]]:
        found = remembered(baseline_links, split, documents(corpus, split), name, corpus, training, bias)
        return [[Link(*link) for link in own] for own in found]

    def dev_f1(training: Training, bias: float) -> float:
        return float(f1(tallies(dev, links("dev", training, bias))))

    def at(x: float) -> Training:
        change = {"learning_rate": x} if name in NEURAL else {"steps": math.ceil(x * like.steps)}
        return dataclasses.replace(like, **change)

    scores = climb(RATES if name in NEURAL else PERCEPTRON_STEPS, lambda x: dev_f1(at(x), vague_bias))
    best = at(highest(scores))
    choice = {"dev_f1": scores, "chosen": dataclasses.asdict(best)}
    if vague_abstains(dev):
        by_bias = climb(VAGUE_BIASES, functools.partial(dev_f1, best))
        vague_bias = highest(by_bias)
        choice["dev_f1_by_vague_bias"] = by_bias
    return [links("test", dataclasses.replace(best, seed=seed), vague_bias) for seed in seeds], choice

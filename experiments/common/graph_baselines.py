"""The baselines of UCGraph's Table 3: the settings that each may choose among on dev, and its answers."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

from experiments.baselines import deep_ssvm, multi_task, perceptron, sieves
from experiments.baselines.fitting import Training
from experiments.baselines.pair_features import Analysed
from experiments.common.found_dates import found_dates
from experiments.common.graph_runs import documents
from experiments.common.runs import remembered
from jtemporal import extract, ucgraph
from jtemporal.data import Document, Link
from jtemporal.extract.corpus import cached_events
from jtemporal.metrics.relations import f1, tallies

Name = Literal["caevo", "sp", "sp+ilp", "deep ssvm", "multi-task"]
NEURAL = {"deep ssvm": deep_ssvm, "multi-task": multi_task}
RATES = (1e-3, 3e-3, 1e-2)
PERCEPTRON_STEPS = (0.3, 1, 3)  # as multiples of UCGraph's. A perceptron has no learning rate to choose


@functools.cache
def analysed(corpus: str, split: str) -> list[Analysed]:
    texts = documents(corpus, split)
    found = cached_events(extract.load(), texts)
    return [Analysed(text, own.events, found_dates(text)) for text, own in zip(texts, found, strict=True)]


def _trained(
    name: Name, corpus: str, training: Training, vague_bias: float
) -> Callable[[str], list[list[Link]]]:
    if module := NEURAL.get(name):
        params = module.train(documents(corpus, "train"), training, vague_bias)
        return lambda split: [module.predict(params, training, text) for text in documents(corpus, split)]
    ilp = name == "sp+ilp"
    model = perceptron.train(analysed(corpus, "train"), training.steps, training.seed, ilp, vague_bias)
    if name == "caevo":
        cascade = sieves.ranked(model, analysed(corpus, "dev"))
        return lambda split: [sieves.predict(cascade, text) for text in analysed(corpus, split)]
    return lambda split: [perceptron.predict(model, text, ilp) for text in analysed(corpus, split)]


_trained_once = functools.lru_cache(maxsize=len(RATES))(_trained)


def baseline_links(split: str, _texts: Sequence[Document], *settings: Any) -> list[list[list[str]]]:
    return [[[x.source, x.target, x.label] for x in links] for links in _trained_once(*settings)(split)]


def answers(
    name: Name, corpus: str, config: ucgraph.TrainConfig, seeds: Sequence[int]
) -> tuple[list[list[list[Link]]], dict[str, Any]]:
    """Each seed's answers on test, and how its settings were chosen. ``config`` sets encoder and budget."""

    def links(split: str, training: Training) -> list[list[Link]]:
        settings = name, corpus, training, config.completion.vague_bias
        found = remembered(baseline_links, split, documents(corpus, split), *settings)
        return [[Link(*link) for link in own] for own in found]

    like = Training(
        config.encoder.base, config.steps, batch_size=1, weight_decay=config.weight_decay, seed=seeds[0]
    )
    if name in NEURAL:
        tried = {rate: dataclasses.replace(like, learning_rate=rate) for rate in RATES}
    else:
        tried = {x: dataclasses.replace(like, steps=round(x * like.steps)) for x in PERCEPTRON_STEPS}
    dev = {x: float(f1(tallies(documents(corpus, "dev"), links("dev", own)))) for x, own in tried.items()}
    best = tried[max(dev, key=dev.__getitem__)]
    runs = [links("test", dataclasses.replace(best, seed=seed)) for seed in seeds]
    return runs, {"dev_f1": dev, "chosen": dataclasses.asdict(best)}

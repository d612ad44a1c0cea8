"""CoNLL F1 on ECB+ with gold mentions: the shipped classifier, matching lemmas, and on dev also transport.

python -m experiments.ship.coreference_scores --split dev
python -m experiments.ship.coreference_scores

Across documents, all of a split's articles are merged at once, and no system is told their topics.
"""

import functools
import itertools
import json
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import simplemma
from scipy.sparse import csgraph

from experiments.common.script import RESULTS, run_script
from experiments.ship import coreference_transport as transport
from experiments.ship.coreference_data import articles, chain_numbers, conll, described, gold_chains, topic_of
from jtemporal.coreference.clustering import Scored
from jtemporal.coreference.descriptions import head_of
from jtemporal.coreference.model import Model, load
from jtemporal.coreference.pairs import Collection
from jtemporal.metrics import bootstrap_interval, coreference_scores
from jtemporal.report.results import save

_LEMMAS = {
    "stem of the first content word": head_of,
    "lemma of the first word": lambda event: simplemma.lemmatize(event.text.lower().split()[0], "en"),
    "lemma of the last word": lambda event: simplemma.lemmatize(event.text.lower().split()[-1], "en"),
}
_SIMILARITIES = (0, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)  # from which two articles are about one affair
_THRESHOLDS = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_TRANSPORTS = {
    "unbalanced": (transport.unbalanced, {"rho": (0.1, 0.3), "epsilon": (0.03, 0.1, 0.3)}),
    "fused Gromov-Wasserstein": (transport.fused, {"alpha": (0, 0.1, 0.3), "epsilon": (0.1, 0.3)}),
}


class Split:
    def __init__(self, model: Model, name: str, most: int | None) -> None:
        self.articles = articles(name, most)
        self.texts = [model.projected(text) for text in described(model, self.articles)]
        self.mentions, self.gold = Collection(self.texts), gold_chains(self.articles)

    def within(self, chains: Sequence[Hashable]) -> list[Hashable]:
        return list(zip(chains, self.mentions.text_of, strict=True))

    def by_lemma(self, lemma: str, similarity: float) -> list[Hashable]:
        affairs = csgraph.connected_components(self.mentions.similarity[0] >= similarity)[1]
        lemmas = [_LEMMAS[lemma](event) for article in self.articles for event in article.whole.events]
        return list(zip(lemmas, affairs[self.mentions.text_of], strict=True))


def compared(model: Model, split: Split, dev: Split) -> dict[str, Any]:
    """The lemmas get their best settings on dev. The interval resamples the topics' own margins."""
    across = max(
        itertools.product(_LEMMAS, _SIMILARITIES),
        key=lambda setting: coreference_scores(dev.gold, dev.by_lemma(*setting))["conll"],
    )
    within = max(
        _LEMMAS,
        key=lambda x: coreference_scores(dev.within(dev.gold), dev.within(dev.by_lemma(x, 0)))["conll"],
    )
    alone = [number for text in split.texts for number in chain_numbers(model.chains([text]))]
    tasks = {
        "across": (split.gold, chain_numbers(model.chains(split.texts)), split.by_lemma(*across)),
        "within": tuple(map(split.within, (split.gold, alone, split.by_lemma(within, 0)))),
    }
    topics, results = np.array([*map(topic_of, split.articles)])[split.mentions.text_of], {}
    for task, (gold, ours, lemmas) in tasks.items():
        margins = []
        for topic in np.unique(topics):
            true, *found = ([*itertools.compress(x, topics == topic)] for x in (gold, ours, lemmas))
            margins.append(np.subtract(*(coreference_scores(true, one)["conll"] for one in found)))
        results[task] = {
            "classifier": _rounded(coreference_scores(gold, ours)),
            "lemmas": _rounded(coreference_scores(gold, lemmas)),
            "settings_of_lemmas": across if task == "across" else within,
            "mean_margin_in_a_topic": np.round([np.mean(margins), *bootstrap_interval(margins)], 1).tolist(),
        }
    results["across"]["lemmas alone"] = _rounded(coreference_scores(split.gold, split.by_lemma(across[0], 0)))
    return results


def transports(model: Model, dev: Split, is_quick: bool) -> dict[str, Any]:
    """Each at its best, by itself and in a geometric mean with the classifier's probability."""
    scored = list(model.scored(dev.mentions))
    graphs = dict(zip(dev.mentions.blocks, transport.temporal_graphs(dev.articles), strict=True))

    def trials(
        name: str, found: Sequence[Scored], **settings: float
    ) -> Iterator[tuple[str, dict[str, float]]]:
        for least in _THRESHOLDS:
            score = conll(dev.gold, dev.mentions.chains(found, least))
            yield name, {"conll": round(score, 1), "least": least, **settings}

    tried = list(trials("classifier", scored))
    for name, (solve, grid) in _TRANSPORTS.items():
        for values in [*itertools.product(*grid.values())][-1 if is_quick else 0 :]:
            settings = dict(zip(grid, values, strict=True))
            plans = list(transport.aligned(scored, graphs, functools.partial(solve, **settings)))
            mixed = [
                x._replace(probabilities=(x[2] * y[2]) ** 0.5) for x, y in zip(scored, plans, strict=True)
            ]
            name_ = "balanced, with no graphs" if settings.get("alpha") == 0 else name
            tried += [
                *trials(name_, plans, **settings),
                *trials(f"{name_} and classifier", mixed, **settings),
            ]
    return dict(sorted(tried, key=lambda trial: trial[1]["conll"]))


def _rounded(scores: dict[str, float]) -> dict[str, float]:
    return {name: round(score, 1) for name, score in scores.items()}


def main(
    split: str = "test", model: Path | None = None, most_documents: int | None = None, out: Path | None = None
) -> None:
    found = load(model)
    dev = Split(found, "dev", most_documents)
    own = dev if split == "dev" else Split(found, split, most_documents)
    results = {
        "split": split,
        "articles": len(own.articles),
        "mentions": len(own.gold),
        **compared(found, own, dev),
    }
    if split == "dev":
        results["across, each at its best"] = transports(found, dev, is_quick=most_documents is not None)
    print(json.dumps(results, indent=1))
    save(out or RESULTS / f"shipped_coreference_{split}.json", results)


if __name__ == "__main__":
    run_script(main)

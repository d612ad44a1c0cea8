"""What 20 documents of another genre add to the shipped models, which learned from news.

python -m experiments.tables.fine_tuning

The genre is CaTeRS's everyday stories. These models are thrown away, so CaTeRS stays a test set for the rest.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments.common.graph_runs import summary
from experiments.common.runs import changed, run_folder
from experiments.common.script import RESULTS, run_script
from experiments.ship.ucgraph_answers import in_text_order
from jtemporal import extract, ucgraph
from jtemporal.data import Document
from jtemporal.data.corpora import caters
from jtemporal.extract.evaluation import trigger_scores
from jtemporal.report.results import save

GRAPH = ucgraph.TrainConfig(steps=200, checkpoint_every=200)
EXTRACTOR = extract.TrainConfig(steps=100, checkpoint_every=100)


def relation_rows(
    draws: Sequence[Sequence[Document]], test: Sequence[Document], config: ucgraph.TrainConfig, init: str
) -> dict[str, Any]:
    def answers(model: ucgraph.Model) -> list[Any]:
        return [ucgraph.predict(model, document, cache=True).relations for document in test]

    def trained(start: str | None) -> list[Any]:
        runs = [(train, changed(config, seed=seed)) for seed, train in enumerate(draws)]
        return [
            answers(ucgraph.train(train, run_folder("ucgraph", train, seeded, start), seeded, init=start))
            for train, seeded in runs
        ]

    return {
        "text order": summary(test, [[in_text_order(document) for document in test]]),
        "as shipped": summary(test, [answers(ucgraph.load(None if init == "shipped" else init))]),
        "from scratch": summary(test, trained(None)),
        "fine-tuned": summary(test, trained(init)),
    }


def trigger_rows(
    draws: Sequence[Sequence[Document]], test: Sequence[Document], config: extract.TrainConfig, init: str
) -> dict[str, Any]:
    def trained(start: str | None) -> list[Any]:
        runs = [(train, changed(config, seed=seed)) for seed, train in enumerate(draws)]
        return [
            trigger_scores(
                extract.train(train, [], run_folder("extract", train, seeded, start), seeded, init=start),
                test,
            )
            for train, seeded in runs
        ]

    shipped = extract.load(None if init == "shipped" else init)
    return {
        "as shipped": [trigger_scores(shipped, test)],
        "from scratch": trained(None),
        "fine-tuned": trained(init),
    }


def main(
    graph: ucgraph.TrainConfig = GRAPH,
    extractor: extract.TrainConfig = EXTRACTOR,
    graph_init: str = "shipped",
    extractor_init: str = "shipped",
    documents: int = 20,
    draws: int = 3,
    tested: int = 100,
    out: Path = RESULTS / "fine_tuning.json",
) -> None:
    """Trains on each of ``draws`` sets of ``documents`` stories, and scores on ``tested`` others."""
    stories = list({story.text: story for story in caters.read() if story.links}.values())
    stories = [stories[index] for index in np.random.default_rng(0).permutation(len(stories))]
    test, rest = stories[:tested], stories[tested:]
    sets = [rest[draw * documents : (draw + 1) * documents] for draw in range(draws)]
    results = {
        "configs": {"graph": dataclasses.asdict(graph), "extractor": dataclasses.asdict(extractor)},
        "documents": {"trained on": [len(train) for train in sets], "tested": len(test)},
        "relations": relation_rows(sets, test, graph, graph_init),
        "triggers": trigger_rows(sets, test, extractor, extractor_init),
    }
    print(results["relations"], results["triggers"], sep="\n")
    save(out, results)


if __name__ == "__main__":
    run_script(main)

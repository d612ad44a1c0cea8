"""Rebuilds the shipped UCGraph model from every corpus's training documents, and calibrates it.

python -m experiments.ship.ucgraph
"""

import dataclasses
import itertools
from pathlib import Path

from experiments.common.graph_runs import DEFAULT
from experiments.common.runs import changed, run_folder
from experiments.common.script import RESULTS, run_script
from experiments.ship import adapters
from experiments.ship.ucgraph_answers import Found, dev_sets, in_text_order, predictions, read
from experiments.ship.ucgraph_calibration import calibrated
from experiments.ship.ucgraph_data import training_documents
from jtemporal import ucgraph
from jtemporal.data import Document
from jtemporal.files import SHIPPED
from jtemporal.metrics import relation_scores
from jtemporal.report.results import save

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


def f1(gold: list[Document], found: Found) -> float:
    return relation_scores(gold, [found[document.id] for document in gold])["f1"]


def main(
    config: ucgraph.TrainConfig = CONFIG,
    tuning: ucgraph.TuningConfig = adapters.CONFIG,
    seeds: tuple[int, ...] = SEEDS,
    vague_biases: tuple[float, ...] = VAGUE_BIASES,
    model: Path = SHIPPED / "ucgraph",
    out: Path = RESULTS / "shipped_ucgraph_training.json",
) -> None:
    """Writes the model to the folder ``model``, with the seed and bias for ``vague`` that do best on dev."""
    train, dev = training_documents(), dev_sets()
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
    }
    save(out, results)


if __name__ == "__main__":
    run_script(main)

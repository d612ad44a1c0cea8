"""Rebuilds the shipped UCGraph model from every corpus's training documents, and calibrates it.

python -m experiments.ship.ucgraph [--on-news CHECKOUT/jtemporal/models/ucgraph]
"""

import dataclasses
from pathlib import Path

from experiments.common.graph_runs import DEFAULT
from experiments.common.runs import changed, run_folder, weights_hash
from experiments.common.script import RESULTS, run_script
from experiments.ship import adapters
from experiments.ship.ucgraph_answers import f1_by_genre, in_text_order, predictions, read, sets_of
from experiments.ship.ucgraph_calibration import calibrated
from experiments.ship.ucgraph_data import held_out, training_documents
from jtemporal import ucgraph
from jtemporal.files import SHIPPED
from jtemporal.report.results import save

CONFIG = changed(
    DEFAULT,
    steps=4000,
    learning_rate=1.5e-3,
    weight_decay=0.5,
    network__recurrent=True,
    mask__listed_share=0.0,
    mask__empty_share=0.85,
    mask__na_weight=0.05,
    mask__dated_share=0.8,
    completion__vague_bias=-0.5,
)


def main(
    config: ucgraph.TrainConfig = CONFIG,
    tuning: ucgraph.TuningConfig = adapters.CONFIG,
    on_news: Path | None = None,
    model: Path = SHIPPED / "ucgraph",
    out: Path = RESULTS / "shipped_ucgraph_training.json",
) -> None:
    """Writes the model to the folder ``model``. ``on_news`` is as for ``experiments.ship.adapters``."""
    train, dev = training_documents(), held_out("dev")
    tuned = adapters.tuned(tuning, on_news)
    run = run_folder("ucgraph", [document.id for document in train], config, weights_hash(tuned))
    trained = ucgraph.train(train, run, config, adapters=tuned)
    found = predictions(trained, read(trained, sets_of(dev), cache=True))
    ucgraph.save(model, calibrated(trained, dev, found))
    told = {document.id: in_text_order(document) for gold in sets_of(dev).values() for document in gold}
    results = {
        "config": dataclasses.asdict(config),
        "tuning": dataclasses.asdict(tuning),
        "documents": len({document.id for document in train}),
        "dev_f1": f1_by_genre(dev, found),
        "dev_f1_of_text_order": f1_by_genre(dev, told),
    }
    save(out, results)


if __name__ == "__main__":
    run_script(main)

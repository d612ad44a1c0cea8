"""Tunes the encoder of the shipped UCGraph model. ``experiments.ship.ucgraph`` runs this first.

python -m experiments.ship.adapters
python -m experiments.ship.adapters --on-news CHECKOUT/jtemporal/models/ucgraph  # 0.1.0 has the first stage
"""

import dataclasses
from pathlib import Path

from experiments.common.graph_runs import adapters_of, documents
from experiments.common.runs import run_folder, weights_hash
from experiments.common.script import run_script
from experiments.ship.ucgraph_data import NEWS, repeated, training_sets
from jtemporal import ucgraph
from jtemporal.data import Document
from jtemporal.data.sentences import sentence_numbers

CONFIG = ucgraph.TuningConfig(steps=1700, checkpoint_every=100, dtype="bfloat16")
REPEATS = {
    "tempeval3": 0,
    "tdg": 0.75,
    "maccrobat": 0.5,
    "rocstories": 1.5,
    "model-labelled": 12,
}  # or else 1
MOST_APART = {
    "maccrobat": 3
}  # sentences. Its farther pairs are nearly all in order, and would dilute the loss


def near_links_only(document: Document, most_apart: int) -> Document:
    sentence = dict(zip((event.id for event in document.events), sentence_numbers(document), strict=True))
    near = (
        link for link in document.links if abs(sentence[link.source] - sentence[link.target]) <= most_apart
    )
    return dataclasses.replace(document, links=tuple(near))


def tuned(config: ucgraph.TuningConfig = CONFIG, on_news: Path | None = None) -> Path:
    """The adapters' folder. They learn news first, unless the UCGraph model ``on_news`` has such adapters."""
    if on_news:
        first = adapters_of(str(on_news))
    else:
        shorter = dataclasses.replace(config, steps=min(config.steps, ucgraph.TuningConfig.steps))
        first = _run([documents(corpus, "train") for corpus in NEWS], shorter)
    sets = dict(training_sets())
    sets |= {name: [near_links_only(d, most) for d in sets[name]] for name, most in MOST_APART.items()}
    return _run([repeated(found, REPEATS.get(name, 1)) for name, found in sets.items()], config, first)


def _run(corpora: list[list[Document]], config: ucgraph.TuningConfig, init: Path | None = None) -> Path:
    """An interrupted run resumes."""
    folder = run_folder("adapters", corpora, config, init and weights_hash(init))
    if not (folder / "config.json").exists():
        ucgraph.tune(corpora, folder, config, init=init)
    return folder


def main(config: ucgraph.TuningConfig = CONFIG, on_news: Path | None = None) -> None:
    print(tuned(config, on_news))


if __name__ == "__main__":
    run_script(main)

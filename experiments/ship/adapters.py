"""Tunes the encoder of the shipped UCGraph model. ``experiments.ship.ucgraph`` runs this first.

python -m experiments.ship.adapters
"""

from pathlib import Path

from experiments.common.graph_runs import documents
from experiments.common.runs import run_folder
from experiments.common.script import run_script
from jtemporal import ucgraph

CORPORA = ("matres", "tb-dense", "tdd-man", "tdd-auto", "tempeval3", "narrativetime", "tdg")
CONFIG = ucgraph.TuningConfig()


def tuned(config: ucgraph.TuningConfig = CONFIG) -> Path:
    """The adapters' folder. An interrupted run resumes."""
    corpora = [documents(corpus, "train") for corpus in CORPORA]
    folder = run_folder("adapters", corpora, config)
    if not (folder / "config.json").exists():
        ucgraph.tune(corpora, folder, config)
    return folder


def main(config: ucgraph.TuningConfig = CONFIG) -> None:
    print(tuned(config))


if __name__ == "__main__":
    run_script(main)

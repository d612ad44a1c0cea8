"""Rebuilds the shipped time heads.

python -m experiments.ship.times
"""

from pathlib import Path

from experiments.common.graph_runs import documents
from experiments.common.runs import run_folder
from experiments.common.script import run_script
from experiments.ship.shipping import ship
from jtemporal import extract
from jtemporal.files import SHIPPED

SPANS = ("tempeval3", "wikiwars")  # the corpora that mark every time
LINKS = ("tempeval3", "tb-dense", "tdg", "eventstoryline")
CONFIG = extract.TimesConfig()


def main(config: extract.TimesConfig = CONFIG, model: Path = SHIPPED / "times") -> None:
    spans = [document for corpus in SPANS for document in documents(corpus, "train")]
    links = [documents(corpus, "train") for corpus in LINKS]
    folder = run_folder("times", spans, links, config)
    extract.train_times(spans, links, folder, config)
    ship(folder, model)


if __name__ == "__main__":
    run_script(main)

"""The paper's five systems as settings of one model on one budget, and their answers on the tests."""

import dataclasses
import functools
from pathlib import Path

from ship_eot import extractions
from shipping import RUNS

from jtemporal import eot
from jtemporal.api import corpora
from jtemporal.data import EventSequence
from jtemporal.eot import scoring
from jtemporal.extract.sequences import narrated, with_shuffles
from jtemporal.files import read_json, write_json
from jtemporal.metrics import pairwise_accuracy

SEQUENCES = 2000
BUDGET = eot.TrainConfig(steps=252, buckets=3, checkpoint_every=126)  # one epoch, short batches included


def _system(indexed: bool = True, **loss: float) -> eot.TrainConfig:
    return dataclasses.replace(BUDGET, indexed=indexed, loss=dataclasses.replace(BUDGET.loss, **loss))


SYSTEMS = {
    "TemporalBART": (_system(indexed=False, alpha=0.0), (0,)),
    "TemporalBART-indexed": (_system(alpha=0.0), (0, 1, 2)),
    "WOT": (_system(alpha=0.0, word_alpha=0.1), (0,)),
    "EOT": (_system(), (0, 1, 2)),
    "EOT+WOT": (_system(word_alpha=0.1), (0,)),
}


@functools.cache
def training_chains() -> list[EventSequence]:
    return with_shuffles([chain for story in extractions() for chain in narrated(story)][:SEQUENCES], 0)


@functools.cache
def tests() -> tuple[list[EventSequence], list[corpora.Question]]:
    return corpora.sequences("caters", "test"), corpora.questions("test")


def trained(system: str, seed: int) -> Path:
    folder = RUNS / f"eot-{system}-{seed}"
    if not (folder / "config.json").exists():
        eot.train(training_chains(), folder, dataclasses.replace(SYSTEMS[system][0], seed=seed))
    return folder


def answers(system: str, seed: int) -> dict[str, list[float]]:
    """A figure for each chain or question, so that systems can be compared pair by pair."""
    path = RUNS / f"eot-{system}-{seed}-answers.json"
    if not path.exists():
        model, (chains, questions) = eot.load(trained(system, seed)), tests()
        inputs, golds = scoring.shuffled(chains, 0)
        orders = zip(eot.order(model, inputs), golds, strict=True)
        found = {
            "pairwise": [100 * pairwise_accuracy(ordering.order, gold) for ordering, gold in orders],
            "ranks": scoring.insertion_ranks(functools.partial(eot.place, model, unseen=True), chains, 0),
            "before": eot.before(model, [sequence for sequence, _ in questions]),
        }
        write_json(path, found)
    return read_json(path)

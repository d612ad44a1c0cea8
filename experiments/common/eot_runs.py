"""The paper's five systems as settings of one model on one budget, and their answers on the test sets.

They decode as the paper does: for the likeliest order, and with no score for the whole chain.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from experiments.common.eot_data import caters_chains, mctaco_questions, training_chains
from experiments.common.runs import Run, cached_for, changed
from jtemporal import eot
from jtemporal.data import EventSequence
from jtemporal.eot import evaluation
from jtemporal.metrics import pairwise_accuracy

ONE_EPOCH = eot.TrainConfig(steps=252, buckets=3, checkpoint_every=126)  # over 2,000 chains


class System(NamedTuple):
    changes: dict[str, Any]  # to EOT's settings
    every_seed: bool = False  # otherwise it is trained with the first seed only


NO_TRANSPORT = "TemporalBART-indexed"
SYSTEMS = {
    "TemporalBART": System({"indexed": False, "loss__alpha": 0.0}),
    NO_TRANSPORT: System({"loss__alpha": 0.0}, every_seed=True),
    "WOT": System({"loss__alpha": 0.0, "loss__word_alpha": 0.1}),
    "EOT": System({}, every_seed=True),
    "EOT+WOT": System({"loss__word_alpha": 0.1}),
}
OTHER_TRANSPORTS = {name: System({"loss__transport": name}) for name in ("partial", "order-preserving")}
ALL_SYSTEMS = SYSTEMS | OTHER_TRANSPORTS


class Answers(NamedTuple):
    """One figure for each chain or question, so that systems can be compared on the same ones."""

    pairwise: Sequence[float]  # the accuracy of each order, in percent
    ranks: Sequence[int]  # of each inserted event's true position, from 0
    before: Sequence[float]  # the probability of "before" for each of MCTaco's questions


@dataclass(frozen=True)
class Budget:
    """What every system is trained and scored on.

    Attributes:
        config: EOT's settings, which each system changes.
        seeds: of the systems that are trained more than once. The others get the first.
        sequences: how many chains of ROCStories are trained on.
        ordered: how many of CaTeRS's chains ordering is scored on.
        inserted: likewise for insertion.
        infilled: likewise for infilling.
    """

    config: eot.TrainConfig = ONE_EPOCH
    seeds: tuple[int, ...] = (0, 1, 2)
    sequences: int = 2000
    ordered: int = 480
    inserted: int = 160
    infilled: int = 40

    def seeds_for(self, every_seed: bool) -> tuple[int, ...]:
        return self.seeds if every_seed else self.seeds[:1]

    def runs(self, name: str) -> list[Run]:
        system = ALL_SYSTEMS[name]
        return [
            Run(
                eot, training_chains(self.sequences), config=changed(self.config, seed=seed, **system.changes)
            )
            for seed in self.seeds_for(system.every_seed)
        ]

    def first_run(self, name: str) -> Run:
        return self.runs(name)[0]

    def settings(self, name: str) -> dict[str, Any]:
        seeds = [run.config.seed for run in self.runs(name)]
        return dataclasses.asdict(self.first_run(name).config) | {"seed": seeds}

    def answers(self, name: str) -> list[Answers]:
        """Those of each of the system's runs."""
        return [self._answers(run.cached) for run in self.runs(name)]

    def answers_of(self, folder: Path) -> Answers:
        """Those of a model that was trained on another budget."""
        return self._answers(functools.partial(cached_for, folder, eot.load))

    def _answers(self, ask: Callable[..., Any]) -> Answers:
        return Answers(
            ask(pairwise_accuracies, caters_chains()[: self.ordered]),
            ask(insertion_ranks, caters_chains()[: self.inserted]),
            ask(before, mctaco_questions().sequences),
        )

    def infilling(self, name: str) -> dict[str, Any]:
        return self.first_run(name).cached(infilling_scores, caters_chains()[: self.infilled])


def pairwise_accuracies(model: eot.Model, chains: Sequence[EventSequence], **search: Any) -> list[float]:
    inputs, golds = evaluation.shuffled(chains, 0)
    orderings = zip(eot.order(model, inputs, decoder="events", **search), golds, strict=True)
    return [100 * pairwise_accuracy(ordering.order, gold) for ordering, gold in orderings]


def insertion_ranks(model: eot.Model, chains: Sequence[EventSequence]) -> list[int]:
    place = functools.partial(eot.place, model, unseen=True, whole_chain=False)
    return evaluation.insertion_ranks(place, chains, 0)


def before(model: eot.Model, questions: Sequence[EventSequence]) -> list[float]:
    return eot.before(model, questions, decoder="events")


def infilling_scores(model: eot.Model, chains: Sequence[EventSequence]) -> dict[str, Any]:
    return evaluation.infilling(functools.partial(eot.infill, model), chains, 0)

"""The baselines of EOT's Tables 1 and 2: each is trained at a few rates, and the best on dev is scored."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from flax import serialization

from experiments.baselines import bert_ssvm, haqae, language_models, pointer_network
from experiments.baselines.fitting import Training
from experiments.common.eot_data import caters_chains, extracted_stories, mctaco_questions, training_chains
from experiments.common.eot_runs import Answers, Budget
from experiments.common.runs import remembered, run_folder
from experiments.common.search import climb, highest
from jtemporal.data import EventSequence
from jtemporal.eot import evaluation
from jtemporal.extract.sequences import narrated
from jtemporal.files import write_atomically
from jtemporal.metrics import pairwise_accuracy
from jtemporal.nn.layers import Params

TRAINERS: dict[str, Callable[[Sequence[EventSequence], Training], Params]] = {
    "ssvm": bert_ssvm.train,
    "pointer": pointer_network.train,
    "haqae": haqae.train,
    "gpt2": functools.partial(language_models.train, infilling=False),
    "infilling": functools.partial(language_models.train, infilling=True),
}


class Baseline(NamedTuple):
    trainer: str
    order: Callable[..., Any] | None = None  # Table 1's have this
    place: Callable[..., Any] | None = None  # and Table 2's this
    epochs: int = 1  # as a multiple of the budget's
    every_seed: bool = False  # otherwise it is trained with the first seed only


BASELINES = {
    "BERT SSVM": Baseline("ssvm", order=bert_ssvm.order),
    "BERT pointer network": Baseline("pointer", order=pointer_network.order, every_seed=True),
    # It is small and starts from nothing, so it gets more steps.
    "HAQAE": Baseline("haqae", place=haqae.place, epochs=8, every_seed=True),
    "GPT-2": Baseline("gpt2", place=functools.partial(language_models.place, way="prefix"), every_seed=True),
    "GPT-2, whole chain": Baseline(
        "gpt2", place=functools.partial(language_models.place, way="whole chain"), every_seed=True
    ),
    "Infilling GPT-2": Baseline("infilling", place=functools.partial(language_models.place, way="infilling")),
}


def _trained(trainer: str, training: Training, sequences: int) -> Params:
    chains = training_chains(sequences)
    file = run_folder(trainer, chains, training) / "params.msgpack"
    if not file.exists():
        params = TRAINERS[trainer](chains, training)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, serialization.to_bytes(params))
    return serialization.msgpack_restore(file.read_bytes())


def baseline_answers(
    name: str,
    training: Training,
    sequences: int,
    chains: Sequence[EventSequence],
    questions: Sequence[EventSequence],
) -> Answers:
    trainer, order, place, *_ = BASELINES[name]
    params = _trained(trainer, training, sequences)
    if order is None:
        assert place
        return Answers(
            [], evaluation.insertion_ranks(functools.partial(place, params, training), chains, 0), []
        )
    inputs, golds = evaluation.shuffled(chains, 0)
    found = order(params, training, [*inputs, *questions])
    pairwise = [100 * pairwise_accuracy(own, gold) for (own, _), gold in zip(found, golds, strict=False)]
    return Answers(pairwise, [], [before for _, before in found[len(chains) :]])


@dataclass(frozen=True)
class Search:
    """How the baselines are set up.

    Attributes:
        bert: the checkpoint of Table 1's baselines.
        gpt2: that of Table 2's.
        rates: in rising order. The search starts in the middle, and moves on while dev's score rises.
        dev_stories: of ROCStories' dev split, whose chains choose the rate.
    """

    bert: str = "google-bert/bert-base-uncased"
    gpt2: str = "openai-community/gpt2"
    rates: tuple[float, ...] = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
    dev_stories: int = 150

    def answers(self, name: str, budget: Budget) -> tuple[list[Answers], dict[str, Any]]:
        """Each seed's answers on the test sets, and how its settings were chosen."""
        baseline, config = BASELINES[name], budget.config
        seeds = budget.seeds_for(baseline.every_seed)
        dev = [chain for story in extracted_stories(self.dev_stories, "dev") for chain in narrated(story)]
        base, steps = self.bert if baseline.order else self.gpt2, config.steps * baseline.epochs
        like = Training(base, steps, batch_size=config.batch_size, seed=seeds[0])

        def answers(
            training: Training, chains: Sequence[EventSequence], *questions: EventSequence
        ) -> Answers:
            return Answers(*remembered(baseline_answers, name, training, budget.sequences, chains, questions))

        def dev_score(rate: float) -> float:
            found = answers(dataclasses.replace(like, learning_rate=rate), dev)
            return float(np.mean(found.pairwise or 100 * (np.array(found.ranks) == 0)))

        scores = climb(self.rates, dev_score)
        best = dataclasses.replace(like, learning_rate=highest(scores))
        chains = caters_chains()[: budget.ordered if baseline.order else budget.inserted]
        runs = [
            answers(dataclasses.replace(best, seed=x), chains, *mctaco_questions().sequences) for x in seeds
        ]
        by_rate = {f"{rate:g}": round(score, 1) for rate, score in scores.items()}
        return runs, dataclasses.asdict(best) | {"seed": seeds, "dev": by_rate, "dev_chains": len(dev)}

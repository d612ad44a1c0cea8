"""Scores the shipped EOT adapter on every test set. Run again, it resumes.

python -m experiments.ship.eot_scores
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments.common.eot_data import caters_chains, mctaco_questions
from experiments.common.runs import remembered, weights_hash
from experiments.common.script import RESULTS, run_script
from jtemporal import eot
from jtemporal.cli.evaluate import MCTACO_THRESHOLD
from jtemporal.data import EventSequence, load_sequences
from jtemporal.eot import evaluation
from jtemporal.eot.tasks.placing import guess_scores
from jtemporal.files import SHIPPED, read_json
from jtemporal.metrics import bootstrap_interval, pairwise_accuracy
from jtemporal.report.results import save

STEP_LISTS = Path(__file__).parent / "step_lists.tsv"  # written by a language model, and never trained on
load = functools.cache(eot.load)


def ordering(model: eot.Model, sequences: Sequence[EventSequence]) -> dict[str, Any]:
    return evaluation.evaluate(functools.partial(eot.order, model), sequences, 0)


def ordering_by_scenario(model: eot.Model, lists: Sequence[EventSequence]) -> dict[str, Any]:
    """Lists of one scenario are alike, so the interval resamples whole scenarios."""
    inputs, golds = evaluation.shuffled(lists, 0)
    found = eot.order(model, inputs)
    accuracies = np.array(
        [100 * pairwise_accuracy(x.order, gold) for x, gold in zip(found, golds, strict=True)]
    )
    scenarios = np.array([steps.id.partition("/")[0] for steps in lists])
    means = {str(name): accuracies[scenarios == name].mean() for name in np.unique(scenarios)}
    return {
        "sequences": len(lists),
        "pairwise_accuracy": np.mean(list(means.values())),
        "interval": bootstrap_interval(list(means.values())),
        "scenarios": means,
    } | evaluation.doubt(found, golds)


def placing(model: eot.Model, sequences: Sequence[EventSequence], unseen: bool) -> dict[str, Any]:
    return evaluation.insertion(functools.partial(eot.place, model, unseen=unseen), sequences, 0)


def ranking(model: eot.Model, sequences: Sequence[EventSequence]) -> dict[str, Any]:
    return evaluation.infill_ranking(functools.partial(guess_scores, model), sequences, 0)


def answering(model: eot.Model, sequences: Sequence[EventSequence], truths: Sequence[bool]) -> dict[str, Any]:
    before = eot.before(model, sequences)
    thresholds = {"default": MCTACO_THRESHOLD, "even": 0.5}
    return {name: evaluation.questions(before, truths, 0, x) for name, x in thresholds.items()}


def main(
    model: Path = SHIPPED / "eot",
    step_lists: Path = STEP_LISTS,
    every_nth_list: int = 4,
    ranked: int = 400,
    only: tuple[str, ...] = (),
    out: Path = RESULTS / "shipped_eot.json",
) -> None:
    """Scores ordering, placing, infilling and questions.

    Args:
        every_nth_list: which of DeScript's lists are ordered. Its scenarios, not its lists, set the interval.
        ranked: how many of CaTeRS's chains infilling is scored on, if they hold three events.
        only: the names of the scores to compute, if not all.
    """
    chains = caters_chains()
    jobs: dict[str, tuple[Any, ...]] = {
        "descript": (ordering_by_scenario, load_sequences("descript", "test")[::every_nth_list]),
        "propara": (ordering, load_sequences("propara", "test")),
        "recipes": (ordering, load_sequences("recipes", "test")),
        "step_lists": (ordering, load_sequences(step_lists)),
        "caters": (ordering, chains),
        "mctaco": (answering, *mctaco_questions()),
        "caters_unseen_insertion": (placing, chains, True),
        "rocstories": (ordering, load_sequences("rocstories", "test")),
        "caters_infill_ranking": (ranking, chains[:ranked]),
        "caters_insertion": (placing, chains, False),
    }

    def eot_score(name: str, *_weights_and_data: Any) -> dict[str, Any]:
        function, *data = jobs[name]
        return function(load(model), *data)

    weights, results = (weights_hash(model), read_json(model / "config.json")), {}
    for name in only or jobs:
        results[name] = remembered(eot_score, name, weights, jobs[name][1:])
        print(name, results[name], flush=True)
    save(out, results)


if __name__ == "__main__":
    run_script(main)

"""Does the shipped model place an unseen event better by the paper's score, by the whole chain, or by both?

python -m experiments.tables.eot_insertion
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments.common.eot_data import extracted_stories
from experiments.common.script import RESULTS, run_script
from jtemporal import eot
from jtemporal.data import EventSequence
from jtemporal.eot import evaluation
from jtemporal.eot.decoding.likelihood import likelihoods
from jtemporal.eot.tasks.placing import chain_scores, insertions
from jtemporal.extract.sequences import narrated
from jtemporal.report.results import save


def accuracies(chains: Sequence[EventSequence], scores: np.ndarray) -> dict[str, Any]:
    """``scores`` are those of every chain's positions, end to end."""
    each = np.split(scores, np.cumsum([len(chain.events) for chain in chains])[:-1])
    placements = [eot.Placement(np.argsort(-own, stable=True).tolist(), []) for own in each]
    return evaluation.insertion(lambda *_: placements, chains, 0)


def main(
    model: Path | None = None, dev_stories: int = 120, out: Path = RESULTS / "eot_insertion.json"
) -> None:
    """On the chains of three events or more in ROCStories' dev stories."""
    loaded, stories = eot.load(model), extracted_stories(dev_stories, "dev")
    chains = [chain for story in stories for chain in narrated(story) if len(chain.events) > 2]
    rests, events, _ = evaluation.less_one(chains, 0)
    examples = [x for pair in zip(rests, events, strict=True) for x in insertions(loaded, *pair, unseen=True)]
    paper = np.array([found.labels.mean() for found in likelihoods(loaded, examples)])
    whole = np.array(chain_scores(loaded, examples))
    scores = {"paper": paper, "whole chain": whole, "both": paper + whole}
    save(out, {"dev": {name: accuracies(chains, own) for name, own in scores.items()}})


if __name__ == "__main__":
    run_script(main)

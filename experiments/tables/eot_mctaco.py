"""Do context events, or a threshold that leans to "after", help the shipped model on MCTaco?

python -m experiments.tables.eot_mctaco
"""

from pathlib import Path

import numpy as np

from experiments.common.eot_data import mctaco_questions
from experiments.common.script import RESULTS, run_script
from jtemporal import eot
from jtemporal.data.sources import Split
from jtemporal.eot import evaluation
from jtemporal.report.results import save

CONTEXTS, THRESHOLDS = (0, 2), (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


def scores(
    model: eot.Model, split: Split, context: int, thresholds: tuple[float, ...]
) -> list[dict[str, float]]:
    questions = mctaco_questions(split, context)
    before = np.array(eot.before(model, questions.sequences))
    return [
        {"context_events": context, "truly_before": sum(questions.truths)}
        | evaluation.questions(before.tolist(), questions.truths, 0, threshold)
        for threshold in thresholds
    ]


def main(model: Path | None = None, out: Path = RESULTS / "eot_mctaco.json") -> None:
    """Chooses both on the dev file, and scores that choice on the test file."""
    loaded = eot.load(model)
    dev = [row for context in CONTEXTS for row in scores(loaded, "dev", context, THRESHOLDS)]
    best = max(dev, key=lambda row: row["macro_f1"])
    (test,) = scores(loaded, "test", int(best["context_events"]), (best["threshold"],))
    save(out, {"dev": dev, "test": test})


if __name__ == "__main__":
    run_script(main)

"""Does a transport loss that is partial, or that knows the order, help EOT? Shares eot_tables.py's runs.

python experiments/eot_transport_study.py
"""

import json

import numpy as np
from eot_runs import INSERTED, ORDERED, SYSTEMS, VARIANTS, answers, trained
from eot_tables import columns, described, scored
from shipping import RESULTS

from jtemporal.report.results import save

NONE, PAPER = "TemporalBART-indexed", "EOT"


def late_in_training(system: str) -> dict[str, float]:
    """Means over the last 50 steps of the first seed."""
    steps = [
        json.loads(line) for line in (trained(system, 0) / "metrics.jsonl").read_text().splitlines()[-50:]
    ]
    names = {"loss", "transport", "transport_converged"} & steps[0].keys()
    return {name: float(np.mean([step[name] for step in steps])) for name in sorted(names)}


def main() -> None:
    measures, arms = columns(ORDERED, INSERTED), (NONE, PAPER, *VARIANTS)
    scores = {
        arm: scored(
            [answers(arm, seed, ORDERED, INSERTED) for seed in (SYSTEMS | VARIANTS)[arm][1]], measures
        )
        for arm in arms
    }
    # Runs of one seed start from the same weights and see the same batches, so they are compared in pairs.
    results = {
        "first_seed": {
            arm: {name: described(cell[:1]) for name, cell in scores[arm].items()} for arm in arms
        },
        "minus_no_transport": {
            arm: {
                name: described(cell - scores[NONE][name][: len(cell)]) for name, cell in scores[arm].items()
            }
            for arm in arms[1:]
        },
        "late_in_training": {arm: late_in_training(arm) for arm in arms},
    }
    save(RESULTS / "eot_transport_study.json", results)


if __name__ == "__main__":
    main()

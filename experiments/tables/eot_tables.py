"""EOT's Tables 1 and 2, Figure 5, and automatic scores in place of Table 3. Run again, it resumes.

python -m experiments.tables.eot_tables [--systems HAQAE 'BERT SSVM']
"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro
from matplotlib.figure import Figure

from experiments.common.eot_baselines import BASELINES, Search
from experiments.common.eot_bootstrap import columns, resampled_scores, summary
from experiments.common.eot_data import caters_chains, mctaco_questions, training_chains
from experiments.common.eot_runs import NO_TRANSPORT, SYSTEMS, Answers, Budget
from experiments.common.script import DOCS, RESULTS, run_script
from experiments.common.tables import update
from jtemporal.eot import evaluation
from jtemporal.metrics import pairwise_accuracy
from jtemporal.report.results import machine

INFILLING_SYSTEMS = ("TemporalBART", NO_TRANSPORT, "EOT")
RANDOM_RUNS = 20


def trivial() -> dict[str, list[Answers]]:
    """Copying keeps the shuffled order and puts a new event last. So it says "after", the majority answer."""
    chains, questions, rng = caters_chains(), len(mctaco_questions().truths), np.random.default_rng(0)
    _, golds = evaluation.shuffled(chains, 0)
    _, _, places = evaluation.less_one(chains, 0)
    lengths = np.array([len(chain.events) for chain in chains])
    random = [
        Answers(
            pairwise=[100 * pairwise_accuracy(rng.permutation(gold).tolist(), gold) for gold in golds],
            ranks=rng.integers(lengths),
            before=rng.random(questions),
        )
        for _ in range(RANDOM_RUNS)
    ]
    copy = Answers(
        pairwise=[100 * pairwise_accuracy(sorted(gold), gold) for gold in golds],
        ranks=lengths - 1 - places,
        before=np.zeros(questions),
    )
    return {"Random": random, "Copy the input, or majority": [copy]}


def draw(rows: dict[str, dict[str, Any]], path: Path) -> None:
    figure = Figure((11, 4), layout="constrained")
    for axis, column in zip(figure.subplots(2, 4, sharey=True).flat, rows["EOT"], strict=True):
        for place, cell in enumerate(row[column] for row in rows.values()):
            axis.plot(cell["interval"], [place] * 2, color=f"C{place}")
            axis.plot(cell["mean"], place, "o", color=f"C{place}")
        axis.set(title=column, yticks=range(len(rows)), yticklabels=list(rows), ylim=(len(rows) - 0.5, -0.5))
    figure.savefig(path, dpi=100)


def main(
    budget: Annotated[Budget, tyro.conf.arg(name="")],
    search: Annotated[Search, tyro.conf.arg(name="")],
    systems: tuple[str, ...] = (*SYSTEMS, *BASELINES),
    out: Path = RESULTS / "eot_tables.json",
    picture: Path = DOCS / "eot_systems.png",
) -> None:
    """Trains and scores each of ``systems``. The results keep the rows that they have for the others."""
    if unknown := set(systems) - {*SYSTEMS, *BASELINES}:
        raise SystemExit(f"{sorted(unknown)}: the systems are {[*SYSTEMS, *BASELINES]}")
    measures, scores = columns(budget), {}

    def record(system: str, runs: list[Answers], changes: dict[tuple[str, ...], Any]) -> dict[str, Any]:
        scores[system] = resampled_scores(runs, measures)
        row = {name: summary(cell) for name, cell in scores[system].items()}
        print(system, {name: cell["mean"] for name, cell in row.items()}, flush=True)
        return update(out, changes | {("rows", system): row})

    training_lengths = [len(chain.events) for chain in training_chains(budget.sequences)]
    sizes = {
        ("training_lengths",): np.bincount(training_lengths).tolist(),
        ("caters_lengths",): np.bincount([len(chain.events) for chain in caters_chains()]).tolist(),
        ("chains_scored",): {"ordered": budget.ordered, "inserted": budget.inserted},
        ("mctaco_questions",): len(mctaco_questions().truths),
    }
    for system, runs in trivial().items():
        results = record(system, runs, sizes)
    for system in systems:
        if system in BASELINES:
            runs, settings = search.answers(system, budget)
        else:
            runs, settings = budget.answers(system), budget.settings(system)
        infilled = {("infilling", system): budget.infilling(system)} if system in INFILLING_SYSTEMS else {}
        config = settings | {"processor": machine()["processor"]}
        results = record(system, runs, {("configs", system): config, **infilled})
    if {"EOT", NO_TRANSPORT} <= scores.keys():
        gaps = {name: summary(scores["EOT"][name] - scores[NO_TRANSPORT][name]) for name in measures}
        update(out, {("eot_minus_indexed",): gaps})
        draw({system: row for system, row in results["rows"].items() if system in SYSTEMS}, picture)


if __name__ == "__main__":
    run_script(main)

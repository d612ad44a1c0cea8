"""EOT's Tables 1 and 2, Figure 5, and automatic scores in place of Table 3. Run again, it resumes.

python -m experiments.tables.eot_tables [--systems HAQAE 'BERT SSVM']
"""

import dataclasses
import itertools
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro
from matplotlib.figure import Figure

from experiments.common.eot_baselines import BASELINES, Search
from experiments.common.eot_bootstrap import columns, difference, resampled_scores, summary
from experiments.common.eot_data import caters_chains, mctaco_questions, training_chains
from experiments.common.eot_runs import NO_TRANSPORT, SYSTEMS, Answers, Budget
from experiments.common.runs import weights_hash
from experiments.common.script import DOCS, RESULTS, run_script
from experiments.common.tables import update
from jtemporal.eot import evaluation
from jtemporal.files import SHIPPED
from jtemporal.metrics import pairwise_accuracy
from jtemporal.report.results import machine

INFILLING_SYSTEMS = ("TemporalBART", NO_TRANSPORT, "EOT")
RANDOM_RUNS = 20
OURS = ("EOT", "Shipped")
ALL = (*SYSTEMS, "Shipped", *BASELINES)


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


def leads(answers: dict[str, list[Answers]], budget: Budget) -> dict[tuple[str, ...], Any]:
    """By how much each of our models is above each baseline, on the same chains and questions."""
    measures, found = columns(budget), {}
    for pair in itertools.product(OURS, BASELINES):
        if set(pair) <= answers.keys():
            ours, theirs = (resampled_scores(answers[system], measures) for system in pair)
            found["leads", *pair] = {name: difference(ours[name], cell) for name, cell in theirs.items()}
    return found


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
    systems: tuple[str, ...] = ALL,
    shipped: Path = SHIPPED / "eot",
    out: Path = RESULTS / "eot_tables.json",
    picture: Path = DOCS / "eot_systems.png",
) -> None:
    """Trains and scores each of ``systems``. The results keep the rows that they have for the others.

    Args:
        systems: the baselines among them are compared with "EOT" and "Shipped", if those are there too.
            That comparison scores placing on as many chains as ordering.
    """
    if unknown := set(systems) - set(ALL):
        raise SystemExit(f"{sorted(unknown)}: the systems are {list(ALL)}")
    measures, scores, answers = columns(budget), {}, {}
    wide = dataclasses.replace(budget, inserted=max(budget.inserted, budget.ordered))

    def record(system: str, runs: list[Answers], changes: dict[tuple[str, ...], Any]) -> dict[str, Any]:
        answers[system], scores[system] = runs, resampled_scores(runs, measures)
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
            runs, settings = search.answers(system, wide)
        elif system == "Shipped":
            runs, settings = [wide.answers_of(shipped)], {"weights": weights_hash(shipped)}
        else:
            runs, settings = (wide if system in OURS else budget).answers(system), budget.settings(system)
        infilled = {("infilling", system): budget.infilling(system)} if system in INFILLING_SYSTEMS else {}
        config = settings | {"processor": machine()["processor"]}
        results = record(system, runs, {("configs", system): config, **infilled})
    update(out, leads(answers, wide))
    if {"EOT", NO_TRANSPORT} <= scores.keys():
        gaps = {name: summary(scores["EOT"][name] - scores[NO_TRANSPORT][name]) for name in measures}
        update(out, {("eot_minus_indexed",): gaps})
        draw({system: row for system, row in results["rows"].items() if system in SYSTEMS}, picture)


if __name__ == "__main__":
    run_script(main)

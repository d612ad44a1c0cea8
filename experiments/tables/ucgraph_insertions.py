"""Figures 5 and 6, on how insertions cluster, and accuracy by uncertainty. On TDD-Auto's dev documents.

python -m experiments.tables.ucgraph_insertions    # needs the `plots` extra
"""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.common.graph_runs import (
    DEFAULT,
    PROTOCOLS,
    SEEDS,
    Predictions,
    documents,
    insertion_orders,
    over_seeds,
    settings,
)
from experiments.common.script import DOCS, RESULTS, run_script
from jtemporal import ucgraph
from jtemporal.data import Document, Relation
from jtemporal.metrics.relations import answers
from jtemporal.report.results import save

# In Liu et al. 2021.
PRINTED = {
    "overlap": {"uncertainty": {1: 28, 3: 61}, "random": {1: 3, 3: 9}},
    "accuracy": {"below 0.15": 81.2, "above 0.5": 30.1},
}
BANDS = {"below 0.15": (0, 0.15), "0.15 to 0.5": (0.15, 0.5), "above 0.5": (0.5, np.inf)}


def overlap(runs: list[Predictions], previous: int) -> float:
    """The percentage of insertions that share an event with one of the ``previous`` before them."""
    shared = [
        any(
            {new.source, new.target} & {old.source, old.target}
            for old in found[max(index - previous, 0) : index]
        )
        for found in itertools.chain(*runs)
        for index, new in enumerate(found)
    ]
    return round(100 * float(np.mean(shared)), 1)


def accuracy_by_uncertainty(gold: Sequence[Document], runs: list[Predictions]) -> dict[str, Any]:
    uncertainty, right = np.array(
        [
            (relation.uncertainty, relation.label == truth[relation.source, relation.target])
            for run in runs
            for truth, found in zip((answers(document.links) for document in gold), run, strict=True)
            for relation in found
            if (relation.source, relation.target) in truth
        ]
    ).T
    bands = {name: (low <= uncertainty) & (uncertainty < high) for name, (low, high) in BANDS.items()}
    return {
        name: {"share": round(100 * band.mean(), 1), "accuracy": round(100 * right[band].mean(), 1)}
        for name, band in bands.items()
        if band.any()
    }


def draw(
    document: Document, orders: dict[str, Sequence[Relation]], path: Path, each: int = 8, panels: int = 4
) -> None:
    """A row for each order. Each panel adds ``each`` edges, in blue, to those before it."""
    angles = np.linspace(0, 2 * np.pi, len(document.events), endpoint=False)
    points = np.c_[np.sin(angles), np.cos(angles)]
    at = {event.id: point for event, point in zip(document.events, points, strict=True)}
    figure = Figure((2.2 * panels, 2.3 * len(orders)), layout="constrained")
    for row, (name, relations) in zip(figure.subplots(len(orders), panels), orders.items(), strict=True):
        for panel, axes in enumerate(row):
            for index, relation in enumerate(relations[: (panel + 1) * each]):
                colour = "tab:blue" if index >= panel * each else "lightgrey"
                axes.plot(*np.c_[at[relation.source], at[relation.target]], color=colour, linewidth=1)
            axes.plot(*points.T, "k.", markersize=4)
            axes.set_title(f"{name}: edges {panel * each + 1}–{(panel + 1) * each}", fontsize=9)
            axes.set(aspect="equal")
            axes.axis("off")
    figure.savefig(path, dpi=90)


def main(
    config: ucgraph.TrainConfig = DEFAULT,
    seeds: tuple[int, ...] = SEEDS,
    out: Path = RESULTS / "ucgraph_insertions.json",
    picture: Path = DOCS / "insertions.png",
) -> None:
    """The picture shows the first dev document, completed blind with the first seed."""
    dev, orders, results = documents("tdd-auto", "dev"), insertion_orders(config), {}
    for protocol in PROTOCOLS:
        runs = {
            name: over_seeds("tdd-auto", "dev", orders[f"{name}, no anchor"], protocol, seeds)
            for name in ("uncertainty", "random")
        }
        results[protocol] = {
            "overlap": {name: {n: overlap(found, n) for n in (1, 2, 3)} for name, found in runs.items()},
            "accuracy": accuracy_by_uncertainty(dev, over_seeds("tdd-auto", "dev", config, protocol, seeds)),
        }
        print(protocol, results[protocol])
        if protocol == "blind":
            draw(dev[0], {name: found[0][0] for name, found in runs.items()}, picture)
    save(out, {"config": settings(config, seeds), "printed": PRINTED, **results})


if __name__ == "__main__":
    run_script(main)

"""Scores the shipped UCGraph model, blind, on every test set.

python -m experiments.ship.ucgraph_scores
"""

import dataclasses
from pathlib import Path

from experiments.common.script import RESULTS, run_script
from experiments.ship.ucgraph_answers import (
    Found,
    in_text_order,
    judged,
    predictions,
    read,
    sets_of,
    start_scores,
)
from experiments.ship.ucgraph_data import held_out
from jtemporal import ucgraph
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.data import Document, Link
from jtemporal.data.documents import DOCUMENT_DATE
from jtemporal.data.timelines import marked_dates
from jtemporal.metrics import relation_scores
from jtemporal.metrics.calibration import reliability
from jtemporal.metrics.relations import answers, f1_interval, outcomes, tallies
from jtemporal.report.results import save
from jtemporal.ucgraph.graphs import empty_graph, open_pairs

DATED = ("tempeval3", "tb-dense", "eventstoryline")  # the corpora that link events to times with values


def settled_by_gold_dates(document: Document) -> Document:
    """Its links are the pairs whose events the corpus puts in times that do not overlap."""
    own = [
        link for link in document.time_links if link.label == "is_included" and link.target != DOCUMENT_DATE
    ]
    settled = ConstraintNetwork(document, marked_dates(dataclasses.replace(document, time_links=tuple(own))))
    relations = settled.relations(open_pairs(empty_graph(document)), far_too=True)
    return dataclasses.replace(
        document, links=tuple(Link(r.source, r.target, r.label, True) for r in relations)
    )


def without_vague(document: Document) -> Document:
    return dataclasses.replace(
        document, links=tuple(link for link in document.links if link.label != "vague")
    )


def share_right(gold: list[Document], found: Found) -> dict[str, float]:
    """Of the pairs that are not vague. An answer of ``vague`` is wrong."""
    rows = [row for d in gold for row in outcomes(d, answers(found[d.id])) if row.gold != "vague"]
    return {
        "pairs": len(rows),
        "right": 100 * sum(row.gold == row.predicted for row in rows) / max(len(rows), 1),
    }


def main(
    model: Path | None = None, split: str = "test", out: Path = RESULTS / "shipped_ucgraph.json"
) -> None:
    """Also compares its confidence with its accuracy, and scores the pairs that gold dates settle."""
    loaded, test, rows = ucgraph.load(model), sets_of(held_out(split)), {}
    if not loaded.calibration:
        raise SystemExit(
            f"{model}: is not calibrated; python -m experiments.ship.ucgraph makes a model that is"
        )
    dated = {corpus: [settled_by_gold_dates(d) for d in test[corpus]] for corpus in DATED}
    dated = {corpus: [document for document in gold if document.links] for corpus, gold in dated.items()}
    found = predictions(loaded, read(loaded, test | {f"dated {name}": gold for name, gold in dated.items()}))
    for corpus, gold in test.items():
        baseline = relation_scores(gold, [in_text_order(document) for document in gold])
        rows[corpus] = relation_scores(gold, [found[document.id] for document in gold]) | {
            "accuracy_interval": f1_interval(
                tallies(list(map(without_vague, gold)), [found[d.id] for d in gold])
            ),
            "accuracy_without_vague_gold": share_right(gold, found)["right"],
            "text_order": {name: baseline[name] for name in ("f1", "f1_without_vague_gold")},
            "starts_first": start_scores(gold, found),
            "calibrated": reliability(*judged(gold, found)),
        }
        print(corpus, rows[corpus]["f1"], flush=True)
    dated["all"] = [document for gold in dated.values() for document in gold]
    save(
        out,
        {
            split: rows,
            "settled_by_gold_dates": {name: share_right(gold, found) for name, gold in dated.items()},
        },
    )


if __name__ == "__main__":
    run_script(main)

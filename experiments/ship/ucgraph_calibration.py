"""Calibrates a UCGraph model on the dev sets, in place. ``experiments.ship.ucgraph`` ends with this.

python -m experiments.ship.ucgraph_calibration
"""

import dataclasses
from collections import defaultdict
from pathlib import Path

import numpy as np

from experiments.common.script import run_script
from experiments.ship.ucgraph_answers import Found, dev_sets, judged, predictions, read
from jtemporal import ucgraph
from jtemporal.algebra import LABELS
from jtemporal.data import Document, Relation
from jtemporal.data.sentences import sentence_numbers
from jtemporal.files import SHIPPED
from jtemporal.ucgraph import calibration


def by_kind(documents: list[Document], found: Found) -> dict[calibration.Kind, Found]:
    kinds: dict[calibration.Kind, dict[str, list[Relation]]] = defaultdict(lambda: defaultdict(list))
    for document in {document.id: document for document in documents}.values():
        sentence = dict(zip((e.id for e in document.events), sentence_numbers(document), strict=True))
        relations = found[document.id]
        apart = np.array([sentence[r.target] - sentence[r.source] for r in relations])
        guesses = calibration.kinds_of_guesses(apart, np.array([LABELS.index(r.label) for r in relations]))
        for relation, guess in zip(relations, guesses, strict=True):
            kind = "dates" if relation.basis == "dates" else calibration.GUESSES[guess]
            kinds[kind][document.id].append(relation)
    return dict(kinds)


def calibrated(model: ucgraph.Model, dev: dict[str, list[Document]], found: Found) -> ucgraph.Model:
    """``found`` is not calibrated. Each corpus gets the same weight, whatever its size."""
    sizes, fitted = [max(len(judged(gold, found).right), 1) for gold in dev.values()], {}
    for kind, own in by_kind([document for gold in dev.values() for document in gold], found).items():
        parts = [judged(gold, own) for gold in dev.values()]
        weights = np.repeat(1 / np.array(sizes), [len(part.right) for part in parts])
        confidence, right = (np.concatenate(column) for column in zip(*parts, strict=True))
        if 0 < right.sum() < len(right):  # or the best fit is infinitely steep
            fitted[kind] = calibration.fit(confidence, right, weights)
    return dataclasses.replace(model, calibration=fitted.pop("near", None), calibrations=fitted)


def main(model: Path = SHIPPED / "ucgraph") -> None:
    plain, dev = dataclasses.replace(ucgraph.load(model), calibration=None, calibrations={}), dev_sets()
    ucgraph.save(model, calibrated(plain, dev, predictions(plain, read(plain, dev))))


if __name__ == "__main__":
    run_script(main)

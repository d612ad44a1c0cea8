"""Calibrates a UCGraph model on the dev sets, in place. ``experiments.ship.ucgraph`` ends with this.

python -m experiments.ship.ucgraph_calibration
"""

import dataclasses
from collections import defaultdict
from pathlib import Path

import numpy as np

from experiments.common.script import run_script
from experiments.ship.ucgraph_answers import Found, Genres, judged, predictions, read, sets_of, starts
from experiments.ship.ucgraph_data import as_meant, held_out
from jtemporal import ucgraph
from jtemporal.algebra import LABELS
from jtemporal.data import Document, Relation
from jtemporal.data.sentences import sentence_numbers
from jtemporal.files import SHIPPED
from jtemporal.metrics.calibration import fit
from jtemporal.nn.encoding import split_into_words
from jtemporal.ucgraph import calibration


def by_kind(documents: list[Document], found: Found) -> dict[calibration.Kind, Found]:
    """A guess is of two kinds: one for its ``confidence``, and one for its ``starts_first``."""
    kinds: dict[calibration.Kind, dict[str, list[Relation]]] = defaultdict(lambda: defaultdict(list))
    for document in {document.id: document for document in documents}.values():
        numbers = sentence_numbers(split_into_words(document).document)
        sentence, relations = (
            dict(zip((e.id for e in document.events), numbers, strict=True)),
            found[document.id],
        )
        apart = np.array([sentence[r.target] - sentence[r.source] for r in relations])
        guesses = calibration.kinds_of_guesses(apart, np.array([LABELS.index(r.label) for r in relations]))
        for relation, guess, start in zip(
            relations, guesses, calibration.kinds_of_starts(apart), strict=True
        ):
            own = calibration.GUESSES[guess], calibration.STARTS[start]
            for kind in ("dates",) if relation.basis == "dates" else own:
                kinds[kind][document.id].append(relation)
    return dict(kinds)


def calibrated(model: ucgraph.Model, dev: Genres, found: Found) -> ucgraph.Model:
    """``found`` is not calibrated. Each genre gets the same weight, and within it each set."""
    sets, fitted = (
        [
            ([as_meant(d, name) for d in gold], len(sets))
            for sets in dev.values()
            for name, gold in sets.items()
            if gold
        ],
        {},
    )
    shares = np.array([1 / (others * max(len(judged(gold, found).right), 1)) for gold, others in sets])
    for kind, own in by_kind([document for gold, _ in sets for document in gold], found).items():
        if kind in calibration.STARTS:
            parts = [np.concatenate([starts(document, own) for document in gold]).T for gold, _ in sets]
            # Each pair counts both ways round. A lean to the telling would suit some genres and harm others.
            parts = [np.hstack([part, 1 - part]) for part in parts]
        else:
            parts = [np.array(judged(gold, own), float) for gold, _ in sets]
        chance, right = np.concatenate(parts, 1)
        if 0 < right.sum() < len(right):  # or the best fit is infinitely steep
            fitted[kind] = fit(chance, right > 0, np.repeat(shares, [x.shape[1] for x in parts]))
    return dataclasses.replace(model, calibration=fitted.pop("near", None), calibrations=fitted)


def main(model: Path = SHIPPED / "ucgraph") -> None:
    plain, dev = dataclasses.replace(ucgraph.load(model), calibration=None, calibrations={}), held_out("dev")
    ucgraph.save(model, calibrated(plain, dev, predictions(plain, read(plain, sets_of(dev), cache=True))))


if __name__ == "__main__":
    run_script(main)

"""Making the probabilities of pairs match how often they are right."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jtemporal.data import EventSequence
from jtemporal.eot.evaluation import with_pairs
from jtemporal.eot.model import Model
from jtemporal.eot.tasks.ordering import Ordering, order
from jtemporal.errors import require
from jtemporal.metrics import calibration

_TOO_FEW = "calibrating needs sequences on which the model beats chance, and yet gets some pair wrong"


def calibrate(model: Model, *sets: Sequence[EventSequence]) -> Model:
    """The model with the ``temperature`` that fits sequences in their true order, which it did not train on.

    Each set weighs the same, and within it each sequence.
    """
    require(model.tagger.indexed, "a model without indexed tags gives no probabilities of pairs")
    require(sets, "calibrating needs a set of sequences")
    plain = dataclasses.replace(model, temperature=1.0)
    return dataclasses.replace(model, temperature=temperature([order(plain, with_pairs(x)) for x in sets]))


def temperature(sets: Sequence[Sequence[Ordering]]) -> float:
    """From uncalibrated orderings of sequences that were given in their true order."""
    chances, weights = [], []
    for orderings in sets:
        for found in orderings:
            chances.append(np.array(found.before)[np.triu_indices(len(found.order), 1)])
            weights.append(np.full(len(chances[-1]), 1 / len(chances[-1]) / len(orderings)))
    chance, weight = np.concatenate(chances), np.concatenate(weights)
    require(chance.min() < 0.5 < np.average(chance, weights=weight), _TOO_FEW)
    # Each pair counts both ways round, so the fit has no shift.
    right = np.repeat([True, False], len(chance))
    return round(
        1 / calibration.fit(np.concatenate([chance, 1 - chance]), right, np.tile(weight, 2)).slope, 3
    )

"""Making probabilities match accuracy, by Platt scaling. It changes no label, and no order of insertion."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from jtemporal.algebra import LABELS

_LEAST = 1e-4  # confidences are rounded to this
_MOST_NEAR = 1  # sentences apart
_OVERLAPS = [LABELS.index(label) for label in ("includes", "is_included", "simultaneous")]

# At one confidence, some kinds of answer are right far more often than others.
Kind = Literal["near", "far", "near overlap", "far overlap", "dates", "near starts", "far starts"]
GUESSES: tuple[Kind, ...] = ("near", "far", "near overlap", "far overlap")
STARTS: tuple[Kind, ...] = ("near starts", "far starts")  # for ``starts_first``


def kinds_of_starts(sentences_apart: np.ndarray) -> np.ndarray:
    """Indices into ``STARTS``."""
    return (sentences_apart > _MOST_NEAR).astype(int)


def kinds_of_guesses(sentences_apart: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Indices into ``GUESSES``."""
    return kinds_of_starts(sentences_apart) + 2 * np.isin(labels, _OVERLAPS)


class Calibration(NamedTuple):
    """Maps log-odds z to ``slope`` × z + ``shift``."""

    slope: float
    shift: float

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        return special.expit(self.slope * special.logit(np.clip(confidence, _LEAST, 1 - _LEAST)) + self.shift)


def fit(confidence: np.ndarray, right: np.ndarray, weights: np.ndarray | None = None) -> Calibration:
    """The calibration of greatest likelihood."""

    def nll(settings: np.ndarray) -> float:
        calibrated = Calibration(*settings)(confidence)
        return -np.average(np.log(np.where(right, calibrated, 1 - calibrated) + 1e-12), weights=weights)

    from scipy import optimize  # slow to import, and no prediction needs it

    return Calibration(*optimize.minimize(nll, [1.0, 0.0]).x.round(4).tolist())

"""Making ``confidence`` match accuracy, by Platt scaling. It changes no label, and no order of insertion."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

_LEAST = 1e-4  # confidences are rounded to this
MOST_NEAR = 1  # sentences apart. A model is far more often right about such pairs than about the others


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

    return Calibration(*optimize.minimize(nll, [1.0, 0.0]).x.round(4).tolist())

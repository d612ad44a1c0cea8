"""How well confidence matches accuracy, and making it match."""

from typing import Any, NamedTuple

import numpy as np

_LEAST = 1e-4  # confidences are rounded to this


class Calibration(NamedTuple):
    """Platt scaling, which maps log-odds z to ``slope`` × z + ``shift``."""

    slope: float
    shift: float

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        chance = np.clip(confidence, _LEAST, 1 - _LEAST)
        return np.exp(-np.logaddexp(0, -self.slope * np.log(chance / (1 - chance)) - self.shift))


def fit(confidence: np.ndarray, right: np.ndarray, weights: np.ndarray | None = None) -> Calibration:
    """The calibration of greatest likelihood."""

    def nll(settings: np.ndarray) -> float:
        calibrated = Calibration(*settings)(confidence)
        return -np.average(np.log(np.where(right, calibrated, 1 - calibrated) + 1e-12), weights=weights)

    from scipy import optimize  # slow to import, and no prediction needs it

    return Calibration(*optimize.minimize(nll, [1.0, 0.0]).x.round(4).tolist())


def reliability(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> dict[str, Any]:
    """Percentages in equally wide bins of confidence, and the expected calibration error over those."""
    places = np.minimum((confidence * bins).astype(int), bins - 1)
    rows = [
        {
            "from": 100 * int(place) / bins,
            "answers": int((places == place).sum()),
            "confidence": 100 * float(confidence[places == place].mean()),
            "accuracy": 100 * float(right[places == place].mean()),
        }
        for place in np.unique(places)
    ]
    error = sum(row["answers"] * abs(row["confidence"] - row["accuracy"]) for row in rows) / len(right)
    return {
        "error": error,
        "confidence": 100 * confidence.mean(),
        "accuracy": 100 * right.mean(),
        "bins": rows,
    }

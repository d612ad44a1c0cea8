"""How well confidence matches accuracy."""

from typing import Any

import numpy as np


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

"""The kinds of answer that are calibrated apart. That changes no label, and no order of insertion."""

from typing import Literal

import numpy as np

from jtemporal.algebra import LABELS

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

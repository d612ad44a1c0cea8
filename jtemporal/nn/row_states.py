"""The shared layers' states for rows of tokens, kept so that each row passes those layers once."""

from collections.abc import Callable
from typing import Protocol

import numpy as np


class RowStates(Protocol):
    """``[tokens, width]`` for each row, by the bytes of its tokens. A ``dict`` is one."""

    def get(self, row: bytes, /) -> np.ndarray | None: ...

    def __setitem__(self, row: bytes, states: np.ndarray, /) -> None: ...


def remember(known: RowStates, tokens: np.ndarray, mask: np.ndarray, states: np.ndarray) -> None:
    for row in np.flatnonzero(mask.any(-1)):
        known[tokens[row, mask[row]].tobytes()] = states[row, mask[row]]


def recall(
    known: RowStates, tokens: np.ndarray, mask: np.ndarray, compute: Callable[[], np.ndarray]
) -> np.ndarray:
    """``[rows, length, width]``. If any row is missing, ``compute`` is called, and its rows are kept."""
    found = [known.get(tokens[row, mask[row]].tobytes()) for row in np.flatnonzero(mask.any(-1))]
    rows = [states for states in found if states is not None]
    if len(rows) < len(found) or not rows:
        remember(known, tokens, mask, states := compute())
        return states
    states = np.zeros((*mask.shape, rows[0].shape[1]), np.float32)
    states[mask] = np.concatenate(rows)
    return states

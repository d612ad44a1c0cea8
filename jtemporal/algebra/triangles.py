"""Triples of events whose three pairs all have a label."""

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jtemporal.algebra.relations import LABELS, compose


def triangles(pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """``[count, 3]`` indices into ``pairs`` of (i, j), (j, k) and (i, k). Every pair must have i < j."""
    onward: dict[int, dict[int, int]] = defaultdict(dict)
    for index, (i, j) in enumerate(pairs):
        if i >= j or j in onward[i]:
            raise ValueError(f"each pair must be given once, with its lower event first: ({i}, {j})")
        onward[i][j] = index
    found = [
        (index, onward[j][k], onward[i][k])
        for index, (i, j) in enumerate(pairs)
        for k in onward[i].keys() & onward[j].keys()
    ]
    return np.array(found, int).reshape(-1, 3)


@functools.cache
def satisfiable() -> np.ndarray:
    """Whether intervals can have the labels at ``[first, second, third]`` on the three sides."""
    return np.array([[[c == "vague" or c in compose(a, b) for c in LABELS] for b in LABELS] for a in LABELS])

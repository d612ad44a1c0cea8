"""Choosing one setting on dev, when each try is a training run."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key")


def highest(scores: Mapping[Key, float]) -> Key:
    return max(scores, key=scores.__getitem__)


def climb(ladder: Sequence[float], score: Callable[[float], float]) -> dict[float, float]:
    """The scores that were needed to find a value that beats both its neighbours, starting in the middle."""
    scores, best = dict[int, float](), len(ladder) // 2
    while untried := [n for n in (best, best - 1, best + 1) if n in range(len(ladder)) and n not in scores]:
        scores[untried[0]] = score(ladder[untried[0]])
        best = highest(scores)
    return {ladder[n]: scores[n] for n in sorted(scores)}

"""How well events were ordered."""

import itertools
import math
from collections.abc import Sequence


def pairwise_accuracy(predicted: Sequence[int], gold: Sequence[int]) -> float:
    """The share of gold's pairs that ``predicted`` has in the same order (Lin et al. 2021).

    An event that is missing from ``predicted`` loses all its pairs.
    """
    if len(gold) < 2 or len(set(gold)) < len(gold) or len(set(predicted)) < len(predicted):
        raise ValueError("gold needs two events or more, and neither order may repeat one")
    place = {event: index for index, event in enumerate(predicted)}
    pairs = itertools.combinations([place[event] for event in gold if event in place], 2)
    return sum(first < second for first, second in pairs) / math.comb(len(gold), 2)

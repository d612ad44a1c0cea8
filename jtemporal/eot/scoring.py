"""How well a model orders sequences whose true order is known."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jtemporal.data import EventSequence
from jtemporal.eot.ordering import Ordering
from jtemporal.errors import require
from jtemporal.metrics import bootstrap_interval, pairwise_accuracy


def shuffled(sequences: Sequence[EventSequence], seed: int) -> tuple[list[EventSequence], list[list[int]]]:
    """Each sequence shuffled once, and the order that would restore it."""
    rng = np.random.default_rng(seed)
    shuffles = [rng.permutation(len(sequence.events)) for sequence in sequences]
    inputs = [
        dataclasses.replace(sequence, events=tuple(sequence.events[index] for index in shuffle))
        for sequence, shuffle in zip(sequences, shuffles, strict=True)
    ]
    return inputs, [np.argsort(shuffle).tolist() for shuffle in shuffles]


def evaluate(
    order: Callable[[list[EventSequence]], list[Ordering]], sequences: Sequence[EventSequence], seed: int
) -> dict[str, Any]:
    """Percentages, as means over the sequences that have a pair to order."""
    scored = [sequence for sequence in sequences if len(sequence.events) > 1]
    require(scored, "no sequence has two events to order")
    inputs, golds = shuffled(scored, seed)
    pairs = [(ordering.order, gold) for ordering, gold in zip(order(inputs), golds, strict=True)]
    accuracies = [100 * pairwise_accuracy(*pair) for pair in pairs]
    return {
        "sequences": len(scored),
        "single_events_skipped": len(sequences) - len(scored),
        "pairwise_accuracy": float(np.mean(accuracies)),
        "interval": list(bootstrap_interval(accuracies, seed=seed)),
        "exact_match": 100 * float(np.mean([predicted == gold for predicted, gold in pairs])),
        "incomplete": sum(len(predicted) < len(gold) for predicted, gold in pairs),
        "input_order_accuracy": 100
        * float(np.mean([pairwise_accuracy(sorted(gold), gold) for gold in golds])),
    }

"""How well a model does EOT's tasks on sequences whose true order is known. Figures are percentages."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jtemporal.chronology.certainty import SURE
from jtemporal.data import Event, EventSequence
from jtemporal.eot.tasks.infilling import Infilling
from jtemporal.eot.tasks.ordering import Ordering
from jtemporal.eot.tasks.placing import Guess, Placement
from jtemporal.errors import require
from jtemporal.metrics import bootstrap_interval, pairwise_accuracy
from jtemporal.metrics.answers import answer_scores
from jtemporal.metrics.calibration import reliability
from jtemporal.metrics.overlap import rouge_l

LONGER_THAN = 3  # events
Order = Callable[[list[EventSequence]], list[Ordering]]
Place = Callable[[list[EventSequence], list[Event]], list[Placement]]


def with_pairs(sequences: Sequence[EventSequence]) -> list[EventSequence]:
    scored = [sequence for sequence in sequences if len(sequence.events) > 1]
    require(scored, "no sequence has two events to order")
    return scored


def shuffled(sequences: Sequence[EventSequence], seed: int) -> tuple[list[EventSequence], list[list[int]]]:
    """Each sequence shuffled once, and the order that would restore it."""
    rng = np.random.default_rng(seed)
    shuffles = [rng.permutation(len(sequence.events)) for sequence in sequences]
    inputs = [
        dataclasses.replace(sequence, events=tuple(sequence.events[index] for index in shuffle))
        for sequence, shuffle in zip(sequences, shuffles, strict=True)
    ]
    return inputs, [np.argsort(shuffle).tolist() for shuffle in shuffles]


def less_one(
    sequences: Sequence[EventSequence], seed: int
) -> tuple[list[EventSequence], list[Event], list[int]]:
    """Each sequence without a random event, that event, and where it stood."""
    places = np.random.default_rng(seed).integers([len(sequence.events) for sequence in sequences]).tolist()
    pairs = list(zip(sequences, places, strict=True))
    rests = [dataclasses.replace(s, events=s.events[:at] + s.events[at + 1 :]) for s, at in pairs]
    return rests, [sequence.events[at] for sequence, at in pairs], places


def all_and_longer(
    name: str, values: Sequence[float], sequences: Sequence[EventSequence], seed: int
) -> dict[str, Any]:
    """The mean and its interval, and the same for any sequences of more than three events."""
    longer = [x for x, sequence in zip(values, sequences, strict=True) if len(sequence.events) > LONGER_THAN]
    scores: dict[str, Any] = {}
    for key, part in ((name, values), (f"{name}_longer", longer)):
        if len(part):
            scores |= {
                key: float(np.mean(part)),
                f"{key}_interval": list(bootstrap_interval(part, seed=seed)),
            }
    return scores


def evaluate(order: Order, sequences: Sequence[EventSequence], seed: int) -> dict[str, Any]:
    """Ordering, as means over the sequences that have a pair to order."""
    scored = with_pairs(sequences)
    inputs, golds = shuffled(scored, seed)
    orderings = order(inputs)
    pairs = [(ordering.order, gold) for ordering, gold in zip(orderings, golds, strict=True)]
    scores = all_and_longer(
        "pairwise_accuracy", [100 * pairwise_accuracy(*pair) for pair in pairs], scored, seed
    )
    return {
        "sequences": len(scored),
        "single_events_skipped": len(sequences) - len(scored),
        "interval": scores.pop("pairwise_accuracy_interval"),
        **scores,
        "exact_match": 100 * float(np.mean([predicted == gold for predicted, gold in pairs])),
        "incomplete": sum(len(predicted) < len(gold) for predicted, gold in pairs),
        "input_order_accuracy": 100
        * float(np.mean([pairwise_accuracy(sorted(gold), gold) for gold in golds])),
    } | doubt(orderings, golds)


def doubt(orderings: Sequence[Ordering], golds: Sequence[list[int]]) -> dict[str, Any]:
    """How true the confidence in neighbours is, and how good the orders are that are called guesses."""
    if orderings[0].confidence is None:
        return {}
    chances = np.concatenate([found.confidence or [] for found in orderings])
    pairs = list(zip(orderings, golds, strict=True))
    right = np.concatenate([np.diff([gold.index(i) for i in found.order]) > 0 for found, gold in pairs])
    accuracies = np.array([pairwise_accuracy(found.order, gold) for found, gold in pairs])
    is_a_guess = np.array([found.is_a_guess for found in orderings])
    parts = {
        "sure_steps": right[chances >= SURE],
        "unsure_steps": right[chances < SURE],
        "guesses": accuracies[is_a_guess],
        "other_orders": accuracies[~is_a_guess],
    }
    scores = {"calibration_error": reliability(chances, right)["error"]}
    for name, part in parts.items():
        scores |= {name: len(part)} | ({f"{name}_right": 100 * float(part.mean())} if len(part) else {})
    return scores


def insertion_ranks(place: Place, sequences: Sequence[EventSequence], seed: int) -> list[int]:
    """The rank, from 0, of the true position of one event that was taken out of each sequence."""
    rests, events, places = less_one(sequences, seed)
    return [found.positions.index(at) for found, at in zip(place(rests, events), places, strict=True)]


def insertion(place: Place, sequences: Sequence[EventSequence], seed: int) -> dict[str, Any]:
    scored = with_pairs(sequences)
    ranks = insertion_ranks(place, scored, seed)
    top_1, top_2 = (
        all_and_longer(f"top_{k}", [100 * (rank < k) for rank in ranks], scored, seed) for k in (1, 2)
    )
    lengths = np.array([len(sequence.events) for sequence in scored])
    chance = [100 * float(np.mean(k / lengths)) for k in (1, 2)]
    return {"sequences": len(scored), **top_1, **top_2, "top_1_chance": chance[0], "top_2_chance": chance[1]}


def questions(
    probabilities: Sequence[float], truths: Sequence[bool], seed: int, threshold: float = 0.5
) -> dict[str, Any]:
    """The answer is *before* if its probability is above ``threshold``."""
    scores = answer_scores(np.array(probabilities) > threshold, np.array(truths), seed)
    return {"questions": len(truths), "threshold": threshold, **scores}


def infilling(
    infill: Callable[[EventSequence, int], Infilling], sequences: Sequence[EventSequence], seed: int
) -> dict[str, Any]:
    """Automatic scores against the deleted event, beside copying its neighbour. They are no human ratings."""
    rows = []
    for rest, gold, at in zip(*less_one(with_pairs(sequences), seed), strict=True):
        overlaps = [rouge_l(candidate.text, gold.text) for candidate in infill(rest, at).candidates]
        rows.append((overlaps[0], max(overlaps), rouge_l(rest.events[max(at - 1, 0)].text, gold.text)))
    first, best, copied = 100 * np.array(rows).T
    return {
        "sequences": len(rows),
        "rouge_l": float(first.mean()),
        "interval": list(bootstrap_interval(first, seed=seed)),
        "rouge_l_best_candidate": float(best.mean()),
        "rouge_l_copied_neighbour": float(copied.mean()),
    }


def infill_ranking(
    score: Callable[[list[Guess]], Sequence[float]], sequences: Sequence[EventSequence], seed: int
) -> dict[str, Any]:
    """How often the true event scores higher in its gap than a distractor does. Chance is 50.

    Two events are taken out of each sequence, and are not neighbours, so each has a gap of its own. One is
    the true event, and the other a distractor from the same sequence. A second distractor is from another
    sequence. The baseline scores an event by its ROUGE-L with the gap's neighbours.
    """
    scored, rng = [s for s in sequences if len(s.events) > 2], np.random.default_rng(seed)
    require(len(scored) > 1, "ranking needs two sequences of three events or more")
    guesses = []
    for index, sequence in enumerate(scored):
        events = sequence.events
        at, other = rng.choice([(i, j) for i, j in np.ndindex(len(events), len(events)) if abs(i - j) > 1])
        rest = tuple(event for place, event in enumerate(events) if place not in (at, other))
        strangers = scored[(index + rng.integers(1, len(scored))) % len(scored)].events
        guesses += [
            Guess(dataclasses.replace(sequence, events=rest), int(at - (other < at)), event)
            for event in (events[at], events[other], strangers[rng.integers(len(strangers))])
        ]
    overlaps = [
        np.mean([rouge_l(event.text, near.text) for near in known.events[max(at - 1, 0) : at + 1]])
        for known, at, event in guesses
    ]
    results: dict[str, Any] = {"sequences": len(scored)}
    for prefix, scores in (("", score(guesses)), ("overlap_", overlaps)):
        true, *distractors = np.reshape(scores, (-1, 3)).T
        for name, distractor in zip(("same_sequence", "other_sequence"), distractors, strict=True):
            wins = 50 + 50 * np.sign(true - distractor)
            results[prefix + name] = float(wins.mean())
            results[f"{prefix}{name}_interval"] = list(bootstrap_interval(wins, seed=seed))
    return results

"""Our reimplementation of CAEVO's method (Chambers et al. 2014), with none of its code or resources.

Sieves label pairs in the order of their precision. After each, the graph is closed under transitivity, and a
later sieve can neither change nor contradict it. What is left in the end is vague.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from experiments.baselines import perceptron
from experiments.baselines.linked_pairs import as_links, linked
from experiments.baselines.pair_features import Analysed, Pair, described
from jtemporal.algebra import LABELS, closure, contradictions
from jtemporal.data import Link

Sieve = Callable[[Analysed, np.ndarray], list[str | None]]  # a label for each pair, or none
_BY_SIGNAL = {
    "before": "before",
    "until": "before",
    "then": "before",
    "while": "is_included",
} | dict.fromkeys(("after", "since", "following", "once", "because"), "after")
# Reichenbach's order of events that share a point of reference.
_BY_TENSE = {"past perfect": 0, "past": 1, "perfect": 1, "present": 2, "present progressive": 2, "future": 3}


def by_dates(pair: Pair) -> str | None:
    return pair.by_dates or None


def by_signal(pair: Pair) -> str | None:
    return _BY_SIGNAL.get(pair.neighbours[1]) or (
        _BY_SIGNAL.get(pair.signals[-1]) if pair.signals and pair.events_apart == 1 else None
    )


def by_report(pair: Pair) -> str | None:
    """What is reported in a past tense came before the report, and what is promised comes after it."""
    for side, (earlier, later) in enumerate((("after", "before"), ("before", "after"))):
        if pair.classes[side] == "REPORTING" and pair.roles[side]:
            return {"past": earlier, "past perfect": earlier, "perfect": earlier, "future": later}.get(
                pair.tenses[1 - side]
            )
    return None


def by_tense(pair: Pair) -> str | None:
    first, second = (_BY_TENSE.get(tense) for tense in pair.tenses)
    return (
        None
        if first is None or second is None or first == second
        else "before"
        if first < second
        else "after"
    )


def by_same_word(pair: Pair) -> str | None:
    return "simultaneous" if pair.stems[0] == pair.stems[1] else None


RULES = (by_dates, by_signal, by_report, by_tense, by_same_word)


def _rule(rule: Callable[[Pair], str | None], text: Analysed, pairs: np.ndarray) -> list[str | None]:
    return list(map(rule, described(text, pairs)))


def _learned(
    model: perceptron.Perceptron, least: float, text: Analysed, pairs: np.ndarray
) -> list[str | None]:
    return [LABELS[p.argmax()] if p.max() >= least else None for p in model.probabilities(text, pairs)]


class Ranked(NamedTuple):
    precision: float
    name: str
    sieve: Sieve


def ranked(model: perceptron.Perceptron, dev: Sequence[Analysed]) -> list[Ranked]:
    """The rules, and the classifier at three levels of confidence, by their precision on ``dev``."""
    sieves: dict[str, Sieve] = {rule.__name__: functools.partial(_rule, rule) for rule in RULES}
    sieves |= {f"classifier above {x}": functools.partial(_learned, model, x) for x in (0.9, 0.6, 0)}
    golds, found = [linked(text.document) for text in dev], []
    for name, sieve in sieves.items():
        right = [
            label == LABELS[truth]
            for text, gold in zip(dev, golds, strict=True)
            for label, truth in zip(sieve(text, gold.pairs), gold.labels, strict=True)
            if label
        ]
        found.append(Ranked(sum(right) / (len(right) + 1), name, sieve))
    return sorted(found, key=lambda row: -row.precision)


def predict(cascade: Sequence[Ranked], text: Analysed) -> list[Link]:
    pairs, links = linked(text.document).pairs, list[tuple[int, int, str]]()
    known: dict[tuple[int, int], str] = {}
    for _, _, sieve in cascade:
        proposed = zip(pairs.tolist(), sieve(text, pairs), strict=True)
        new = [(i, j, label) for (i, j), label in proposed if label and (i, j) not in known]
        while cycles := contradictions([*links, *new]):
            # In each cycle, the new link between the events that are furthest apart gives way.
            dropped = {max((x for x in cycle if x in new), key=lambda x: x[1] - x[0]) for cycle in cycles}
            new = [link for link in new if link not in dropped]
        links += new
        known = closure(links) | {(i, j): label for i, j, label in links}
    labels = [LABELS.index(known.get((i, j), "vague")) for i, j in pairs.tolist()]
    return as_links(text.document, pairs, np.array(labels))

"""What the order of telling says against the model's guesses.

The model has learned from short texts, and sees no date's value. It is too ready to turn a history round.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.algebra.relations import START_ORDER
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.narration import SHORTEST, having, passages
from jtemporal.data.documents import DOCUMENT_DATE
from jtemporal.data.sentences import sentence_numbers
from jtemporal.data.timelines import Relation

# Factors on the odds of a guess that goes against the telling.
_IN_A_CHRONICLE, _FAR_APART = 0.05, 0.2
_FAR = 15  # sentences; the texts that confidence is calibrated on have few pairs farther apart
# From the first of these shares of its dates in order to the second, a text becomes a chronicle.
_DATES_IN_ORDER, _PRIOR_PAIRS = (0.65, 0.8), 10
_IS_AGAINST = np.array([START_ORDER[label] != "before" and label != "vague" for label in LABELS])


def with_the_telling_weighed(network: ConstraintNetwork, relations: Sequence[Relation]) -> list[Relation]:
    """The labels stay. A relation's source must be the first in the text."""
    sources, targets, labels = network.columns(relations)
    sentences = np.array(sentence_numbers(network.document), int)
    apart = sentences[targets] - sentences[sources]
    in_a_chronicle = _IN_A_CHRONICLE ** np.interp(
        _dates_in_order(network, sentences), _DATES_IN_ORDER, (0, 1)
    )
    factors = np.minimum(np.where(apart > 1, in_a_chronicle, 1), np.where(apart > _FAR, _FAR_APART, 1))
    found = list(relations)
    for index in np.flatnonzero((factors < 1) & _IS_AGAINST[labels]).tolist():
        if (guess := found[index]).basis == "model":
            factor, first = float(factors[index]), guess.starts_first
            if first is not None:
                first = _with_odds_times(1 / factor, first)
            confidence = _with_odds_times(factor, guess.confidence)
            found[index] = dataclasses.replace(guess, confidence=confidence, starts_first=first)
    is_early = _leads_up(network, sentences, sources, targets) & ~_IS_AGAINST[labels]
    for index in np.flatnonzero(is_early).tolist():
        if (guess := found[index]).basis == "model":
            first = guess.starts_first and min(guess.starts_first, 0.5)
            found[index] = dataclasses.replace(
                guess, confidence=min(guess.confidence, 0.5), starts_first=first
            )
    return found


def _leads_up(
    network: ConstraintNetwork, sentences: np.ndarray, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Flags the pairs from an outcome to the story that is told next, and that the dates put before it."""
    flags = np.zeros(len(sources), bool)
    for passage in passages(network):
        if len(main_line := having(passage, "main line")) >= SHORTEST:
            later = network.facts.future[2 * main_line[0]].strict
            outcomes = sentences[[event for event in range(min(passage)) if later >> 2 * event & 1]]
            flags |= np.isin(sentences[sources], outcomes) & np.isin(targets, list(passage))
    return flags


def _with_odds_times(factor: float, chance: float) -> float:
    return round(factor * chance / (factor * chance + 1 - chance), 4)


def _dates_in_order(network: ConstraintNetwork, sentences: np.ndarray) -> float:
    """Of the pairs of dated sentences that their dates order, the share that is told in that order."""
    dated = {
        int(sentences[network.index[link.source]]): network.periods[link.target]
        for link in reversed(network.sure_links)
        if link.label == "is_included" and link.target != DOCUMENT_DATE
    }
    starts, ends = np.array([dated[sentence] for sentence in sorted(dated)], "M8[us]").reshape(-1, 2).T
    is_before = ends[:, None] <= starts
    return float((np.triu(is_before).sum() + _PRIOR_PAIRS / 4) / (is_before.sum() + _PRIOR_PAIRS))

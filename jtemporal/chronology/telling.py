"""What the order of telling says against the model's guesses.

The model has learned from short news, which jumps about. It is too ready to turn a story or a history round.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.algebra.relations import START_ORDER
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.narration import having, passages
from jtemporal.data.documents import DOCUMENT_DATE
from jtemporal.data.sentences import sentence_numbers
from jtemporal.data.timelines import Relation

# Factors on the odds of a guess that goes against the telling.
_IN_A_MAIN_LINE, _IN_A_CHRONICLE, _FAR_APART = 0.2, 0.05, 0.2
_FAR = 15  # sentences; the texts that confidence is calibrated on have few pairs farther apart
# From the first of these shares of its dates in order to the second, a text becomes a chronicle.
_DATES_IN_ORDER, _PRIOR_PAIRS = (0.65, 0.8), 10
_IS_AGAINST = np.array([START_ORDER[label] != "before" and label != "vague" for label in LABELS])


def with_the_telling_weighed(network: ConstraintNetwork, relations: Sequence[Relation]) -> list[Relation]:
    """The labels stay. A relation's source must be the first in the text."""
    (sources, targets, labels), line = network.columns(relations), np.full(len(network.index), -1)
    is_flashback = np.zeros(len(line), bool)
    for number, passage in enumerate(passages(network)):
        line[having(passage, "main line", "flashback")] = number
        is_flashback[having(passage, "flashback")] = True
    in_a_line = (line[sources] == line[targets]) & (line[sources] >= 0) & ~is_flashback[sources]
    looks_back = in_a_line & is_flashback[targets]
    sentences = np.array(sentence_numbers(network.document), int)
    apart = sentences[targets] - sentences[sources]
    in_a_chronicle = _IN_A_CHRONICLE ** np.interp(
        _dates_in_order(network, sentences), _DATES_IN_ORDER, (0, 1)
    )
    factors = np.minimum.reduce(
        [
            np.where(in_a_line, _IN_A_MAIN_LINE, 1),
            np.where(apart > 1, in_a_chronicle, 1),
            np.where(apart > _FAR, _FAR_APART, 1),
        ]
    )
    # A pluperfect tells what came earlier, so there it is "before" that goes against the text.
    is_against = np.where(looks_back, labels == LABELS.index("before"), _IS_AGAINST[labels])
    found = list(relations)
    for index in np.flatnonzero((factors < 1) & is_against).tolist():
        if (guess := found[index]).basis == "model":
            weight = float(factors[index]) * guess.confidence
            found[index] = dataclasses.replace(
                guess, confidence=round(weight / (weight + 1 - guess.confidence), 4)
            )
    return found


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

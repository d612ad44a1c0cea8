"""Where a new event belongs among events whose order is known."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from jtemporal.data import Event, EventSequence
from jtemporal.eot.decoding.likelihood import Likelihood, likelihoods
from jtemporal.eot.examples import FIRST_EVENT_TAG, Example, canonical, is_event_tag
from jtemporal.eot.model import Model
from jtemporal.eot.tasks.ordering import require_finite


@dataclass(frozen=True)
class Placement:
    """``positions`` are all indices that the event could get, best first, and ``scores`` are theirs."""

    positions: list[int]
    scores: list[float]


def place(
    model: Model,
    sequences: Sequence[EventSequence],
    events: Sequence[Event],
    *,
    unseen: bool = False,
    whole_chain: bool = True,
) -> list[Placement]:
    """Ranks the N + 1 positions of each new event in its sequence.

    By default the model reads the new event too, and a score is the log-probability of that position.

    With ``unseen`` it must write the event without having read it, and a score is the whole output's mean
    log-probability for each token. A model without indexed tags is always scored that way. ``whole_chain``
    adds the same for the chain's words when the model writes them with no input. The paper goes without.
    """
    groups = [insertions(model, *pair, unseen) for pair in zip(sequences, events, strict=True)]
    examples, by_words = (
        [example for group in groups for example in group],
        unseen or not model.tagger.indexed,
    )
    found, placements = iter(likelihoods(model, examples, words=by_words)), []
    chains = iter(chain_scores(model, examples) if by_words and whole_chain else ())
    for sequence, group in zip(sequences, groups, strict=True):
        if by_words:
            scores = np.array([next(found).labels.mean() + next(chains, 0.0) for _ in group])
        else:
            scores = log_softmax([_order_score(model, example, next(found)) for example in group])
        require_finite(scores, sequence)
        ranking = np.argsort(-scores, stable=True)
        placements.append(Placement(ranking.tolist(), scores[ranking].tolist()))
    return placements


def chain_scores(model: Model, examples: Sequence[Example]) -> list[float]:
    """The log-probability of each output's words, over its length, when no event is shown.

    An event that was shown is merely copied. Here each must be foreseen from those before it.
    """
    config, empty, new = model.bart.config, model.tagger.example([], []), model.tagger.tag(None)
    chains = [empty._replace(labels=[min(token, new) for token in example.labels]) for example in examples]
    scores = []
    for chain, found in zip(chains, likelihoods(model, chains), strict=True):
        is_word = ~np.isin(chain.labels, [new, config.eos_token_id])
        scores.append(float(np.where(is_word, found.labels, 0).mean()))
    return scores


class Guess(NamedTuple):
    """An event that might stand at index ``at`` among the ``known`` ones."""

    known: EventSequence
    at: int
    event: Event


def guess_scores(model: Model, guesses: Sequence[Guess]) -> list[float]:
    """The mean log-probability of each event's tokens, if the model writes it there, unread."""
    examples = [insertions(model, known, event, unseen=True)[at] for known, at, event in guesses]
    scores = []
    for guess, example, found in zip(guesses, examples, likelihoods(model, examples), strict=True):
        tags = np.flatnonzero(is_event_tag(model.bart.config, np.array(example.labels)))
        start, end = [*tags, len(example.labels) - 1][guess.at : guess.at + 2]
        scores.append(float(found.labels[start + 1 : end].mean()))
    return scores


def insertions(model: Model, known: EventSequence, event: Event, unseen: bool) -> list[Example]:
    """The event at each position. All have the same input."""
    sequence = dataclasses.replace(known, events=(*known.events, event))
    events, new = model.tagger.tokenize(sequence), len(sequence.events) - 1
    shown = [index for index in canonical(sequence.events) if index != new or not unseen]
    orders = ([*range(position), new, *range(position, new)] for position in range(new + 1))
    return [
        model.tagger.example([events[i] for i in order], [order.index(i) for i in shown]) for order in orders
    ]


def _order_score(model: Model, example: Example, likelihood: Likelihood) -> float:
    """As the ``events`` decoder's: each tag is normalised over those that are still unused."""
    tags = np.array(example.labels) - model.bart.config.vocab_size
    picks = np.flatnonzero(tags >= FIRST_EVENT_TAG)
    return sum(log_softmax(likelihood.tags[at, tags[picks[k:]]])[0] for k, at in enumerate(picks))

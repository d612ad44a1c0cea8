import dataclasses
import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from jtemporal import eot
from jtemporal.data import Event, EventSequence
from jtemporal.eot.decoding.event_beam import search_events
from jtemporal.eot.examples import padded

TEXTS = [
    "He ran",
    "She walked home from the shop after a very long day at work",
    "It rained all day",
    "So",
    "No one came",
]


def sequence(texts):
    return EventSequence("s", tuple(map(Event, texts)))


def choice_scores(model, texts):
    """For every order, the log-probability of each of its choices, from a whole pass with no cache."""
    events, count = model.tagger.tokenize(sequence(texts)), len(texts)
    orders = list(itertools.permutations(range(count)))
    examples = [
        model.tagger.example([events[i] for i in order], np.argsort(order).tolist()) for order in orders
    ]
    batch = eot.collate(examples, 1)
    decoder_input = np.pad(batch.labels[:, :-1], [(0, 0), (1, 0)], constant_values=2)
    logits = np.asarray(
        jax.jit(model.bart.apply)({"params": model.params}, batch.source, batch.source_mask, decoder_input)
    )
    scores = {}
    for order, labels, row in zip(orders, batch.labels, logits, strict=True):
        at_tags = row[labels >= 402][:, 402:]
        scores[order] = [log_softmax(at_tags[k, list(order[k:])])[0] for k in range(count)]
    return scores


def test_a_wide_beam_finds_every_order_with_its_probability(untrained):
    example = untrained.tagger.example(events := untrained.tagger.tokenize(sequence(TEXTS[:4])), range(4))
    batch = eot.collate([example], 1)
    lengths = padded([[len(untrained.tagger.output_event(event, 0)) for event in events]], (1, 6), 0)
    orders, scores, choices = search_events(
        untrained.bart, untrained.params, batch.source, batch.labels, lengths, 24
    )
    expected = choice_scores(untrained, TEXTS[:4])
    assert_allclose(scores[0], [sum(expected[tuple(order[:4])]) for order in orders[0].tolist()], atol=1e-4)
    assert_allclose(
        np.diagonal(choices[0, 0][:, orders[0, 0]])[:3],
        expected[tuple(orders[0, 0, :4].tolist())][:3],
        atol=1e-4,
    )
    assert_allclose(np.exp(scores).sum(), 1, atol=1e-5)


@pytest.mark.slow
def test_a_ragged_batch_follows_a_plain_beam_search(untrained):
    inputs = list(map(sorted, [TEXTS, TEXTS[:2], ["alone"], TEXTS[1:4], ["the same"] * 3]))
    for texts, result in zip(
        inputs, eot.order(untrained, list(map(sequence, inputs)), decoder="events", beam_size=2), strict=True
    ):
        scores, beam = choice_scores(untrained, texts), [()]
        prefixes = {
            order[:k]: sum(choices[:k]) for order, choices in scores.items() for k in range(len(texts) + 1)
        }
        for _ in texts:
            beam = sorted((p for p in prefixes if p and p[:-1] in beam), key=prefixes.get, reverse=True)[:2]
        assert result.order == list(beam[0])
        assert result.events == [texts[i] for i in result.order]
        assert result.score == pytest.approx(prefixes[beam[0]], abs=1e-4)


def test_the_free_decoder_says_what_it_left_out(untrained):
    ends_at_once = {**untrained.params, "logits_bias": untrained.params["logits_bias"].at[2].set(50)}
    (result,) = eot.order(
        dataclasses.replace(untrained, params=ends_at_once), [sequence(TEXTS[2:])], decoder="free"
    )
    assert (result.order, result.missing) == ([], [0, 1, 2])

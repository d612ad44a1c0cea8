"""Putting sequences of events in order with a trained model."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import jax
import numpy as np

from jtemporal.data import EventSequence
from jtemporal.eot.decoding import pairs, shapes
from jtemporal.eot.decoding.event_beam import search_events
from jtemporal.eot.decoding.token_beam import generate
from jtemporal.eot.examples import Example, canonical, collate, padded
from jtemporal.eot.model import Model
from jtemporal.errors import require
from jtemporal.metrics.calibration import Calibration

logger = logging.getLogger(__name__)

Decoder = Literal["pairs", "events", "free"]
WIDEST_BEAM = 128
_LEAST_ACCURACY = 0.7  # an order that is expected to have a smaller share of right pairs is near to a guess


@dataclass(frozen=True)
class Ordering:
    """Events in time order. The last three attributes are None if the decoder is not ``"pairs"``.

    Attributes:
        order: indices into the input, earliest first.
        events: their texts.
        score: the order's log-probability.
        missing: the indices that the free decoder left out. The other decoders leave none.
        alternatives: the next best orders, if ``n_best`` asked for any.
        confidence: for each two neighbours in ``order``, the probability that they are the right way round.
        expected_accuracy: the mean of that probability over all pairs. Guessing gives 0.5.
        before: for all indices i and j of the input, the probability that i is earlier than j. It is also
            None if dates took part in the order.
    """

    order: list[int]
    events: list[str]
    score: float
    missing: list[int]
    alternatives: list["Ordering"] = field(default_factory=list)
    confidence: list[float] | None = None
    expected_accuracy: float | None = None
    before: list[list[float]] | None = field(default=None, repr=False)

    @property
    def is_a_guess(self) -> bool:
        """Whether the order as a whole is little better than chance."""
        return self.expected_accuracy is not None and self.expected_accuracy < _LEAST_ACCURACY


class Job(NamedTuple):
    shown: list[int]  # the input's indices, in the order in which the model reads them
    example: Example
    event_lengths: list[int]


class _Hypothesis(NamedTuple):
    """By the events' places in what the model read."""

    places: list[int]
    score: float
    choices: np.ndarray | None = None  # as in ``event_beam.Found``


def order(
    model: Model,
    sequences: Sequence[EventSequence],
    *,
    decoder: Decoder = "pairs",
    beam_size: int = 4,
    n_best: int = 1,
    batch_size: int = 8,
    on_progress: Callable[[int], object] | None = None,
) -> list[Ordering]:
    """Orders each sequence. All are checked against the model's limits before any is run.

    Args:
        model: from ``load``.
        sequences: the order of their events plays no part.
        decoder: ``"pairs"`` gives the order with the most expected right pairs, and says how sure it is.
            ``"events"`` searches for the likeliest permutation. ``"free"`` is the paper's search over tokens,
            and the only one for a model without indexed tags.
        beam_size: of those two searches, where it grows to ``n_best``. For ``"pairs"``, how many shuffles of
            the input the model reads.
        n_best: the most orders to give, the best included.
        batch_size: the most sequences to run at once.
        on_progress: called with the number of sequences that were just finished.
    """
    require(decoder in get_args(Decoder), f"decoder must be one of {get_args(Decoder)}, not {decoder!r}")
    require(min(beam_size, batch_size, n_best) >= 1, "beam_size, n_best and batch_size must be 1 or more")
    require(n_best <= WIDEST_BEAM, f"n_best must be {WIDEST_BEAM} or less, not {n_best}")
    decoder = decoder if model.tagger.indexed else "free"
    readings, width = (beam_size, 1) if decoder == "pairs" else (1, max(beam_size, n_best))
    groups = [jobs_of(model, sequence, readings) for sequence in sequences]
    if longer := [sequence for sequence in sequences if len(sequence.events) > model.trained_events]:
        message = (
            "%s: the model was trained on at most %d events at a time; expect less of it on longer sequences"
        )
        logger.warning(message, longer[0].place, model.trained_events)

    jobs = [job for group in groups for job in group]
    found = [[_Hypothesis([0], 0.0, np.zeros((1, 1)))] for _ in jobs]
    waiting = [index for index, job in enumerate(jobs) if len(job.shown) > 1]
    ends = set(itertools.accumulate(map(len, groups)))
    decode, rows = _by_tokens if decoder == "free" else _by_events, batch_size * readings
    for batch, shape in shapes.grouped([jobs[i].example for i in waiting], model.bart.config, rows):
        indices = [waiting[member] for member in batch]
        for index, beam in zip(indices, decode(model, [jobs[i] for i in indices], shape, width), strict=True):
            found[index] = beam
        if on_progress:
            on_progress(sum(index + 1 in ends for index in indices))

    results, beams = [], iter(found)
    for sequence, group in zip(sequences, groups, strict=True):
        own = [next(beams) for _ in group]
        require_finite(np.array([beam[0].score for beam in own]), sequence)
        if decoder == "pairs":
            best, *others = _for_pairs(sequence, group, [beam[0] for beam in own], model.temperature, n_best)
        else:
            best, *others = _distinct(sequence, group[0], own[0])[:n_best]
        results.append(dataclasses.replace(best, alternatives=others))
    return results


def jobs_of(model: Model, sequence: EventSequence, most: int = 1) -> list[Job]:
    """One for each shuffle that the model is to read. The first is alphabetical."""
    tokenized, first, jobs = model.tagger.tokenize(sequence), canonical(sequence.events), []
    for shuffle in pairs.shuffles(len(first), most):
        shown = [first[place] for place in shuffle]
        events = [tokenized[index] for index in shown]
        lengths = [len(model.tagger.output_event(event, 0)) for event in events]
        jobs.append(Job(shown, model.tagger.example(events, range(len(events))), lengths))
    return jobs


def _by_events(model: Model, jobs: list[Job], shape: shapes.Shape, beam_size: int) -> list[list[_Hypothesis]]:
    batch = collate([job.example for job in jobs], model.bart.config.pad_token_id, shape)
    lengths = padded([job.event_lengths for job in jobs], (shape[0], model.tagger.max_events), 0)
    found = jax.device_get(
        search_events(model.bart, model.params, batch.source, batch.labels, lengths, beam_size)
    )
    return [
        [
            _Hypothesis(x[:count].tolist(), float(score), choices[:count, :count])
            for x, score, choices in zip(*beam, strict=True)
        ]
        for count, *beam in zip((len(job.shown) for job in jobs), *found, strict=False)
    ]


def _by_tokens(model: Model, jobs: list[Job], shape: shapes.Shape, beam_size: int) -> list[list[_Hypothesis]]:
    return [
        [_Hypothesis([index for index, _ in written if index is not None], score) for written, score in texts]
        for texts in generate(model, [job.example for job in jobs], shape, beam_size)
    ]


def _distinct(sequence: EventSequence, job: Job, beam: list[_Hypothesis]) -> list[Ordering]:
    distinct: dict[tuple[int, ...], Ordering] = {}
    for places, score, _ in beam:
        if math.isfinite(score):  # a beam that is wider than there are orders has empty places
            indices = [job.shown[place] for place in places]
            texts, missing = [sequence.events[i].text for i in indices], sorted(set(job.shown) - set(indices))
            distinct.setdefault(tuple(indices), Ordering(indices, texts, score, missing))
    return list(distinct.values())


def _for_pairs(
    sequence: EventSequence, jobs: list[Job], searches: list[_Hypothesis], temperature: float, n_best: int
) -> list[Ordering]:
    mean = np.zeros((len(sequence.events),) * 2)
    for job, (places, _, choices) in zip(jobs, searches, strict=True):
        mean[np.ix_(job.shown, job.shown)] += pairs.precedence(places, np.asarray(choices)) / len(jobs)
    # The search goes by the alphabetical order, so that the typed one breaks no tie.
    before, first, orderings = Calibration(1 / temperature, 0.0)(mean), jobs[0].shown, []
    table = before.round(4).tolist()
    for places in pairs.best_orders(before[np.ix_(first, first)], n_best):
        indices = [first[place] for place in places]
        texts, score = [sequence.events[i].text for i in indices], pairs.log_probability(before, indices)
        right = [before[pair] for pair in itertools.combinations(indices, 2)] or [1.0]
        confidence = [table[i][j] for i, j in itertools.pairwise(indices)]
        orderings.append(
            Ordering(indices, texts, score, [], [], confidence, round(float(np.mean(right)), 4), table)
        )
    return [orderings[0], *sorted(orderings[1:], key=lambda ordering: -ordering.score)]


def require_finite(scores: float | np.ndarray, sequence: EventSequence) -> None:
    require(
        np.isfinite(scores).all(),
        f"{sequence.place}: the model gives no finite score; its weights are damaged",
    )

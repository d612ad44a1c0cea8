"""Putting sequences of events in order with a trained model."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import jax
import numpy as np

from jtemporal.data import EventSequence
from jtemporal.eot.decoding import shapes
from jtemporal.eot.decoding.event_beam import search_events
from jtemporal.eot.decoding.token_beam import generate
from jtemporal.eot.examples import Example, canonical, collate, padded
from jtemporal.eot.model import Model
from jtemporal.errors import require

logger = logging.getLogger(__name__)

Decoder = Literal["events", "free"]
_Found = list[tuple[list[int], float]]  # orders and their scores, best first
WIDEST_BEAM = 128


@dataclass(frozen=True)
class Ordering:
    """Events in time order.

    Attributes:
        order: indices into the input, earliest first.
        events: their texts.
        score: the order's log-probability.
        missing: the indices that the free decoder left out. The default decoder leaves none.
        alternatives: the next best orders, if ``n_best`` asked for any.
    """

    order: list[int]
    events: list[str]
    score: float
    missing: list[int]
    alternatives: list["Ordering"] = field(default_factory=list)


class Job(NamedTuple):
    shown: list[int]  # the input's indices, in the order in which the model reads them
    example: Example
    event_lengths: list[int]


def order(
    model: Model,
    sequences: Sequence[EventSequence],
    *,
    decoder: Decoder = "events",
    beam_size: int = 4,
    n_best: int = 1,
    batch_size: int = 8,
    on_progress: Callable[[int], object] | None = None,
) -> list[Ordering]:
    """Orders each sequence. All are checked against the model's limits before any is run.

    Args:
        model: from ``load``.
        sequences: the order of their events plays no part.
        decoder: ``"events"`` searches over permutations; ``"free"`` is the paper's search over tokens, and
            the only one for a model without indexed tags.
        beam_size: of either search. It grows to ``n_best``.
        n_best: the most orders to give, the best included.
        batch_size: the most sequences to run at once.
        on_progress: called with the number of sequences that were just finished.
    """
    require(decoder in get_args(Decoder), f"decoder must be one of {get_args(Decoder)}, not {decoder!r}")
    require(min(beam_size, batch_size, n_best) >= 1, "beam_size, n_best and batch_size must be 1 or more")
    require(n_best <= WIDEST_BEAM, f"n_best must be {WIDEST_BEAM} or less, not {n_best}")
    jobs = [job_of(model, sequence) for sequence in sequences]
    if longer := [sequence for sequence in sequences if len(sequence.events) > model.trained_events]:
        message = (
            "%s: the model was trained on at most %d events at a time; expect less of it on longer sequences"
        )
        logger.warning(message, longer[0].place, model.trained_events)

    results: list[_Found] = [[([0], 0.0)] for _ in jobs]
    waiting = [index for index, job in enumerate(jobs) if len(job.shown) > 1]
    decode = _by_events if decoder == "events" and model.tagger.indexed else _by_tokens
    for batch, shape in shapes.grouped([jobs[i].example for i in waiting], model.bart.config, batch_size):
        indices = [waiting[member] for member in batch]
        for index, found in zip(
            indices, decode(model, [jobs[i] for i in indices], shape, max(beam_size, n_best)), strict=True
        ):
            results[index] = found
        if on_progress:
            on_progress(len(batch))
    return [_ordering(*parts, n_best) for parts in zip(sequences, jobs, results, strict=True)]


def job_of(model: Model, sequence: EventSequence) -> Job:
    tokenized, shown = model.tagger.tokenize(sequence), canonical(sequence.events)
    events = [tokenized[index] for index in shown]
    lengths = [len(model.tagger.output_event(event, 0)) for event in events]
    return Job(shown, model.tagger.example(events, range(len(events))), lengths)


def _by_events(model: Model, jobs: list[Job], shape: shapes.Shape, beam_size: int) -> list[_Found]:
    batch = collate([job.example for job in jobs], model.bart.config.pad_token_id, shape)
    lengths = padded([job.event_lengths for job in jobs], (shape[0], model.tagger.max_events), 0)
    orders, scores, _ = jax.device_get(
        search_events(model.bart, model.params, batch.source, batch.labels, lengths, beam_size)
    )
    return [
        list(zip(orders[row, :, : len(job.shown)].tolist(), scores[row].tolist(), strict=True))
        for row, job in enumerate(jobs)
    ]


def _by_tokens(model: Model, jobs: list[Job], shape: shapes.Shape, beam_size: int) -> list[_Found]:
    return [
        [([index for index, _ in written if index is not None], score) for written, score in texts]
        for texts in generate(model, [job.example for job in jobs], shape, beam_size)
    ]


def _ordering(sequence: EventSequence, job: Job, found: _Found, n_best: int) -> Ordering:
    require_finite(found[0][1], sequence)
    distinct: dict[tuple[int, ...], Ordering] = {}
    for places, score in found:
        if math.isfinite(score):  # a beam that is wider than there are orders has empty places
            indices = [job.shown[place] for place in places]
            texts, missing = [sequence.events[i].text for i in indices], sorted(set(job.shown) - set(indices))
            distinct.setdefault(tuple(indices), Ordering(indices, texts, score, missing))
    best, *others = list(distinct.values())[:n_best]
    return dataclasses.replace(best, alternatives=others)


def require_finite(scores: float | np.ndarray, sequence: EventSequence) -> None:
    require(
        np.isfinite(scores).all(),
        f"{sequence.place}: the model gives no finite score; its weights are damaged",
    )

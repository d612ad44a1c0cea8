"""Putting sequences of events in order with a trained model."""

import itertools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import jax
import numpy as np

from jtemporal.data import EventSequence
from jtemporal.eot.event_beam import search_events
from jtemporal.eot.examples import FIRST_EVENT_TAG, Example, collate, padded
from jtemporal.eot.storage import Model
from jtemporal.errors import require
from jtemporal.nn import beam_search

logger = logging.getLogger(__name__)

Decoder = Literal["events", "free"]


@dataclass(frozen=True)
class Ordering:
    """Events in time order.

    Attributes:
        order: indices into the input, earliest first.
        events: their texts.
        score: the order's log-probability.
        missing: the indices that the free decoder left out. The default decoder leaves none.
    """

    order: list[int]
    events: list[str]
    score: float
    missing: list[int]


class _Job(NamedTuple):
    index_in_input: int
    example: Example
    event_lengths: list[int]


def order(
    model: Model,
    sequences: Sequence[EventSequence],
    *,
    decoder: Decoder = "events",
    beam_size: int = 4,
    batch_size: int = 8,
    on_progress: Callable[[int], object] | None = None,
) -> list[Ordering]:
    """Orders each sequence. All are checked against the model's limits before any is run.

    Args:
        model: from ``load``.
        sequences: their events may stand in any order.
        decoder: ``"events"`` searches over permutations; ``"free"`` is the paper's search over tokens.
        beam_size: of either search.
        batch_size: the most sequences to run at once.
        on_progress: called with the number of sequences that were just finished.
    """
    require(decoder in get_args(Decoder), f"decoder must be one of {get_args(Decoder)}, not {decoder!r}")
    require(beam_size >= 1 and batch_size >= 1, "beam_size and batch_size must be 1 or more")
    jobs = [_job(model, index, sequence) for index, sequence in enumerate(sequences)]
    if longer := [sequence for sequence in sequences if len(sequence.events) > model.trained_events]:
        message = (
            "%s: the model was trained on at most %d events at a time; expect less of it on longer sequences"
        )
        logger.warning(message, longer[0].place, model.trained_events)

    results = {job.index_in_input: ([0], 0.0) for job in jobs if len(job.event_lengths) == 1}
    decode = _by_events if decoder == "events" else _by_tokens
    for batch, shape in _batches(
        model, [job for job in jobs if job.index_in_input not in results], batch_size
    ):
        for job, result in zip(batch, decode(model, batch, shape, beam_size), strict=False):
            results[job.index_in_input] = result
        if on_progress:
            on_progress(len(batch))
    return [_ordering(sequence, *results[index]) for index, sequence in enumerate(sequences)]


def _job(model: Model, index: int, sequence: EventSequence) -> _Job:
    events = model.tagger.tokenize(sequence)
    lengths = [len(model.tagger.output_event(event, 0)) for event in events]
    return _Job(index, model.tagger.example(events, range(len(events))), lengths)


def _batches(
    model: Model, jobs: list[_Job], batch_size: int
) -> Iterator[tuple[list[_Job], tuple[int, int, int]]]:
    """Groups similar lengths into a few shapes, since each shape is compiled."""

    def rounded(length: int) -> int:
        step = max(16, 2 ** (length.bit_length() - 2))  # 16, 32, 48, 64, 96, 128, 192, …
        return min(math.ceil(length / step) * step, model.bart.config.max_position_embeddings)

    jobs = sorted(jobs, key=lambda job: len(job.example.labels))
    for length, group in itertools.groupby(jobs, key=lambda job: rounded(len(job.example.labels))):
        members = list(group)
        rows = min(batch_size, 2 ** (len(members) - 1).bit_length())
        source_length = min(length, math.ceil(max(len(job.example.source) for job in members) / 8) * 8)
        for start in range(0, len(members), rows):
            yield members[start : start + rows], (rows, source_length, length)


def _by_events(
    model: Model, jobs: list[_Job], shape: tuple[int, int, int], beam_size: int
) -> list[tuple[list[int], float]]:
    batch = collate([job.example for job in jobs], model.bart.config.pad_token_id, shape)
    lengths = padded([job.event_lengths for job in jobs], (shape[0], model.tagger.max_events), 0)
    orders, scores = jax.device_get(
        search_events(model.bart, model.params, batch.source, batch.labels, lengths, beam_size)
    )
    return [
        (orders[i, 0, : len(job.event_lengths)].tolist(), float(scores[i, 0])) for i, job in enumerate(jobs)
    ]


def _by_tokens(
    model: Model, jobs: list[_Job], shape: tuple[int, int, int], beam_size: int
) -> list[tuple[list[int], float]]:
    config = model.bart.config
    # Spare rows repeat a real one: an empty source could keep the search going to its limit.
    examples = [job.example for job in itertools.islice(itertools.cycle(jobs), shape[0])]
    batch = collate(examples, config.pad_token_id, shape)
    room = min(2 * shape[2], config.max_position_embeddings + 1)  # the model may add events of its own
    found = beam_search(
        model.bart, model.params, batch.source, batch.source_mask, max_length=room, beam_size=beam_size
    )
    tokens, scores = np.asarray(found.tokens[:, 0]), np.asarray(found.log_probability[:, 0])
    return [
        (generated_order(tokens[i].tolist(), config.vocab_size, len(job.event_lengths)), float(scores[i]))
        for i, job in enumerate(jobs)
    ]


def generated_order(tokens: list[int], vocab_size: int, count: int) -> list[int]:
    """The input events in a generated text, each at the first use of its tag."""
    indices = (token - vocab_size - FIRST_EVENT_TAG for token in tokens)
    return list(dict.fromkeys(index for index in indices if 0 <= index < count))


def _ordering(sequence: EventSequence, indices: list[int], score: float) -> Ordering:
    require(
        math.isfinite(score), f"{sequence.place}: the model gives no finite score; its weights are damaged"
    )
    missing = sorted(set(range(len(sequence.events))) - set(indices))
    return Ordering(indices, [sequence.events[index].text for index in indices], score, missing)

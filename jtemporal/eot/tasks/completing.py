"""Shuffled events with some missing, completed and ordered (the paper's Figure 1c)."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jtemporal.data import Event, EventSequence
from jtemporal.eot.decoding import shapes
from jtemporal.eot.decoding.likelihood import likelihoods
from jtemporal.eot.decoding.token_beam import generate
from jtemporal.eot.examples import NEW_EVENT_TAG, canonical
from jtemporal.eot.model import Model
from jtemporal.eot.tasks.infilling import InfillConfig, infill
from jtemporal.eot.tasks.ordering import Decoder, Ordering, jobs_of, order
from jtemporal.errors import require


@dataclass(frozen=True)
class Story:
    """``events`` in time order. ``order`` gives each one's index in the input, or ``None`` if it is new.

    ``given`` is the order of the input's events alone, with how sure it is. The free decoder gives none.
    """

    events: list[str]
    order: list[int | None]
    given: Ordering | None = dataclasses.field(default=None, compare=False, repr=False)


_ONE = InfillConfig(candidates=1)


def complete(
    model: Model,
    sequence: EventSequence,
    *,
    missing: int | None = None,
    decoder: Decoder = "pairs",
    config: InfillConfig = _ONE,
    banned: Iterable[str] = (),
) -> Story:
    """Orders the events, and writes new ones into the gaps where the model most expects one.

    Args:
        missing: how many to write. By default as many as the model expects, but at least one.
        decoder: as for ``order``, but ``"free"`` is the paper's one search, which may add and drop events.
        config: how each is written.
        banned: as for ``infill``.
    """
    if decoder == "free" or not model.tagger.indexed:
        require(missing is None, "the free decoder decides for itself how many events are missing")
        return _generated(model, sequence)
    require(missing is None or missing >= 0, f"missing must be 0 or more, not {missing}")
    room = model.tagger.max_events - len(sequence.events)
    require(
        (missing or 1) <= max(room, 0) + 1,
        f"{sequence.place}: the model holds at most {model.tagger.max_events} events",
    )
    (given,) = order(model, [sequence], decoder=decoder)
    indices: list[int | None] = list(given.order)
    sequence = dataclasses.replace(
        sequence, events=tuple(sequence.events[i] for i in indices if i is not None)
    )
    count = min(max(round(_gaps(model, sequence).sum()), 1), room + 1) if missing is None else missing
    words = list(banned)
    for _ in range(count):
        at, events = int(_gaps(model, sequence).argmax()), sequence.events
        new = Event(infill(model, sequence, at, config, banned=words).candidates[0].text)
        sequence = dataclasses.replace(sequence, events=(*events[:at], new, *events[at:]))
        indices.insert(at, None)
    return Story([event.text for event in sequence.events], indices, given)


def _gaps(model: Model, sequence: EventSequence) -> np.ndarray:
    """The probability of a new event before each of the sequence's, and after its last."""
    example = model.tagger.example(model.tagger.tokenize(sequence), canonical(sequence.events))
    opens = np.flatnonzero(np.array(example.labels) >= model.tagger.tag(None))
    return np.exp(likelihoods(model, [example])[0].tags[[*opens, -1], NEW_EVENT_TAG])


def _generated(model: Model, sequence: EventSequence) -> Story:
    (job,) = jobs_of(model, sequence)
    ((_, shape),) = shapes.grouped([job.example], model.bart.config, 1)
    # Stopping early would let four short texts end the search before one with an added event is finished.
    best, _ = generate(model, [job.example], shape, 4, early_stopping=False)[0][0]
    written = [(i, event) for i, event in best if event.text or i is not None]
    texts = [event.text if i is None else sequence.events[job.shown[i]].text for i, event in written]
    return Story(texts, [None if i is None else job.shown[i] for i, _ in written])

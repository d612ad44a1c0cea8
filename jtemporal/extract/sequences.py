"""From a text's chains to the sequences that EOT trains and is tested on."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csgraph

from jtemporal.data import Document, EventSequence
from jtemporal.extract.events import ExtractedEvent, Extraction


def narrated(found: Extraction, *, one_a_sentence: bool = True, longest: int = 12) -> list[EventSequence]:
    """Each chain in the order of the text, which in a narrative stands for that of time.

    The paper joins only events of different sentences, so each sentence gives its first. A longer chain
    than ``longest`` is cut into equal parts.
    """
    events, parts = {event.id: event for event in found.events}, []
    for chain in found.chains:
        members = [events[name] for name in chain]
        if one_a_sentence:
            members = list({event.sentence: event for event in reversed(members)}.values())[::-1]
        ends = np.linspace(0, len(members), math.ceil(len(members) / longest) + 1).astype(int)
        parts += [tuple(members[start:end]) for start, end in itertools.pairwise(ends)]
    return _sequences(found, parts)


def annotated(document: Document, found: Extraction) -> list[EventSequence]:
    """Each longest run of a chain's events whose order the document's links fix. Text order plays no part."""
    places = {event.id: place for place, event in enumerate(found.events)}
    linked = np.zeros((len(places),) * 2, bool)
    for link in document.links:
        linked[places[link.source], places[link.target]] = link.label == "before"
    reaches = np.isfinite(csgraph.shortest_path(linked)) if places else linked
    before, parts = reaches & ~reaches.T, []
    for members in ([places[name] for name in chain] for chain in found.chains):
        among = before[np.ix_(members, members)]
        next_to = among & ~(among @ among)
        paths = (path for first in np.flatnonzero(~among.any(0)) for path in _paths(next_to, int(first)))
        parts += [tuple(found.events[members[place]] for place in path) for path in paths]
    return _sequences(found, parts)


def _paths(next_to: np.ndarray, first: int) -> Iterator[list[int]]:
    if not next_to[first].any():
        yield [first]
    for second in np.flatnonzero(next_to[first]):
        yield from ([first, *rest] for rest in _paths(next_to, int(second)))


def _sequences(found: Extraction, parts: Sequence[tuple[ExtractedEvent, ...]]) -> list[EventSequence]:
    distinct = dict.fromkeys(tuple(event.to_event() for event in part) for part in parts if len(part) > 1)
    return [EventSequence(f"{found.id}-{number}", events) for number, events in enumerate(distinct, 1)]


def with_shuffles(sequences: Sequence[EventSequence], seed: int) -> list[EventSequence]:
    """Gives each sequence two different shuffles, as the paper does."""
    rng, shuffled = np.random.default_rng(seed), []
    for sequence in sequences:
        shuffles: dict[tuple[int, ...], None] = {}
        while len(shuffles) < min(2, len(sequence.events)):
            shuffles[tuple(rng.permutation(len(sequence.events)).tolist())] = None
        shuffled.append(dataclasses.replace(sequence, shuffles=tuple(shuffles)))
    return shuffled

"""From events to tokens: tagging, shuffling, deletion and padding.

An input event is ``[Ei] text``. An output event is ``[Ei] predicate [A] text``, with a plain ``[E]`` if the
input lacks it, and with nothing before ``[A]`` if its predicate is unknown.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from tokenizers import Tokenizer

from jtemporal.data import Event, EventSequence
from jtemporal.data.documents import MOST_CHARACTERS
from jtemporal.errors import require
from jtemporal.nn.bart import BartConfig, as_bart_config
from jtemporal.nn.tokenization import as_tokenizer

# Places among the model's extra tokens. Saved models depend on them.
ARGUMENTS_TAG, NEW_EVENT_TAG, FIRST_EVENT_TAG = 0, 1, 2
NO_EVENT = -1


class EventTokens(NamedTuple):
    predicate: list[int]
    text: list[int]


class Example(NamedTuple):
    source: list[int]
    source_events: list[int]
    labels: list[int]


class Batch(NamedTuple):
    """Padded examples, as ``[batch, length]`` arrays. A row with no labels is padding itself."""

    source: Array | np.ndarray
    source_mask: Array | np.ndarray
    source_events: Array | np.ndarray  # which input event each token is a word of, or −1
    labels: Array | np.ndarray
    label_mask: Array | np.ndarray


class Shape(NamedTuple):
    rows: int
    source_length: int
    label_length: int


def is_event_tag(config: BartConfig, tokens: Any) -> Array:
    return tokens >= config.vocab_size + NEW_EVENT_TAG


@dataclass(frozen=True)
class Tagger:
    """Writes events as token ids. Tags are ids past the vocabulary, so no text can ever turn into one.

    The tokenizer and the config may also be those of transformers.
    """

    tokenizer: Tokenizer
    config: BartConfig
    max_events: int
    indexed: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "tokenizer", as_tokenizer(self.tokenizer))
        object.__setattr__(self, "config", as_bart_config(self.config))

    def words(self, text: str) -> list[int]:
        return self.tokenizer.encode(
            "".join(f" {word}" for word in text.split()), add_special_tokens=False
        ).ids

    def tokenize(self, sequence: EventSequence) -> list[EventTokens]:
        """Raises ``InputError`` for a sequence that the model cannot hold whole."""
        place, count, most = sequence.place, len(sequence.events), self.config.max_position_embeddings
        require(count, f"{place}: there are no events")
        require(
            count <= self.max_events,
            f"{place}: {count} events, but the model holds at most {self.max_events}",
        )
        size = sum(len(event.text) + len(event.predicate or "") for event in sequence.events)
        require(
            size <= MOST_CHARACTERS, f"{place}: {size} characters, but the model holds at most {most} tokens"
        )
        events = [
            EventTokens(
                *(
                    self.words(_without_all_caps(text, event.text))
                    for text in (event.predicate or "", event.text)
                )
            )
            for event in sequence.events
        ]
        length = len(self.example(events, range(count)).labels)
        require(
            length <= most, f"{place}: {length} tokens with their tags, but the model holds at most {most}"
        )
        highest = max((token for event in events for token in event.predicate + event.text), default=0)
        require(highest < self.config.vocab_size, f"{place}: holds token {highest}, which the model lacks")
        return events

    def tag(self, input_index: int | None) -> int:
        if input_index is None or not self.indexed:
            return self.config.vocab_size + NEW_EVENT_TAG
        return self.config.vocab_size + FIRST_EVENT_TAG + input_index

    def output_event(self, event: EventTokens, input_index: int | None) -> list[int]:
        return [self.tag(input_index), *event.predicate, self.config.vocab_size + ARGUMENTS_TAG, *event.text]

    def parse(self, tokens: Sequence[int]) -> list[tuple[int | None, Event]]:
        """The events of a generated text, each with the input event that its tag names, if any."""
        size = self.config.vocab_size
        starts = [place for place, token in enumerate(tokens) if token >= size + NEW_EVENT_TAG]
        events = []
        for start, end in itertools.pairwise([*starts, len(tokens)]):
            body, index = list(tokens[start + 1 : end]), tokens[start] - size - FIRST_EVENT_TAG
            middle = body.index(size + ARGUMENTS_TAG) if size + ARGUMENTS_TAG in body else 0
            event = Event(self.text(body[middle:]), self.text(body[:middle]) or None)
            events.append((index if index >= 0 else None, event))
        return events

    def text(self, tokens: Sequence[int]) -> str:
        words = [token for token in tokens if token < self.config.vocab_size and token not in self.marks]
        return " ".join(self.tokenizer.decode(words).split())

    @property
    def marks(self) -> tuple[int, ...]:
        return self.config.bos_token_id, self.config.pad_token_id, self.config.eos_token_id

    def example(self, events: Sequence[EventTokens], shown: Sequence[int]) -> Example:
        """The input lists ``events[i] for i in shown``; the labels list all ``events`` in their own order."""
        config = self.config
        source, source_events = [config.bos_token_id], [NO_EVENT]
        for input_index, index in enumerate(shown):
            source += [self.tag(input_index), *events[index].text]
            source_events += [NO_EVENT] + [input_index] * len(events[index].text)
        input_indices = {index: input_index for input_index, index in enumerate(shown)}
        labels = [config.bos_token_id]
        for index, event in enumerate(events):
            labels += self.output_event(event, input_indices.get(index))
        return Example(
            [*source, config.eos_token_id], [*source_events, NO_EVENT], [*labels, config.eos_token_id]
        )


def _without_all_caps(text: str, event: str) -> str:
    """BART would spell an event that is ALL IN CAPITALS almost letter by letter."""
    return text.lower() if event.isupper() else text


def canonical(events: Sequence[Event]) -> list[int]:
    """An order in which to show events that does not depend on the one they came in."""
    return sorted(range(len(events)), key=lambda index: (events[index].text, events[index].predicate or ""))


def corrupt(
    rng: np.random.Generator, count: int, deletion: float = 0.15, shuffle: Sequence[int] = ()
) -> list[int]:
    """Shuffles ``range(count)`` or takes ``shuffle``, then deletes each with probability ``deletion``.

    At least one is kept.
    """
    shuffled = np.array(shuffle) if len(shuffle) else rng.permutation(count)
    return shuffled[rng.random(count) >= deletion].tolist() or [int(shuffled[0])]


def padded(rows: Sequence[Sequence[int]], shape: tuple[int, int], fill: int) -> np.ndarray:
    array = np.full(shape, fill, np.int32)
    for index, row in enumerate(rows):
        array[index, : len(row)] = row
    return array


def collate(
    examples: Sequence[Example], pad_token_id: int, shape: tuple[int, int, int] | None = None
) -> Batch:
    """Pads to ``shape``: rows, source length and label length. By default, to the least that fits."""
    sources, source_events, labels = zip(*examples, strict=True)
    rows, source_length, label_length = shape or (
        len(examples),
        max(map(len, sources)),
        max(map(len, labels)),
    )
    source = padded(sources, (rows, source_length), pad_token_id)
    label_array = padded(labels, (rows, label_length), pad_token_id)
    events = padded(source_events, (rows, source_length), NO_EVENT)
    return Batch(source, source != pad_token_id, events, label_array, label_array != pad_token_id)

"""A document cut into rows of tokens, so that every event is read with text on both sides."""

import itertools
from typing import NamedTuple

import numpy as np
from jax import Array
from tokenizers import Tokenizer

from jtemporal.data import Document
from jtemporal.data.sentences import sentence_starts
from jtemporal.errors import require
from jtemporal.ucgraph.config import Context
from jtemporal.ucgraph.graphs import bucket

LENGTHS: dict[Context, int] = {"document": 256, "sentence": 64}


class Passages(NamedTuple):
    tokens: Array | np.ndarray  # [rows, length]
    mask: Array | np.ndarray
    spans: Array | np.ndarray  # [events, 3]: each event's row, first token, and the token after its last


def cut(document: Document, tokenizer: Tokenizer, context: Context, length: int) -> Passages:
    """A text or sentence longer than a row gets several that overlap. Rows without events are left out."""
    opening, closing = _special_tokens(tokenizer)
    room = length - len(opening) - len(closing)
    # Line breaks inside a sentence would become tokens of their own. Offsets stay as they are.
    encoding = tokenizer.encode(
        "".join(" " if c.isspace() else c for c in document.text), add_special_tokens=False
    )
    words = [
        (token, start, end)
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True)
        if document.text[start:end].strip()
    ]
    require(words or not document.events, f"{document.place}: the encoder finds no words in the text")
    ids, starts, ends = np.array(words, int).reshape(-1, 3).T
    breaks = np.searchsorted(starts, sentence_starts(document.text)) if context == "sentence" else [0]
    units = list(itertools.pairwise([*breaks, len(ids)]))

    rows: dict[tuple[int, int], int] = {}
    spans = np.zeros((bucket(len(document.events)), 3), np.int32)
    for index, event in enumerate(document.events):
        first = min(int(np.searchsorted(ends, event.start, "right")), len(ids) - 1)
        last = max(int(np.searchsorted(starts, event.end)), first + 1)
        low, high = _window(first, *units[np.searchsorted(breaks, first, "right") - 1], room)
        shift = len(opening) - low
        spans[index] = rows.setdefault((low, high), len(rows)), first + shift, min(last, high) + shift
    tokens, mask = (
        np.zeros((max(len(rows), 1), length), np.int32),
        np.zeros((max(len(rows), 1), length), bool),
    )
    for (low, high), row in rows.items():
        passage = [*opening, *ids[low:high], *closing]
        tokens[row, : len(passage)], mask[row, : len(passage)] = passage, True
    return Passages(tokens, mask, spans)


def _window(token: int, start: int, end: int, room: int) -> tuple[int, int]:
    """Of the windows that tile ``start:end``, the one that has a sixth of itself or more on each side."""
    margin = room // 6
    stride = room - 2 * margin
    low = start + max(token - start - margin, 0) // stride * stride
    low = max(min(low, end - room), start)
    return low, min(low + room, end)


def _special_tokens(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """What the tokenizer puts before and after a text."""
    encoding = tokenizer.encode("a")
    added = [sequence is None for sequence in encoding.sequence_ids]
    count = added.index(False)
    return encoding.ids[:count], [token for token, extra in zip(encoding.ids, added, strict=True) if extra][
        count:
    ]

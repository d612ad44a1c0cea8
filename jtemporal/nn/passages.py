"""A text cut into rows of tokens, so that every span is read with text on both sides."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jax import Array
from tokenizers import Tokenizer

from jtemporal.buckets import bucket
from jtemporal.data.documents import Span
from jtemporal.errors import require

_SHORTEST_ROW = 16
_TOKENS_AT_ONCE = 256


class Passages(NamedTuple):
    tokens: Array | np.ndarray  # [rows, length]
    mask: Array | np.ndarray
    spans: Array | np.ndarray  # [spans, 3]: each one's row, first token, and the token after its last


def cut(
    text: str, spans: Sequence[Span], tokenizer: Tokenizer, length: int, parts: Sequence[int] = (0,)
) -> Passages:
    """Cuts ``text`` into the rows that hold ``spans``.

    No row crosses one of the offsets in ``parts``. A part that is longer than a row gets overlapping ones.
    """
    opening, closing = _special_tokens(tokenizer)
    room = length - len(opening) - len(closing)
    # Line breaks inside a sentence would become tokens of their own. Offsets stay as they are.
    encoding = tokenizer.encode("".join(" " if c.isspace() else c for c in text), add_special_tokens=False)
    words = [
        (token, start, end)
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True)
        if text[start:end].strip()
    ]
    require(words or not spans, f"the encoder finds no words in the text {text[:40]!r}")
    ids, starts, ends = np.array(words, int).reshape(-1, 3).T.copy()
    breaks = np.searchsorted(starts, parts)
    units = list(itertools.pairwise([*breaks, len(ids)]))

    rows: dict[tuple[int, int], int] = {}
    places = np.zeros((len(spans), 3), np.int32)
    for index, (start, end) in enumerate(spans):
        first = min(int(np.searchsorted(ends, start, "right")), len(ids) - 1)
        last = max(int(np.searchsorted(starts, end)), first + 1)
        low, high = _window(first, *units[np.searchsorted(breaks, first, "right") - 1], room)
        shift = len(opening) - low
        places[index] = rows.setdefault((low, high), len(rows)), first + shift, min(last, high) + shift
    tokens = np.zeros((max(len(rows), 1), length), np.int32)
    mask = np.zeros(tokens.shape, bool)
    for (low, high), row in rows.items():
        passage = [*opening, *ids[low:high], *closing]
        tokens[row, : len(passage)], mask[row, : len(passage)] = passage, True
    return Passages(tokens, mask, places)


def span_vectors(
    states_of: Callable[[np.ndarray, np.ndarray], Array | np.ndarray], texts: Sequence[Passages], width: int
) -> list[np.ndarray]:
    """``[spans, width]`` for each text: the mean over each span of ``states_of(tokens, mask)``.

    Rows of about one length are run together, a few at a time, so that any texts take few compilations.
    """
    vectors = [np.zeros((len(text.spans), width), np.float32) for text in texts]
    by_length = defaultdict(list)
    for number, text in enumerate(texts):
        for row, used in enumerate(text.mask.sum(-1).tolist()):
            if used:
                by_length[min(bucket(used, _SHORTEST_ROW), text.mask.shape[1])].append((number, row))
    for length, rows in by_length.items():
        size = max(_TOKENS_AT_ONCE // length, 1)
        for start in range(0, len(rows), size):
            chosen = rows[start : start + size]
            tokens, mask = np.zeros((size, length), np.int32), np.zeros((size, length), bool)
            for place, (number, row) in enumerate(chosen):
                text = texts[number]
                tokens[place], mask[place] = text.tokens[row, :length], text.mask[row, :length]
            for states, (number, row) in zip(np.asarray(states_of(tokens, mask)), chosen, strict=False):
                spans = np.asarray(texts[number].spans)
                for index in np.flatnonzero(spans[:, 0] == row):
                    _, first, after = spans[index]
                    vectors[number][index] = states[first:after].sum(0) / max(after - first, 1)
    return vectors


def _window(token: int, start: int, end: int, room: int) -> tuple[int, int]:
    """Of the windows that tile ``start:end``, the one in which ``token`` is away from both edges."""
    margin = room // 6
    stride = room - 2 * margin
    low = start + max(token - start - margin, 0) // stride * stride
    low = max(min(low, end - room), start)
    return low, min(low + room, end)


def _special_tokens(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """What the tokenizer puts before and after a text."""
    encoding = tokenizer.encode("a")
    added = [sequence is None for sequence in encoding.sequence_ids]
    special = [token for token, is_added in zip(encoding.ids, added, strict=True) if is_added]
    count = added.index(False)
    return special[:count], special[count:]

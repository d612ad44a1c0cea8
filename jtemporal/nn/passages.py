"""A text cut into rows of tokens, so that every span is read with text on both sides."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jax import Array
from tokenizers import Tokenizer

from jtemporal.data.documents import Span
from jtemporal.errors import require

ROW_LENGTH = 256
_SHORTER_ROWS = (16, 32, 48, 64, 96, 128, 192)
_TOKENS_AT_ONCE = 256


class Passages(NamedTuple):
    tokens: Array | np.ndarray  # [rows, length]
    mask: Array | np.ndarray
    spans: Array | np.ndarray  # [spans, 3]: each one's row, first token, and the token after its last


def cut(
    text: str, spans: Sequence[Span], tokenizer: Tokenizer, length: int, parts: Sequence[int] = (0,)
) -> Passages:
    """Rows that stay within ``parts`` (their offsets), and overlap in a long one. Each holds some span."""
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
    states_of: Callable[[np.ndarray, np.ndarray], Array], texts: Sequence[Passages], width: int
) -> list[np.ndarray]:
    """``[spans, width]`` for each text: the mean over each span of ``states_of(tokens, mask)``.

    Rows of about one length are run together, a few at a time, so that any texts take few compilations.
    """
    vectors = [np.zeros((len(text.spans), width), np.float32) for text in texts]
    by_length = defaultdict(list)
    for number, text in enumerate(texts):
        for row, used in enumerate(text.mask.sum(-1).tolist()):
            if used:
                lengths = (text.mask.shape[1], *(length for length in _SHORTER_ROWS if length >= used))
                by_length[min(lengths)].append((number, row))
    for length, rows in by_length.items():
        size = max(_TOKENS_AT_ONCE // length, 1)
        for start in range(0, len(rows), size):
            chosen = rows[start : start + size]
            tokens, mask = np.zeros((size, length), np.int32), np.zeros((size, length), bool)
            for place, (number, row) in enumerate(chosen):
                tokens[place], mask[place] = (part[row, :length] for part in texts[number][:2])
            for states, (number, row) in zip(np.asarray(states_of(tokens, mask)), chosen, strict=False):
                spans = np.asarray(texts[number].spans)
                for index in np.flatnonzero(spans[:, 0] == row):
                    _, first, after = spans[index]
                    vectors[number][index] = states[first:after].sum(0) / max(after - first, 1)
    return vectors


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

"""Where a text's times are, from the heads' tags and from the patterns that need no model."""

import itertools
import re

import numpy as np

from jtemporal.data.documents import Span
from jtemporal.extract.times.network import BEGIN, INSIDE, OUTSIDE
from jtemporal.nn import Encoding
from jtemporal.times import patterns
from jtemporal.times.anchoring import RANGE
from jtemporal.times.reading import read

_LIKELY, _SURE = 0.4, 0.97  # the second is asked of words that the grammar cannot read
_NO_TIME = re.compile(r"former|\W?(?:day|year|hour|night|moment)", re.IGNORECASE)
_NAMES_A_TIME = re.compile(r"\b[A-Z]|\d{4}|\b(?:day|night|week|month|year|time|period|season|era)s?\b")
_BETWEEN_TWO = re.compile(r"\s+(?:and|to|or|until|through)\s+|\s*[–—]\s*|(?<=\d{4})\s*-\s*(?=\d{4})|\n\s*\n")


def time_spans(text: Encoding, tags: np.ndarray | None) -> list[Span]:
    words = text.document.text
    sure = patterns.find(words)
    tagged = [] if tags is None else [part for span in _tagged(text, tags) for part in _split(words, span)]
    spans = patterns.joined(words, [*sure, *tagged])
    # Where a tag runs on into words that spoil a plain date, the date alone is kept.
    spoilt = [span for span in spans if (reading := read(words[slice(*span)])) is None or reading.value]
    rescued = {span: [(a, b) for a, b in sure if span[0] <= a and b <= span[1]] for span in spoilt}
    spans = [part for span in spans for part in rescued.get(span) or [span]]
    joints = [RANGE.fullmatch(words, end, start) for (_, end), (start, _) in itertools.pairwise(spans)]
    in_range = [bool(before or after) for before, after in itertools.pairwise([None, *joints, None])]
    return [span for span, kept in zip(spans, in_range, strict=False) if kept or _says_when(words, span)]


def _says_when(text: str, span: Span) -> bool:
    """The heads also tag the odd number, and words that only some corpora take for times."""
    start, end = span
    words = text[start:end]
    if words.isdigit() and len(words) < 4:
        return len(words) == 3 and text[max(start - 3, 0) : start].lower() in ("in ", "of ", "by ")
    return not _NO_TIME.fullmatch(words) and bool(read(words) or _NAMES_A_TIME.search(words))


def _tagged(text: Encoding, tags: np.ndarray) -> list[Span]:
    inside, runs, starts = 1 - tags[:, OUTSIDE], list[list[int]](), set(text.sentence_bounds)
    for word in np.flatnonzero(inside > _LIKELY).tolist():
        if (
            runs
            and runs[-1][-1] == word - 1
            and word not in starts
            and tags[word, INSIDE] > tags[word, BEGIN]
        ):
            runs[-1].append(word)
        else:
            runs.append([word])
    spans = []
    for run in runs:
        (start, _), (_, end) = text.words[run[0]], text.words[run[-1]]
        if read(text.document.text[start:end]) or inside[run].mean() > _SURE:
            spans.append((start, end))
    return spans


def _split(text: str, span: Span) -> list[Span]:
    """A range, such as "1914–1918", is two times. "Two to three weeks" is one."""
    start, end = span
    if gap := _BETWEEN_TWO.search(text, start, end):
        first, last = read(text[start : gap.start()]), read(text[gap.end() : end])
        if first and last and not (first.value or last.value):
            return [(start, gap.start()), (gap.end(), end)]
    return [span]

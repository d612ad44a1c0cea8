"""Where a text's sentences and words are."""

import bisect
import itertools
import re
from collections.abc import Sequence

from syntok import segmenter

from jtemporal.data.documents import Document, Span

# Words as the Penn Treebank has them, since the extractor learns from such: do|n't, Ann|'s, 3.5, U.S.
_WORD = re.compile(
    r"\w+(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|re|ve|ll|d|m)\b|(?:[^\W\d]\.){2,}|\d+(?:[.,:]\d+)+"
    r"|\w[\w\u0300-\u036f]*|([^\w\s])\1*",
    re.IGNORECASE,
)
_LINE = re.compile(r"\S[^\n]*")
_NEW_START = re.compile(r"""["“‘'(]?[A-Z]|[-*•–]\s|\d{1,3}[.)]\s""")
_NARROWEST_WRAP = 50  # characters


def sentence_starts(text: str) -> list[int]:
    """Offsets in rising order. The first is 0."""
    starts = [
        sentence[0].offset for paragraph in segmenter.analyze(text) for sentence in paragraph if sentence
    ]
    return [0, *starts[1:]]


def starts_of(document: Document) -> Sequence[int]:
    return document.sentences or sentence_starts(document.text)


def sentence_numbers(document: Document) -> list[int]:
    """The sentence in which each event begins."""
    starts = starts_of(document)
    return [bisect.bisect_right(starts, event.start) - 1 for event in document.events]


def words(text: str) -> list[Span]:
    return [match.span() for match in _WORD.finditer(text)]


def split(text: str) -> list[list[Span]]:
    """The words of each sentence. A headline or list item is one too, though it has no full stop."""
    starts = sorted({*sentence_starts(text), *_chosen_line_breaks(text)})
    grouped = itertools.groupby(words(text), lambda word: bisect.bisect_right(starts, word[0]))
    return [list(sentence) for _, sentence in grouped]


def _chosen_line_breaks(text: str) -> list[int]:
    """The lines that begin anew after one that wrapping did not end, for there was room for more."""
    lines = list(_LINE.finditer(text))
    width = max([_NARROWEST_WRAP, *(len(line[0].rstrip()) for line in lines)])
    return [
        line.start()
        for before, line in itertools.pairwise(lines)
        if len(before[0].rstrip()) + len(line[0].split()[0]) < 0.8 * width
        and not before[0].rstrip().endswith(",")
        and _NEW_START.match(line[0])
    ]

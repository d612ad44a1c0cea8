"""Where a text's sentences and words are."""

import bisect
import itertools
import re
import statistics
from collections.abc import Sequence

from syntok import segmenter

from jtemporal.data.documents import Document, Span, require_model_sized
from jtemporal.errors import require

MOST_WORDS = 50_000  # in a text that is encoded
# Words are split as in the Penn Treebank, like the extractor's training data: do|n't, Ann|'s, 3.5, U.S.
_WORD = re.compile(
    r"\w+(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|re|ve|ll|d|m)\b|(?:[^\W\d]\.){2,}|\d+(?:[.,:]\d+)+"
    r"|\w[\w\u0300-\u036f]*|([^\w\s])\1*",
    re.IGNORECASE,
)
_LINE = re.compile(r"\S[^\n]*")
_NEW_START = re.compile(r"""["“‘'(]?[A-Z]|[-*•–]\s|\d{1,3}[.)]\s""")
_RUNS_ON = re.compile(r"(?:,|\b(?:an?|the|and|or|of|to|in|on|at|by|for|with|from|[A-Z][a-z]{0,3}\.))$")
_USUAL_WRAP = 70  # characters
# A capital after a.m. or p.m. starts a sentence, unless it is a day, a month or a time zone.
_AFTER_CLOCK = re.compile(
    r"\d ?[ap]\.m\.\s+(?!(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|\w+\.? \d|(?:\w+ ){1,3}[Tt]ime\b"
    r"|Eastern|Central|Mountain|Pacific)(?=[A-Z][a-z])"
)
# A law report's citation, such as 901 F. Supp. 2d 14, stands as a sentence of its own.
_CITATION = re.compile(r"(?<=[a-z]{4})\.\s+(?=\d+ (?:[A-Z][a-z]{,3}\. ?)+\d)")
_IN_A_CITATION = re.compile(r"(?:(?<=Supp\. )|(?<=\b(?:Ct|Ed|pp)\. )|(?<=\b(?:App|Cir|Rep)\. ))\d")
_OPENS_WITH_A_TIME = re.compile(
    r"\W*(?:\d|(?:At|On|By|From|Until|Between|Around|About|Before|After|Shortly|Just|Then|Later|\w+day)\b)"
)


def sentence_starts(text: str) -> list[int]:
    """Offsets in rising order. The first is 0."""
    # Given a whole text, syntok pads each paragraph to its offset, which takes quadratic time.
    starts = [
        offset + sentence[0].offset
        for offset, paragraph in segmenter.preprocess_with_offsets(text)
        for sentence in itertools.chain(*segmenter.analyze(paragraph))
        if sentence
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


def require_short_enough(document: Document) -> None:
    """Whether an encoder can take it. This needs no model, so call it before one is loaded."""
    require_model_sized(document)
    count = len(words(document.text))
    require(count <= MOST_WORDS, f"{document.place}: has {count} words; the most is {MOST_WORDS}. Split it")
    require(count or not document.events, f"{document.place}: has events, but no words")


def split(text: str) -> list[list[Span]]:
    """The words of each sentence. A headline or list item is one too, though it has no full stop."""
    starts = sorted({*sentence_starts(text), *_hard_line_breaks(text)})
    starts = sorted(
        {*starts, *_after_clock_times(text, starts), *(x.end() for x in _CITATION.finditer(text))}
    )
    starts = [start for start in starts if not _IN_A_CITATION.match(text, start)]
    sentences: dict[int, list[Span]] = {}
    for start, end in words(text):
        sentences.setdefault(bisect.bisect_right(starts, start), []).append((start, end))
    return list(sentences.values())


def starts_in(text: str) -> list[int]:
    """The offsets of the sentences that ``split`` finds. The first is 0."""
    return [0, *(words[0][0] for words in split(text)[1:])]


def _after_clock_times(text: str, starts: Sequence[int]) -> list[int]:
    """syntok reads on after "4 p.m.". That is right only where the time opens its sentence."""
    return [
        match.end()
        for match in _AFTER_CLOCK.finditer(text)
        if not _OPENS_WITH_A_TIME.match(text, starts[bisect.bisect_right(starts, match.start()) - 1])
    ]


def _hard_line_breaks(text: str) -> list[int]:
    """The offsets of the lines that the writer began, as opposed to word wrap.

    Such a line looks like a new start, and its first word would have fitted on the line before.
    """
    lines = [(line.start(), line.group().rstrip()) for line in _LINE.finditer(text)]
    pairs = list(itertools.pairwise(lines))
    # A line that starts in lower case was wrapped, so the line before it shows the width of the page.
    wrapped = [len(before) for (_, before), (_, line) in pairs if line[0].islower()]
    width = statistics.median(wrapped) if wrapped else _USUAL_WRAP
    return [
        start
        for (_, before), (start, line) in pairs
        if len(before) + len(line.split()[0]) < 0.85 * width
        and _NEW_START.match(line)
        and not _RUNS_ON.search(before)
    ]

"""Where a text's sentences begin."""

import bisect

from syntok import segmenter

from jtemporal.data.documents import Document


def sentence_starts(text: str) -> list[int]:
    """Offsets in rising order. The first is 0."""
    starts = [
        sentence[0].offset for paragraph in segmenter.analyze(text) for sentence in paragraph if sentence
    ]
    return [0, *starts[1:]]


def sentence_numbers(document: Document) -> list[int]:
    """The sentence in which each event begins."""
    starts = sentence_starts(document.text)
    return [bisect.bisect_right(starts, event.start) - 1 for event in document.events]

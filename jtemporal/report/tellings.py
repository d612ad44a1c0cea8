"""A chronology's rows in the words that are passed on. They hold established dates, and never an estimate."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.chronology.assembly import with_chronology
from jtemporal.chronology.clauses import CUT
from jtemporal.chronology.rows import Row, Selection, rows_of
from jtemporal.data import sentences
from jtemporal.data.documents import Mention, source_at
from jtemporal.data.timelines import Timeline
from jtemporal.report.wording import dates_of, one_line

_LONGEST_SIDE = 600  # characters of a sentence, on each side of the event
_BASES = {"text": "stated", "derived": "derived", "known": "corrected", None: ""}


class Quote(NamedTuple):
    """A mention's sentence: the words before its own, those, and the rest."""

    mention: Mention
    source: str
    left: str
    words: str
    right: str

    @property
    def sentence(self) -> str:
        return f"{self.left}{self.words}{self.right}"


class Telling(NamedTuple):
    """``quotes`` has one for each sentence that tells the event, first the one that ``date`` is about."""

    row: Row
    date: str
    basis: str
    quotes: Sequence[Quote]


def tellings(timeline: Timeline, selection: Selection) -> list[Telling]:
    timeline = with_chronology(timeline)
    text, sources = timeline.text, timeline.documents
    starts = [x.start + start for x in sources for start in sentences.starts_in(text[x.start : x.end])]
    starts = [start for start in starts if not text[max(start - 9, 0) : start].rstrip(" ").endswith(";")]

    def quote(mention: Mention) -> Quote:
        number = bisect.bisect_right(starts, mention.start)
        start, end = starts[number - 1], max([*starts[number : number + 1], len(text)][0], mention.end)
        first, last = max(start, mention.start - _LONGEST_SIDE), min(end, mention.end + _LONGEST_SIDE)
        left = CUT * (first > start) + one_line(text[first : mention.start]).lstrip()
        right = one_line(text[mention.end : last]).rstrip() + CUT * (last < end)
        source = one_line(source_at(sources, mention).id)
        return Quote(mention, source, left.removeprefix("- "), one_line(mention.text), right)

    found = []
    for row in rows_of(timeline, selection):
        quotes: dict[object, Quote] = {}
        for one in map(quote, (*row.disputed, *row.mentions)):
            quotes.setdefault((one.source, one.sentence), one)
        basis = "conflict" if row.disputed else _BASES[row.event.date_basis]
        found.append(Telling(row, dates_of(row), basis, list(quotes.values())))
    return found

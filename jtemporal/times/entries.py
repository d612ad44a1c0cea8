"""Logs, diaries and chronicles, in which a time that opens a line dates the whole entry."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.times.values import Span

_BEFORE = re.compile(r"[\s>|]*(?:[-*•–#]+|\d{1,3}[.)])?\s*[\[(]?")
_AFTER = re.compile(
    r"[\])]|[ ]*(?::|[-–—|]\s|[—–\t])|[. ]*(?P<heading>\r?$)|\.?[ ]+(?=[A-Z\[])", re.MULTILINE
)
_NEXT_ITEM = re.compile(r"\n\s*\n|\n\s*(?:[-*•–]|\d{1,3}[.)])\s")
_LONGEST_BULLET = 12  # characters


class Entry(NamedTuple):
    time: int  # an index into the spans
    start: int
    end: int


def entries(text: str, spans: Sequence[Span]) -> list[Entry]:
    """A time alone on its line heads all up to the next entry. Any other dates its paragraph or item."""
    openings = []
    for index, (start, end) in enumerate(spans):
        before = text[max(start - _LONGEST_BULLET - 1, 0) : start]
        line = start - len(before.rpartition("\n")[2])
        opens_line = ("\n" in before or line == 0) and _BEFORE.fullmatch(text, line, start)
        # A wrapped line may begin with a date too, but then the line before it stops in mid-sentence.
        is_wrapped = re.search(
            r"\b(?:on|in|at|of|by|since|until|from|to|and|the) *\r?\n$", text[max(line - 9, 0) : line]
        )
        if opens_line and not is_wrapped and (after := _AFTER.match(text, end)):
            openings.append((index, start, after))
    found = []
    for (index, start, after), limit in zip(
        openings, [*(start for _, start, _ in openings[1:]), len(text)], strict=False
    ):
        stop = None if after["heading"] is not None else _NEXT_ITEM.search(text, after.end(), limit)
        found.append(Entry(index, start, stop.start() if stop else limit))
    return found

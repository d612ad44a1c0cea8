"""Logs, chats, diaries and changelogs, in which a time at the head of a line dates the whole entry."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.times.values import Span

_BULLET = r"[\s>|]*(?:[-*•–#=]+|\d{1,3}[.)])?\s*"
_VERSION = r"(?:[\w-]+ ){,2}\[?v?\d+(?:\.\d+)+[\w.+-]*\]?[ ,:/|–—-]*(?:\(?(?i:released)(?: on)?:? )?"
_BEFORE = re.compile(rf"{_BULLET}(?:{_VERSION})?[\[(]?")
# Before a stamp that has a clock may stand a log's level or address, or a speaker's name.
_BEFORE_A_STAMP = re.compile(
    r"(?:\S+ ){1,3}\[|\[?[A-Z]{4,8}\]?:? +|(?:[A-Z@][\w.'’-]* ?){1,3}(?:[(\[]|[,—–-] | {2,})"
)
_AFTER = re.compile(
    r"[\])]?[.:= ]*(?P<heading>\r?$)|[\])]|[ ]*(?::|[-–—|]\s|[—–\t])|\.?[ ]+(?=[A-Z\[<])"
    r"|(?:(?<=:\d\d:\d\d)|(?<=\dZ)|(?<=[.,]\d{3})|(?<=\d{6})|(?<=[-+]\d{4})|(?<=-\d\d.\d\d:\d\d)) ",
    re.MULTILINE,
)
_NEXT_ITEM = re.compile(r"\n\s*\n|\n\s*(?:[-*•–]|\d{1,3}[.)])\s")
_NEXT_VERSION = re.compile(rf"\n#* *(?:{_VERSION}|\[?(?i:unreleased)\]?)\s*\n")
_WRAPPED = re.compile(r"\b(?:on|in|at|of|by|since|until|from|to|and|the) *\r?\n$")
_LONGEST_LEAD = 60  # characters


class Entry(NamedTuple):
    time: int  # an index into the spans
    start: int
    end: int


class Section(NamedTuple):
    """A part of a text that has a date of its own, as a quoted mail does. None if that date is unknown."""

    start: int
    end: int
    date: str | None


def entries(text: str, spans: Sequence[Span]) -> list[Entry]:
    """A time that ends its line heads all up to the next entry. Any other dates its paragraph or item."""
    openings = []
    for index, (start, end) in enumerate(spans):
        line = start - len(text[max(start - _LONGEST_LEAD, 0) : start].rpartition("\n")[2])
        has_a_clock = re.search(r"\d:\d\d", text[start:end]) is not None
        lead = _BEFORE.fullmatch(text, line, start) or (
            has_a_clock and _BEFORE_A_STAMP.fullmatch(text, line, start)
        )
        # A wrapped line may begin with a date too, but then the line before it stops in mid-sentence.
        opens_line = text[line - 1 : line] in ("", "\n") and not _WRAPPED.search(text, max(line - 9, 0), line)
        if lead and opens_line and (after := _AFTER.match(text, end)):
            openings.append((index, line, start, after))
    found = []
    for (index, _, start, after), limit in zip(
        openings, [*(x[1] for x in openings[1:]), len(text)], strict=False
    ):
        stop = (_NEXT_ITEM if after["heading"] is None else _NEXT_VERSION).search(text, after.end(), limit)
        found.append(Entry(index, start, stop.start() if stop else limit))
    return found

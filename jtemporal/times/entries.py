"""Logs, chats, diaries and changelogs, in which a time at the head of a line dates the whole entry."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.times.values import Span

_BULLET = r"[\s>|]*(?:[-*•–#=]+|\d{1,3}[.)])?\s*"
_NUMBERED = (
    r"(?:(?:[\w'’-]+ ){,3}\[?v?\d+(?:\.\d+)+[\w.+-]*\]?|(?i:release |version |build |v)\d+)(?:\(\S+\))?"
)
_VERSION = rf"{_NUMBERED}[ ,:/|–—-]*(?:\(?(?i:released)(?: on)?:? )?"
_BEFORE = re.compile(rf"{_BULLET}(?:{_VERSION}|[\w-]+ commented (?:on )?)?[\[(]?")
# Before a stamp that has a clock may stand a log's level, address or key, or a speaker's name.
_BEFORE_A_STAMP = re.compile(
    r"""(?:\S+ ){1,3}\[|\[?(?:[A-Z]{4,8}|[DIWEF],?)\]?:? +|\{?"?@?\w+"?(?:=|: ?(?="))"?"""
    r"|(?:[A-Z@][\w.'’-]* ?){1,3}(?:[(\[]|[,—–-] | {2,})"
)
_SPEAKER = re.compile(r"[<@]?[\w.-]+>?(?: [A-Z]\w+)? [(\[]?")  # if a colon follows the stamp
_AFTER = re.compile(
    rf"[\])]?(?:[ –—-]+\(?{_NUMBERED}\)?| +[^<\n]{{,40}}<\S+@\S+>)?[.:= ]*(?P<heading>\r?$)"
    r"""|[\])"]|[ ]*(?::|[-–—|]\s|[—–\t])|\.?[ ]+(?=[A-Z\[<])"""
    r"|(?:(?<=:\d\d:\d\d)|(?<=\dZ)|(?<=[.,]\d{3})|(?<=\d{6})|(?<=[-+]\d{4})|(?<=-\d\d.\d\d:\d\d)) ",
    re.MULTILINE,
)
_MESSAGE = re.compile(r"(?:\]| -) [A-Z][a-z]+(?: [A-Z]\w+)?: ")
_NEXT_ITEM = re.compile(r"\n\s*\n|\n\s*(?:[-*•–]|\d{1,3}[.)])\s")
_NEXT_VERSION = re.compile(rf"\n#* *(?:{_VERSION}|\[?(?i:unreleased)\]?)\s*\n")
_WRAPPED = re.compile(r"\b(?:on|in|at|of|by|since|until|from|to|and|the) *\r?\n$")
_LONGEST_LEAD = 120  # characters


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
        is_spoken = text.startswith(("]:", "):", ": " if has_a_clock else "]:"), end)
        lead = (
            _BEFORE.fullmatch(text, line, start)
            or (has_a_clock and _BEFORE_A_STAMP.fullmatch(text, line, start))
            or (is_spoken and _SPEAKER.fullmatch(text, line, start))
        )
        # A wrapped line may begin with a date too, but then the line before it stops in mid-sentence.
        opens_line = text[line - 1 : line] in ("", "\n") and not _WRAPPED.search(text, max(line - 9, 0), line)
        if lead and opens_line and (after := _AFTER.match(text, end)):
            openings.append((index, line, start, after))
    found = []
    for (index, _, start, after), limit in zip(
        openings, [*(x[1] for x in openings[1:]), len(text)], strict=False
    ):
        is_a_message = limit < len(text) and _MESSAGE.match(text, after.start())  # it may have paragraphs
        ending = _NEXT_ITEM if after["heading"] is None and not is_a_message else _NEXT_VERSION
        stop = ending.search(text, after.end(), limit)
        found.append(Entry(index, start, stop.start() if stop else limit))
    return found

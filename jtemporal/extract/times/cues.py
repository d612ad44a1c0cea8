"""The word before a time, which says how an event stands to it: "in 2019" is not "until 2019"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.algebra.relations import Label
from jtemporal.data.documents import Time
from jtemporal.data.timelines import Point
from jtemporal.times.anchoring import RANGE


class Cue(NamedTuple):
    label: Label
    point: Point = "whole"


WITHIN = Cue("is_included")
_BEGINS, _ENDS = Cue("is_included", "start"), Cue("is_included", "end")
_NO_EARLIER, _NO_LATER = Cue("after", "start"), Cue("before", "end")
_CUES = {
    "before|prior to|ahead of": Cue("before"),
    "after|following": Cue("after"),
    "since|from|starting(?: in| on)?|beginning(?: in| on)?": _BEGINS,
    "until|till|through|up to": _ENDS,
    "by|as of|no later than": _NO_LATER,
}
_PATTERNS = {re.compile(rf"\b(?:{words})\s+(?:the\s+)?$", re.IGNORECASE): cue for words, cue in _CUES.items()}
_REACH = 24  # characters


def is_range(text: str, first: Time, last: Time) -> bool:
    return RANGE.fullmatch(text, first.end, last.start) is not None


def cues(text: str, times: Sequence[Time]) -> list[Cue]:
    """A range, such as "between 1914 and 1918", holds the event between its two times."""
    found: list[Cue] = []
    for index, time in enumerate(times):
        before = text[max(time.start - _REACH, 0) : time.start]
        cue = next((cue for pattern, cue in _PATTERNS.items() if pattern.search(before)), WITHIN)
        if index and is_range(text, times[index - 1], time):
            found[-1], cue = (_BEGINS, _ENDS) if found[-1] == _BEGINS else (_NO_EARLIER, _NO_LATER)
        found.append(cue)
    return found

"""The word before a time, which says how an event stands to it: "in 2019" is not "until 2019"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.algebra.relations import Label
from jtemporal.data.documents import Mention, Span, Time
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
    # "Its first loss since 1992" and "has won twice since 1992" did not begin then.
    "since": _NO_EARLIER,
    "from|starting(?: in| on)?|beginning(?: in| on)?": _BEGINS,
    "until|till|through(?! the)|up to": _ENDS,
    "by|as of|no later than": _NO_LATER,
}
_PATTERNS = {re.compile(rf"\b(?:{words})\s+(?:the\s+)?$", re.IGNORECASE): cue for words, cue in _CUES.items()}
_PHASES = {
    re.compile(
        r"beg[aiu]n(?:s|ning)?|(?:start|launch|erupt)(?:e?s|ed|ing)?|commenc\w+", re.IGNORECASE
    ): _BEGINS,
    re.compile(r"(?:end|finish|halt)(?:e?s|ed|ing)?|ceas\w+|stop(?:s|ped)?", re.IGNORECASE): _ENDS,
}
_REACH = 24  # characters
_SUBORDINATE = re.compile(
    r"(?<!named )(?<!looked )\b(?:(?P<later>after|following|since|once)|before|until|ahead of|prior to)\s"
    r"(?:[^,;:()—]|(?<=\d)[,:](?=\d| \d{4}))+",
    re.IGNORECASE,
)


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


def across_clauses(text: str, sentence: Span, event: Mention, time: Time) -> Cue:
    """In "after her death in 1940, it closed", the time is the death's, and only a bound on the closing."""
    at = sentence[0]
    while phrase := _SUBORDINATE.search(text, at, sentence[1]):
        at = phrase.start() + 1
        has_event, has_time = (phrase.start() < mark.start < phrase.end() for mark in (event, time))
        if has_event != has_time and not time.start <= phrase.start() < time.end:
            return _NO_EARLIER if has_time == bool(phrase["later"]) else _NO_LATER
    return WITHIN


def of_a_phase(governors: Sequence[str]) -> Cue:
    """In "the siege began in May", only the start of the siege is in May."""
    return next((cue for verbs, cue in _PHASES.items() if any(map(verbs.fullmatch, governors))), WITHIN)

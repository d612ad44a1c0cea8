"""The word before a time, which says how an event stands to it: "in 2019" is not "until 2019"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.algebra.relations import Label
from jtemporal.data.documents import Mention, Span, Time
from jtemporal.data.timelines import Point
from jtemporal.times.anchoring import RANGE
from jtemporal.times.values import period_of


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
_OPENING = re.compile(r"\W*(?:after|following|before|prior to)\s(?:[^,;:]|,(?= \d{4}))+,", re.IGNORECASE)
_PHRASE_BREAK = re.compile(r"[()—]|,(?! \d{4})")
_RELATIVE = re.compile(r"\s*(?:(?:which|who|whom|whose|where)\b.*|(?:first|last|\w+ly)\s+)?", re.DOTALL)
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
            first, last = period_of(times[index - 1]), period_of(time)
            if first and last and last.end <= first.start:  # as in "the 4th or 5th century BC"
                found[-1], cue = _NO_LATER, _NO_EARLIER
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


def end_of_the_opening(text: str, sentence: Span, time: Time) -> int | None:
    """Where the main clause starts, if the time is in an opening such as "after the merger in 1967,"."""
    opening = _OPENING.match(text, *sentence)
    return opening.end() if opening and time.end <= opening.end() else None


def is_set_off(text: str, sentence: Span, owner: Mention, time: Time, other: Mention) -> bool:
    """In "the chimney, erected in 1880, collapsed", the time is shut in with its owner."""
    breaks = [found.end() for found in _PHRASE_BREAK.finditer(text, *sentence)]
    start = max((at for at in breaks if at <= owner.start), default=sentence[0])
    end = min((at for at in breaks if at > owner.start), default=sentence[1])
    has_no_subject = _RELATIVE.fullmatch(text, start, owner.start) is not None
    return has_no_subject and owner.end <= time.start < end and not start <= other.start < end

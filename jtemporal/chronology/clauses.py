"""The words that tell an event. They begin and end where a clause does, or else with an ellipsis."""

import bisect
import dataclasses
import re
from collections.abc import Sequence

from jtemporal.chronology.factuality import status_of
from jtemporal.data import sentences
from jtemporal.data.documents import Document, Mention, Span

CUT = "…"
_MOST_WORDS = 20  # on each side of the event
_LONGEST_WORD = 20  # characters
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
# Marks within 14:30, 1,200, "May 5, 2019" or "U.S. troops" end no clause. A full stop ends the sentence.
_PUNCTUATION = rf"(?P<date>{_MONTH} \d\d?, \d{{4}})|[;—|]|[,:](?![\w/])|\s[-–]\s|\n\s*\n"
_CONJUNCTION = r"after|before|when|while|because|although|though|whereas|but|where|which|who|so that"
_BREAK = re.compile(rf"{_PUNCTUATION}|\s(?=(?:{_CONJUNCTION})\s)")
_LEADS_IN = re.compile(r"(?:[-*•–>]\s+|(?:and|but)\s+)+")
_TRAILS = re.compile(r"(?:[,;:]|(?<!\.\w)\.)$")  # but not the stop of "U.S."
_AND = re.compile(r"\s(?:and|or)\s")


def with_clauses(document: Document, arguments: Sequence[Sequence[Span]] | None = None) -> Document:
    """``arguments`` holds the spans of each event's. An event that has its clause already keeps it."""
    if all(event.clause is not None for event in document.events):
        return document
    starts, events = [*sentences.starts_of(document), len(document.text)], list[Mention]()
    others = [event.start for event in document.events]
    for index, event in enumerate(document.events):
        number = min(bisect.bisect_right(starts, event.start), len(starts) - 1)
        sentence = starts[number - 1], max(starts[number], event.end)
        if event.clause is None:
            clause = _clause(document.text, event, sentence, arguments[index] if arguments else (), others)
            status = status_of(document.text, event, sentence, events[-1] if events else None)
            event = dataclasses.replace(event, clause=clause, status=status)
        events.append(event)
    return dataclasses.replace(document, events=tuple(events))


def clause_span(text: str, event: Mention) -> Span:
    """Where its clause stands in the text; or the event itself, if the clause is not there."""
    for clause in (event.clause or "", (event.clause or "").removeprefix(CUT).removesuffix(CUT)):
        start = text.find(clause, max(event.end - len(clause), 0), event.start + len(clause))
        if start >= 0:
            return start, start + len(clause)
    return event.start, event.end


def _clause(text: str, event: Mention, sentence: Span, arguments: Sequence[Span], others: list[int]) -> str:
    """From its first argument to its last, and on from each to the nearest break."""
    reach = 2 * _LONGEST_WORD * _MOST_WORDS
    first, last = max(sentence[0], event.start - reach), min(sentence[1], event.end + reach)
    start = max(first, min([event.start, *(a for a, _ in arguments)]))
    end = min(last, max([event.end, *(b for _, b in arguments)]))
    breaks = [found for found in _BREAK.finditer(text, first, last) if not found["date"]]
    opening = max((found.end() for found in breaks if found.end() <= start), default=first)
    closing = min((found.start() for found in breaks if found.start() >= end), default=last)
    # "And" may join two nouns, so it ends the clause only if another event follows at once.
    for joint in _AND.finditer(text, end, closing):
        following = bisect.bisect_left(others, joint.end())
        if (
            following < len(others)
            and len(text[joint.end() : others[following]].split()) < 2
            and end > event.end
        ):
            closing = joint.start()
            break
    left, right = text[opening : event.start].lstrip(), text[event.end : closing]
    if lead := _LEADS_IN.match(left):
        left = left[lead.end() :]
    right = _TRAILS.sub("", right.rstrip())
    before, after = re.findall(r"\S+\s*", left), re.findall(r"\s*\S+", right)
    is_cut_left = len(before) > _MOST_WORDS or opening == first > sentence[0]
    is_cut_right = len(after) > _MOST_WORDS or closing == last < sentence[1]
    words = [*before[-_MOST_WORDS:], event.text, *after[:_MOST_WORDS]]
    return CUT * is_cut_left + "".join(words) + CUT * is_cut_right

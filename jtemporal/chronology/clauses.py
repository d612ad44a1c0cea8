"""The words that tell an event, and whether they state it, deny it or give it as merely possible."""

import bisect
import dataclasses
import re
from collections.abc import Sequence

from jtemporal.data import sentences
from jtemporal.data.documents import Document, Mention, Span, Status

_MOST_WORDS, _FEW_WORDS = 14, 4  # on each side of the event
_BREAK = re.compile(r"""[,;:!?()\[\]"“”—|]|\.(?!\w)|\s[-–]\s|\n\s*\n""")
_SEEN = 160  # characters before an event in which its status can be told
# What may stand between a negation or a modal and its verb.
_HELPER = r"be|been|being|have|has|had|get|to|yet|ever|even|also|still|now|soon|then|able|just|\w+ly"
_HELPERS = rf"(?:\s+(?:{_HELPER}))*\s+$"
_NEGATED = re.compile(
    r"(?:(?<!\bwhether or )\b(?:not(?! only| just)|never|cannot|no longer|neither|nor|without)|n['’]t"
    r"|\b(?:fail(?:s|ed|ing)?|refus(?:e|es|ed|ing)|declin(?:e|es|ed|ing)|unable|forgot|neglected|yet) to"
    r"|\b(?:nobody|no one|no-one|nothing|none(?: of \w+(?: \w+)?)?"
    r"|no(?: (?!doubt|sooner|later|fewer|less|more)\w+){0,2})"
    rf"(?: (?:is|are|was|were|will|would|could|can))?){_HELPERS}",
    re.IGNORECASE,
)
_POSSIBLE = re.compile(
    r"(?:\b(?:(?-i:may)|might|could|would|can|should|must|perhaps|possibl[ey]|maybe"
    r"|potential(?:ly)?|proposed|planned)"
    r"|\b(?:(?:plan|hope|want|intend|aim|expect|wish|seek|need"
    r"|threaten|promise|offer|propose)(?:s|e?d|n?ing|ned)?"
    rf"|hoping|proposing|(?:un)?likely|sought|ought) to){_HELPERS}"
    r"|\b(?:if|unless|whether|in case)\s(?:[\w'’-]+\s+){1,6}$",
    re.IGNORECASE,
)
_MAY_NOT = re.compile(rf"\b(?:may|might) not{_HELPERS}", re.IGNORECASE)


def with_clauses(document: Document, arguments: Sequence[Sequence[Span]] | None = None) -> Document:
    """``arguments`` holds the spans of each event's. An event that has its clause already keeps it."""
    starts, events = [*sentences.starts_of(document), len(document.text)], list[Mention]()
    for index, event in enumerate(document.events):
        number = min(bisect.bisect_right(starts, event.start), len(starts) - 1)
        sentence = starts[number - 1], max(starts[number], event.end)
        if event.clause is None:
            clause = _clause(document.text, event, sentence, arguments[index] if arguments else ())
            status = _status(document.text, event, sentence, events[-1] if events else None)
            event = dataclasses.replace(event, clause=clause, status=status)
        events.append(event)
    return dataclasses.replace(document, events=tuple(events))


def _clause(text: str, event: Mention, sentence: Span, arguments: Sequence[Span]) -> str:
    """From its first argument to its last. A side that has none gets a few words, up to any punctuation."""
    first, last = (
        max(sentence[0], event.start - 20 * _MOST_WORDS),
        min(sentence[1], event.end + 20 * _MOST_WORDS),
    )
    start, end = min([event.start, *(a for a, _ in arguments)]), max([event.end, *(b for _, b in arguments)])
    left, right, words = text[max(start, first) : event.start], text[event.end : min(end, last)], _MOST_WORDS
    if not (left and right) and len(f"{left} {right}".split()) < _FEW_WORDS:
        left = left or _BREAK.split(text[first : event.start])[-1]
        right, words = right or _BREAK.split(text[event.end : last])[0], _FEW_WORDS + 2
    kept_left = re.findall(r"\S+\s*", left)[-words:]
    kept_right = re.findall(r"\s*\S+", right)[:words]
    return "".join([*kept_left, event.text, *kept_right])


def _status(text: str, event: Mention, sentence: Span, previous: Mention | None) -> Status:
    before = re.sub(r"\s+", " ", text[max(sentence[0], event.start - _SEEN) : event.start])
    if previous and previous.status and text[previous.end : event.start].strip() in ("or", "nor"):
        return previous.status  # "did not approve or fund"
    if _MAY_NOT.search(before):
        return "possible"
    if _NEGATED.search(before):
        return "negated"
    found = _POSSIBLE.search(before)
    # In "if it rains we leave", the condition reaches no further than its own verb.
    is_passed = (
        found and previous and not found[0].endswith("to ") and previous.start > event.start - len(found[0])
    )
    return "possible" if found and not (is_passed and found[0].count(" ") > 1) else "stated"

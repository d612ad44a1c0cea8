"""How surely the words between an event and a time let the time date it."""

import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

from jtemporal.chronology.certainty import SURE
from jtemporal.data.documents import Document, Mention, Span, Time
from jtemporal.extract.times import cues
from jtemporal.extract.times.network import PAST
from jtemporal.extract.times.scoring import WordScores
from jtemporal.nn import Encoding
from jtemporal.times import values

_LINKED, _BEST_OF_ITS_TIME = 0.6, 0.15  # the probabilities that a link needs
SURE_TENSE = 0.95
DOUBTFUL = 0.75  # the most for a link that a rule doubts: enough for an estimate, but not for a fact
_ANOTHER_CLAUSE = re.compile(r";|\b(?:but|because|although|though|whereas|which|who|whose|where)\b")
_PLAINLY_ATTACHED = 0.85  # the least for a likely link whose words leave no other reading
_ATTACHMENT = re.compile(
    r"(?: (?!(?:and|or|that|to|of|from)\b)[\w'’-]+){0,5}? (?:at|on|in)(?: about| around)? "
)
_ONLY_PLANNED = re.compile(r"\b(?:scheduled|planned|slated|set|due|booked) for (?:the )?$", re.IGNORECASE)
_OF_PLANNING = ("scheduled", "planned", "slated", "postponed", "rescheduled")
NEAR = 128  # words


class Candidate(NamedTuple):
    probability: float
    event: int
    time: int


def likely_links(
    text: Encoding, time: Time, options: list[Candidate], scores: WordScores | None
) -> Iterator[Candidate]:
    """The events that a time dates or bounds, each only as surely as the words between them allow."""
    if not options or options[0].probability <= _BEST_OF_ITS_TIME:
        return
    document, best = text.document, options[0]
    sentence = sentence_of(text, document.events[best.event])
    owner = next((x for x in options if x.probability > _LINKED and _is_attached(document, x, time)), None)
    opening = cues.end_of_the_opening(document.text, sentence, time)
    main = min(
        (x.event for x in options if opening and document.events[x.event].start >= opening), default=None
    )
    for option in options:
        event = document.events[option.event]
        if owner and option.event == main:  # only just sure, so that a time of its own wins
            option = option._replace(probability=SURE)
        elif (option != best and option.probability <= _LINKED) or (
            owner and cues.is_set_off(document.text, sentence, document.events[owner.event], time, event)
        ):
            continue
        if _is_doubtful(text, time, option.event, option.event != best.event, scores):
            option = option._replace(probability=min(option.probability, DOUBTFUL))
        elif option == best == owner:
            option = option._replace(probability=max(option.probability, _PLAINLY_ATTACHED))
        yield option


def sentence_of(text: Encoding, event: Mention) -> Span:
    """Or as much of a very long one as is near the event."""
    word = text.words_of(event).start
    number = bisect.bisect_right(text.sentence_bounds, word)
    first, after = text.sentence_bounds[number - 1 : number + 1]
    return text.words[max(first, word - NEAR)][0], text.words[min(after, word + NEAR) - 1][1]


def _is_attached(document: Document, option: Candidate, time: Time) -> bool:
    """As in "paged the engineer at 14:41": a preposition, and no other event or clause between."""
    event, following = document.events[option.event], document.events[option.event + 1 : option.event + 2]
    between = re.sub(r"\s+", " ", document.text[event.end : time.start])
    is_nearest = all(other.start >= time.start for other in following)
    return is_nearest and bool(_ATTACHMENT.fullmatch(between)) and not _ANOTHER_CLAUSE.search(between)


def _is_doubtful(
    text: Encoding, time: Time, index: int, has_a_rival: bool, scores: WordScores | None
) -> bool:
    """If the time may be that of another clause or of a plan, or lies ahead of an event that is over."""
    document, event = text.document, text.document.events[index]
    between = min(event.end, time.end), max(event.start, time.start)
    if has_a_rival and _ANOTHER_CLAUSE.search(document.text, *between):
        return True
    if _ONLY_PLANNED.search(document.text, max(time.start - 20, 0), time.start):
        return True
    period, written = values.period_of(time), values.period_of_value((document.date or "")[:10])
    is_past = event.text.lower() in _OF_PLANNING or (
        scores is not None and scores.tenses[text.words_of(event).start, PAST] > SURE_TENSE
    )
    return bool(is_past and period and written and period.start >= written.end)

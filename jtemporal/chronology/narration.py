"""The passages in which a text tells one thing after another, as a story does and news seldom does.

Their main line is Labov's narrative clauses: main clauses that quote nobody, in the simple past or, as in a
plot or a recipe, all in the present.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.verbs import is_past
from jtemporal.data import sentences
from jtemporal.data.documents import Document, Mention

# A flashback is in the pluperfect. An aside may lie anywhere in time; the rest stays with its sentence.
Role = Literal["main line", "flashback", "aside", "rest"]
Passage = dict[int, Role]  # for each of its events

SHORTEST = 5  # events in a main line that runs on over several sentences
_REACH = 200  # characters
_ATTRIBUTION = re.compile(r"[\"“”]|``|''|\b(?:said|says?|according to)\b", re.IGNORECASE)
_ADVERBS = r"(?:\s+(?:\w+ly|not|never|also|just|already|then|first|been|being))*\s+$"
_NOT_FINITE = re.compile(
    r"(?:\b(?:has|have|is|are|be|to|will|would|can|could|may|might|must|should|an?|the|this|no|of|in|on|for"
    rf"|at|by|with|from|his|its|their|our|my|your)|['’]s){_ADVERBS}",
    re.IGNORECASE,
)
_PLUPERFECT = re.compile(r"\b(?:had|having)\b|['’]d\b")
_SUBORDINATE = re.compile(
    r"\b(?:after|because|since|once|when|while|which|who|whom|whose|that|although|if|following|despite)\b"
    r"|^\W*(?:before|until|by the time|prior to)\b",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(r"\b(?:earlier|previously|meanwhile|ago|originally|formerly)\b", re.IGNORECASE)
_LEADS_UP = re.compile(r"\W*(?:after|following|once|when|as soon as|having)\b[^,;]*", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(r"[,;:](?!\d)|\bbut\b|\band then\b")


class _Sentence(NamedTuple):
    roles: Passage
    is_present: bool = False


def passages(network: ConstraintNetwork) -> Iterator[Passage]:
    """One ends at a sentence that is no narration, where the tense changes, or where the dates go back."""
    run: list[Passage] = []
    told, is_present = 0, False  # the starts of its main line as a set of bits, and its tense
    for roles, its_tense in [*_by_sentence(network.document), _Sentence({})]:
        main_line = having(roles, "main line")
        goes_on = main_line or (roles and "rest" not in roles.values())
        goes_back = any(network.facts.future[2 * event].strict & told for event in main_line)
        if not goes_on or goes_back or (main_line and its_tense != is_present):
            whole = {event: role for part in run for event, role in part.items()}
            if len(having(whole, "main line")) >= SHORTEST:
                yield whole
            elif not is_present:  # a little of the present is comment, and no story
                yield from run
            run, told, is_present = [], 0, its_tense
        if goes_on:
            run.append(roles)
            told |= sum(1 << 2 * event for event in main_line)


def having(passage: Passage, *roles: Role) -> list[int]:
    return [event for event, role in passage.items() if role in roles]


def _by_sentence(document: Document) -> Iterator[_Sentence]:
    starts = [*sentences.starts_of(document), len(document.text)]
    numbers = sentences.sentence_numbers(document)
    for number, group in itertools.groupby(range(len(numbers)), numbers.__getitem__):
        start, end = starts[number : number + 2]
        if _ATTRIBUTION.search(document.text, start, end):
            yield _Sentence({})
            continue
        events = {event: document.events[event] for event in group}
        is_present, roles = not any(is_past(event.text) for event in events.values()), Passage()
        for index, event in events.items():
            before = document.text[max(start, event.start - _REACH) : event.start]
            roles[index] = _role(before, event, is_present, "main line" in roles.values())
        yield _Sentence(roles, is_present)


def _role(before: str, event: Mention, is_present: bool, follows_the_main_line: bool) -> Role:
    clause = _CLAUSE_BREAK.split(before)[-1]
    if not _LEADS_UP.fullmatch(before):  # "once he had left, ..." is told in its turn
        if _PLUPERFECT.search(clause):
            return "flashback"
        if follows_the_main_line and clause.startswith(" which "):
            return "rest"  # "she restarted it, which did not help"
        if _SUBORDINATE.search(clause) or _LOOKS_BACK.search(before):
            return "aside"
    has_the_tense = not event.text.endswith("ing") if is_present else is_past(event.text)
    return "main line" if has_the_tense and not _NOT_FINITE.search(before) else "rest"

"""The passages in which a text tells one thing after another, as a story does and news seldom does.

Their main line is Labov's narrative clauses: main clauses in the simple past that quote nobody.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Literal

from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.data import sentences
from jtemporal.data.documents import Document, Mention

# A flashback is in the pluperfect. An aside may lie anywhere in time; the rest stays with its sentence.
Role = Literal["main line", "flashback", "aside", "rest"]
Passage = dict[int, Role]  # for each of its events

SHORTEST = 5  # events in a main line that runs on over several sentences
_REACH = 200  # characters
_IRREGULAR_PASTS = frozenset(
    """arose ate awoke beat became began bent bit bled blew bore bought bound broke brought built burnt burst
    came caught chose clung crept cut dealt did drank drew drove dug fed fell felt fled flew flung forbade
    forgave forgot fought found froze gave got grew heard held hid hit hung hurt kept knelt knew laid lay led
    left lent let lit lost made met overcame overran overthrew overtook paid put quit ran rang read rebuilt
    retook rode rose sang sank sat saw sent set shook shot shut slept slid sold sought spent split spoke
    sprang spread spun stole stood struck stuck swam swept swore swung taught thought threw told took tore
    undertook underwent went wept withdrew withheld woke won wore wrote
    begun born broken chosen done drawn driven eaten given hidden seen shown stolen taken thrown torn
    withdrawn written""".split()
)
_ATTRIBUTION = re.compile(r"[\"“”]|``|''|\b(?:said|says?|according to)\b", re.IGNORECASE)
_ADVERBS = r"(?:\s+(?:\w+ly|not|never|also|just|already|then|first|been|being))*\s+$"
_NOT_THE_SIMPLE_PAST = re.compile(rf"\b(?:has|have|is|are|be|to|will|would|an?|the){_ADVERBS}", re.IGNORECASE)
_PLUPERFECT = re.compile(r"\b(?:had|having)\b|['’]d\b")
_SUBORDINATE = re.compile(r"\b(?:after|because|since|once|which|who|whom|whose|that|although|if)\b", re.I)
_LOOKS_BACK = re.compile(r"\b(?:earlier|previously|meanwhile|ago|originally|formerly)\b", re.IGNORECASE)
_LEADS_UP = re.compile(r"\W*(?:after|once|when|as soon as|having)\b[^,;]*", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(r"[,;:](?!\d)|\bbut\b|\band then\b")


def passages(network: ConstraintNetwork) -> Iterator[Passage]:
    """One ends at a sentence that is no narration, or where the dates say that the text goes back."""
    run: list[Passage] = []
    told = 0  # the starts of its main line, as a set of bits
    for sentence in [*_by_sentence(network.document), {}]:
        main_line = having(sentence, "main line")
        goes_on = main_line or (sentence and "rest" not in sentence.values())
        if not goes_on or any(network.facts.future[2 * event].strict & told for event in main_line):
            whole = {event: role for part in run for event, role in part.items()}
            yield from [whole] if len(having(whole, "main line")) >= SHORTEST else run
            run, told = [], 0
        if goes_on:
            run.append(sentence)
            told |= sum(1 << 2 * event for event in main_line)


def having(passage: Passage, *roles: Role) -> list[int]:
    return [event for event, role in passage.items() if role in roles]


def _by_sentence(document: Document) -> Iterator[Passage]:
    starts, numbers = (
        [*sentences.starts_of(document), len(document.text)],
        sentences.sentence_numbers(document),
    )
    for number, group in itertools.groupby(range(len(numbers)), numbers.__getitem__):
        start, end = starts[number : number + 2]
        roles: Passage = {}
        if not _ATTRIBUTION.search(document.text, start, end):
            for event in group:
                roles[event] = _role(
                    document.text, document.events[event], start, "main line" in roles.values()
                )
        yield roles


def _role(text: str, event: Mention, sentence: int, follows_the_main_line: bool) -> Role:
    before, word = text[max(sentence, event.start - _REACH) : event.start], event.text.lower()
    clause = _CLAUSE_BREAK.split(before)[-1]
    if not _LEADS_UP.fullmatch(before):  # "once he had left, ..." is told in its turn
        if _PLUPERFECT.search(clause):
            return "flashback"
        if follows_the_main_line and clause.startswith(" which "):
            return "rest"  # "she restarted it, which did not help"
        if _SUBORDINATE.search(clause) or _LOOKS_BACK.search(before):
            return "aside"
    is_past = (word.endswith("ed") or word in _IRREGULAR_PASTS) and not _NOT_THE_SIMPLE_PAST.search(before)
    return "main line" if is_past else "rest"

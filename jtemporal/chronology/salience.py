"""Which events a summary would list: what happened, and not states, purposes, quotations or headings."""

import re
from collections.abc import Sequence
from typing import Literal

from jtemporal.chronology.clauses import clause_span
from jtemporal.chronology.verbs import is_past, stem
from jtemporal.data.documents import Mention

MAIN = 2  # an event is a main one if the weights of its mentions add up to this
Form = Literal["past", "present", "future", "participle", "infinitive", "noun", "modifier"]

_REACH = 400  # characters
_LONGEST_HEADING = 16  # words
_SAYS = {stem(word) for word in "say tell add note according explain comment quote cite describe".split()}
_EMPTY = {stem(word) for word in "be is are was were been including following regarding involving".split()}
_LIGHT = {stem(word) for word in "make take occur happen hold carry conduct perform do give come".split()}
_BEGINS = {stem(word) for word in "begin start manage proceed".split()}
_ADVERBS = r"(?:(?:\w+ly|not|never|also|then|now|soon|just|first|be|been|being) )*$"
_DETERMINER = r"an?|the|this|these|those|no|his|her|its|their|our|my|your|any|another|several|\w+['’]s"
_PREPOSITION = r"of|in|on|for|at|by|with|from|into|over|under|about|against|after|before|during|since|until"
_AFTER_A_DETERMINER = re.compile(rf"\b(?:{_DETERMINER}) $", re.IGNORECASE)
_AFTER_A_PREPOSITION = re.compile(rf"\b(?:{_PREPOSITION}) $", re.IGNORECASE)
_AFTER_A_SUBJECT = re.compile(rf"\b(?:I|you|he|she|it|we|they|who|which|do|does|did|n['’]t) {_ADVERBS}", re.I)
_AFTER_TO, _AFTER_WILL = (re.compile(rf"(?:{word}) {_ADVERBS}") for word in (r"\b[Tt]o", r"\bwill|['’]ll"))
_MARKS_A_TIME = re.compile(r"\b(?:after|before|during|following|since|until) (?:[\w'’-]+ ){0,3}$", re.I)
_AUXILIARY = re.compile(r"is|are|was|were|has|have|had|will|would|can|could|may|might|must|should|said")
_NOUN = re.compile(r"\w{3,}(?:[st]ion|ment|[ae]nce|ity|ness|ship|sis)s?")
_BEFORE_AN_OBJECT = re.compile(rf" (?:{_DETERMINER}|it|him|them|up|down|out)\b")
_ITEM = re.compile(r"\s*(?:[-*•–]\s|\d)")


def weights(text: str, events: Sequence[Mention]) -> list[int]:
    """For each mention, which must have its bounds: 0, ``MAIN``, or 1 if it counts only when it is repeated.

    One that has no class was marked by the user and not read by the models, so it counts in full.
    """
    forms = [_form(text, event) for event in events]
    is_in_the_past = forms.count("past") > forms.count("present")
    found = [_weight(text, event, form, is_in_the_past) for event, form in zip(events, forms, strict=True)]
    for index, (event, form) in enumerate(zip(events, forms, strict=True)):
        near = [other for other in (index - 1, index + 1) if 0 <= other < len(events)]
        if (
            form == "noun"
            and index + 1 in near
            and found[index + 1] == MAIN
            and _is_its_subject(text, event, events[index + 1])
        ):
            found[index] = 0  # the verb's row shows it
        if form == "noun" and found[index] == 1 and _is_dated(event):  # unless a verb's row shows it already
            spans = (clause_span(text, events[other]) for other in near if found[other] == MAIN)
            found[index] += not any(start <= event.start < end for start, end in spans)
        for other in near if found[index] == MAIN else ():
            if _gives_way(text, event, events[other], forms[other]):
                found[index], found[other] = 0, MAIN
                break
    is_the_users = [event.event_class is None or event.date_basis == "known" for event in events]
    return [MAIN if full else weight for weight, full in zip(found, is_the_users, strict=True)]


def _weight(text: str, event: Mention, form: Form, is_in_the_past: bool) -> int:
    word, is_dated = stem(event.text), _is_dated(event)
    is_a_report = word in _SAYS and (event.event_class == "REPORTING" or event.text.lower() == "said")
    if is_a_report or word in _EMPTY or form == "modifier" or (not is_dated and _in_a_heading(text, event)):
        return 0
    if event.status == "possible" or event.event_class in ("STATE", "I_STATE"):
        return MAIN * (is_dated and event.event_class != "I_STATE")
    if form == "infinitive":
        return MAIN * (is_dated and bool(re.search(r"\b(?:is|are|due|set) to $", _before(text, event))))
    if form == "noun":
        return 1 + bool(_MARKS_A_TIME.search(_before(text, event)))
    is_minor = (
        event.event_class in ("REPORTING", "PERCEPTION")
        or event.status == "negated"
        or (form == "present" and is_in_the_past)
        or (
            form == "participle"
            and re.search(r"\b(?:is|are|was|were) (?:still |now )?$", _before(text, event))
        )
        or _is_quoted(text, event)
    )
    return 1 + (is_dated or not is_minor)


def _is_its_subject(text: str, noun: Mention, verb: Mention) -> bool:
    return bool(re.fullmatch(r"\s+(?:(?:had|has|have|was|were|will|\w+ly)\s+)*", text[noun.end : verb.start]))


def _gives_way(text: str, verb: Mention, other: Mention, its_form: Form) -> bool:
    """As *made* does in "the change was made", and *began* in "it began to sink"."""
    between = text[min(verb.end, other.end) : max(verb.start, other.start)]
    if not re.fullmatch(r"\s+(?:[\w'’-]+\s+){0,2}", between) or _is_dated(verb) > _is_dated(other):
        return False
    if stem(verb.text) in _BEGINS:
        return other.start > verb.start and its_form in ("infinitive", "participle")
    return (
        stem(verb.text) in _LIGHT
        and its_form == "noun"
        and not re.search(rf"\b(?:{_PREPOSITION})\b", between)
    )


def _form(text: str, event: Mention) -> Form:
    word, before = (event.text.lower().split() or [""])[0], _before(text, event)
    if _AFTER_A_DETERMINER.search(before):
        return "modifier" if word.endswith("ed") and not before.endswith(("'s ", "’s ")) else "noun"
    if _AFTER_WILL.search(before):
        return "future"
    if _AFTER_TO.search(before) and not word.endswith("ing"):
        return "infinitive"
    if is_past(word) or (
        re.search(rf"\b(?:had|has|have|was|were) {_ADVERBS}", before) and word.endswith(("n", "t"))
    ):
        return "past"
    has_an_object = _BEFORE_AN_OBJECT.match(text, event.end)
    if word.endswith("ing"):
        return (
            "noun"
            if re.search(rf"\b(?:{_DETERMINER}) [\w-]+ $", before) and not has_an_object
            else "participle"
        )
    if _AFTER_A_SUBJECT.search(before):
        return "present"
    if _AFTER_A_PREPOSITION.search(before) or _NOUN.fullmatch(word):
        return "noun"
    # "The job starts" has no other verb, as "the job losses began" has.
    others = re.findall(r"\w+", text[slice(*clause_span(text, event))].lower())
    has_another = any(is_past(other) or _AUXILIARY.fullmatch(other) for other in others)
    return "noun" if has_another and not has_an_object else "present"


def _is_dated(event: Mention) -> bool:
    return event.date_basis in ("text", "known")


def _before(text: str, event: Mention) -> str:
    return re.sub(r"\s+", " ", text[max(event.start - 60, 0) : event.start])


def _is_quoted(text: str, event: Mention) -> bool:
    paragraph = text[max(event.start - _REACH, 0) : event.start].rpartition("\n\n")[2]
    return bool(re.search(r'(?:“|``|(?<!\S)"(?=\S))(?:(?!\'\')[^"”])*$', paragraph))


def _in_a_heading(text: str, event: Mention) -> bool:
    """A short line with no full stop, which opens its paragraph and stands above prose."""
    above, _, left = text[max(event.start - _REACH, 0) : event.start].rpartition("\n")
    right, _, below = text[event.end : event.end + _REACH].partition("\n")
    line, next_line = f"{left}{event.text}{right}".strip(), below.lstrip().partition("\n")[0].strip()
    if len(line.split()) > _LONGEST_HEADING or _ITEM.match(line) or re.search(r"[.,;:!?\"”)]$", line):
        return False
    opens = not above.rpartition("\n")[2].strip()
    stands_apart = not below.partition("\n")[0].strip() or (len(line) < 0.8 * len(next_line))
    return opens and stands_apart and bool(next_line) and not next_line[0].islower()

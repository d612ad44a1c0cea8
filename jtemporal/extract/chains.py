"""Chains of events that share an entity, found by rules on their arguments' words."""

import re
from collections.abc import Iterator, Sequence

from jtemporal.data import sentences
from jtemporal.extract.events import Argument, ExtractedEvent

_CORE = re.compile(r"(C-)?ARG\d")
_NAME_LASTS = 8  # subjects
_PRONOUNS = {
    form: forms.split()[0]
    for forms in (
        "i me my mine myself",
        "we us our ours ourselves",
        "you your yours yourself",
        "he him his himself",
        "she her hers herself",
        "they them their theirs themselves",
    )
    for form in forms.split()
}
FUNCTION_WORDS = set(
    """a an the this that these those some any all each every no one other another it its itself
    there here who whom whose which what when where why how and or but so if as than because not
    very too also just to of in on at by for from with without about into onto over under after
    before up down out off through am is are was were be been being has have had do does did
    will would can could should may might must something nothing everything anything much many
    more most lot mr mrs ms dr""".split()
)


def chains(events: Sequence[ExtractedEvent]) -> tuple[tuple[str, ...], ...]:
    """For each entity that two events or more have in a numbered argument, their ids. None comes twice.

    An entity is a name, the head of a noun phrase, or a pronoun. *He* and *she* stand for the last name that
    was a subject and is not the other's, and *they* for the last plural subject.
    """
    members: dict[str, dict[str, None]] = {}
    meanings: dict[str, str] = {}
    subjects: list[str] = []
    for event in events:
        for argument in (argument for argument in event.arguments if _CORE.fullmatch(argument.role)):
            for word in _entity_words(argument):
                entity = word.lower()
                if entity in _PRONOUNS:
                    pronoun = _PRONOUNS[entity]
                    if pronoun not in meanings:
                        meanings[pronoun] = _antecedent(pronoun, subjects, set(meanings.values()))
                    entity = meanings[pronoun]
                elif argument.end <= event.start:
                    if word[0].isupper() and word not in subjects:  # someone new, whom pronouns may now mean
                        meanings = {pronoun: meant for pronoun, meant in meanings.items() if meant == pronoun}
                    subjects.append(word)
                members.setdefault(entity, {})[event.id] = None
    return tuple(dict.fromkeys(tuple(ids) for ids in members.values() if len(ids) > 1))


def _entity_words(argument: Argument) -> Iterator[str]:
    """Its pronouns and names, and the last word of its first phrase. A long name gives its last word."""
    words = [argument.text[start:end] for start, end in sentences.words(argument.text)]
    content = [
        word.isalpha() and word.lower() not in FUNCTION_WORDS and word.lower() not in _PRONOUNS
        for word in words
    ]
    head_found = False
    for place, word in enumerate(words):
        following = words[place + 1] if content[place + 1 : place + 2] == [True] else ""
        is_name = content[place] and word[0].isupper() and not following[:1].isupper()
        is_head = content[place] and not following and not head_found
        head_found |= is_head
        if is_name or is_head or word.lower() in _PRONOUNS:
            yield word


def _antecedent(pronoun: str, subjects: Sequence[str], taken: set[str]) -> str:
    if pronoun in ("he", "she"):
        fitting = [
            word for word in subjects[-_NAME_LASTS:] if word[0].isupper() and word[-1] != "s"
        ] or subjects
    else:
        fitting = [word for word in subjects if pronoun == "they" and word.endswith("s")]
    return next((word.lower() for word in reversed(fitting) if word.lower() not in taken), pronoun)

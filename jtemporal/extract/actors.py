"""Who took part in each event: the names, and the nouns for people, that head its numbered arguments."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tokenizers import Tokenizer

from jtemporal.data import Dates, Document, Mention
from jtemporal.extract.chains import FUNCTION_WORDS
from jtemporal.extract.events import AUXILIARIES, Argument, Extraction

_ROLES = ("ARG0", "ARG1", "ARG2")
_GENDERS = {"he": "m", "him": "m", "she": "f", "her": "f"}
_TITLES = {"mr": "m", "sir": "m", "lord": "m", "ms": "f", "mrs": "f", "miss": "f", "dame": "f", "lady": "f"}
_OFFICES = set(
    """dr prof professor judge justice president mayor governor gov senator sen rep minister chief officer
    captain capt sergeant sgt inspector detective general gen colonel col councillor coach director""".split()
)
_PEOPLE = set(
    """people police man woman men women child children boy girl baby family couple crew staff team
    jury court judge council board committee government army troops company firm bank union agency
    authority authorities official officer minister ministry department witness victim suspect
    defendant plaintiff patient resident student client employee colleague friend neighbour neighbor
    mother father son daughter wife husband brother sister parent nurse doctor surgeon pilot captain
    guard soldier rebel crowd agent chief head king queen president mayor governor director
    inspector investigator prosecutor regulator auditor operator contractor lawyer attorney
    detective engineer driver worker owner manager customer user passenger teacher farmer leader
    member partner supplier employer reporter researcher diver rescuer firefighter protester
    prisoner player buyer seller investor founder editor author accountant consultant assistant
    clerk treasurer tenant landlord thief thieves coastguard university club party parliament vendor
    attacker volunteer juror""".split()
)
_A_PERSON = re.compile(r"\w{3,}(?:m[ae]n|(?<!l)(?<!tw)(?<!ex)(?<!res)ist|[cr]ian|person)")
_A_WOMAN = re.compile(r"\w*woman|girl|mother|daughter|wife|sister|queen")
_A_MAN = re.compile(r"\w*man|boy|father|son|husband|brother|king")
_A_BODY = set(
    """inc corp co ltd plc llc group bank council court company university police department ministry agency
    authority board committee hospital school union party club institute service office commission""".split()
)
_GROUPS = set("people children crew staff team jury family couple crowd army government firm".split())
_A_PLACE = set("street road avenue bridge river lake bay island square park county valley hall".split())
_NOT_NAMES = FUNCTION_WORDS - {*_TITLES, *_OFFICES} | set(
    """i me my we us our you your he him his she her they them their both several few such two three four five
    six seven eight nine ten dozens hundreds thousands someone nobody everyone anyone last next""".split()
)
_WORD = re.compile(
    r"(?:[^\W\d]\.){2,}|\w+(?:[-&'’](?!s\b)\w+)*(?:(?<=\b[A-Z])\.|(?<=\b(?:Mr|Ms|Dr))\.|(?<=\bMrs)\.)?|\S"
)
_IN_A_NAME = {"de", "van", "von", "der", "bin", "al", "da", "di", "la", "le", "&"}
_ENDS_THE_PHRASE = re.compile(
    r"\s(?:who|whom|whose|which|that|where|when|of(?! [A-Z])|in|at|on|from|with|for|to)\s|[(;:—]"
)
_LEADS_IN = re.compile(r"(?:by|to|with|against) ", re.IGNORECASE)
_LATELY = 4  # sentences


class _Actor(NamedTuple):
    words: str
    is_a_name: bool = False
    is_one_person: bool = False
    gender: str = ""


def with_actors(document: Document, found: Extraction, dates: Dates, tokenizer: Tokenizer) -> Document:
    """*He* or *she* is resolved only if one person alone fits it. Other pronouns are left out."""
    is_common = functools.partial(_is_common, tokenizer, set(re.findall(r"(?<=[a-z,] )\w+", document.text)))
    in_a_time = {offset for time in dates.times for offset in range(time.start, time.end)}
    arguments = [
        [x for x in event.arguments if x.role in _ROLES and not {x.end - 1, x.start + 3} <= in_a_time]
        for event in found.events
    ]
    named = {x: list(_actors(x, is_common)) for its in arguments for x in its}
    people = list({actor.words for its in named.values() for actor in its if actor.is_one_person})
    genders, last_seen, events = dict[str, str](), dict[str, int](), list[Mention]()
    for mention, event, its in zip(document.events, found.events, arguments, strict=True):
        own = list[str]()
        for argument in its:
            actors = named[argument]
            if gender := _GENDERS.get(_LEADS_IN.sub("", argument.text.lower(), 1)):
                fitting = {
                    name: event.sentence - sentence
                    for name, sentence in last_seen.items()
                    if genders.get(name, gender) == gender and name not in own
                }
                actors = [_Actor(name, True, True, gender) for name in _meant(fitting) if name != gender]
                if not actors:  # whoever it means stays a rival for the next pronoun
                    genders[gender], last_seen[gender] = gender, event.sentence
            for actor in actors:
                own.append(name := _in_full(actor.words, people) if actor.is_a_name else actor.words)
                if actor.is_one_person and not (argument.role == "ARG2" and mention.text in AUXILIARIES):
                    last_seen[name] = event.sentence
                    genders |= {name: actor.gender} if actor.gender else {}
        events.append(dataclasses.replace(mention, actors=tuple(dict.fromkeys(own))))
    return dataclasses.replace(document, events=tuple(events))


def _is_common(tokenizer: Tokenizer, in_mid_sentence: set[str], word: str) -> bool:
    """Whether a word has its capital only because it opens a sentence.

    A tokenizer spells the commoner of two forms in fewer tokens, or else with a lower number.
    """
    if word in in_mid_sentence or word.isupper():
        return False
    capital, lower = (tokenizer.encode(f" {x}", add_special_tokens=False).ids for x in (word, word.lower()))
    is_commoner = len(lower) < len(capital) or (len(lower) == 1 and lower < capital)
    return (
        is_commoner
        or word.lower() in in_mid_sentence
        or bool(re.search(r"-|(?:[eo]rs|ing|tion|ment|ncy)$", word))
    )


def _meant(sentences_back: dict[str, int]) -> list[str]:
    """The one person of its own sentence; or of the two before, if nobody else has come up lately."""
    own, lately = ([name for name, back in sentences_back.items() if back <= most] for most in (0, _LATELY))
    return own if len(own) == 1 else lately if len(lately) == 1 and sentences_back[lately[0]] <= 2 else []


def _in_full(name: str, known: Sequence[str]) -> str:
    """*Okafor* is Daniel Okafor, if no other name has that word."""
    fuller = [x for x in known if x[0].isupper() and " " in x and name in (x.split()[0], x.split()[-1])]
    return fuller[0] if len(fuller) == 1 else name


def _actors(argument: Argument, is_common: Callable[[str], bool]) -> Iterator[_Actor]:
    phrase = " ".join(argument.text.split())
    if lead := _LEADS_IN.match(phrase):
        phrase = phrase[lead.end() :]
    words = phrase.split()
    if not words or (argument.role != "ARG0" and _is_a_clause(words)):
        return
    head, _, rest = _ENDS_THE_PHRASE.split(phrase)[0].partition(", ")
    parts = [head, *rest.split(", ")] if " and " in rest else [head]
    found = [_actor(x, is_common) for part in parts for x in part.split(" and ")]
    if len(found) == 1 and not (found[0] and found[0].is_a_name):  # as in "the driver, Ann Lee,"
        named = _actor(phrase.partition(", ")[2].partition(",")[0], is_common)
        found = [named] if found[0] and named and named.is_one_person and named.is_a_name and rest else found
    is_a_destination = argument.role == "ARG2" and lead
    for actor in filter(None, found):
        if not (is_a_destination and actor.is_a_name and " " not in actor.words and not actor.gender):
            yield actor


def _is_a_clause(words: Sequence[str]) -> bool:
    verbs = {"is", "are", "was", "were", "has", "have", "had", "will", "would", "could"}
    head = _ENDS_THE_PHRASE.split(" ".join(words))[0].partition(",")[0].split()
    opener = words[0].lower() in {"that", "in", "on", "at", "from", "into", "of", "for", "as", "about", "if"}
    return (
        opener
        or words[0][0] in '"“'
        or not verbs.isdisjoint(head)
        or any(x.endswith("ed") and x.islower() for x in head[2:])
    )


def _actor(phrase: str, is_common: Callable[[str], bool]) -> _Actor | None:
    words = [word for word in _WORD.findall(phrase) if word[0].isalnum() or word == "&"]
    if not words or (last := words[-1].lower().rstrip(".")) in _NOT_NAMES - {"us"} or words[-1] == "us":
        return None
    is_people = not _PEOPLE.isdisjoint((last, last.removesuffix("s"), last.removesuffix("es")))
    is_people |= bool(_A_PERSON.fullmatch(last.removesuffix("s")))
    name: list[str] = []
    for word in reversed(words):
        is_linking = name and (word in _IN_A_NAME or word == "of")
        if not is_linking and (not word[0].isupper() or word.lower() in _NOT_NAMES - {"us"}):
            break
        name.insert(0, word)
    while name and not name[0][0].isupper():
        del name[0]
    # A capital says nothing of a sentence's first word.
    if not name or (name == words[-1:] == words and (is_people or is_common(name[0]))):
        is_several = last.endswith(("s", "men")) or last in _A_BODY or last in _GROUPS
        gender = "f" if _A_WOMAN.fullmatch(last) else "m" if _A_MAN.fullmatch(last) else ""
        return _Actor(last, False, not is_several, gender) if is_people else None
    plain = [word.lower().rstrip(".") for word in name]
    if last in _A_PLACE:
        return None
    titled = [number for number, word in enumerate(plain[:-1]) if word in _TITLES or word in _OFFICES]
    is_a_body = not _A_BODY.isdisjoint(plain[titled[-1] + 1 :] if titled else plain) or name[-1].isupper()
    first = titled[-1] + 1 if titled and not is_a_body and plain[titled[-1] + 1] != "of" else 0
    is_one_person = not is_a_body and (first > 0 or words[: -len(name)][-1:] not in (["the"], ["The"]))
    return _Actor(
        " ".join(name[first:]), True, is_one_person, _TITLES.get(plain[first - 1], "") if first else ""
    )

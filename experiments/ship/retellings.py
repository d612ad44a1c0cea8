"""ROCStories' stories as documents with links, many of them retold with connectives and flashbacks.

Only the first verb of a plain sentence gets links, since nothing but the sentences' order is known.
"""

import dataclasses
import re
from typing import NamedTuple

import numpy as np

from experiments.ship.own_texts import labelled
from jtemporal.chronology.verbs import is_past
from jtemporal.data import Document, EventSequence, Mention, sentences

_NOT_PLAIN = re.compile(
    r"[\"?!;:]|\b(?:had|has|have|after|before|because|since|when|while|until|once|as|if|who|that|always|never"
    r"|earlier|ago|used|last|yesterday|today|now)\b|['’]d\b",
    re.IGNORECASE,
)
_NOT_A_SUBJECT = re.compile(
    r"\b(?:was|were|is|are|be|been|an?|the|very|so|to|his|her|their|my)\s+$", re.IGNORECASE
)
_OPENS_WITH_A_LINK = re.compile(
    r"(?:Then|So|But|And|Finally|Eventually|Soon|Later|Afterwards?)\b|.*(?:,|\bnext\b|\blater\b)"
)
_NO_NAME = re.compile(
    r"(?:He|She|It|They|We|The|An?|His|Her|Their|My|Our|One|Every\w*|Some\w*|All|This|There)\b"
)
# Of two sentences, {0} is the earlier.
_JOINED = (
    *(
        "{1} after {0}",
        "{1} soon after {0}",
        "{1} because {0}",
        "{1} once {0}",
        "{1} when {0}",
        "Before {1}, {0}",
    ),
    *("After {0}, {1}", "When {0}, {1}", "{0} before {1}", "{0}, and {1}", "{0}, so {1}", "Because {0}, {1}"),
)
_FLASHBACKS = ("{}", "{}", "Earlier, {}", "Before that, {}", "Some time before, {}", "{} beforehand")
_BEGINNINGS = ("It all began when {}", "It started when {}", "The story begins earlier, when {}")


class _Part(NamedTuple):
    """A sentence with no full stop. Its linked verbs are marked as ``[word|place in time]``."""

    text: str
    is_movable: bool = False


def retold(story: EventSequence, rng: np.random.Generator) -> Document:
    parts = [_marked(event.text, place) for place, event in enumerate(story.events)]
    movable, kind = [n for n, part in enumerate(parts) if part.is_movable], rng.random()
    if kind < 0.2 and (earlier := [n for n in movable[:-1] if "ed|" in parts[n].text]):
        moved = parts.pop(place := rng.choice(earlier))
        flashback = _filled(rng.choice(_FLASHBACKS), moved.text.replace("[", "had [", 1))
        parts.insert(min(place + rng.integers(1, 3), len(parts)), _Part(flashback))
    elif kind < 0.4 and {0, len(parts) - 1} <= set(movable):  # the outcome first, as news has it
        parts = [_Part(parts[-1].text), _Part(_filled(rng.choice(_BEGINNINGS), parts[0].text)), *parts[1:-1]]
    for place in range(len(parts) - 2, -1, -1):
        pair = parts[place : place + 2]
        is_in_turn = (
            len(pair) == 2
            and all(part.is_movable for part in pair)
            and _place(pair[1]) == _place(pair[0]) + 1
        )
        if is_in_turn and rng.random() < 0.4:
            parts[place : place + 2] = [_Part(_filled(rng.choice(_JOINED), pair[0].text, pair[1].text))]
    text = " ".join(part.text if part.text.endswith(("!", "?", '"')) else f"{part.text}." for part in parts)
    return with_past_verbs(labelled(f"retold-{story.id}", text))


def with_past_verbs(document: Document) -> Document:
    """Every other word in a past tense becomes an event too, with no links."""
    words, text = sentences.words(document.text), document.text
    verbs = [
        Mention(f"v{start}", text[start:end], start, end)
        for start, end in words
        if is_past(text[start:end]) and not any(e.start < end and start < e.end for e in document.events)
    ]
    return dataclasses.replace(
        document, events=tuple(sorted((*document.events, *verbs), key=lambda e: e.start))
    )


def _marked(sentence: str, place: int) -> _Part:
    text = " ".join(sentence.split()).removesuffix(".")
    start, end = next(((a, b) for a, b in sentences.words(text) if is_past(text[a:b])), (0, 0))
    if not start or _NOT_A_SUBJECT.search(text[:start]) or _NOT_PLAIN.search(text):
        return _Part(text)
    return _Part(f"{text[:start]}[{text[start:end]}|{place}]{text[end:]}", not _OPENS_WITH_A_LINK.match(text))


def _place(part: _Part) -> int:
    return int(part.text.partition("|")[2].partition("]")[0])


def _filled(form: str, *clauses: str) -> str:
    text = form.format(*(x[0].lower() + x[1:] if _NO_NAME.match(x) else x for x in clauses))
    return text[0].upper() + text[1:]

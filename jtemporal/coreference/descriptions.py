"""What is compared of two mentions: their vectors, and the words of their arguments, sentences and texts."""

import bisect
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from jtemporal.chronology.verbs import stem
from jtemporal.coreference.vetoes import facts_of
from jtemporal.data import Dates, Mention, sentences
from jtemporal.extract.chains import FUNCTION_WORDS
from jtemporal.extract.events import ExtractedEvent, Extraction
from jtemporal.nn import Encoding

VECTORS = ("word", "near", "sentence", "agent", "patient")
BAGS = ("head", "letters", "near", "sentence", "names", "numbers", "agent", "patient", "arguments", "time")
TRAITS = ("reporting", "state", "not stated", "noun", "has agent", "has patient", "common", "repeated")
_NEAR = 5  # words on each side
_COLUMNS = 2**20  # that words are hashed into
_BEFORE_A_NOUN = {"the", "a", "an", "this", "that", "his", "her", "its", "their", "'s", "’s"}

Rarity = Mapping[str, float]  # from 0 to 1, for the stems of common words


class Description(NamedTuple):
    """A text's mentions, one in each row."""

    vectors: np.ndarray  # [mentions, VECTORS, the encoder's width]
    bags: list[sparse.csr_array]  # for each of BAGS. Rows have the length 1, or are empty
    traits: np.ndarray  # [mentions, TRAITS]
    sentences: np.ndarray  # the number of each one's
    facts: np.ndarray  # for the vetoes
    topic: sparse.csr_array  # [2, words]: all the text's words, and its names


def describe(text: Encoding, found: Extraction, dates: Dates, rarity: Rarity, whole: str = "") -> Description:
    """``whole`` is the article, if ``text`` is only a part of it."""
    document, spelled = text.document, [text.document.text[start:end] for start, end in text.words]
    in_a_time = {place for time in dates.times for place in text.words_of(time)}
    every = [whole[start:end] for start, end in sentences.words(whole)] if whole else spelled
    counts, vectors, bags, traits, numbers = Counter(stems(every)), [], [], [], []
    for mention, event in zip(document.events, found.events, strict=True):
        own, head = text.words_of(mention), head_of(mention)
        numbers.append(number := bisect.bisect_right(text.sentence_bounds, own.start) - 1)
        sentence = range(*text.sentence_bounds[number : number + 2])
        # Dates are left out of the context, so that two sources that disagree on one still match.
        around = [place for place in sentence if place not in own and place not in in_a_time]
        near = [place for place in around if own.start - _NEAR <= place < own.stop + _NEAR]
        agent, patient, arguments = (
            [place for place in _in_roles(text, event, roles) if place not in in_a_time]
            for roles in (("ARG0",), ("ARG1",), ("ARG",))
        )
        parts = own, near, around, agent, patient
        vectors.append([text.vectors[list(x)].sum(0, np.float32) / max(len(x), 1) for x in parts])
        words = [[spelled[place] for place in x] for x in (near, around, agent, patient, arguments)]
        bags.append(
            (
                [head],
                [f"<{head}>"[start : start + 3] for start in range(len(head))],
                *map(stems, (*words[:2], _names(words[1]))),
                [word for word in words[1] if word[0].isdigit()],
                *map(stems, words[2:]),
                stems(spelled[place] for place in sentence if place in in_a_time),
            )
        )
        traits.append(
            (
                mention.event_class == "REPORTING",
                mention.event_class in ("STATE", "I_STATE"),
                mention.status != "stated",
                any(word.lower() in _BEFORE_A_NOUN for word in spelled[max(own.start - 1, 0) : own.start]),
                bool(agent),
                bool(patient),
                1 - rarity.get(head, 1),
                math.log1p(counts[head]),
            )
        )
    return Description(
        np.reshape(vectors, (len(numbers), len(VECTORS), text.vectors.shape[1])),
        [_weighted([row[kind] for row in bags], rarity) for kind in range(len(BAGS))],
        np.reshape(traits, (-1, len(TRAITS))).astype(np.float32),
        np.array(numbers, int),
        facts_of(document, dates),
        _weighted([stems(every), stems(_names(every))], rarity),
    )


def head_of(mention: Mention) -> str:
    """The stem of its first word with a meaning of its own: *check* in "checked into"."""
    return next(iter(stems(mention.text.replace("-", " ").split())), mention.text.lower())


def stems(words: Iterable[str]) -> list[str]:
    return [stem(word) for word in words if word[0].isalnum() and word.lower() not in FUNCTION_WORDS]


def _names(words: Iterable[str]) -> list[str]:
    return [word for word in words if word[0].isupper()]


def _in_roles(text: Encoding, event: ExtractedEvent, roles: tuple[str, ...]) -> list[int]:
    return [place for x in event.arguments if x.role.startswith(roles) for place in text.words_of(x)]  # type: ignore[arg-type]


def _weighted(bags: Sequence[Sequence[str]], rarity: Rarity) -> sparse.csr_array:
    """TF-IDF, with a row for each bag."""
    rows, columns, weights = list[int](), list[int](), list[float]()
    for row, counts in enumerate(map(Counter, bags)):
        own = [(1 + math.log(count)) * rarity.get(word, 1) for word, count in counts.items()]
        length = math.hypot(*own)
        rows += [row] * len(own)
        columns += [zlib.crc32(word.encode(errors="replace")) % _COLUMNS for word in counts]
        weights += [weight / length for weight in own]
    return sparse.csr_array((weights, (rows, columns)), (len(bags), _COLUMNS), np.float32)

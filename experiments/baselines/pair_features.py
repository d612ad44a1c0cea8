"""Lexical and syntactic features of a pair of events, for the perceptron and the sieves.

The originals have a parser, WordNet and TimeML's gold tenses. Here tense comes from auxiliaries and endings,
syntax from the extractor's roles, and dates from the time heads.
"""

import re
from typing import NamedTuple

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.chronology.constraints import ConstraintNetwork, Pairs
from jtemporal.data import Dates, Document
from jtemporal.extract import ExtractedEvent

SIGNALS = set(
    "before after until since while when as during then later following once because if and but".split()
)
_IRREGULAR_PAST = set(
    """said told was were had did made took went came gave got left found saw met held began became fell
    rose won lost sent kept led brought bought sold paid thought felt knew ran wrote spoke broke grew flew
    struck""".split()
)
_TENSES = {
    "future": r"\b(will|shall|'ll|going to)\b",
    "modal": r"\b(would|could|might|may|should|can|must)\b",
    "past perfect": r"\bhad\b",
    "perfect": r"\b(has|have|'ve)\b",
    "infinitive": r"\bto( be)?$",
    "past": r"\b(was|were|did)\b",
    "present": r"\b(is|are|am|do|does)\b",
    "noun": r"\b(the|an?|this|that|his|her|its|their|of)$",
}
_WORD = re.compile(r"'?\w+")


class Analysed(NamedTuple):
    """A document, with its events' arguments and its dates as the shipped models find them."""

    document: Document
    events: tuple[ExtractedEvent, ...]
    dates: Dates


class Pair(NamedTuple):
    """What is known of two events. Each tuple holds the earlier in the text, and then the later."""

    stems: tuple[str, ...]
    tenses: tuple[str, ...]
    classes: tuple[str, ...]
    neighbours: tuple[str, ...]  # the word before each
    roles: tuple[str, ...]  # that the other event has in each one's arguments
    to_date: tuple[str, ...]  # how each stands to the document's date
    signals: tuple[str, ...]  # the connectives between them, if they share a sentence
    sentences_apart: int
    events_apart: int
    by_dates: str  # the label that dates settle, if any


def tense(earlier_words: list[str], word: str) -> str:
    near = " ".join(earlier_words[-3:])
    found = next((name for name, pattern in _TENSES.items() if re.search(pattern, near)), None)
    if word.endswith("ing"):
        return f"{found or 'bare'} progressive"
    return found or ("past" if word.endswith("ed") or word in _IRREGULAR_PAST else "present")


def described(text: Analysed, pairs: np.ndarray) -> list[Pair]:
    document, events, dates = text
    words = [event.predicate.strip().lower() for event in events]
    clauses = (re.split(r"[.,;:]", document.text[max(e.start - 60, 0) : e.start].lower())[-1] for e in events)
    earlier = [_WORD.findall(clause) for clause in clauses]
    to_date = {link.source: link.label for link in dates.date_links}
    settled = ConstraintNetwork(document, dates).labels(Pairs(*pairs.T))

    def role(head: ExtractedEvent, other: ExtractedEvent) -> str:
        return next((part.role for part in head.arguments if part.start <= other.start < part.end), "")

    def pair(i: int, j: int, label: int) -> Pair:
        apart = events[j].sentence - events[i].sentence
        between = document.text[events[i].end : events[j].start].lower()
        return Pair(
            stems=tuple(words[n][:5] for n in (i, j)),
            tenses=tuple(tense(earlier[n], words[n]) for n in (i, j)),
            classes=tuple(document.events[n].event_class or "" for n in (i, j)),
            neighbours=tuple("".join(earlier[n][-1:]) for n in (i, j)),
            roles=(role(events[i], events[j]), role(events[j], events[i])),
            to_date=tuple(to_date.get(events[n].id, "") for n in (i, j)),
            signals=() if apart else tuple(word for word in _WORD.findall(between) if word in SIGNALS),
            sentences_apart=apart,
            events_apart=j - i,
            by_dates=LABELS[label] if label in range(len(LABELS)) else "",
        )

    return [pair(i, j, label) for (i, j), label in zip(pairs.tolist(), settled.tolist(), strict=True)]


def features(pair: Pair) -> list[str]:
    """Each is a name, and is present or not."""
    near = min(pair.sentences_apart, 2)
    of_each = {name: getattr(pair, name) for name in ("stems", "tenses", "classes", "neighbours", "to_date")}
    return [
        "bias",
        f"sentences {pair.sentences_apart.bit_length()}",
        f"events {pair.events_apart.bit_length()}",
        f"same stem {pair.stems[0] == pair.stems[1]}",
        f"dates {pair.by_dates}",
        f"roles {pair.roles}",
        f"roles and tenses {pair.roles} {pair.tenses}",
        f"roles and class {pair.roles} {pair.classes[0]}",
        f"tenses {pair.tenses} {near}",
        *(f"{name} {of_each[name]}" for name in ("tenses", "classes", "to_date")),
        *(f"{name} {side} {both[side]}" for name, both in of_each.items() for side in (0, 1)),
        *(f"signal {word}" for word in sorted(set(pair.signals))),
    ]

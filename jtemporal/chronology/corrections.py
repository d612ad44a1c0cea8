"""The user's corrections: tied to a text's events, joined with earlier ones, and checked."""

import dataclasses
import logging
import re
from collections.abc import Container, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jtemporal.algebra import contradictions, inverse
from jtemporal.algebra.relations import Label
from jtemporal.chronology.anchors import Anchor, Anchors
from jtemporal.chronology.correction_files import Known
from jtemporal.data.documents import DOCUMENT_DATE, Document, Link, Time
from jtemporal.data.timelines import Correction, Point
from jtemporal.errors import InputError, require
from jtemporal.times import values

logger = logging.getLogger(__name__)

_MOST_NAMED = 10  # corrections in one message
_ONE_DATE = (
    r"\d{4}(?:-(?:0[1-9]|1[0-2])(?:-\d\d(?:[T ](?:[01]\d|2[0-3])(?::[0-5]\d){1,2})?)?)?|[1-9]\d{,3} BC"
)
_DATE = re.compile(
    rf"(?:(?P<side>by|from) )?(?P<first>{_ONE_DATE})(?: to (?P<last>{_ONE_DATE}))?", re.IGNORECASE
)


def meaning_of_date(date: str) -> list[tuple[str, Label, Point]]:
    """The TIMEX3 values in a user's date, and how the event stands to each. Empty if it is no date."""
    if not (found := _DATE.fullmatch(" ".join(date.split()))):
        return []
    first, last = (_value(words) for words in (found["first"], found["last"] or found["first"]))
    start, end = values.period_of_value(first), values.period_of_value(last)
    side = (found["side"] or "").lower()
    if not start or not end or start.start >= end.end or (side == "by" and found["last"]):
        return []
    if not side and not found["last"]:
        return [(first, "is_included", "whole")]
    sides: list[tuple[str, Label, Point]] = [(first, "after", "start"), (last, "before", "end")]
    return sides if found["last"] else [sides[side == "by"]]


def _value(words: str) -> str:
    year, is_bc, _ = words.upper().partition(" BC")
    return f"BC{year:0>4}" if is_bc else words.upper().replace(" ", "T")


def resolved(known: Known, document: Document, times: Sequence[Time]) -> list[Correction]:
    """With the ids that the events have in this text.

    Raises:
        InputError: naming each event that cannot be found for certain.
    """
    if not known.entries:
        return []
    anchors, ids, lost = Anchors(document, times), dict[Any, str](), list[str]()
    ends = dict.fromkeys(end for entry in known.entries for end in entry[:2] if isinstance(end, Anchor))
    for anchor in ends:
        try:
            ids[anchor] = anchors.find(anchor)
        except InputError as error:
            lost.append(str(error))
    require(
        not lost,
        f"{document.place}: {known.name or 'a correction'} does not fit this text, so nothing is applied: "
        f"{_listed(lost)}. Mend or delete the corrections that name these",
    )
    corrections = [
        Correction(ids[source], ids.get(target, target), label)  # type: ignore[arg-type]
        for source, target, label in known.entries
    ]
    checked(corrections, document, times)
    if known.name and any(not (x.prefix or x.suffix or x.digest) for x in ends if x.id != DOCUMENT_DATE):
        logger.warning(
            "%s: names events without their context, and ids shift when a text changes. Check these: %s",
            known.name,
            _listed([described(correction, document, times) for correction in corrections]),
        )
    return corrections


def joined(
    earlier: Iterable[Correction | Link], later: Sequence[Correction], events: Container[str]
) -> list[Correction]:
    """A later one replaces those about the same pair or the same date, and all about an event it removes.

    A split also undoes the earlier joins of its mention.
    """

    def subject(one: Correction | Link) -> Hashable:
        if one.label in ("remove", "split"):
            return one.label, one.source
        is_a_link = one.label != "date" and one.source in events and one.target in events
        return frozenset((one.source, one.target)) if is_a_link else ("date", one.source)

    replaced, removed = set(map(subject, later)), {x.source for x in later if x.label == "remove"}
    kept = (x for x in earlier if subject(x) not in replaced and removed.isdisjoint((x.source, x.target)))
    split = {x.source for x in later if x.label == "split"}
    kept = (x for x in kept if x.label != "join" or split.isdisjoint((x.source, x.target)))
    return [*(Correction(x.source, x.target, x.label) for x in kept), *later]


def checked(
    corrections: Iterable[Correction | Link], document: Document, times: Sequence[Time]
) -> list[Correction]:
    """Each once, with an event as its source.

    Raises:
        InputError: if one names no event or time of the text, or the links contradict each other.
    """
    events, groups = {event.id for event in document.events}, dict[Hashable, list[Correction]]()
    targets = events | {DOCUMENT_DATE, *(time.id for time in times)}
    for one in (Correction(x.source, x.target, x.label) for x in corrections):
        place = f"{document.place}: the correction {one.source} {one.label} {one.target or ''}".rstrip()
        for name in (one.source, *([one.target] if _is_a_link(one) else [])):
            require(name in targets, f"{place} names {name}, which is no event or time of this text")
        require(one.label != "join" or {one.source, one.target} <= events, f"{place} must name two events")
        if one.source not in events and _is_a_link(one):
            one = Correction(str(one.target), one.source, inverse(one.label))  # type: ignore[arg-type]
        require(one.source in events and one.source != one.target, f"{place} must join an event to another")
        require(
            one.label != "date" or meaning_of_date(str(one.target)),
            f"{place} has no date that can be read; write 2019, 2019-05, 2019-05-04 or 2019-05-04 14:30, "
            "perhaps after 'by' or 'from', or two of them joined by 'to'",
        )
        groups.setdefault(frozenset((one.source, one.target)), []).append(one)

    every = [one for group in groups.values() for one in group]
    removed = {one.source for one in every if one.label == "remove"}
    for one in every:
        if one.label != "remove" and (gone := removed & {one.source, one.target}):
            said = described(one, document, times)
            raise InputError(f"{document.place}: the correction {said} names {min(gone)}, which is removed")
    links: dict[Any, Correction] = {
        (x.source, x.target, as_a_relation(x).label): x for x in every if _is_a_link(x)
    }
    for cycle in contradictions(links):
        raise contradiction([links.get(link) or Correction(*link) for link in cycle], document, times)
    return [min(group, key=lambda x: (x.label != "join", x.label == "vague")) for group in groups.values()]


def as_a_relation(correction: Correction) -> Correction:
    """Two mentions of one event are simultaneous."""
    return dataclasses.replace(correction, label="simultaneous") if correction.label == "join" else correction


def connected(count: int, pairs: Sequence[tuple[int, int]] | np.ndarray) -> np.ndarray:
    """For each of so many events, the number of the group that ``pairs`` tie it into."""
    ties = sparse.csr_array(
        (np.ones(len(pairs)), tuple(np.array(pairs, int).reshape(-1, 2).T)), (count, count)
    )
    return csgraph.connected_components(ties, directed=False)[1]


def contradiction(cycle: Sequence[Correction], document: Document, times: Sequence[Time]) -> InputError:
    steps = "; ".join(described(one, document, times) for one in cycle)
    return InputError(f"{document.place}: these corrections contradict each other: {steps}")


def described(correction: Correction, document: Document, times: Sequence[Time]) -> str:
    def named(name: str | None) -> str:
        marks: Iterable[Any] = (*document.events, *times)
        return next((f"{name} ({mark.text!r})" for mark in marks if mark.id == name), name or "")

    return f"{named(correction.source)} {correction.label} {named(correction.target)}".rstrip()


def _is_a_link(correction: Correction) -> bool:
    return correction.label not in ("date", "remove", "split")


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMED
    return "; ".join(items[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")

"""The rows of a chronology: a row for each main event, with all its mentions; or one for each mention."""

import functools
import itertools
import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.algebra.relations import START_ORDER
from jtemporal.chronology import certainty
from jtemporal.chronology.assembly import in_time_order, with_chronology
from jtemporal.chronology.mentions import by_event, disagreeing, span_of
from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Timeline
from jtemporal.errors import InputError

_MOST_NAMED = 12  # actors in a message


class Selection(NamedTuple):
    """Which rows are listed."""

    all_mentions: bool = False
    actor: str | None = None


MAIN_EVENTS = Selection()


class Row(NamedTuple):
    """An event, in the words of ``event``. ``sure_order`` and ``follows`` are about the rows that are listed.

    Attributes:
        mentions: ``event`` and then the others.
        disputed: a mention for each of its dates, if those disagree.
    """

    event: Mention
    mentions: Sequence[Mention]
    disputed: Sequence[Mention]
    sure_order: bool = True
    follows: Sequence[str] = ()

    @property
    def actors(self) -> list[str]:
        return list(dict.fromkeys(actor for mention in self.mentions for actor in mention.actors))


def rows_of(timeline: Timeline, selection: Selection = MAIN_EVENTS) -> list[Row]:
    """In time order.

    Raises:
        InputError: if no event has the actor.
    """
    timeline = with_chronology(timeline)
    ordered, groups = in_time_order(timeline), by_event(timeline.events)
    if selection.all_mentions:
        rows = [Row(event, [event], [], bool(event.sure_order), event.follows) for event in ordered]
    else:
        rows = [Row(e, groups[e.id], disagreeing(groups[e.id])) for e in ordered if e.main]
    if selection.actor is not None:
        wanted = set(actors_named(timeline, selection.actor))
        theirs = {e.same_as or e.id for e in timeline.events if wanted.intersection(e.actors)}
        rows = [row for row in rows if (row.event.same_as or row.event.id) in theirs]
    return rows if len(rows) == len(ordered) and selection.all_mentions else _linked(timeline, ordered, rows)


def actors_named(timeline: Timeline, name: str) -> list[str]:
    """Those that have all its words, in any letter case and with or without accents."""
    counts, words = Counter(actor for event in timeline.events for actor in event.actors), _words(name)
    if found := [actor for actor in counts if words and words <= _words(actor)]:
        return found
    commonest = ", ".join(repr(actor) for actor, _ in counts.most_common(_MOST_NAMED))
    advice = (
        f"The commonest are {commonest}"
        if counts
        else "It has none; if it was saved by 0.1, run its text again"
    )
    raise InputError(f"{timeline.id}: has no actor {name!r}. {advice}")


def _words(name: str) -> set[str]:
    letters = (x for x in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(x))
    return set(re.findall(r"\w+", "".join(letters)))


def _linked(timeline: Timeline, ordered: Sequence[Mention], rows: Sequence[Row]) -> list[Row]:
    """A row has the sure relations of all mentions that are surely its own, also through hidden events."""
    unsure = {one.event for one in timeline.coreference if one.confidence < certainty.SURE}
    own = [
        [x.id for x in row.mentions if x is row.event or not (row.disputed or {x.id, row.event.id} & unsure)]
        for row in rows
    ]
    row_of, before = {name: number for number, names in enumerate(own) for name in names}, dict[str, int]()
    for event in ordered:  # the rows that end before it, as bits
        bits = (before.get(name, 0) | (1 << row_of[name] if name in row_of else 0) for name in event.follows)
        before[event.id] = functools.reduce(operator.or_, bits, 0)
    steps = set()
    for relation in timeline.relations:
        if relation.source in row_of and relation.target in row_of and certainty.is_sure(relation):
            ends, order = (row_of[relation.source], row_of[relation.target]), START_ORDER[relation.label]
            steps |= {ends} if order == "before" else {ends[::-1]} if order == "after" else {ends, ends[::-1]}
    doubts = dict(
        zip((e.id for e in ordered), itertools.accumulate(not e.sure_order for e in ordered), strict=True)
    )
    found, earlier = list[Row](), list[int]()
    for number, row in enumerate(rows):
        left = functools.reduce(operator.or_, (before[name] for name in own[number])) & ((1 << number) - 1)
        earlier.append(left)
        follows, above = [], rows[number - 1].event
        is_sure = (
            number == 0
            or doubts[above.id] == doubts[row.event.id]
            or (number - 1, number) in steps
            or left >> (number - 1)
            or span_of(above)[1] <= span_of(row.event)[0]
        )
        while left:
            follows.append(rows[last := left.bit_length() - 1].event.id)
            left &= ~(earlier[last] | 1 << last)
        found.append(row._replace(sure_order=bool(is_sure), follows=follows[::-1]))
    return found

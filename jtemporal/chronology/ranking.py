"""Each event's place in time: its rank, its bounds on the calendar, and the events that it follows."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.algebra.point_order import PointOrder, arcs_of
from jtemporal.chronology.clauses import with_clauses
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.reduction import TransitiveReduction
from jtemporal.data.documents import Document, Mention
from jtemporal.data.timelines import Dates, Relation, Timeline
from jtemporal.times.values import iso_bounds


def in_time_order(timeline: Timeline) -> list[Mention]:
    """The events by rank. Those of a timeline that has no ranks, as older ones do not, get them here."""
    if any(event.rank is None for event in timeline.events):
        document = with_clauses(Document(timeline.id, timeline.text, timeline.events, date=timeline.date))
        settled = ConstraintNetwork(document, Dates(timeline.times, timeline.time_links, timeline.date_links))
        timeline = with_chronology(dataclasses.replace(timeline, events=document.events), settled)
    return sorted(timeline.events, key=lambda event: event.rank or 0)


def with_chronology(timeline: Timeline, settled: ConstraintNetwork) -> Timeline:
    """Events are ranked by their starts, and by the text where the relations leave a choice."""
    events, order = timeline.events, _point_order(timeline, settled)
    calendar = 2 * len(events)
    # Ends and the calendar's points go as soon as they can, so that they hold back no start.
    priorities = [point if point < calendar and point % 2 == 0 else -1 for point in range(len(order.future))]
    starts = [point for point in order.in_sequence(priorities) if priorities[point] >= 0]
    ranks = {events[point // 2].id: rank for rank, point in enumerate(starts, 1)}
    follows = _direct_predecessors(timeline, order, ranks)

    dated = {link.source for link in settled.dates.time_links}

    def placed(index: int, event: Mention) -> Mention:
        earlier, later = (reach[2 * index].weak >> calendar for reach in (order.past, order.future))
        if event.id in dated:  # no guess narrows the date that the text gives
            earlier = settled.order.past[2 * index].weak >> calendar or earlier
            later = settled.order.future[2 * index].weak >> calendar or later
        earliest, latest = iso_bounds(
            settled.instants[earlier.bit_length() - 1] if earlier else None,
            settled.instants[(later & -later).bit_length() - 1] if later else None,
        )
        return dataclasses.replace(
            event, earliest=earliest, latest=latest, rank=ranks[event.id], follows=follows[index]
        )

    return dataclasses.replace(timeline, events=tuple(placed(*item) for item in enumerate(events)))


def _point_order(timeline: Timeline, settled: ConstraintNetwork) -> PointOrder:
    index = {event.id: number for number, event in enumerate(timeline.events)}

    def order_of(relations: Iterable[Relation]) -> PointOrder:
        columns = [(index[r.source], index[r.target], LABELS.index(r.label)) for r in relations]
        arcs = arcs_of(*np.array(columns, int).reshape(-1, 3).T)
        return settled.order_with(np.concatenate([settled.order.arcs, arcs]))

    order = order_of(timeline.relations)
    if order.tangled.any():  # only if the graph was completed without consistency
        order = order_of(TransitiveReduction(timeline).informative.values())
        is_guess = np.arange(len(order.arcs)) >= len(settled.order.arcs)
        order = settled.order_with(order.arcs[~(order.tangled & is_guess)])
    return order


def _direct_predecessors(
    timeline: Timeline, order: PointOrder, ranks: dict[str, int]
) -> list[tuple[str, ...]]:
    """For each event, those that end before it starts, with no other wholly between."""
    index = {event.id: number for number, event in enumerate(timeline.events)}
    before: dict[str, list[str]] = {name: [] for name in index}
    for relation in timeline.relations:
        if relation.label == "before":
            before[relation.target].append(relation.source)
        elif relation.label == "after":
            before[relation.source].append(relation.target)
    found = []
    for name, earlier in before.items():
        direct, left = [], order.past[2 * index[name]].strict
        for other in sorted(earlier, key=ranks.__getitem__, reverse=True):
            if left >> (2 * index[other] + 1) & 1:
                direct.append(other)
                left &= ~order.past[2 * index[other]].strict
        found.append(tuple(reversed(direct)))
    return found

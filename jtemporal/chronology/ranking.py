"""The order of the events: by dates and sure relations, and otherwise as they are told."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.algebra.growing_order import GrowingOrder, between
from jtemporal.algebra.point_order import PointOrder, arcs_of
from jtemporal.algebra.relations import MEANING, Precedence
from jtemporal.chronology.certainty import chance_of_starting_first, is_sure
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.narration import SHORTEST, having, passages
from jtemporal.data.documents import DOCUMENT_DATE
from jtemporal.data.sentences import sentence_numbers
from jtemporal.data.timelines import Relation

_TELLING = 0.02  # the weight of the order of telling for two neighbours; it falls with their distance
_SAME_SENTENCE, _SAME_PARAGRAPH = 0.6, 0.15  # the weights of a date for the events that are told with it
_NEW_PARAGRAPH = re.compile(r"\n\s*\n")
# The weights of the order of telling within a passage: for a long main line, a short one, and the rest.
_STORY, _MAIN_LINE, _IN_A_PASSAGE = 3.0, 0.6, 0.1
_FLASHBACK = 0.1  # the weight of a pluperfect before each event that its passage has told so far
_BINDING = 100.0  # the weight of a sure order
_MOST_PASSES = 20
# How far a text jumps about is the share of its likely relations that go against the order of telling.
_LIKELY, _PRIOR_PAIRS = 0.7, 10
# From the first of these shares to the second, the confidence that moves an event falls like this.
_JUMPING, _LEAST_TO_MOVE = (0.15, 0.3), (0.6, 0.2)


class Place(NamedTuple):
    rank: int
    sure_order: bool
    follows: tuple[str, ...]


def places(
    network: ConstraintNetwork, relations: Sequence[Relation], preferred: np.ndarray | None = None
) -> list[Place]:
    """For each event, in text order. A ``preferred`` order of them holds unless something sure forbids it."""
    sure = consistent_with(network, network.facts, [r for r in relations if is_sure(r)])
    order = network.order_with(np.concatenate([network.facts.arcs, arcs_of(*network.columns(sure))]))
    count = len(network.index)
    if not count:
        return []
    # Ends and the calendar's points go as soon as they can, so that they hold back no start.
    priorities = np.full(len(order.future), -1)
    preferred = _best_order(_weights(network, order, relations)) if preferred is None else preferred
    priorities[: 2 * count : 2] = np.argsort(preferred)
    ranked = [point // 2 for point in order.in_sequence(priorities.tolist()) if priorities[point] >= 0]
    ranks, ids, found = np.argsort(ranked).tolist(), list(network.index), []
    for event, rank in enumerate(ranks):
        is_sure_step = rank == 0 or bool(order.future[2 * ranked[rank - 1]].weak >> 2 * event & 1)
        found.append(Place(rank + 1, is_sure_step, ()))
    follows = _direct_predecessors(network, order, sure, ranks)
    return [
        place._replace(follows=tuple(ids[n] for n in its)) for place, its in zip(found, follows, strict=True)
    ]


def consistent_with(
    network: ConstraintNetwork, order: PointOrder, relations: Sequence[Relation]
) -> list[Relation]:
    """Without each relation that contradicts ``order`` and the relations before it."""
    columns = network.columns(relations)
    arcs = arcs_of(*columns, np.arange(len(relations))).astype(int)
    tangled = network.order_with(np.concatenate([order.arcs, arcs[:, :3]])).tangled
    if not tangled.any():
        return list(relations)
    # Each of the calendar's points stands in as the start of an interval of its own.
    calendar, growing = 2 * len(network.index), GrowingOrder(len(network.index) + len(network.instants))
    fixed = order.arcs[tangled[: len(order.arcs)]]
    points = np.where(fixed[:, :2] < calendar, fixed[:, :2], 2 * fixed[:, :2] - calendar)
    growing.add([Precedence(p, q) for p, q in points.tolist()])
    refuted = set()
    for index in np.unique(arcs[tangled[len(order.arcs) :], 3]).tolist():
        source, target, label = columns[:, index].tolist()
        steps = between(source, target, MEANING[LABELS[label]])
        if growing.forbids(steps):
            refuted.add(index)
        elif not growing.implies(steps):
            growing.add(steps)
    return [relation for index, relation in enumerate(relations) if index not in refuted]


def _weights(network: ConstraintNetwork, order: PointOrder, relations: Sequence[Relation]) -> np.ndarray:
    """``[events, events]``: what is gained if the row's event goes before the column's."""
    count, (sources, targets, _) = len(network.index), network.columns(relations)
    leads = np.array([2 * chance_of_starting_first(relation) - 1 for relation in relations])
    signs, confidence = np.sign(leads), abs(leads)
    likely = confidence >= _LIKELY
    against = likely & (signs != np.sign(targets - sources))
    # In news the order of telling is no better than chance, and so a weak guess is worth more than it.
    least = np.interp(against.sum() / (likely.sum() + _PRIOR_PAIRS), _JUMPING, _LEAST_TO_MOVE)
    weights, places = np.zeros((count, count), np.float32), np.arange(count, dtype=np.float32)
    weights[sources, targets] = signs * np.maximum(confidence - least, 0)
    hosts, trust = _hosts(network)
    for passage in passages(network):
        main_line, flashbacks = having(passage, "main line"), having(passage, "flashback")
        told, is_a_story = having(passage, "main line", "rest"), len(main_line) >= SHORTEST
        for members, weight in (told, _IN_A_PASSAGE), (main_line, _STORY if is_a_story else _MAIN_LINE):
            weights[np.ix_(members, members)] += weight * (1 - np.tri(len(members)))
        weights[np.ix_(flashbacks, main_line)] += _FLASHBACK * np.greater.outer(flashbacks, main_line)
        if is_a_story:  # it runs on from its last date, up to the outcome that was told first
            trust[told] = _SAME_SENTENCE * (trust[told] > 0)
    weights += np.triu(_TELLING / np.maximum(places - places[:, None], 1), 1)
    weights += _starts_before(network.facts, count)[np.ix_(hosts, hosts)] * np.minimum.outer(trust, trust)
    weights[_starts_before(order, count)] = _BINDING
    return weights - weights.T


def _starts_before(order: PointOrder, count: int) -> np.ndarray:
    later = np.ascontiguousarray(order.packed(2 * count, 2 * count)[::2, 1]).view(np.uint8)
    return np.unpackbits(later, -1, 2 * count, "little")[:, ::2] > 0


def _hosts(network: ConstraintNetwork) -> tuple[np.ndarray, np.ndarray]:
    """For each event, the dated one that it is told with, and the weight of staying near that in time.

    It is the last before it in its sentence, or else the sentence's first, or else the first of the last
    dated sentence in its paragraph. When a dated event moves, what is told with it then moves too.
    """
    document, count = network.document, len(network.index)
    dated = {x.source for x in network.sure_links if x.target != DOCUMENT_DATE and x.label == "is_included"}
    hosts, trust, sentences = np.arange(count), np.zeros(count, np.float32), sentence_numbers(document)
    carried, told_to = None, 0
    for _, group in itertools.groupby(range(count), sentences.__getitem__):
        members = list(group)
        if _NEW_PARAGRAPH.search(document.text, told_to, document.events[members[0]].start):
            carried = None
        own, told_to = (
            [n for n in members if document.events[n].id in dated],
            document.events[members[-1]].end,
        )
        host = carried = own[0] if own else carried
        for event in members:
            host = event if document.events[event].id in dated else host
            # In news, "said" tells of the day of writing, whatever date the quotation has.
            if host is not None and (host == event or document.events[event].event_class != "REPORTING"):
                hosts[event], trust[event] = host, _SAME_SENTENCE if own else _SAME_PARAGRAPH
    return hosts, trust


def _best_order(weights: np.ndarray) -> np.ndarray:
    """For the linear ordering problem. A flashback should move back alone, and a flash-forward on alone."""
    told = range(len(weights))
    found = [_by_insertion(weights, turns) for turns in (told[::-1], told)]
    return max(found, key=lambda order: np.triu(weights[np.ix_(order, order)]).sum(dtype=float))


def _by_insertion(weights: np.ndarray, turns: range) -> np.ndarray:
    """From the order of telling, each event in its turn moves to its best place, until none does."""
    order = np.arange(len(weights))
    for _ in range(_MOST_PASSES):
        start = order
        for event in turns:
            others, place = order[order != event], int(np.argmax(order == event))
            gains = np.concatenate([[0], -weights[event, others].cumsum(dtype=float)])
            if gains.max() > gains[place] + 1e-6:
                order = np.insert(others, gains.argmax(), event)
        if order is start:
            break
    return order


def _direct_predecessors(
    network: ConstraintNetwork, order: PointOrder, sure: Sequence[Relation], ranks: list[int]
) -> list[list[int]]:
    """For each event, those that end before it starts, with no other wholly between."""
    before: list[list[int]] = [[] for _ in ranks]
    for source, target, label in network.columns(sure).T.tolist():
        if LABELS[label] == "before":
            before[target].append(source)
        elif LABELS[label] == "after":
            before[source].append(target)
    found = []
    for event, earlier in enumerate(before):
        direct, left = [], order.past[2 * event].strict
        for other in sorted(earlier, key=ranks.__getitem__, reverse=True):
            if left >> (2 * other + 1) & 1:
                direct.append(other)
                left &= ~order.past[2 * other].strict
        found.append(direct[::-1])
    return found

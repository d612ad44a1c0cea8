"""Guessed bounds for the events that have no date of their own.

A chain of relations leads from a date to an event. Its confidence is the product of theirs, so the surest
chain is a shortest path, with lengths of −log confidence.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jtemporal.algebra.point_order import arcs_of
from jtemporal.chronology import certainty
from jtemporal.chronology.bounds import Bounds
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.data.documents import DOCUMENT_DATE, Estimate
from jtemporal.data.timelines import Relation
from jtemporal.times.values import Instant, following, iso_bounds

_AT_ONCE = 256  # searches
# An estimate that is longer than so many days is rounded outwards to this unit. None is finer than a day.
_UNITS = ((730, "Y"), (60, "M"), (0, "D"))

_Side = tuple[Instant | None, float]  # a bound, and its confidence


def estimates(
    network: ConstraintNetwork, relations: Sequence[Relation], bounds: Sequence[Bounds]
) -> list[Estimate | None]:
    graph, instants = _lengths(network, relations), list(enumerate(network.instants, 2 * len(bounds)))
    lower, upper = _tightest(graph, instants, len(bounds)), _tightest(graph.T, instants[::-1], len(bounds))
    if written := network.periods.get(DOCUMENT_DATE):  # "before it was written" alone is not worth a guess
        upper = [
            (None, 1.0) if x[0] is None and y[0] == written.end else y
            for x, y in zip(lower, upper, strict=True)
        ]
    return [_estimate(*sides) for sides in zip(bounds, lower, upper, strict=True)]


def _lengths(network: ConstraintNetwork, relations: Sequence[Relation]) -> sparse.csr_array:
    """The calendar's own arcs are left out: a chain through a second date is better begun there."""
    least, calendar = certainty.LEAST_FOR_AN_ESTIMATE, 2 * len(network.index)
    guesses = [r for r in relations if r.basis == "model" and r.confidence >= least]
    sources, targets, labels = network.columns(guesses)
    guessed = arcs_of(sources, targets, labels, np.array([r.confidence for r in guesses]))
    known = network.of_known.arcs[network.of_known.arcs[:, 0] < calendar]
    dated = [(p, q, link.confidence) for link in network.links for p, q in network.arcs(link)]
    arcs = np.concatenate(
        [
            guessed[:, [0, 1, 3]],
            np.column_stack([known[:, :2], np.ones(len(known))]),
            np.reshape(dated, (-1, 3)),
        ]
    )
    arcs = arcs[arcs[:, 2] >= least]
    arcs, size = arcs[np.argsort(-arcs[:, 2])], calendar + len(network.instants)
    _, surest = np.unique(arcs[:, 0] * size + arcs[:, 1], return_index=True)
    tails, heads, confidence = arcs[surest].T
    lengths = 1e-12 - np.log(confidence)  # SciPy may take a length of 0 for no arc
    return sparse.csr_array((lengths, (tails.astype(np.int32), heads.astype(np.int32))), (size, size))


def _tightest(graph: sparse.sparray, instants: list[tuple[int, Instant]], events: int) -> list[_Side]:
    """For each event, the last of ``instants`` from which a sure enough chain leads to its start."""
    found: list[_Side] = [(None, 1.0)] * events
    limit = 1e-6 - np.log(certainty.LEAST_FOR_AN_ESTIMATE)
    for chunk in (instants[n : n + _AT_ONCE] for n in range(0, len(instants), _AT_ONCE)):
        lengths = csgraph.dijkstra(graph, indices=[point for point, _ in chunk], limit=limit)
        lengths = lengths[::-1, : 2 * events : 2]
        for event in np.flatnonzero(np.isfinite(lengths).any(0)):
            row = int(np.isfinite(lengths[:, event]).argmax())
            found[event] = chunk[-1 - row][1], float(np.exp(-lengths[row, event]))
    return found


def _estimate(fact: Bounds, lower: _Side, upper: _Side) -> Estimate | None:
    """None if, once rounded, it would say no more than the established bounds do."""
    (first, first_confidence), (end, end_confidence) = lower, upper
    if fact.basis in ("text", "known") or (first is not None and end is not None and first >= end):
        return None
    days = 1 if first is None or end is None else (end - first) / np.timedelta64(1, "D")
    unit = next(unit for least, unit in _UNITS if days > least)
    if first is not None:
        first = first.astype(f"M8[{unit}]").astype("M8[us]")
    if end is not None:
        end = following((end - np.timedelta64(1, "us")).astype(f"M8[{unit}]")).astype("M8[us]")
    adds_first = first is not None and (fact.first is None or first > fact.first)
    adds_end = end is not None and (fact.end is None or end < fact.end)
    if not (adds_first or adds_end):
        return None
    confidence = min(first_confidence if adds_first else 1, end_confidence if adds_end else 1)
    bounds = iso_bounds(first if adds_first else _day(fact.first, 0), end if adds_end else _day(fact.end, 1))
    return Estimate(*bounds, round(confidence, 4))


def _day(instant: Instant | None, up: int) -> Instant | None:
    if instant is None:
        return None
    return (instant - np.timedelta64(up, "us")).astype("M8[D]") + np.timedelta64(up, "D")

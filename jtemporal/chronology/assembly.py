"""A whole timeline, from a network of dates and corrections and the relations around it. No model runs."""

import dataclasses
import logging
from collections.abc import Sequence

from jtemporal.algebra.point_order import UNSETTLED
from jtemporal.chronology.bounds import Bounds, established_bounds
from jtemporal.chronology.clauses import with_clauses
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.correction_files import Known
from jtemporal.chronology.corrections import described, joined, resolved
from jtemporal.chronology.estimates import estimates
from jtemporal.chronology.interleaving import interleaved_places
from jtemporal.chronology.mentions import disagreements, grouped, with_ties
from jtemporal.chronology.ranking import consistent_with, places
from jtemporal.data.documents import DOCUMENT_DATE, Document, Estimate, Mention, source_of, sources_of
from jtemporal.data.timelines import Correction, Dates, Relation, SetAside, Timeline
from jtemporal.times.values import iso_bounds

logger = logging.getLogger(__name__)


def assembled(
    network: ConstraintNetwork, relations: Sequence[Relation], displaced: Sequence[Relation] = ()
) -> Timeline:
    """``displaced`` are the relations that gave way to the network's corrections."""
    document, given, corrections = with_clauses(network.document), network.given, network.corrections
    removed = {one.source for one in corrections if one.label == "remove"}
    if removed:
        named, theirs = _named_by(corrections), (r for r in relations if removed & {r.source, r.target})
        displaced = [*displaced, *(r for r in theirs if _owes_nothing_to(named, r))]
        relations = [r for r in relations if not removed & {r.source, r.target}]
        network = _without(removed, network)
    bounds, kept = established_bounds(network), [e for e in document.events if e.id not in removed]
    events = grouped(document, [_bounded(*pair) for pair in zip(kept, bounds, strict=True)], corrections)
    disputes, events = disagreements(document, events), _placed(network, events, relations, bounds)
    used = set(network.links) - network.told.keys()
    aside = SetAside(
        tuple(_unplaced(event) for event in document.events if event.id in removed),
        tuple(displaced),
        tuple(link for link in (*given.time_links, *given.date_links) if link not in used),
        (*network.dates.conflicts[len(given.conflicts) :], *disputes),
    )
    dates = network.dates._replace(conflicts=(*network.dates.conflicts, *disputes))
    fields = document.id, document.text, document.date, tuple(events), tuple(relations), *dates
    return Timeline(
        *fields, document.instances, tuple(corrections), aside, sources_of(document), document.coreference
    )


def _bounded(event: Mention, fact: Bounds) -> Mention:
    earliest, latest = iso_bounds(fact.first, fact.end)
    return dataclasses.replace(
        event, earliest=earliest, latest=latest, date_basis=fact.basis, until=fact.until
    )


def _placed(
    network: ConstraintNetwork,
    events: Sequence[Mention],
    relations: Sequence[Relation],
    bounds: Sequence[Bounds],
) -> list[Mention]:
    """With all that rests on guesses: their estimates, and their places in the order."""
    document, tied = network.document, with_ties(network, events, relations)
    order = interleaved_places(network, events, tied) if document.sources else places(network, tied)

    def worth_saying(estimate: Estimate | None, event: Mention) -> Estimate | None:
        written = source_of(document, event).date or ""
        return None if estimate and not estimate.earliest and estimate.latest == written[:10] else estimate

    return [
        dataclasses.replace(event, estimate=worth_saying(estimate, event), **place._asdict())
        for event, estimate, place in zip(events, estimates(network, tied, bounds), order, strict=True)
    ]


def with_chronology(timeline: Timeline) -> Timeline:
    """One that was put together by hand gets its ranks and bounds here, and an older one its main events."""
    if timeline.documents and all(e.rank is not None and e.main is not None for e in timeline.events):
        return timeline
    document = document_of(timeline)
    if all(event.rank is not None for event in timeline.events):
        events = tuple(grouped(document, timeline.events, timeline.corrections))
        return dataclasses.replace(timeline, events=events, documents=sources_of(document))
    network = ConstraintNetwork(document, text_dates(timeline), timeline.corrections)
    return assembled(network, timeline.relations, timeline.set_aside.relations)


def in_time_order(timeline: Timeline) -> list[Mention]:
    return sorted(with_chronology(timeline).events, key=lambda event: event.rank or 0)


def corrected(timeline: Timeline, known: Known, place: str = "") -> Timeline:
    """With more corrections; or with these alone, if ``known`` says so."""
    document = dataclasses.replace(document_of(timeline), origin=place)
    new = resolved(known, document, timeline.times)
    earlier = () if known.replace else timeline.corrections
    found = recomputed(timeline, joined(earlier, new, {event.id for event in document.events}), place)
    for one in (one for one in timeline.corrections if one not in found.corrections):
        logger.info("withdrew the correction %s", described(one, document, timeline.times))
    return found


def recomputed(timeline: Timeline, corrections: Sequence[Correction], place: str = "") -> Timeline:
    """With ``corrections`` in place of its own. The model's guesses stay, but for those that these refute."""
    document = dataclasses.replace(document_of(timeline), origin=place)
    network = ConstraintNetwork(document, text_dates(timeline), corrections)
    # A relation from the dates was calibrated, and keeps its confidence unless a correction has a part in it.
    before, now = _named_by(timeline.corrections), _named_by(corrections)
    own = [*(r for r in timeline.relations if _owes_nothing_to(before, r)), *timeline.set_aside.relations]
    calibrated = {
        (r.source, r.target, r.label): r for r in own if r.basis == "dates" and _owes_nothing_to(now, r)
    }
    settled = [
        calibrated.get((r.source, r.target, r.label), r) if r.basis == "dates" else r
        for r in network.relations(network.pairs_of([*timeline.relations, *own]), far_too=True)
    ]
    guesses = sorted((r for r in own if r.basis == "model"), key=lambda relation: relation.step)
    is_open = network.labels(network.pairs_of(guesses)) == UNSETTLED
    guesses = [guess for guess, still in zip(guesses, is_open, strict=True) if still]
    relations = [*settled, *(consistent_with(network, network.order, guesses) if corrections else guesses)]
    kept = set(relations)
    return assembled(network, relations, [r for r in own if corrections and r not in kept])


def document_of(timeline: Timeline) -> Document:
    """With the events that the user removed."""
    events = timeline.events
    if timeline.set_aside.events:
        events = tuple(sorted((*events, *timeline.set_aside.events), key=lambda e: (e.start, -e.end)))
    return Document(
        timeline.id,
        timeline.text,
        events,
        date=timeline.date,
        instances=timeline.instances,
        coreference=timeline.coreference,
        sources=timeline.documents if len(timeline.documents) > 1 else (),
    )


def _named_by(corrections: Sequence[Correction]) -> set[str | None]:
    return {
        end for one in corrections if one.label not in ("remove", "split") for end in (one.source, one.target)
    }


def _owes_nothing_to(corrected: set[str | None], relation: Relation) -> bool:
    is_untouched = corrected.isdisjoint((relation.source, relation.target))
    return relation.basis == "model" or (relation.basis == "dates" and is_untouched)


def text_dates(timeline: Timeline) -> Dates:
    """As they were before any correction."""
    redated = {(one.source, one.target) for one in timeline.corrections}
    links = [x for x in (*timeline.time_links, *timeline.date_links) if (x.source, x.target) not in redated]
    order = {event.id: number for number, event in enumerate(document_of(timeline).events)}
    links = sorted((*links, *timeline.set_aside.links), key=lambda link: order[link.source])
    return Dates(
        timeline.times,
        tuple(link for link in links if link.target != DOCUMENT_DATE),
        tuple(link for link in links if link.target == DOCUMENT_DATE),
        tuple(conflict for conflict in timeline.conflicts if conflict not in timeline.set_aside.conflicts),
    )


def _without(removed: set[str], network: ConstraintNetwork) -> ConstraintNetwork:
    events = tuple(event for event in network.document.events if event.id not in removed)
    times, *links, conflicts = network.given
    to_times, to_the_date = (tuple(x for x in part if x.source not in removed) for part in links)
    return ConstraintNetwork(
        dataclasses.replace(network.document, events=events, links=()),
        Dates(times, to_times, to_the_date, conflicts),
        [one for one in network.corrections if one.label != "remove"],
    )


def _unplaced(event: Mention) -> Mention:
    return Mention(
        event.id,
        event.text,
        event.start,
        event.end,
        event.event_class,
        clause=event.clause,
        status=event.status,
        actors=event.actors,
    )

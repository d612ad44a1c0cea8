"""Which mentions are one event, which of them stands for it, and where their dates disagree.

That two mentions are one event is a guess, unless the user joined them. So it passes on estimates and
places in the order, as any guessed relation does, and never a bound.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from jtemporal.chronology import salience
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.corrections import connected
from jtemporal.data.documents import Coreference, Document, Mention, source_of
from jtemporal.data.timelines import Correction, Relation
from jtemporal.times.values import following

_EVER = 2**62  # microseconds; further than any date


def guessed_chains(
    coreference: Iterable[Coreference], corrections: Sequence[Correction]
) -> list[list[Coreference]]:
    """Without the mentions that the user removed, split off, or put before or after one of their chain."""
    chain_of = {one.event: one.chain for one in coreference}
    gone = {one.source for one in corrections if one.label in ("split", "remove")}
    for one in corrections:
        is_within = one.source in chain_of and chain_of[one.source] == chain_of.get(str(one.target))
        if is_within and one.label not in ("join", "simultaneous", "vague") and one.target not in gone:
            gone.add(one.source)
    chains: dict[str, list[Coreference]] = {}
    for member in (member for member in coreference if member.event not in gone):
        chains.setdefault(member.chain, []).append(member)
    return [chain for chain in chains.values() if len(chain) > 1]


def grouped(
    document: Document, events: Sequence[Mention], corrections: Sequence[Correction]
) -> list[Mention]:
    """``events``, which have their bounds, with ``same_as`` and ``main``."""
    chains, index = guessed_chains(document.coreference, corrections), {e.id: n for n, e in enumerate(events)}
    pairs = [(one.event, other.event) for chain in chains for one, other in itertools.pairwise(chain)]
    pairs += [(one.source, str(one.target)) for one in corrections if one.label == "join"]
    groups = connected(len(events), [(index[a], index[b]) for a, b in pairs if a in index and b in index])
    weights, first = salience.weights(document.text, events), dict[int, int]()
    for number in by_precedence(events, weights):
        first.setdefault(groups[number], number)
    is_main = np.bincount(groups, weights) >= salience.MAIN
    is_main |= not is_main.any()  # an empty summary helps nobody
    return [
        dataclasses.replace(
            event,
            main=first[group] == number and bool(is_main[group]),
            same_as=None if first[group] == number else events[first[group]].id,
        )
        for number, (event, group) in enumerate(zip(events, groups, strict=True))
    ]


def by_precedence(events: Sequence[Mention], weights: Sequence[int]) -> list[int]:
    """The best-dated mention stands for its event, so a row's date is a fact about the words it shows."""

    def key(number: int) -> tuple[int, ...]:
        event, (first, end) = events[number], span_of(events[number])
        width = end - first if event.date_basis == "text" else 2 * _EVER + 1
        return event.date_basis != "known", event.status == "possible", width, -weights[number], end

    return sorted(range(len(events)), key=key)


def by_event(events: Iterable[Mention]) -> dict[str, list[Mention]]:
    """Each event's mentions, under the id of the one that stands for it, which comes first."""
    groups: dict[str, list[Mention]] = {}
    for event in sorted(events, key=lambda event: (event.same_as is not None, event.start)):
        groups.setdefault(event.same_as or event.id, []).append(event)
    return groups


def disagreeing(mentions: Sequence[Mention]) -> list[Mention]:
    """One for each date of their own, if those cannot all hold. A date of the user's settles the matter."""
    if len(mentions) < 2 or any(mention.date_basis == "known" for mention in mentions):
        return []
    dated = {span_of(x): x for x in reversed(mentions) if x.date_basis == "text" and x.status != "possible"}
    last_start = max((first for first, _ in dated), default=0)
    first_end = min((end for _, end in dated), default=1)
    return [dated[first, end] for first, end in sorted(dated) if first >= first_end or end <= last_start]


def disagreements(document: Document, events: Sequence[Mention]) -> list[str]:
    def named(event: Mention) -> str:
        ends = [bound or "…" for bound in dict.fromkeys((event.earliest, event.latest))]
        return f"{source_of(document, event).id} has {' to '.join(ends)} for {event.id} ({event.text!r})"

    disputes = filter(None, (disagreeing(group) for group in by_event(events).values() if group[0].main))
    return [
        f"the dates of one event disagree: {', but '.join(map(named, mentions))}" for mentions in disputes
    ]


def with_ties(
    network: ConstraintNetwork, events: Sequence[Mention], relations: Sequence[Relation]
) -> list[Relation]:
    """A chain's mentions are simultaneous if their dates agree, whatever else was guessed about them."""
    groups, ties = by_event(events), list[Relation]()
    group_of = {event.id: event.same_as or event.id for event in events}
    for chain in guessed_chains(network.document.coreference, network.corrections):
        chain = sorted((one for one in chain if one.event in group_of), key=lambda one: -one.confidence)
        if chain and not disagreeing(groups[group_of[chain[0].event]]):
            for one in chain[1:]:
                source, target = sorted((chain[0].event, one.event), key=network.index.__getitem__)
                ties.append(Relation(source, target, "simultaneous", one.confidence, 0.0, 0))
    return [*ties, *(r for r in relations if r.basis != "model" or group_of[r.source] != group_of[r.target])]


def span_of(event: Mention) -> tuple[int, int]:
    """Its bounds in microseconds. It starts at the first or later, and before the second."""
    first = np.datetime64(event.earliest).astype("M8[us]").astype(int) if event.earliest else -_EVER
    end = following(event.latest).astype("M8[us]").astype(int) if event.latest else _EVER
    return int(first), int(end)

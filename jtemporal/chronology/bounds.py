"""The bounds on each event's start that the text's dates and the user's corrections establish."""

from typing import NamedTuple

from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.data.documents import DOCUMENT_DATE, DateBasis
from jtemporal.times.values import Instant, iso_bounds


class Bounds(NamedTuple):
    """The event starts at ``first`` or later, and before ``end``."""

    first: Instant | None
    end: Instant | None
    basis: DateBasis | None
    until: str | None


def established_bounds(network: ConstraintNetwork) -> list[Bounds]:
    facts, instants, calendar = network.facts, network.instants, 2 * len(network.index)
    bases: dict[str, DateBasis] = {}
    ends = {}
    for link in network.sure_links:
        if link in network.told or link.target != DOCUMENT_DATE:
            bases[link.source] = "known" if link in network.told else "text"
        if (link.label, link.point) == ("is_included", "end") and (period := network.period(link)):
            ends[link.source] = iso_bounds(None, period.end)[1]
    found = []
    for name, index in network.index.items():
        earlier, later = (reach[2 * index].weak >> calendar for reach in (facts.past, facts.future))
        first = instants[earlier.bit_length() - 1] if earlier else None
        end = instants[(later & -later).bit_length() - 1] if later else None
        found.append(
            Bounds(first, end, bases.get(name, "derived") if earlier or later else None, ends.get(name))
        )
    return found

"""jtemporal puts events in time order. The names below load on first use, so importing it is instant."""

from typing import TYPE_CHECKING

from jtemporal.errors import InputError
from jtemporal.lazy import on_first_use

if TYPE_CHECKING:
    from jtemporal.api.ordering import before, complete, infill, order, place
    from jtemporal.api.timeline_class import Timeline
    from jtemporal.api.timelines import timeline
    from jtemporal.eot import Ordering

__all__ = ["InputError", "Ordering", "Timeline", "before", "complete", "infill", "order", "place", "timeline"]


__getattr__ = on_first_use(
    __name__,
    Ordering="eot",
    Timeline="api.timeline_class",
    timeline="api.timelines",
    **dict.fromkeys(["before", "complete", "infill", "order", "place"], "api.ordering"),
)

"""The calls that join the parts, re-exported by the package."""

from jtemporal.api.ordering import before, complete, infill, order, place
from jtemporal.api.timeline_class import Timeline
from jtemporal.api.timelines import timeline
from jtemporal.eot import Ordering

__all__ = ["Ordering", "Timeline", "before", "complete", "infill", "order", "place", "timeline"]

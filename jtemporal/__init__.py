"""jtemporal puts events in time order. The names below load on first use, so importing it is instant."""

from typing import TYPE_CHECKING, Any

from jtemporal.errors import InputError

if TYPE_CHECKING:
    from jtemporal.api import Ordering, Timeline, before, complete, infill, order, place, timeline

__all__ = ["InputError", "Ordering", "Timeline", "before", "complete", "infill", "order", "place", "timeline"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        from jtemporal import api

        return getattr(api, name)
    raise AttributeError(f"module 'jtemporal' has no attribute {name!r}")

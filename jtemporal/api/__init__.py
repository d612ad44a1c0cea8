"""The calls that join the parts, re-exported by the package."""

from jtemporal.api.ordering import order
from jtemporal.eot import Ordering

__all__ = ["Ordering", "order"]

"""Reasoning about temporal relations, through the order of start and end points."""

from typing import TYPE_CHECKING

from jtemporal.algebra.relations import LABELS, compose, inverse, relation
from jtemporal.lazy import on_first_use

if TYPE_CHECKING:
    from jtemporal.algebra.ilp import decode_ilp
    from jtemporal.algebra.networks import closure, contradictions, intervals

__getattr__ = on_first_use(
    __name__, decode_ilp="ilp", closure="networks", contradictions="networks", intervals="networks"
)

__all__ = ["LABELS", "closure", "compose", "contradictions", "decode_ilp", "intervals", "inverse", "relation"]

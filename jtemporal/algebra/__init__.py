"""Reasoning about temporal relations, through the order of start and end points."""

from jtemporal.algebra.ilp import decode_ilp
from jtemporal.algebra.networks import closure, contradictions, intervals
from jtemporal.algebra.relations import LABELS, compose, inverse, relation

__all__ = ["LABELS", "closure", "compose", "contradictions", "decode_ilp", "intervals", "inverse", "relation"]

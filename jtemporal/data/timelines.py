"""A document's predicted relations, and their JSON."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from jtemporal.algebra.relations import Label
from jtemporal.data.documents import Mention


@dataclass(frozen=True)
class Relation:
    """How the event ``source`` stands to ``target``.

    Attributes:
        confidence: the label's probability.
        uncertainty: the entropy of the labels that the dropout samples chose (Eq. 4), in nats.
        step: the round that inserted it, from 0.
    """

    source: str
    target: str
    label: Label
    confidence: float
    uncertainty: float
    step: int


@dataclass(frozen=True)
class Timeline:
    """A temporal graph. ``relations`` are in the order in which they were inserted."""

    id: str
    text: str = dataclasses.field(repr=False)
    date: str | None
    events: tuple[Mention, ...]
    relations: tuple[Relation, ...] = dataclasses.field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What ``jtemporal timeline --json`` prints."""
        lists = {name: [dict(vars(item)) for item in getattr(self, name)] for name in ("events", "relations")}
        return vars(self) | lists

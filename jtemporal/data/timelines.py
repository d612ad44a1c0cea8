"""A document's predicted relations and dates, and their JSON."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from jtemporal.algebra.relations import Label
from jtemporal.data.documents import DOCUMENT_DATE, Coreference, Document, Mention, Source, Time

Basis = Literal["known", "dates", "model"]
Point = Literal["whole", "start", "end"]
VERSION = 2  # of a timeline's JSON. The first release wrote none, which counts as 0


@dataclass(frozen=True)
class Relation:
    """How the event ``source`` stands to ``target``.

    Attributes:
        confidence: the label's probability.
        uncertainty: the entropy of the labels that the dropout samples chose (Eq. 4), in nats.
        step: the round that inserted it, from 0.
        basis: whether it follows from the user's links, or from those and the dates, or is the model's guess.
        starts_first: for a guess, the probability that ``source`` starts before ``target``, if one of them
            starts first. It is None in the timelines of earlier releases.
    """

    source: str
    target: str
    label: Label
    confidence: float
    uncertainty: float
    step: int
    basis: Basis = "model"
    starts_first: float | None = None


@dataclass(frozen=True)
class TimeLink:
    """How the event ``source`` stands to the time ``target``.

    Attributes:
        point: the part of the event that is meant. "Since May" includes only the start. Said of the start
            alone, ``after`` means no earlier than the time; said of the end, ``before`` means no later.
    """

    source: str
    target: str
    label: Label
    confidence: float = 1.0
    point: Point = "whole"


@dataclass(frozen=True)
class Correction:
    """What the user says of the event ``source``.

    With one of the six labels, ``target`` is the id of an event or a time. With ``date`` it is a date, such
    as "2019-05" or "by 1945". With ``join`` it is another mention of the same event. ``remove`` has none, and
    nor has ``split``, which parts a mention from those that the model took for the same event.
    """

    source: str
    target: str | None
    label: Label | Literal["date", "remove", "join", "split"]


@dataclass(frozen=True)
class SetAside:
    """What corrections and surer dates have displaced. It comes back if a correction is withdrawn.

    Attributes:
        conflicts: those of the timeline's that say why.
    """

    events: tuple[Mention, ...] = ()
    relations: tuple[Relation, ...] = ()
    links: tuple[TimeLink, ...] = ()
    conflicts: tuple[str, ...] = ()


class Dates(NamedTuple):
    """What a text says of when its events happen."""

    times: tuple[Time, ...] = ()
    time_links: tuple[TimeLink, ...] = ()
    date_links: tuple[TimeLink, ...] = ()  # to the document's date
    conflicts: tuple[str, ...] = ()


def marked_dates(document: Document) -> Dates:
    """The times of a document, and the links to them, as its file gives them."""
    links = [TimeLink(link.source, link.target, link.label) for link in document.time_links]
    to_times = tuple(link for link in links if link.target != DOCUMENT_DATE)
    return Dates(document.times, to_times, tuple(link for link in links if link.target == DOCUMENT_DATE))


@dataclass(frozen=True)
class Timeline:
    """A temporal graph. ``relations`` are in the order in which they were inserted.

    Attributes:
        time_links: from events to ``times``.
        date_links: from events to the date of their own document, whose id is t0.
        conflicts: a sentence for each date that cannot be right, and what was done about it.
        instances: the event that each instance id of a TimeML input stands for.
        corrections: just those that the user made, and nothing that follows from them.
        documents: where each source stands in ``text``.
        coreference: the mentions that the model takes for one event, before any correction.
    """

    id: str
    text: str = dataclasses.field(repr=False)
    date: str | None
    events: tuple[Mention, ...]
    relations: tuple[Relation, ...] = dataclasses.field(repr=False)
    times: tuple[Time, ...] = dataclasses.field(default=(), repr=False)
    time_links: tuple[TimeLink, ...] = dataclasses.field(default=(), repr=False)
    date_links: tuple[TimeLink, ...] = dataclasses.field(default=(), repr=False)
    conflicts: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    instances: dict[str, str] = dataclasses.field(default_factory=dict, compare=False, repr=False)
    corrections: tuple[Correction, ...] = dataclasses.field(default=(), repr=False)
    set_aside: SetAside = dataclasses.field(default=SetAside(), repr=False)
    documents: tuple[Source, ...] = dataclasses.field(default=(), compare=False, repr=False)
    coreference: tuple[Coreference, ...] = dataclasses.field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What ``jtemporal timeline --json`` prints."""
        return {"id": self.id, "version": VERSION} | _plain(self)


def _plain(value: Any) -> Any:
    """As JSON gives it back. ``dataclasses.asdict`` keeps tuples, and is slow on a million relations."""
    if isinstance(value, Relation):
        return {name: item for name, item in vars(value).items() if item is not None}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return dict(value) if isinstance(value, dict) else value

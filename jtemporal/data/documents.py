"""Documents with marked events and times, and the links between those."""

import bisect
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from jtemporal.algebra.relations import LABELS, Label, inverse
from jtemporal.errors import require
from jtemporal.times.entries import Section
from jtemporal.times.reading import TimeType as TimeType
from jtemporal.times.values import Span as Span
from jtemporal.times.values import Time as Time

MOST_CHARACTERS = 5_000_000  # in a text that a model is given
DOCUMENT_DATE = "t0"  # the id by which a link names the date on which the text was written
Status = Literal["stated", "negated", "possible", "alleged"]
DateBasis = Literal["text", "derived", "known"]


@dataclass(frozen=True)
class Estimate:
    """Guessed bounds on an event's start. ``confidence`` is that of the weaker one's chain."""

    earliest: str | None
    latest: str | None
    confidence: float


@dataclass(frozen=True)
class Mention:
    """An event in a document. ``start`` and ``end`` index the document's text.

    A timeline fills in the other attributes. They play no part in comparing two events.

    Attributes:
        event_class: TimeML's, such as OCCURRENCE or REPORTING.
        earliest: an ISO 8601 bound on the event's start, as is ``latest``; None if there is none. They rest
            only on the text's dates and the user's corrections.
        rank: its place in the chronology, from 1.
        clause: the words that tell it.
        follows: the ids of the events that surely come directly before it.
        status: whether the text states it, denies it, gives it as merely possible, or as someone's claim.
        date_basis: whether the bounds are from a time of its own, from other dates, or from the user.
        until: the last day or minute on which it may end, if the text says when it ends.
        estimate: narrower bounds that rest on the model's guesses, if those are sure enough.
        sure_order: whether it surely starts no earlier than the event of the rank before.
        main: whether a summary would list it. Of an event's mentions, only the one that stands for it is.
        actors: who took part, as its own sentence says.
        same_as: the id of the mention that stands for it, if that is another.
    """

    id: str
    text: str
    start: int
    end: int
    event_class: str | None = field(default=None, compare=False, repr=False)
    earliest: str | None = field(default=None, compare=False, repr=False)
    latest: str | None = field(default=None, compare=False, repr=False)
    rank: int | None = field(default=None, compare=False, repr=False)
    clause: str | None = field(default=None, compare=False, repr=False)
    status: Status | None = field(default=None, compare=False, repr=False)
    follows: tuple[str, ...] = field(default=(), compare=False, repr=False)
    date_basis: DateBasis | None = field(default=None, compare=False, repr=False)
    until: str | None = field(default=None, compare=False, repr=False)
    estimate: Estimate | None = field(default=None, compare=False, repr=False)
    sure_order: bool | None = field(default=None, compare=False, repr=False)
    main: bool | None = field(default=None, compare=False, repr=False)
    actors: tuple[str, ...] = field(default=(), compare=False, repr=False)
    same_as: str | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Coreference:
    """The mention ``event`` tells of the same event as the others of its ``chain``."""

    event: str
    chain: str
    confidence: float = 1.0


@dataclass(frozen=True)
class Source:
    """One of the documents that a text was joined from. ``start`` and ``end`` index that text."""

    id: str
    start: int
    end: int
    date: str | None


@dataclass(frozen=True)
class Link:
    """How the event ``source`` stands to ``target``. With ``starts_only``, how their start points do."""

    source: str
    target: str
    label: Label
    starts_only: bool = False


class TLink(NamedTuple):
    """A TimeML link as it was written, between events or times. ``relation`` is its relType."""

    source: str
    target: str
    relation: str


class Skipped(NamedTuple):
    """A row or TLINK that gave no link."""

    place: str
    reason: str


@dataclass(frozen=True)
class Document:
    """A text, and its events in text order.

    Attributes:
        date: when it was written, if that is known.
        instances: the event that each of TimeML's instance ids stands for.
        origin: where it was read, for messages.
        sentences: the offsets at which they begin, if those are known.
        times: its time expressions, in text order.
        time_links: how events stand to those times, or to ``DOCUMENT_DATE``.
        tlinks: all links of a TimeML file, for the scores that tell apart more than our six labels.
        sections: the parts that were written on another date, such as quoted mails, in text order.
        coreference: the chains of its mentions, which may run on in other documents.
        sources: those that it was joined from, if there are several. Each then has its own date.
    """

    id: str
    text: str
    events: tuple[Mention, ...]
    links: tuple[Link, ...] = ()
    date: str | None = None
    skipped: tuple[Skipped, ...] = field(default=(), compare=False)
    instances: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    origin: str = field(default="", compare=False)
    sentences: tuple[int, ...] | None = field(default=None, compare=False, repr=False)
    times: tuple[Time, ...] = field(default=(), compare=False, repr=False)
    time_links: tuple[Link, ...] = field(default=(), compare=False, repr=False)
    tlinks: tuple[TLink, ...] = field(default=(), compare=False, repr=False)
    sections: tuple[Section, ...] = field(default=(), compare=False, repr=False)
    coreference: tuple[Coreference, ...] = field(default=(), compare=False, repr=False)
    sources: tuple[Source, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        ids, previous = set(), 0
        for event in self.events:
            place = f"{self.place}: event {event.id}"
            require(event.id not in ids, f"{place} is marked twice")
            within = 0 <= event.start <= event.end <= len(self.text)
            require(
                within and self.text[event.start : event.end] == event.text, f"{place} is not at its offsets"
            )
            require(event.start >= previous, f"{place} is out of text order")
            ids.add(event.id)
            previous = event.start
        for link in self.links:
            place = f"{self.place}: the link from {link.source} to {link.target}"
            require(len({link.source, link.target} & ids) == 2, f"{place} does not join two of its events")
            require(link.label in LABELS, f"{place} has the unknown label {link.label!r}")
        for time in self.times:
            is_there = time.start >= 0 and self.text[time.start : time.end] == time.text
            require(is_there, f"{self.place}: time {time.id} is not at its offsets")

    @property
    def place(self) -> str:
        return self.origin or f"document {self.id}"


def sources_of(document: Document) -> tuple[Source, ...]:
    return document.sources or (Source(document.id, 0, len(document.text), document.date),)


def source_of(document: Document, event: Mention) -> Source:
    return source_at(sources_of(document), event)


def source_at(sources: Sequence[Source], event: Mention) -> Source:
    return sources[bisect.bisect_right(sources, event.start, key=lambda source: source.start) - 1]


def require_model_sized(document: Document) -> None:
    """Call it before any work that grows with the text."""
    size = len(document.text)
    require(
        size <= MOST_CHARACTERS,
        f"{document.place}: has {size} characters; the most is {MOST_CHARACTERS}. Split it",
    )


def links_by_pair(document: Document) -> dict[tuple[str, str], list[Link]]:
    """Each linked pair's distinct links, all in the same direction. More than one is a conflict."""
    pairs: dict[tuple[str, str], list[Link]] = {}
    for link in document.links:
        if (link.target, link.source) in pairs:
            link = Link(link.target, link.source, inverse(link.label), link.starts_only)
        if link not in (held := pairs.setdefault((link.source, link.target), [])):
            held.append(link)
    return pairs


def distinct_links(document: Document) -> list[Link]:
    return [link for links in links_by_pair(document).values() for link in links]


def resolve(place: str, source: str, target: str, label: Label, events: dict[str, str]) -> Link | Skipped:
    """``events`` maps each name by which a link may know an event to the event's id."""
    if source not in events or target not in events:
        return Skipped(
            f"{place} ({target if source in events else source})", "names an event that the text lacks"
        )
    if events[source] == events[target]:
        return Skipped(place, "joins an event to itself")
    return Link(events[source], events[target], label)


def time_link(
    source: str, target: str, label: Label, events: Container[str], times: Container[str]
) -> Link | None:
    """The link from the event to the time, whichever is named first. None if they are not one of each."""
    if source in times:
        source, target, label = target, source, inverse(label)
    return Link(source, target, label) if source in events and target in times else None


def unmarked(document: Document) -> Document:
    """The text, its date and its events: all that a model may see when it is scored blind."""
    return replace(document, links=(), times=(), time_links=(), tlinks=(), coreference=())

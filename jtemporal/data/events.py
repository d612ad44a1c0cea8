"""Events and sequences of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from jtemporal.errors import InputError, require
from jtemporal.times.periods import Period


@dataclass(frozen=True)
class Event:
    """``text`` is the predicate with its arguments. ``predicate`` may be unknown."""

    text: str
    predicate: str | None = None


class TableRow(NamedTuple):
    """What stood beside an event in a table."""

    cells: dict[str, str]  # by the name of their column
    period: Period | None  # of its date
    position: int | None


@dataclass(frozen=True)
class EventSequence:
    """``origin`` says where it was read, for messages. Training takes any ``shuffles`` in turn.

    If it comes from a table that has an event in each row, ``rows`` holds the rest of each event's row.
    """

    id: str
    events: tuple[Event, ...]
    origin: str = field(default="", compare=False)
    shuffles: tuple[tuple[int, ...], ...] = ()
    rows: tuple[TableRow, ...] = field(default=(), compare=False, repr=False)

    @property
    def place(self) -> str:
        return self.origin or f"sequence {self.id}"


def in_stated_order(sequence: EventSequence) -> EventSequence:
    """Sorted by its table's dates, and then by its positions, as far as every row has those."""
    keys: list[tuple[Any, ...]] = [(row.period and row.period.start, row.position) for row in sequence.rows]
    complete = [column for column in zip(*keys, strict=True) if None not in column]
    if not complete:
        return sequence
    order = sorted(range(len(keys)), key=lambda index: [column[index] for column in complete])
    events, rows = tuple(sequence.events[i] for i in order), tuple(sequence.rows[i] for i in order)
    return replace(sequence, events=events, rows=rows)


def as_events(values: object, place: str) -> tuple[Event, ...]:
    """Takes a list of texts, of ``{"text", "predicate"}`` objects, or of events."""
    if not isinstance(values, Iterable) or isinstance(values, str | bytes | Mapping):
        raise InputError(f"{place}: events must be a list, not {type(values).__name__}")
    events = tuple(_as_event(value, f"{place}: event {number}") for number, value in enumerate(values, 1))
    require(events, f"{place}: there are no events")
    return events


def _as_event(value: object, place: str) -> Event:
    text: object = value
    predicate: object = None
    if isinstance(value, Event):
        text, predicate = value.text, value.predicate
    elif isinstance(value, Mapping):
        text, predicate = value.get("text"), value.get("predicate")
    if not isinstance(text, str):
        raise InputError(f'{place} must be a string, or an object with a "text" string')
    if not isinstance(predicate, str | None):
        raise InputError(f'{place} has a "predicate" that is not a string')
    require(text.strip(), f"{place} is empty")
    try:
        f"{text}{predicate}".encode()
    except UnicodeEncodeError:
        raise InputError(f"{place} holds half of a UTF-16 surrogate pair") from None
    return Event(text, (predicate or "").strip() or None)

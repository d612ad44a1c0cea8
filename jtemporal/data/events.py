"""Events and sequences of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from jtemporal.errors import InputError, require


@dataclass(frozen=True)
class Event:
    """``text`` is the predicate with its arguments. ``predicate`` may be unknown."""

    text: str
    predicate: str | None = None


@dataclass(frozen=True)
class EventSequence:
    """``origin`` says where it was read, for messages. Training takes any ``shuffles`` in turn."""

    id: str
    events: tuple[Event, ...]
    origin: str = field(default="", compare=False)
    shuffles: tuple[tuple[int, ...], ...] = ()

    @property
    def place(self) -> str:
        return self.origin or f"sequence {self.id}"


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

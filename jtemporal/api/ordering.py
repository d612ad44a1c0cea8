"""The calls that EOT answers: ``order``, ``place``, ``before``, ``infill`` and ``complete``.

An event is a text, or a ``{"text": …, "predicate": …}`` mapping. ``model`` is a folder from
``jtemporal train eot`` or a loaded model, and by default the shipped one. The last folder stays loaded.
All raise ``InputError`` if the events are malformed or too many, or the model cannot be loaded.
"""

import logging
from collections.abc import Iterable, Mapping

from jtemporal import eot, extract
from jtemporal.api.dated_order import order_with_dates
from jtemporal.api.models import Folder, resolve
from jtemporal.data.events import Event, EventSequence, as_events
from jtemporal.eot.tasks.infilling import Search, require_position
from jtemporal.eot.tasks.ordering import Decoder
from jtemporal.errors import InputError, require

logger = logging.getLogger(__name__)

EventLike = str | Mapping[str, str] | Event


def order(
    events: Iterable[EventLike],
    model: eot.Model | Folder = None,
    *,
    decoder: Decoder = "pairs",
    beam_size: int = 4,
    n_best: int = 1,
) -> eot.Ordering:
    """Puts events in time order. The order in which they are given plays no part.

    Events that name a date with its year are sorted by it, and the model places only the others.

    Args:
        decoder: ``"pairs"`` also says how sure it is. For the others, see ``eot.order``.
        beam_size: how many hypotheses the model follows.
        n_best: the most orders to give. The runners-up are the result's ``alternatives``.
    """
    require(min(beam_size, n_best) >= 1, "beam_size and n_best must be 1 or more")

    def by_the_model(parts: list[EventSequence]) -> list[eot.Ordering]:
        return eot.order(resolve(model, eot.load), parts, decoder=decoder, beam_size=beam_size, n_best=n_best)

    return order_with_dates([_sequence(events)], by_the_model, n_best)[0]


def place(
    events: Iterable[EventLike], event: EventLike, model: eot.Model | Folder = None, *, unseen: bool = False
) -> eot.Placement:
    """Ranks the positions of a new ``event`` among ``events``, which are in time order. See ``eot.place``."""
    sequence, new = _sequence(events), as_events([event], "the new event")
    return eot.place(resolve(model, eot.load), [sequence], new, unseen=unseen)[0]


def before(
    first: EventLike,
    second: EventLike,
    model: eot.Model | Folder = None,
    *,
    context: Iterable[EventLike] = (),
) -> float:
    """The probability that ``first`` happens before ``second``, beside any other events of ``context``."""
    others = as_events(context, "the context") if context else ()
    sequence = _sequence([first, second, *others])
    return eot.before(resolve(model, eot.load), [sequence])[0]


def infill(
    events: Iterable[EventLike],
    at: int,
    model: eot.Model | Folder = None,
    *,
    candidates: int = 4,
    search: Search = "beam",
    top_p: float = 0.8,
    seed: int = 0,
) -> eot.Infilling:
    """Writes the event that is missing at index ``at`` of ``events``, which are in time order.

    No candidate repeats an input event or its predicate, which the extractor finds if it is not given.
    """
    sequence, config = (
        _sequence(events),
        eot.InfillConfig(candidates=candidates, search=search, top_p=top_p, seed=seed),
    )
    require_position(sequence, at)
    return eot.infill(resolve(model, eot.load), sequence, at, config, banned=found_predicates([sequence])[0])


def complete(
    events: Iterable[EventLike],
    model: eot.Model | Folder = None,
    *,
    missing: int | None = None,
    decoder: Decoder = "pairs",
) -> eot.Story:
    """Orders events and writes those that are ``missing`` among them. See ``eot.complete``."""
    sequence = _sequence(events)
    loaded = resolve(model, eot.load)
    return eot.complete(
        loaded, sequence, missing=missing, decoder=decoder, banned=found_predicates([sequence])[0]
    )


def found_predicates(sequences: list[EventSequence]) -> list[list[str]]:
    """For each sequence, the predicates of the events that name none."""
    lines = list({event.text: None for s in sequences for event in s.events if event.predicate is None})
    try:
        found = (
            dict(zip(lines, extract.find_predicates(resolve(None, extract.load), lines), strict=True))
            if lines
            else {}
        )
    except InputError as error:
        logger.warning("a new event may reuse an input's verb, since the extractor cannot run: %s", error)
        found = {}
    return [[word for event in s.events if (word := found.get(event.text))] for s in sequences]


def _sequence(events: Iterable[EventLike]) -> EventSequence:
    return EventSequence("1", as_events(events, "the input"), "the input")

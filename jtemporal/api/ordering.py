"""``jtemporal.order``."""

import functools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from jtemporal import eot
from jtemporal.data.events import Event, EventSequence, as_events
from jtemporal.eot.ordering import Decoder
from jtemporal.errors import InputError

ModelSource = str | os.PathLike[str] | eot.Model | None


def order(
    events: Iterable[str | Mapping[str, str] | Event],
    model: ModelSource = None,
    *,
    decoder: Decoder = "events",
    beam_size: int = 4,
) -> eot.Ordering:
    """Puts events in time order.

    Args:
        events: texts, or ``{"text": …, "predicate": …}`` mappings.
        model: a folder from ``jtemporal train eot``, or a loaded model. The last folder stays loaded.
        decoder: ``"events"`` always gives a permutation; ``"free"`` is the paper's beam search over tokens.
        beam_size: of either search.

    Raises:
        InputError: if the events are malformed or too many, or the model cannot be loaded.
    """
    sequence = EventSequence("1", as_events(events, "the input"), "the input")
    return eot.order(resolve_model(model), [sequence], decoder=decoder, beam_size=beam_size)[0]


def resolve_model(model: ModelSource) -> eot.Model:
    if isinstance(model, eot.Model):
        return model
    if model is None:
        raise InputError("no model was given: train one with `jtemporal train eot`, and pass its folder")
    weights = Path(model) / "model.safetensors"
    return _load(Path(model), (weights.resolve(), weights.stat().st_mtime_ns) if weights.exists() else None)


@functools.lru_cache(maxsize=1)
def _load(folder: Path, _version: object) -> eot.Model:
    return eot.load(folder)

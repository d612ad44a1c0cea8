"""Text → events: small heads on a frozen encoder find triggers and their arguments."""

from typing import TYPE_CHECKING

from jtemporal.extract.config import NetworkConfig, TimesConfig, TrainConfig
from jtemporal.extract.events import Argument, ExtractedEvent, Extraction
from jtemporal.extract.extraction import find_events, find_predicates, with_triggers
from jtemporal.extract.model import Model, load, save
from jtemporal.extract.times.finding import find_dates
from jtemporal.extract.times.model import TimeModel, load_times
from jtemporal.lazy import on_first_use

if TYPE_CHECKING:
    from jtemporal.extract.times.training import train_times
    from jtemporal.extract.training import train

__getattr__ = on_first_use(__name__, train_times="times.training", train="training")

__all__ = [
    "Argument",
    "ExtractedEvent",
    "Extraction",
    "Model",
    "NetworkConfig",
    "TimeModel",
    "TimesConfig",
    "TrainConfig",
    "find_dates",
    "find_events",
    "find_predicates",
    "load",
    "load_times",
    "save",
    "train",
    "train_times",
    "with_triggers",
]

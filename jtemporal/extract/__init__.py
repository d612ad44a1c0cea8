"""Text → events: small heads on a frozen encoder find triggers and their arguments."""

from jtemporal.extract.config import NetworkConfig, TimesConfig, TrainConfig
from jtemporal.extract.events import Argument, ExtractedEvent, Extraction
from jtemporal.extract.extraction import find_events, find_predicates, with_triggers
from jtemporal.extract.model import Model, load, save
from jtemporal.extract.times.finding import find_dates
from jtemporal.extract.times.model import TimeModel, load_times
from jtemporal.extract.times.training import train_times
from jtemporal.extract.training import train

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

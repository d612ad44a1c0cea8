"""Events, and the files and corpora that hold them."""

from jtemporal.data.events import Event, EventSequence
from jtemporal.data.formats import read_sequences
from jtemporal.data.sources import load_sequences

__all__ = ["Event", "EventSequence", "load_sequences", "read_sequences"]

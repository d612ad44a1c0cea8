"""Neural building blocks, as Flax Linen modules and pure functions."""

from jtemporal.nn.adapters import add_adapters, add_tokens, merge_adapters
from jtemporal.nn.bart import Bart, BartConfig
from jtemporal.nn.beam_search import beam_search
from jtemporal.nn.pooling import pool_events
from jtemporal.nn.pretrained import Pretrained, load_pretrained

__all__ = [
    "Bart",
    "BartConfig",
    "Pretrained",
    "add_adapters",
    "add_tokens",
    "beam_search",
    "load_pretrained",
    "merge_adapters",
    "pool_events",
]

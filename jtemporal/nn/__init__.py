"""Neural building blocks, as Flax Linen modules and pure functions."""

from jtemporal.nn.adapters import add_adapters, add_tokens, merge_adapters
from jtemporal.nn.bart import Bart, BartConfig
from jtemporal.nn.beam_search import beam_search
from jtemporal.nn.bert import Bert, BertConfig
from jtemporal.nn.bilstm import BiLSTM
from jtemporal.nn.pooling import pool_events
from jtemporal.nn.pretrained import Pretrained, load_pretrained
from jtemporal.nn.rgcn import RGCN

__all__ = [
    "RGCN",
    "Bart",
    "BartConfig",
    "Bert",
    "BertConfig",
    "BiLSTM",
    "Pretrained",
    "add_adapters",
    "add_tokens",
    "beam_search",
    "load_pretrained",
    "merge_adapters",
    "pool_events",
]

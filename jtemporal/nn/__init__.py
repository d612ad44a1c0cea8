"""Neural building blocks, as Flax Linen modules and pure functions."""

from jtemporal.nn.adapters import add_adapters, add_tokens, join_params, merge_adapters, split_params
from jtemporal.nn.bart import Bart, BartConfig
from jtemporal.nn.beam_search import beam_search
from jtemporal.nn.bert import Bert, BertConfig
from jtemporal.nn.bilstm import BiLSTM
from jtemporal.nn.encoder import Encoder, load_encoder
from jtemporal.nn.encoding import Encoding
from jtemporal.nn.pooling import pool_events
from jtemporal.nn.pretrained import Pretrained, load_pretrained
from jtemporal.nn.rgcn import RGCN
from jtemporal.stacking import stack_layers, unstack_layers

__all__ = [
    "RGCN",
    "Bart",
    "BartConfig",
    "Bert",
    "BertConfig",
    "BiLSTM",
    "Encoder",
    "Encoding",
    "Pretrained",
    "add_adapters",
    "add_tokens",
    "beam_search",
    "join_params",
    "load_encoder",
    "load_pretrained",
    "merge_adapters",
    "pool_events",
    "split_params",
    "stack_layers",
    "unstack_layers",
]

"""The time heads, which read a sentence's vectors from the encoder's last shared layer."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.extract.config import NetworkConfig
from jtemporal.extract.network import Standardised, distance_classes
from jtemporal.nn import BiLSTM

OUTSIDE, BEGIN, INSIDE = range(3)
EVENT_CLASSES = ("OCCURRENCE", "REPORTING", "STATE", "I_ACTION", "I_STATE", "ASPECTUAL", "PERCEPTION")
PAST, PRESENT, FUTURE = range(3)  # how an event stands to the document's date


class Logits(NamedTuple):
    tags: Array  # [batch, words, 3]: whether a word begins or continues a time
    classes: Array  # [batch, words, 7]
    tenses: Array  # [batch, words, 3]
    links: Array  # [batch, event's word, time's word, corpora]: whether that time dates that event


class TimeHeads(nn.Module):
    """Corpora differ in how readily they link an event to a time, so each has its own output for that."""

    config: NetworkConfig
    corpora: int

    @nn.compact
    def __call__(self, vectors: Array, mask: Array, *, deterministic: bool = True) -> Logits:
        config = self.config
        drop = nn.Dropout(config.dropout, deterministic=deterministic)
        vectors = nn.Dropout(config.feature_dropout, (1,), deterministic)(Standardised(name="input")(vectors))
        states = nn.Dense(config.width, name="words")(vectors)
        for _ in range(config.layers):
            states = nn.LayerNorm()(states)
            states += 2 * BiLSTM(config.width, config.dropout)(states, mask, deterministic=deterministic)
        states = drop(nn.LayerNorm()(states))
        hidden = nn.gelu(nn.Dense(config.width, name="hidden")(states))
        sizes = np.cumsum([3, len(EVENT_CLASSES), 3])
        tags, classes, tenses = jnp.split(nn.Dense(sizes[-1], name="output")(hidden), sizes[:-1], -1)

        as_event, as_time = jnp.split(nn.Dense(config.width // 2, name="roles")(states), 2, -1)
        places = np.arange(vectors.shape[1])
        distances = distance_classes(config.width // 4, places - places[:, None])
        pairs = nn.relu(as_event[:, :, None] + as_time[:, None] + distances)
        links = nn.Dense(1, name="link")(pairs) + 0.3 * nn.Dense(self.corpora, name="corpus_link")(pairs)
        return Logits(tags, classes, tenses, links)

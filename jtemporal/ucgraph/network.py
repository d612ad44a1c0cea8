"""Event vectors and a partial graph in, a label's logits for every pair out."""

import dataclasses

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax import Array
from jax.nn.initializers import normal

from jtemporal.algebra import LABELS
from jtemporal.nn import RGCN
from jtemporal.nn.bilstm import BiLSTM
from jtemporal.nn.chunks import map_chunks
from jtemporal.ucgraph.config import NetworkConfig
from jtemporal.ucgraph.graphs import INVERSE, NA, OPEN, PADDING, Graph

_SENTENCES_APART = np.array([1, 2, 3, 5, 9, 16])  # where each class of distance begins
_WITHIN_A_SENTENCE = 3  # classes: neighbours, one event between, more
_GAPS = 3  # classes of the event told before: in the same sentence, in the one before, further back
_PAIRS_ON_CPU = 256  # so that it keeps the hidden layer of all dropout samples in its cache
_PAIRS_ELSEWHERE = 1024


class Network(nn.Module):
    """The R-GCN (Eq. 1) and its pair classifier (Eq. 2). ``labels`` are those that it may give."""

    config: NetworkConfig
    labels: tuple[str, ...] = LABELS

    def setup(self) -> None:
        config = self.config
        self.projection = nn.Dense(config.width)
        self.drop_features, self.drop = nn.Dropout(config.feature_dropout), nn.Dropout(config.dropout)
        self.positions = nn.Embed(len(_SENTENCES_APART) + 1, config.width, embedding_init=normal(0.5))
        self.gaps = nn.Embed(_GAPS, config.width, embedding_init=normal(0.5))
        self.reader = BiLSTM(2 * -(-config.width // 2), config.dropout)
        relations = OPEN + config.open_edges
        self.rgcn = RGCN(
            config.width, relations, config.layers, config.dropout, config.normalisation, config.residual
        )
        self.head = SymmetricHead(config.width // 2) if config.head == "symmetric" else LinearHead()

    def __call__(
        self, features: Array, graph: Graph, pairs: Array | None = None, *, deterministic: bool = True
    ) -> Array:
        """``[events, any]`` → ``[pairs, 7]``: the logits of the six labels, then the log-odds of NA.

        ``pairs`` indexes those of the graph to classify, by default all. Padding's logits mean nothing.
        """
        nodes = self.embed(features, graph, deterministic=deterministic)
        return self.classify(nodes, graph, pairs, deterministic=deterministic)

    def embed(self, features: Array, graph: Graph, *, deterministic: bool = True) -> Array:
        """The initial node states h⁽⁰⁾, which no edge changes."""
        nodes = self.projection(self.drop_features(features, deterministic))
        if self.config.head == "symmetric":
            nodes += self.positions((graph.sentences[:, None] >= _SENTENCES_APART).sum(-1))
        if self.config.recurrent:
            count = jnp.where(graph.edges == PADDING, 0, graph.targets).max(initial=0) + 1
            told = nodes + self.gaps(jnp.diff(graph.sentences, prepend=0).clip(0, _GAPS - 1))
            read = self.reader(told, jnp.arange(len(nodes)) < count, deterministic=deterministic)
            nodes += read[:, : self.config.width]
        return nodes

    def classify(
        self, nodes: Array, graph: Graph, pairs: Array | None = None, *, deterministic: bool = True
    ) -> Array:
        """Passes messages along ``graph``'s edges, and gives each pair's logits."""
        chex.assert_shape(nodes, (len(graph.sentences), self.config.width))
        known = np.array([*(label in self.labels for label in LABELS), True, True, True])
        # A label that was never trained, such as a forced ``vague``, has no weights to pass messages with.
        edges = jnp.where(jnp.asarray(known)[graph.edges], graph.edges, NA)
        states = nodes
        if self.config.layers:
            both_ways = jraph.GraphsTuple(
                nodes=nodes,
                edges=jnp.concatenate([edges, jnp.asarray(INVERSE)[edges]]),
                senders=jnp.concatenate([graph.targets, graph.sources]),
                receivers=jnp.concatenate([graph.sources, graph.targets]),
                globals=None,
                n_node=jnp.array([len(nodes)]),
                n_edge=jnp.array([2 * len(edges)]),
            )
            sampling = pairs is None and not deterministic
            passed = self.rgcn(both_ways, deterministic=deterministic, block=graph.reach, in_chunks=sampling)
            states = jnp.asarray(passed.nodes)
        if pairs is not None:
            graph = dataclasses.replace(
                graph, sources=graph.sources[pairs], targets=graph.targets[pairs], edges=graph.edges[pairs]
            )
        logits = self.head(self.drop(states, deterministic), graph)
        return jnp.where(known[:OPEN], logits, -1e9)


class LinearHead(nn.Module):
    """Eq. 2 before its softmax: W_out [Hᵢ; Hⱼ] + b_out. Each half of W_out is applied once for each event."""

    @nn.compact
    def __call__(self, states: Array, graph: Graph) -> Array:
        as_source, as_target = jnp.split(nn.Dense(2 * OPEN, name="output")(states), 2, axis=-1)
        return as_source[graph.sources] + as_target[graph.targets]


class SymmetricHead(nn.Module):
    """Our default in place of Eq. 2: a hidden layer that reads each pair both ways, with its distance."""

    hidden: int

    @nn.compact
    def __call__(self, states: Array, graph: Graph) -> Array:
        as_source, as_target = jnp.split(nn.Dense(2 * self.hidden, name="roles")(states), 2, axis=-1)
        classes = _WITHIN_A_SENTENCE + len(_SENTENCES_APART)
        forward, backward = self.param("distances", normal(0.1), (2, classes, self.hidden))
        output = self.param("output", nn.initializers.lecun_normal(), (self.hidden, OPEN))
        bias = self.param("bias", nn.initializers.zeros, (classes, OPEN))
        # An eighth column fills a CPU's vector register, which makes the products a third faster.
        output_there, output_back = (
            jnp.pad(x, [(0, 0), (0, 1)]) for x in (output, output[:, INVERSE[:OPEN]])
        )

        def score(pair: tuple[Array, Array, Array]) -> Array:
            i, j, distance = pair
            there = nn.relu(as_source[i] + as_target[j] + forward[distance]) @ output_there
            back = nn.relu(as_source[j] + as_target[i] + backward[distance]) @ output_back
            return (there + back)[:OPEN] + bias[distance]

        pairs = jnp.asarray(graph.sources), jnp.asarray(graph.targets), _distances(graph)
        real = jnp.asarray(graph.edges) != PADDING
        return map_chunks(jax.vmap(score), pairs, real, on_cpu=_PAIRS_ON_CPU, elsewhere=_PAIRS_ELSEWHERE)


def _distances(graph: Graph) -> Array:
    sentences = jnp.asarray(graph.sentences)
    apart = sentences[graph.targets] - sentences[graph.sources]
    between = jnp.clip(graph.targets - graph.sources - 1, 0, _WITHIN_A_SENTENCE - 1)
    return jnp.where(
        apart == 0, between, _WITHIN_A_SENTENCE - 1 + (apart[:, None] >= _SENTENCES_APART).sum(-1)
    )

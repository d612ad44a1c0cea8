"""The relational graph convolution (Schlichtkrull et al. 2018), on edge lists or on dense blocks."""

from collections.abc import Callable
from typing import Literal, get_args

import flax.linen as nn
import jax.numpy as jnp
import jraph
from jax import Array

Normalisation = Literal["relation", "degree"]
Convolution = Callable[[Array, Array], Array]  # of nodes [n, in] and weights [relations, in, out]


class RGCN(nn.Module):
    """Layers of hᵢ ← ReLU(W₀ hᵢ + b + Σᵣ Σⱼ Wᵣ hⱼ / cᵢᵣ), over the nodes j that send i an edge of relation r.

    Attributes:
        normalisation: cᵢᵣ counts the edges that i receives of that ``"relation"``, or all (``"degree"``).
        residual: whether each layer is added to its input.
    """

    features: int
    relations: int
    layers: int = 3
    dropout: float = 0.0
    normalisation: Normalisation = "relation"
    residual: bool = False

    @nn.compact
    def __call__(
        self, graph: jraph.GraphsTuple, *, deterministic: bool = True, block: int | None = None
    ) -> jraph.GraphsTuple:
        """Updates ``graph.nodes`` (``[nodes, width]``). It may be batched and padded, as jraph does it.

        ``graph.edges`` holds each edge's relation; one outside ``range(relations)`` is no edge.

        With ``block``, messages are matrix products, which is much faster on a graph that is nearly complete
        and gives the same result. No edge may then join nodes more than ``block`` places apart; the nodes
        turn NaN if one does.
        """
        if self.normalisation not in get_args(Normalisation):
            raise ValueError(f"normalisation must be one of {get_args(Normalisation)}")
        h, kinds = jnp.asarray(graph.nodes), jnp.asarray(graph.edges).reshape(-1).astype(jnp.int32)
        senders, receivers = jnp.asarray(graph.senders), jnp.asarray(graph.receivers)
        present = (kinds >= 0) & (kinds < self.relations)
        edges = senders, receivers, jnp.where(present, kinds, 0), present.astype(h.dtype)
        convolve = self._by_edge(len(h), *edges) if block is None else self._by_block(len(h), block, *edges)
        for layer in range(self.layers):
            x = nn.Dropout(self.dropout)(h, deterministic)
            shape = (self.relations, x.shape[-1], self.features)
            weights = self.param(f"relations_{layer}", nn.initializers.lecun_normal(), shape)
            x = nn.relu(nn.Dense(self.features, name=f"self_{layer}")(x) + convolve(x, weights))
            h = h + x if self.residual and h.shape == x.shape else x
        return graph._replace(nodes=h)

    def _divisors(self, counts: Array) -> Array:
        """Of ``[nodes, relations]`` counts."""
        if self.normalisation == "degree":
            counts = jnp.broadcast_to(counts.sum(-1, keepdims=True), counts.shape)
        return jnp.maximum(counts, 1)

    def _by_edge(self, n: int, senders: Array, receivers: Array, kinds: Array, present: Array) -> Convolution:
        counts = jraph.segment_sum(present, receivers * self.relations + kinds, n * self.relations)
        shares = present / self._divisors(jnp.reshape(counts, (n, -1)))[receivers, kinds]

        def convolve(x: Array, weights: Array) -> Array:
            messages = jnp.einsum("nd,rde->nre", x, weights)[senders, kinds] * shares[:, None]
            return jnp.asarray(jraph.segment_sum(messages, receivers, n))

        return convolve

    def _by_block(
        self, n: int, block: int, senders: Array, receivers: Array, kinds: Array, present: Array
    ) -> Convolution:
        # A block of receivers hears from itself and the two beside it. A small graph is a single block.
        size, margin = (n, 0) if n <= 3 * block else (block, block)
        blocks, span = -(-n // size), size + 2 * margin
        columns = senders - (receivers // size * size - margin)
        present = jnp.where((present > 0) & ((columns < 0) | (columns >= span)), jnp.nan, present)
        adjacency = jnp.zeros((blocks * size, self.relations, span), present.dtype)
        adjacency = adjacency.at[receivers, kinds, columns.clip(0, span - 1)].add(present)
        adjacency = (adjacency / self._divisors(adjacency.sum(-1))[..., None]).reshape(blocks, -1, span)

        def convolve(x: Array, weights: Array) -> Array:
            x = jnp.pad(x, [(margin, blocks * size - n + margin), (0, 0)]).reshape(-1, size, x.shape[-1])
            heard = jnp.concatenate([x[shift : shift + blocks] for shift in range(span // size)], axis=1)
            means = (adjacency @ heard).reshape(blocks * size, -1)
            return means[:n] @ weights.reshape(-1, weights.shape[-1])

        return convolve

"""A pair classifier that sees two-step paths, and a loop that can train it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from experiments.baselines.fitting import descend
from jtemporal import nn, ucgraph
from jtemporal.algebra import LABELS
from jtemporal.algebra.relations import compose
from jtemporal.data import Document
from jtemporal.ucgraph.graphs import INVERSE, OPEN, VAGUE
from jtemporal.ucgraph.training import optimiser

# [first, second, implied]: whether two edges in a row leave only that label for their ends.
_IMPLIED = np.array(
    [
        [[compose(r, s) == {label} for label in LABELS[:VAGUE]] for s in LABELS[:VAGUE]]
        for r in LABELS[:VAGUE]
    ],
    np.float32,
)


class PathNetwork(ucgraph.Network):
    """A pair's logits also see how many two-step paths between its events imply each label."""

    def setup(self) -> None:
        super().setup()
        self.paths = linen.Dense(OPEN, use_bias=False, kernel_init=linen.initializers.zeros)

    def classify(
        self, nodes: Array, graph: ucgraph.Graph, pairs: Array | None = None, *, deterministic: bool = True
    ) -> Array:
        counts = path_counts(graph)[slice(None) if pairs is None else pairs]
        return super().classify(nodes, graph, pairs, deterministic=deterministic) + self.paths(
            jnp.log1p(counts)
        )


def path_counts(graph: ucgraph.Graph) -> Array:
    """``[pairs, 5]``."""
    size, edges = len(graph.sentences), jnp.asarray(graph.edges)
    adjacency = jnp.zeros((size, size, VAGUE))
    adjacency = adjacency.at[graph.sources, graph.targets].add(jax.nn.one_hot(edges, VAGUE))
    adjacency = adjacency.at[graph.targets, graph.sources].add(
        jax.nn.one_hot(jnp.asarray(INVERSE)[edges], VAGUE)
    )
    onward = jnp.einsum("kjs,rsl->krjl", adjacency, _IMPLIED)
    return jnp.einsum("ikr,krjl->ijl", adjacency, onward)[graph.sources, graph.targets]


class Variant(NamedTuple):
    config: ucgraph.TrainConfig
    paths: bool = False


def train(documents: Sequence[Document], encoder: nn.Encoder, variant: Variant) -> ucgraph.Model:
    config = variant.config
    batches = ucgraph.Batches(documents, encoder, config)
    model = ucgraph.prepare(batches, config)
    weights = model.params["network"]
    if variant.paths:
        model = dataclasses.replace(model, network=PathNetwork(config.network, model.network.labels))
        weights = weights | {"paths": {"kernel": jnp.zeros((VAGUE, OPEN))}}

    def example_at(step: int) -> ucgraph.Example:
        example = jax.tree.map(lambda x: x[0], batches.for_training(step))
        return example._replace(inputs=ucgraph.standardised(model.params, example.inputs))

    examples, module = map(example_at, range(config.steps)), (model.network, config.mask)
    weights = descend(_loss, module, optimiser(config), weights, examples, seed=config.seed + 1)
    return dataclasses.replace(model, params=model.params | {"network": weights})


def _loss(module: Any, weights: Any, _frozen: None, example: ucgraph.Example, key: Array) -> Array:
    (network, mask), (loss_key, *_) = module, jax.random.split(key, 3)
    return ucgraph.loss(
        weights, network, example.inputs, example.gold, example.acceptable, loss_key, config=mask
    )[0]

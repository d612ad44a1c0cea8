"""Training UCGraph on documents with links."""

import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict
from jax import Array

from jtemporal.algebra import LABELS, inverse
from jtemporal.data import Document
from jtemporal.errors import require
from jtemporal.nn import hub
from jtemporal.nn.layers import Params
from jtemporal.nn.passages import Passages
from jtemporal.train import batches, folder, logs, loop
from jtemporal.train.features import standardiser
from jtemporal.train.optimiser import adamw
from jtemporal.train.step import Metrics, State, initial_state, train_step
from jtemporal.ucgraph import storage
from jtemporal.ucgraph.config import MaskConfig, TrainConfig
from jtemporal.ucgraph.encoders import Encoder, Reader, load_encoder
from jtemporal.ucgraph.graphs import Graph, empty_graph, gold_labels
from jtemporal.ucgraph.network import Network
from jtemporal.ucgraph.objective import loss
from jtemporal.ucgraph.storage import Model

logger = logging.getLogger(__name__)

_DEFAULTS = TrainConfig()
_initial_params = jax.jit(storage.initial_params, static_argnums=(0, 1))


class Example(NamedTuple):
    text: Any  # a frozen encoder's features, or the passages for one that learns
    gold: Graph
    right: Any


@dataclass(frozen=True)
class Objective:
    """The mean loss of a batch of examples. Runs with equal settings share its compilations."""

    reader: Reader | None
    network: Network
    mask: MaskConfig

    def __call__(
        self, trainable: Params, frozen: Params, batch: Example, key: Array
    ) -> tuple[Array, Metrics]:
        def one(example: Example, key: Array) -> tuple[Array, Metrics]:
            features, (text_key, graph_key) = example.text, jax.random.split(key)
            if self.reader is not None:
                variables, rngs = {"params": trainable["encoder"]}, {"dropout": text_key}
                features = self.reader.apply(variables, example.text, deterministic=False, rngs=rngs)
            features = storage.standardised(frozen, features)
            return loss(trainable["network"], self.network, features, *example[1:], graph_key, self.mask)

        return jax.tree.map(jnp.mean, jax.vmap(one)(batch, jax.random.split(key, len(batch.right))))


def train(
    documents: Sequence[Document], out: str | os.PathLike[str], config: TrainConfig = _DEFAULTS
) -> Model:
    """Trains on the links of ``documents``, and writes the model to the folder ``out``.

    Called again with the same data and settings, it resumes. ``steps``, ``checkpoint_every`` and
    ``completion`` (but for its window) may change.
    """
    out, config = Path(out), _with_absolute_paths(config)
    encoder = load_encoder(config.encoder, config.seed)
    with folder.claimed(out, _settings(documents, config) | {"encoder_fingerprint": encoder.fingerprint}):
        model, batch_at = prepare(documents, encoder, config)
        update, state = updater(model, config)
        state = loop.run(update, state, batch_at, out, config.steps, config.checkpoint_every)
        model = trained(model, state)
        storage.save(out, model)
    return model


def _with_absolute_paths(config: TrainConfig) -> TrainConfig:
    """So that the model loads from any working directory."""
    base, glove = hub.absolute(config.encoder.base), config.encoder.glove
    encoder = dataclasses.replace(config.encoder, base=base, glove=glove and str(Path(glove).resolve()))
    return dataclasses.replace(config, encoder=encoder)


def _with_links(
    documents: Sequence[Document], window: int | None
) -> tuple[list[Document], list[tuple[Graph, np.ndarray]]]:
    """The documents that have something to teach, and their gold graphs."""
    kept, graphs, outside = [], [], 0
    for document in documents:
        graph = empty_graph(document, window)
        edges, right, left_over = gold_labels(document, graph)
        outside += left_over
        if right.any():
            kept.append(document)
            graphs.append((dataclasses.replace(graph, edges=edges), right))
    if outside:
        logger.warning("%d links join events outside the window, and are not trained on", outside)
    require(
        kept, f"{documents[0].place if documents else 'the data'}: no document has a link between two events"
    )
    if len(kept) < len(documents):
        logger.warning(
            "%d documents have no link between two events, and are left out", len(documents) - len(kept)
        )
    return kept, graphs


def prepare(
    documents: Sequence[Document],
    encoder: Encoder,
    config: TrainConfig,
) -> tuple[Model, Callable[[int], Example]]:
    """The untrained model, and the batch of any step."""
    documents, graphs = _with_links(documents, config.completion.window)
    seen = {link.label for document in documents for link in document.links}
    if all(link.starts_only for document in documents for link in document.links):
        logger.warning("these links order start points only, so `before` will mean just `starts earlier`")
    network = Network(config.network, tuple(label for label in LABELS if {label, inverse(label)} & seen))
    params = _initial_params(network, encoder.width, jax.random.key(config.seed))
    texts: list[Any] = [encoder.cut(document) for document in documents]
    if encoder.config.kind != "bilstm":
        with logs.progress_bar() as bar:
            features = [encoder.cached_features(text) for text in bar.track(texts, description="encoding")]
        real = np.concatenate(
            [x[: len(document.events)] for x, document in zip(features, documents, strict=True)]
        )
        params |= standardiser(real)
        texts = features if encoder.config.kind == "frozen" else texts
    shapes = [(len(graph.sentences), len(graph.edges), graph.reach) for graph, _ in graphs]
    buckets = np.unique(np.array(shapes), axis=0, return_inverse=True)[1]
    schedule = batches.Schedule(buckets, config.batch_size, config.seed)

    def batch_at(step: int) -> Example:
        members = np.resize(schedule(step), config.batch_size)  # a short batch repeats its documents
        inputs = [texts[index] for index in members]
        if isinstance(inputs[0], Passages):
            rows = max(len(texts[index].tokens) for index in np.flatnonzero(buckets == buckets[members[0]]))
            inputs = [encoder.reader_input(text, rows) for text in inputs]
        examples = (Example(text, *graphs[index]) for text, index in zip(inputs, members, strict=True))
        return jax.tree.map(lambda *parts: np.stack(parts), *examples)

    return Model(encoder, network, params, config.completion), batch_at


def updater(
    model: Model, config: TrainConfig
) -> tuple[Callable[[State, Example], tuple[State, Metrics]], State]:
    """The compiled step and its first state. It uses up the model's trainable weights."""
    kind = model.encoder.config.kind
    trainable = {"network": model.params["network"]} | (
        {} if kind == "frozen" else {"encoder": model.encoder.params}
    )
    frozen = {name: jnp.asarray(model.params[name]) for name in ("mean", "deviation")}
    rates = config.learning_rate, config.encoder_learning_rate if kind == "fine-tuned" else None
    optimiser = _optimiser(*rates, config.warmup_steps, config.steps, config.weight_decay)
    objective = Objective(None if kind == "frozen" else model.encoder.reader, model.network, config.mask)
    step, key = functools.partial(train_step, objective, optimiser), jax.random.key(config.seed + 1)
    return lambda state, batch: step(state, frozen, batch, key), initial_state(trainable, optimiser)


def trained(model: Model, state: State) -> Model:
    encoder = dataclasses.replace(model.encoder, params=state.trainable.get("encoder", model.encoder.params))
    return dataclasses.replace(
        model, encoder=encoder, params=model.params | {"network": state.trainable["network"]}
    )


@functools.cache
def _optimiser(
    rate: float, encoder_rate: float | None, warmup_steps: int, steps: int, weight_decay: float
) -> optax.GradientTransformation:
    def at(rate: float) -> optax.GradientTransformation:
        return adamw(rate, warmup_steps, steps, weight_decay, 0.99)

    if encoder_rate is None:
        return at(rate)
    return optax.partition(
        {"network": at(rate), "encoder": at(encoder_rate)}, {"network": "network", "encoder": "encoder"}
    )


def _settings(documents: Sequence[Document], config: TrainConfig) -> dict[str, Any]:
    """All that must stay the same for a run to resume."""
    settings = dataclasses.asdict(config)
    del settings["steps"], settings["checkpoint_every"], settings["completion"]
    content = [
        (
            document.text,
            [(event.id, event.start, event.end) for event in document.events],
            [(link.source, link.target, link.label, link.starts_only) for link in document.links],
        )
        for document in documents
    ]
    data = folder.digest(ascii(content))
    return {
        "kind": "ucgraph",
        "data": data,
        "window": config.completion.window,
        **flatten_dict(settings, sep="."),
    }

"""From a document to its timeline."""

import dataclasses
import functools
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.algebra import LABELS
from jtemporal.chronology.assembly import assembled
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.correction_files import KnownInput, as_known
from jtemporal.chronology.corrections import resolved
from jtemporal.chronology.telling import with_the_telling_weighed
from jtemporal.compile_cache import stored_jit
from jtemporal.data import Document
from jtemporal.data.timelines import Dates, Relation, Timeline
from jtemporal.errors import require
from jtemporal.nn import Encoding
from jtemporal.nn.layers import Params
from jtemporal.ucgraph.calibration import GUESSES, STARTS, kinds_of_guesses, kinds_of_starts
from jtemporal.ucgraph.completion import Completion, complete_with_starts
from jtemporal.ucgraph.config import CompletionConfig, Protocol
from jtemporal.ucgraph.graphs import (
    NA,
    OPEN,
    Graph,
    empty_graph,
    listed_graph,
    open_pairs,
    padded_nodes,
    with_settled,
)
from jtemporal.ucgraph.model import Model, standardised
from jtemporal.ucgraph.network import Network


def predictor(
    network: Network, params: Params, features: Any, graph: Graph, sampled: bool
) -> functools.partial:
    """What ``complete`` calls. The part that no edge changes is done here, once."""
    variables = {"params": params["network"]}
    nodes = network.apply(variables, standardised(params, features), graph, method="embed")
    return functools.partial(network.apply, variables, nodes, method="classify", deterministic=not sampled)


@functools.partial(stored_jit, static_argnames=("network", "config"))
def complete_document(
    network: Network,
    config: CompletionConfig,
    params: Params,
    features: Any,
    graph: Graph,
    key: Array,
    settled: Any = None,
    listed: bool = False,
) -> tuple[Completion, Array]:
    """If the graph is ``listed``, every open pair is known to have a link, and so is never taken for NA."""
    logits_of = predictor(network, params, features, graph, config.samples > 1)

    def predict(graph: Graph, **rngs: Any) -> Array:
        return jnp.where(listed & (jnp.arange(OPEN) == NA), -jnp.inf, logits_of(graph, **rngs))

    return complete_with_starts(predict, graph, key, config, settled)


@stored_jit
def _random_key(seed: Array) -> Array:
    return jax.random.key(seed)


def predict(
    model: Model,
    document: Document | Encoding,
    config: CompletionConfig | None = None,
    *,
    protocol: Protocol = "blind",
    seed: int = 0,
    cache: bool = False,
    features: np.ndarray | None = None,
    dates: Dates | None = None,
    known: KnownInput = (),
    weigh_telling: bool = False,
) -> Timeline:
    """Relates the events of ``document``.

    Args:
        document: or its ``Encoding``, whose vectors are used if they are those of the model's encoder.
        config: by default, the model's own.
        protocol: ``"blind"`` sees text and events only. ``"listed"`` is told which pairs have a link, though
            not its label, and relates only those.
        seed: for dropout.
        cache: whether to keep a frozen encoder's features in the user's cache folder.
        features: ``[events, width]``, if the model's encoder has read the text already.
        dates: from ``extract.find_dates``. What they settle is in the graph before the first round. The times
            and links that ``document`` has itself are never looked at.
        known: corrections, as ``jtemporal.timeline`` takes them. They hold, whatever the dates and the model
            say.
        weigh_telling: whether a guess loses confidence if it goes against the order of telling where that
            is likely to hold, as in a chronicle.
    """
    text, config = document, config or model.completion
    document = text.document if isinstance(text, Encoding) else text
    require(protocol in get_args(Protocol), f"protocol must be one of {get_args(Protocol)}, not {protocol!r}")
    require(0 <= seed < 2**32, f"seed must be from 0 to below 2**32, not {seed}")
    graph = (listed_graph if protocol == "listed" else empty_graph)(document, config.window)
    dates = dates or Dates()
    settled = ConstraintNetwork(document, dates, resolved(as_known(known), document, dates.times))
    relations = _calibrated_dates(model, settled.relations(open_pairs(graph), far_too=protocol == "blind"))
    if len(document.events) > 1:
        if features is None:
            features = model.encoder.event_features(
                text, cache=cache and model.encoder.config.kind == "frozen"
            )
        graph, key = with_settled(graph, settled), _random_key(np.uint32(seed))
        order = settled.order.packed(2 * len(document.events), 2 * len(graph.sentences))
        features = padded_nodes(features, graph)
        result = complete_document(
            model.network, config, model.params, features, graph, key, order, protocol == "listed"
        )
        relations += _relations(document, graph, *_calibrated(model, graph, *jax.device_get(result)))
    return assembled(settled, with_the_telling_weighed(settled, relations) if weigh_telling else relations)


def _calibrated(
    model: Model, graph: Graph, result: Completion, starts_first: Any
) -> tuple[Completion, np.ndarray]:
    apart = np.asarray(graph.sentences[graph.targets] - graph.sentences[graph.sources])
    kinds, confidence = kinds_of_guesses(apart, np.asarray(result.labels)), np.array(result.confidence, float)
    for index, kind in enumerate(GUESSES):
        if calibration := model.calibrations.get(kind, model.calibration):
            confidence[kinds == index] = calibration(confidence[kinds == index])
    starts_first = np.array(starts_first, float)
    for index, kind in enumerate(STARTS):
        if calibration := model.calibrations.get(kind):
            chosen = kinds_of_starts(apart) == index
            starts_first[chosen] = calibration(starts_first[chosen])
    return result._replace(confidence=confidence), starts_first  # type: ignore[arg-type]


def _calibrated_dates(model: Model, relations: list[Relation]) -> tuple[Relation, ...]:
    if "dates" not in model.calibrations:
        return tuple(relations)
    confidences = model.calibrations["dates"](np.array([r.confidence for r in relations])).round(4).tolist()
    pairs = zip(relations, confidences, strict=True)
    return tuple(dataclasses.replace(r, confidence=x) if r.basis == "dates" else r for r, x in pairs)


def _relations(
    document: Document, graph: Graph, result: Completion, starts_first: np.ndarray
) -> tuple[Relation, ...]:
    require(np.isfinite(result.confidence).all(), f"{document.place}: the model's output is not finite")
    inserted = np.argsort(result.rank)[int((result.rank < 0).sum()) :]
    ids = [event.id for event in document.events]
    fields = (
        graph.sources,
        graph.targets,
        result.labels,
        result.confidence,
        result.uncertainty,
        result.step,
        starts_first,
    )
    columns = (field[inserted].tolist() for field in fields)
    return tuple(
        Relation(
            ids[source],
            ids[target],
            LABELS[label],
            round(confidence, 4),
            round(uncertainty, 4),
            step,
            "model",
            round(first, 4),
        )
        for source, target, label, confidence, uncertainty, step, first in zip(*columns, strict=True)
    )

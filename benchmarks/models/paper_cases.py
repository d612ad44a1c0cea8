"""The training steps of paper_steps.py, each on a made-up batch of `jtemporal compile`'s default sizes."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jtemporal import eot, ucgraph
from jtemporal.algebra import LABELS
from jtemporal.eot.abstract_step import abstract_step as eot_abstract_step
from jtemporal.eot.examples import ARGUMENTS_TAG, FIRST_EVENT_TAG, NO_EVENT
from jtemporal.nn.architectures import architecture
from jtemporal.nn.passages import Passages
from jtemporal.train.aot import AbstractStep, trace_step
from jtemporal.train.options import LayerLoop
from jtemporal.train.sharding import ShardingPlan
from jtemporal.train.step import initial_state
from jtemporal.ucgraph.abstract_step import abstract_step as ucgraph_abstract_step
from jtemporal.ucgraph.batches import Example
from jtemporal.ucgraph.graphs import NA, Graph

EOT = dataclasses.replace(eot.PRESETS["paper"], warmup_steps=0)  # so that a few steps lower the loss
_PAPER = ucgraph.PRESETS["paper"]
UCGRAPH = dataclasses.replace(
    _PAPER, encoder=dataclasses.replace(_PAPER.encoder, kind="fine-tuned"), batch_size=8
)


@dataclass(frozen=True)
class Sizes:
    """The models and their batches. Of a base, only the config.json is read.

    Attributes:
        eot_config: EOT's settings. Its batch size is the number of stories.
        ucgraph_config: UCGraph's settings. Its batch size is the number of documents.
    """

    eot_config: eot.TrainConfig = EOT
    story_events: int = 8
    event_tokens: int = 16
    ucgraph_config: ucgraph.TrainConfig = UCGRAPH
    document_events: int = 256
    document_tokens: int = 2048


class Case(NamedTuple):
    """A compiled step. ``start`` allocates its weights, and gives a function that takes a step."""

    start: Callable[[], Callable[[], Any]]
    peak_bytes: Callable[[], int]


def stories(sizes: Sizes) -> eot.Batch:
    """With no padding, which would favour the library that skips it."""
    config, length = sizes.eot_config, sizes.story_events
    rng, words = np.random.default_rng(0), architecture(config.base).vocab_size
    source = rng.integers(4, words, (config.batch_size, length, sizes.event_tokens), np.int32)
    events = np.zeros_like(source) + np.arange(length, dtype=np.int32)[:, None]
    source[..., 0], events[..., 0] = words + FIRST_EVENT_TAG + np.arange(length), NO_EVENT
    labels = source[:, rng.permutation(length)]
    labels[..., 2] = words + ARGUMENTS_TAG
    source, events, labels = (x.reshape(config.batch_size, -1) for x in (source, events, labels))
    return eot.Batch(source, source > 0, events, labels, labels > 0)


def documents(sizes: Sizes, row: Example) -> Example:
    """A batch of examples shaped like ``row``, in which a tenth of the pairs have a link."""
    config, events = sizes.ucgraph_config, len(row.gold.sentences)
    rng, (rows, length) = np.random.default_rng(0), row.inputs.tokens.shape
    sentences, first = np.divmod(np.arange(events) * (rows * length // events), length)
    sources, targets = np.triu_indices(events, 1)

    def document() -> Example:
        tokens = rng.integers(1, architecture(config.encoder.base).vocab_size, (rows, length))
        edges = np.where(rng.random(len(sources)) < 0.1, rng.integers(NA, size=len(sources)), NA)
        return Example(
            Passages(tokens, tokens > 0, np.stack([sentences, first, first + 1], -1)),
            Graph(sentences, sources, targets, edges, events),
            edges[:, None] == np.arange(len(LABELS)),
            tokens.size,
        )

    return jax.tree.map(
        lambda like, *x: np.array(x, like.dtype), row, *(document() for _ in range(config.batch_size))
    )


def _random_weights(shapes: Any) -> Any:
    rng = np.random.default_rng(0)

    def weight(path: Any, like: Any) -> np.ndarray:
        noise = (rng.random(like.shape, np.float32) - 0.5) * 0.07  # a deviation of 0.02
        return noise + (path[-1].key in ("scale", "deviation"))

    return jax.tree.map_with_path(weight, shapes)


def _ours(abstract_step: AbstractStep, batch: Any, microbatches: int = 1, loop: LayerLoop = "auto") -> Case:
    sharding = ShardingPlan.over(jax.devices()[:1], microbatches=microbatches, layer_loop=loop)
    compiled = trace_step(abstract_step, sharding).lower().compile()

    def start() -> Callable[[], Any]:
        weights, frozen = _random_weights((abstract_step.trainable, abstract_step.frozen))
        begin = jax.jit(lambda weights: initial_state(weights, abstract_step.optimiser), donate_argnums=0)
        state = sharding.device_put(begin(sharding.stacked(sharding.device_put(weights))))
        rest = sharding.device_put(frozen), sharding.batch_from(batch), sharding.device_put(jax.random.key(0))

        def step() -> Any:
            nonlocal state
            state, metrics = compiled(state, *rest)
            return metrics["loss"]

        return step

    return Case(start, _peak_bytes)


def _peak_bytes() -> int:
    """Zero on a CPU, which keeps no count."""
    return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)


def eot_step(sizes: Sizes, dtype: str, remat: bool = False, **loss: Any) -> AbstractStep:
    """``loss`` changes fields of the ``LossConfig``."""
    config = sizes.eot_config
    config = dataclasses.replace(config, dtype=dtype, loss=dataclasses.replace(config.loss, **loss))
    return eot_abstract_step(config, remat, sizes.story_events * sizes.event_tokens)


def ucgraph_step(sizes: Sizes, dtype: str) -> AbstractStep:
    config = dataclasses.replace(sizes.ucgraph_config, dtype=dtype)
    return ucgraph_abstract_step(config, False, sizes.document_tokens, sizes.document_events)


def our_eot(
    sizes: Sizes, dtype: str = "bfloat16", microbatches: int = 1, loop: LayerLoop = "auto", **settings: Any
) -> Case:
    return _ours(eot_step(sizes, dtype, **settings), stories(sizes), microbatches, loop)


def our_ucgraph(sizes: Sizes, dtype: str = "bfloat16") -> Case:
    abstract_step = ucgraph_step(sizes, dtype)
    return _ours(abstract_step, documents(sizes, abstract_step.row))


def pytorch_eot(sizes: Sizes, compiled: bool = False) -> Case:
    """transformers' BART in autocast, with fused attention and AdamW, and no transport loss."""
    import torch
    from transformers import BartConfig, BartForConditionalGeneration

    config = sizes.eot_config
    shapes, batch = dataclasses.asdict(architecture(config.base)), stories(sizes)
    words = shapes["vocab_size"] + FIRST_EVENT_TAG + config.max_events
    shapes["vocab_size"] = words + -words % 64  # a GPU's matrix products are faster on a multiple of 64
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with device:
        model = BartForConditionalGeneration(BartConfig(**shapes)).train()
    source, labels = (torch.tensor(x, device=device).long() for x in (batch.source, batch.labels))
    shifted = model.prepare_decoder_input_ids_from_labels(labels)
    optimiser = torch.optim.AdamW(model.parameters(), config.learning_rate, weight_decay=0.0, fused=True)

    def likelihood(states: Any) -> Any:
        logits = model.lm_head(states).flatten(0, 1)
        return torch.nn.functional.cross_entropy(logits, labels.flatten(), reduction="sum") / len(labels)

    if compiled:  # layer by layer, since LayerDrop's draws break a whole model's graph
        likelihood = torch.compile(likelihood)
        for layer in (*model.model.encoder.layers, *model.model.decoder.layers):
            layer.compile()

    def step() -> Any:
        with torch.autocast(device.type, torch.bfloat16):
            loss = likelihood(
                model.model(source, decoder_input_ids=shifted, use_cache=False).last_hidden_state
            )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    if compiled:
        step()
        torch.cuda.empty_cache()
    return Case(lambda: step, torch.cuda.max_memory_allocated)


CASES: dict[str, Callable[[Sizes], Case]] = {
    "EOT float32": functools.partial(our_eot, dtype="float32"),
    "EOT bf16": our_eot,
    "EOT bf16, no transport": functools.partial(our_eot, alpha=0.0),
    "EOT bf16, pallas": functools.partial(our_eot, transport_backend="pallas"),
    "EOT bf16, xla": functools.partial(our_eot, transport_backend="xla"),
    "EOT bf16, unrolled": functools.partial(our_eot, loop="unrolled"),
    "EOT bf16, remat": functools.partial(our_eot, remat=True),
    "EOT bf16, 4 parts": functools.partial(our_eot, microbatches=4),
    "PyTorch bf16": pytorch_eot,
    "PyTorch bf16, compiled": functools.partial(pytorch_eot, compiled=True),
    "UCGraph float32": functools.partial(our_ucgraph, dtype="float32"),
    "UCGraph bf16": our_ucgraph,
}

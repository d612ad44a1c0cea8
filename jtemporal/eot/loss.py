"""EOT's loss (Eq. 7): the likelihood of the output, plus transport between input and output events."""

from typing import TYPE_CHECKING

import chex
import jax.numpy as jnp
from jax import Array

from jtemporal.eot.config import LossConfig
from jtemporal.eot.examples import Batch, is_event_tag
from jtemporal.eot.nll import negative_log_likelihood, shifted_right
from jtemporal.nn import Bart
from jtemporal.nn.layers import Params

if TYPE_CHECKING:
    from jtemporal.eot.transport import Solver

_PAPER = LossConfig()


def loss(
    params: Params,
    model: Bart,
    batch: Batch,
    key: Array | None = None,
    *,
    config: LossConfig = _PAPER,
    solver: "Solver | None" = None,
) -> tuple[Array, dict[str, Array]]:
    """Eq. 7: the mean over sequences of −L_MLE + α L_EOT.

    Args:
        params: all the model's parameters.
        model: with the tags as its extra tokens; ``prepare`` makes one.
        batch: from ``collate``.
        key: for dropout, which is off without one.
        config: α, the pooling, the cuts and the weight of tags.
        solver: any ``(cost, a, b) -> Solution``, in place of ``config``'s. Its ``cost`` is the loss.

    Returns:
        The loss, and its unweighted parts and other means over the batch.
    """
    from jtemporal.eot.transport import event_transport, word_transport  # ordering imports no solver

    batch = Batch(*map(jnp.asarray, batch))
    chex.assert_equal_shape([batch.source, batch.source_mask, batch.source_events])
    chex.assert_equal_shape([batch.labels, batch.label_mask])
    bart = model.bind({"params": params}, rngs=None if key is None else {"dropout": key})
    labels, source_mask = jnp.asarray(batch.labels), jnp.asarray(batch.source_mask)
    encoded = bart.encode(jnp.asarray(batch.source), source_mask, key is None)  # the paper's H_e
    decoded = bart.decode(shifted_right(model, labels), encoded, source_mask, key is None)  # and its H_d
    is_real = batch.label_mask.any(-1)

    def mean(per_sequence: Array) -> Array:
        return jnp.where(is_real, per_sequence, 0).sum() / jnp.maximum(is_real.sum(), 1)

    tokens = negative_log_likelihood(
        bart, decoded, labels, jnp.asarray(batch.label_mask), config.scored_share
    )
    is_tag = tokens.scored & is_event_tag(model.config, labels)
    total = mean((tokens.nll * jnp.where(is_tag, config.tag_weight, 1)).sum(-1))
    metrics = {
        "likelihood": mean(tokens.nll.sum(-1)),
        "tag_accuracy": (is_tag & (tokens.predicted == labels)).sum() / jnp.maximum(is_tag.sum(), 1),
    }
    if config.alpha:
        solution = event_transport(model, batch, encoded, decoded, tokens.predicted, config, solver)
        metrics |= {"transport": mean(solution.cost), "transport_converged": mean(solution.converged)}
        total += config.alpha * metrics["transport"]
    if config.word_alpha:
        metrics["word_transport"] = mean(word_transport(batch, encoded, decoded, solver).cost)
        total += config.word_alpha * metrics["word_transport"]
    return total, metrics

"""The transport loss between input and output events (Eq. 5), and the solvers that settings can name."""

import functools
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jtemporal import ot
from jtemporal.eot.config import LossConfig
from jtemporal.eot.examples import ARGUMENTS_TAG, FIRST_EVENT_TAG, NO_EVENT, Batch, is_event_tag
from jtemporal.errors import InputError, require
from jtemporal.functions import load_function
from jtemporal.nn import Bart, pool_events

Solver = Callable[[Array, Array, Array], ot.Solution]
_EPSILON = 0.05  # cosine costs have no units, and a fixed ε keeps the loss comparable between steps
_RANK_EPSILON = 0.25  # with sharper ranks, two events that are far out of order would get no gradient


def _partial(cost: Array, a: Array, b: Array) -> ot.Solution:
    """Every event weighs the same, so the longer side's extra events stay unmatched."""
    weight = jnp.maximum(a.max(-1, keepdims=True), b.max(-1, keepdims=True))
    return ot.partial(cost, weight * (a > 0), weight * (b > 0), epsilon=_EPSILON, gradient="envelope")


def _soft_rank(cost: Array, a: Array, b: Array) -> ot.Solution:
    """Sinkhorn's cost, plus the mean squared gap between the soft ranks of the rows and of where they go.

    Places and ranks run from 0 to 1. The gap depends on the plan alone, so here the plan is differentiated.
    """
    solution = ot.sinkhorn(cost, a, b, epsilon=_EPSILON)
    row_index, column_index = (jnp.cumsum(weights > 0, -1) - 1 for weights in (a, b))
    last_row, last_column = (jnp.maximum(index[..., -1:], 1) for index in (row_index, column_index))
    sent_to = ot.barycentric_map(solution.plan, (column_index / last_column)[..., None])[..., 0]
    places = jnp.stack(jnp.broadcast_arrays(row_index / last_row, sent_to))
    true_ranks, ranks = ot.soft_rank(places, a > 0, epsilon=_RANK_EPSILON, squash=False) / last_row
    disorder = (jnp.where(a > 0, a, 0) * (ranks - true_ranks) ** 2).sum(-1)
    return solution._replace(cost=solution.cost + disorder, objective=solution.objective + disorder)


# As in the paper, no gradient flows through the plan, unless the loss needs it.
SOLVERS: dict[str, Callable[..., ot.Solution]] = {
    "ipot": ot.ipot,
    "sinkhorn": functools.partial(ot.sinkhorn, epsilon=_EPSILON, gradient="envelope"),
    "partial": _partial,
    "order-preserving": functools.partial(
        ot.order_preserving, locality=1.0, epsilon=0.1, gradient="envelope"
    ),
    "soft-rank": _soft_rank,
}


def named_solver(name: str) -> Solver:
    """The user's ``FILE.py:FUNCTION``. It is traced once here, so that a mistake shows before BART loads."""
    solver = load_function(name)
    try:
        found = jax.eval_shape(solver, *(jnp.ones(shape) for shape in ((2, 3, 4), (2, 3), (2, 4))))
    except Exception as error:  # whatever the user's function raises
        raise InputError(
            f"{name}: fails under jit on a batch (cost, a, b) ({type(error).__name__}: {error})"
        ) from error
    shapes = {getattr(getattr(found, field, None), "shape", None) for field in ("cost", "converged")}
    require(shapes == {(2,)}, f"{name}: must return a Solution, with a cost for each problem of the batch")
    return solver


def event_transport(
    model: Bart,
    batch: Batch,
    encoded: Array,
    decoded: Array,
    predicted: Array,
    config: LossConfig,
    solver: Solver | None = None,
) -> ot.Solution:
    """Eq. 5: L_EOT = IPOT(S, S′), which is the solution's ``cost``.

    S pools the encoder's states by input event. S′ pools the decoder's, cut at the tags in ``predicted``.
    """
    labels, input_events = jnp.asarray(batch.labels), jnp.asarray(batch.source_events)
    tags = predicted if config.cuts == "argmax" else labels
    output_events = cut_events(model, tags, jnp.asarray(batch.label_mask))
    if config.in_gold_order:
        input_events = in_gold_order(model, input_events, labels)
    most_inputs, most_outputs = model.extra_tokens - FIRST_EVENT_TAG, labels.shape[1]
    inputs, has_input = pool_events(encoded, input_events, most_inputs, config.pooling)
    outputs, has_output = pool_events(decoded, output_events, most_outputs, config.pooling)
    has_output &= has_input.any(-1, keepdims=True)  # an empty input has nothing to transport
    problem = ot.cosine_cost(inputs, outputs), uniform_weights(has_input), uniform_weights(has_output)
    if solver or config.transport_backend is None or config.transport not in ("ipot", "sinkhorn"):
        return (solver or SOLVERS[config.transport])(*problem)
    try:
        return SOLVERS[config.transport](*problem, backend=config.transport_backend)
    except ValueError as error:
        raise InputError(
            f"transport between {most_inputs} events and {most_outputs} tokens: {error}"
        ) from error


def word_transport(batch: Batch, encoded: Array, decoded: Array, solver: Solver | None = None) -> ot.Solution:
    """The paper's WOT baseline: Eq. 5 between single tokens."""
    a, b = (uniform_weights(jnp.asarray(mask)) for mask in (batch.source_mask, batch.label_mask))
    return (solver or ot.ipot)(ot.cosine_cost(encoded, decoded), a, b)


def uniform_weights(present: Array) -> Array:
    """The weights u and v of Eq. 2: equal for the points that are present, and zero for padding."""
    return present / jnp.maximum(present.sum(-1, keepdims=True), 1)


def cut_events(model: Bart, tokens: Array, mask: Array) -> Array:
    """The output event of each decoder state, from the token that the state predicts.

    An event tag opens an event. A state that predicts a tag, ``<s>`` or ``</s>`` belongs to none. If that
    leaves a sequence with no tag or no word, each of its states is an event, as in the paper.
    """
    chex.assert_equal_shape([tokens, mask])
    config = model.config
    opens = mask & is_event_tag(config, tokens)
    marks = jnp.array([config.bos_token_id, config.eos_token_id, config.vocab_size + ARGUMENTS_TAG])
    is_word = mask & ~opens & ~jnp.isin(tokens, marks)
    cut = jnp.where(is_word, jnp.cumsum(opens, -1), NO_EVENT)
    one_each = jnp.where(mask, jnp.arange(tokens.shape[-1]), NO_EVENT)
    return jnp.where(opens.any(-1, keepdims=True) & is_word.any(-1, keepdims=True), cut, one_each)


def in_gold_order(model: Bart, source_events: Array, labels: Array) -> Array:
    """Numbers the input events by where their tags stand among the labels."""
    first_tag = model.config.vocab_size + FIRST_EVENT_TAG
    named = labels[:, None, :] == first_tag + source_events[:, :, None]
    ranks = jnp.take_along_axis(jnp.cumsum(labels >= first_tag, -1) - 1, named.argmax(-1), -1)
    return jnp.where(source_events == NO_EVENT, NO_EVENT, ranks)

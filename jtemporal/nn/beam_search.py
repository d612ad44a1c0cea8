"""Beam search over tokens, as one compiled loop."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.compile_cache import stored_jit
from jtemporal.nn.bart import Bart, Cache
from jtemporal.nn.layers import Params


class Hypotheses(NamedTuple):
    """``tokens`` is ``[batch, beams, max_length]``, from the decoder's start token on and padded."""

    tokens: Array
    log_probability: Array
    score: Array  # log_probability / length ** length_penalty, or -inf where there is no hypothesis


class _Search(NamedTuple):
    step: Array
    cache: Cache
    visible: Array  # [batch, beams, slots]: the cache slots that hold each live hypothesis's tokens
    live: Hypotheses
    finished: Hypotheses
    done: Array


def take_beams(x: Array, beams: Array) -> Array:
    """``x[row, beams[row]]`` for each row."""
    return jax.vmap(lambda row, chosen: row[chosen])(x, beams)


def _best(hypotheses: Hypotheses, count: int) -> tuple[Hypotheses, Array]:
    _, chosen = lax.top_k(hypotheses.score, count)
    return jax.tree.map(lambda x: take_beams(x, chosen), hypotheses), chosen


@functools.partial(stored_jit, static_argnames=("model", "max_length", "beam_size", "early_stopping"))
def beam_search(
    model: Bart,
    params: Params,
    source: Array,
    source_mask: Array,
    *,
    max_length: int,
    beam_size: int = 4,
    length_penalty: float = 1.0,
    early_stopping: bool = True,
) -> Hypotheses:
    """The ``beam_size`` best outputs for each source, best first.

    It follows transformers' ``generate`` with BART's settings: the first token is forced to be ``<s>``, and
    the token at ``max_length`` to be ``</s>``. Repeated n-grams are not banned.

    With ``early_stopping``, a search ends once ``beam_size`` hypotheses have ended. Without it, the search
    goes on while a live hypothesis scores above the worst of those.
    """
    chex.assert_rank([source, source_mask], 2)
    config, batch = model.config, len(source)
    apply: Callable[..., Any] = functools.partial(model.apply, {"params": params})
    if beam_size < 1 or not 3 <= max_length <= config.max_position_embeddings + 1:
        raise ValueError(
            f"beam_size must be positive, and max_length in 3..{config.max_position_embeddings + 1}"
        )
    beams, all_slots = jnp.arange(beam_size), jnp.arange(max_length * beam_size)

    def advance(search: _Search) -> _Search:
        step, live = search.step, search.live
        slots = jnp.broadcast_to(step * beam_size + beams, (batch, beam_size))
        visible = search.visible | (slots[..., None] == all_slots)
        last_tokens, positions = live.tokens[..., step], jnp.full_like(slots, step)
        states, cache = apply(search.cache, last_tokens, positions, slots, visible, method="extend")
        log_probabilities = jax.nn.log_softmax(apply(states, method="logits"))
        vocabulary = log_probabilities.shape[-1]
        forced = jnp.where(step == 0, config.bos_token_id, config.eos_token_id)
        only_forced = jnp.where(jnp.arange(vocabulary) == forced, 0, -jnp.inf)
        log_probabilities = jnp.where((step == 0) | (step == max_length - 2), only_forced, log_probabilities)

        # Each hypothesis has one way to end, so twice the beam leaves a full beam of live candidates.
        totals, flat = lax.top_k(
            (live.log_probability[..., None] + log_probabilities).reshape(batch, -1), 2 * beam_size
        )
        parents, tokens = jnp.divmod(flat, vocabulary)
        extended = take_beams(live.tokens, parents).at[..., step + 1].set(tokens)
        ends = tokens == config.eos_token_id

        # As in transformers, a candidate may finish only if it ranks within the beam.
        finishes = ends & (jnp.arange(2 * beam_size) < beam_size) & ~search.done[:, None]
        ended = Hypotheses(
            extended, totals, jnp.where(finishes, totals / (step + 1.0) ** length_penalty, -jnp.inf)
        )
        finished, _ = _best(jax.tree.map(lambda *x: jnp.concatenate(x, 1), search.finished, ended), beam_size)
        live_totals = jnp.where(ends, -jnp.inf, totals)
        live, chosen = _best(Hypotheses(extended, live_totals, live_totals), beam_size)
        visible = take_beams(visible, take_beams(parents, chosen))
        done = jnp.isfinite(finished.score).all(-1)
        if not early_stopping:
            done &= live.score[:, 0] / (step + 1.0) ** length_penalty <= finished.score[:, -1]
        return _Search(step + 1, cache, visible, live, finished, done | search.done)

    tokens = jnp.full((batch, beam_size, max_length), config.pad_token_id, jnp.int32)
    tokens = tokens.at[..., 0].set(config.decoder_start_token_id)
    nothing = jnp.full((batch, beam_size), -jnp.inf, jnp.float32)
    first = nothing.at[:, 0].set(0)  # one live hypothesis, or the beam would fill with copies of it
    search = _Search(
        step=jnp.int32(0),
        cache=apply(source, source_mask, len(all_slots), method="start_cache"),
        visible=jnp.zeros((batch, beam_size, len(all_slots)), bool),
        live=Hypotheses(tokens, first, first),
        finished=Hypotheses(tokens, nothing, nothing),
        done=jnp.zeros(batch, bool),
    )
    return lax.while_loop(lambda s: (s.step < max_length - 1) & ~s.done.all(), advance, search).finished

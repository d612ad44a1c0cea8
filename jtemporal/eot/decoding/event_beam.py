"""Beam search over events: each round picks the next event by its tag, and feeds its words in one go."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.compile_cache import stored_jit
from jtemporal.eot.examples import FIRST_EVENT_TAG
from jtemporal.nn.bart import Bart, Cache
from jtemporal.nn.beam_search import take_beams
from jtemporal.nn.layers import Params


class Found(NamedTuple):
    """Arrays of ``[batch, beam_size, ...]``, best first."""

    orders: Array  # each starts with the row's real events
    scores: Array  # log-probabilities, which are −inf where a row has too few orders to fill the beam
    choices: Array  # [rounds, events]: the log-probability that each event had of being next, in each round


class _Beams(NamedTuple):
    """Arrays of ``[batch, beams, ...]``."""

    rank: Array  # the round in which each event was chosen; -1 until then
    score: Array
    choices: Array  # [rounds, events], as in ``Found``
    length: Array  # tokens fed so far
    visible: Array  # which slots of the cache hold them
    next_start: Array  # where the tokens that are to be fed next lie in the script
    next_length: Array


@functools.partial(stored_jit, static_argnames=("model", "beam_size"))
def search_events(
    model: Bart, params: Params, source: Array, script: Array, lengths: Array, beam_size: int
) -> Found:
    """The best orders of each row's events.

    An order's probability is the product, over its events, of the tag's softmax among the tags still unused.

    Args:
        model: with the tags as its extra tokens.
        params: its parameters.
        source: ``[batch, length]`` tagged inputs.
        script: ``[batch, length]``, the labels that would leave the input's order as it is.
        lengths: ``[batch, events]``, the tokens of each event in ``script``; zero where there is no event.
        beam_size: how many hypotheses go on from each round.
    """
    config = model.config
    apply: Callable[..., Any] = functools.partial(model.apply, {"params": params})
    (batch, events), counts = lengths.shape, (lengths > 0).sum(-1)
    script = jnp.pad(script, [(0, 0), (1, 0)], constant_values=config.decoder_start_token_id)
    prompt_length = 2  # the start token and <s>
    starts = prompt_length + jnp.cumsum(lengths, -1) - lengths

    def choose(round_: Array, carry: tuple[_Beams, Cache, Array]) -> tuple[_Beams, Cache, Array]:
        beams, cache, slot_positions = carry
        beams, cache, slot_positions, states = _feed(model, apply, script, beams, cache, slot_positions)
        logits = apply(states, method="extra_logits")[..., FIRST_EVENT_TAG:][..., :events]
        unused = (beams.rank < 0) & (lengths > 0)[:, None]
        choices = jax.nn.log_softmax(logits, where=unused)
        totals = jnp.where(unused, beams.score[..., None] + choices, -jnp.inf)
        score, flat = lax.top_k(totals.reshape(batch, -1), beam_size)
        parent, event = jnp.divmod(flat, events)
        noted = beams._replace(choices=beams.choices.at[:, :, round_].set(choices))
        chosen = jax.tree.map(lambda x: take_beams(x, parent), noted)
        # The last event is no choice, so the one before it need not be read.
        is_read = jnp.isfinite(score) & (round_ + 2 < counts)[:, None]
        chosen = chosen._replace(
            rank=jnp.where(event[..., None] == jnp.arange(events), round_, chosen.rank),
            score=score,
            next_start=take_beams(starts, event),
            next_length=jnp.where(is_read, take_beams(lengths, event), 0),
        )
        return (
            jax.tree.map(functools.partial(jax.vmap(jnp.where), round_ + 1 < counts), chosen, beams),
            cache,
            slot_positions,
        )

    slots = beam_size * script.shape[1]
    zeros = jnp.zeros((batch, beam_size), jnp.int32)
    beams = _Beams(
        rank=jnp.full((batch, beam_size, events), -1, jnp.int32),
        score=jnp.full((batch, beam_size), -jnp.inf, jnp.float32).at[:, 0].set(0),
        choices=jnp.zeros((batch, beam_size, events, events), jnp.float32),
        length=zeros,
        visible=jnp.zeros((batch, beam_size, slots), bool),
        next_start=zeros,
        next_length=zeros.at[:, 0].set(prompt_length),
    )
    cache = apply(source, source != config.pad_token_id, slots, method="start_cache")
    beams, _, _ = lax.fori_loop(
        0, counts.max() - 1, choose, (beams, cache, jnp.zeros((batch, slots), jnp.int32))
    )
    orders = jnp.argsort(jnp.where(beams.rank < 0, events, beams.rank), stable=True)
    return Found(orders, beams.score, beams.choices)


def _feed(
    model: Bart, apply: Callable[..., Any], script: Array, beams: _Beams, cache: Cache, slot_positions: Array
) -> tuple[_Beams, Cache, Array, Array]:
    """Feeds every beam its next tokens, and returns the state after each one's last.

    A row's beams are packed end to end, so that short events are not padded to the longest.
    """
    batch, beam_size, slots = beams.visible.shape
    chunk = min(slots, 32 if batch < 4 else 16)  # enough rows for the matrix products to be efficient
    ends = jnp.cumsum(beams.next_length, -1)
    free_slots = jnp.argsort(beams.visible.any(1), stable=True)

    def feed_chunk(
        index: Array, carry: tuple[Array, Cache, Array, Array]
    ) -> tuple[Array, Cache, Array, Array]:
        visible, cache, slot_positions, last_states = carry
        packed = jnp.broadcast_to(index * chunk + jnp.arange(chunk), (batch, chunk))
        real = packed < ends[:, -1:]
        owner = jnp.minimum((packed[..., None] >= ends[:, None]).sum(-1), beam_size - 1)
        offset = jnp.where(real, packed - take_beams(ends - beams.next_length, owner), 0)
        tokens = take_beams(script, take_beams(beams.next_start, owner) + offset)
        positions = take_beams(beams.length, owner) + offset
        slot = jnp.where(real, take_beams(free_slots, packed), slots)

        rows = jnp.arange(batch)[:, None]
        visible = visible.at[rows, owner, slot].set(True, mode="drop")
        slot_positions = slot_positions.at[rows, slot].set(positions, mode="drop")
        sees = take_beams(visible, owner) & (slot_positions[:, None] <= positions[..., None])
        states, cache = apply(cache, tokens, positions, slot, sees, method="extend")
        last = ends - 1 - index * chunk
        here = ((last >= 0) & (last < chunk))[..., None]
        return visible, cache, slot_positions, jnp.where(here, take_beams(states, last), last_states)

    states = jnp.zeros((batch, beam_size, model.config.d_model), model.dtype)
    chunks = -(-ends.max() // chunk)
    visible, cache, slot_positions, states = lax.fori_loop(
        0, chunks, feed_chunk, (beams.visible, cache, slot_positions, states)
    )
    return (
        beams._replace(visible=visible, length=beams.length + beams.next_length),
        cache,
        slot_positions,
        states,
    )

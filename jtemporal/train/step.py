"""The training state, and one update of it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

Metrics = dict[str, Array]
Loss = Callable[[Any, Any, Any, Array], tuple[Array, Metrics]]  # of trainable, frozen, batch and key


class State(NamedTuple):
    step: Array
    trainable: Any
    optimiser: optax.OptState


def initial_state(trainable: Any, optimiser: optax.GradientTransformation) -> State:
    return State(jnp.zeros((), jnp.int32), trainable, optimiser.init(trainable))


@functools.partial(jax.jit, static_argnames=("loss", "optimiser"), donate_argnames="state")
def train_step(
    loss: Loss, optimiser: optax.GradientTransformation, state: State, frozen: Any, batch: Any, key: Array
) -> tuple[State, Metrics]:
    """One update, which is skipped if the loss or its gradient is not finite."""
    step_key = jax.random.fold_in(key, state.step)
    (value, metrics), gradient = jax.value_and_grad(loss, has_aux=True)(
        state.trainable, frozen, batch, step_key
    )
    norm = optax.tree.norm(gradient)
    finite = jnp.isfinite(value) & jnp.isfinite(norm)
    updates, optimiser_state = optimiser.update(gradient, state.optimiser, state.trainable)
    updated = optax.apply_updates(state.trainable, updates), optimiser_state
    kept = optax.tree.where(finite, updated, (state.trainable, state.optimiser))
    return State(state.step + 1, *kept), {"loss": value, **metrics, "gradient_norm": norm, "skipped": ~finite}

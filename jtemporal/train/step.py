"""The training state, and one update of it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jtemporal.compile_cache import stored_jit
from jtemporal.train.options import Prng
from jtemporal.train.sharding import ShardingPlan

COUNTS = {"examples", "tokens"}  # the metrics that are sums over a batch, not means
Metrics = dict[str, Array]
Loss = Callable[[Any, Any, Any, Array], tuple[Array, Metrics]]  # of trainable, frozen, batch and key


class State(NamedTuple):
    step: Array
    trainable: Any
    optimiser: optax.OptState


def initial_state(trainable: Any, optimiser: optax.GradientTransformation) -> State:
    return State(jnp.zeros((), jnp.int32), trainable, optimiser.init(trainable))


@functools.partial(
    stored_jit, static_argnames=("loss", "optimiser", "sharding", "prng"), donate_argnames="state"
)
def train_step(
    loss: Loss,
    optimiser: optax.GradientTransformation,
    state: State,
    frozen: Any,
    batch: Any,
    key: Array,
    sharding: ShardingPlan | None = None,
    prng: Prng = "threefry",
) -> tuple[State, Metrics]:
    """One update, which is skipped if the loss or its gradient is not finite."""
    weights = sharding.replicated.constrain(state.trainable) if sharding else state.trainable

    def metrics_and_gradient(batch: Any, key: Array) -> tuple[Metrics, Any]:
        (value, metrics), gradient = jax.value_and_grad(loss, has_aux=True)(weights, frozen, batch, key)
        return {"loss": value, **metrics}, sharding.constrain(gradient) if sharding else gradient

    step_key = jax.random.fold_in(key, state.step)
    if prng == "rbg":
        step_key = jax.random.wrap_key_data(jax.random.bits(step_key, (4,), jnp.uint32), impl="rbg")
    metrics, gradient = _accumulated(metrics_and_gradient, batch, step_key, sharding)
    norm = optax.tree.norm(gradient)
    finite = jnp.isfinite(metrics["loss"]) & jnp.isfinite(norm)
    updates, optimiser_state = optimiser.update(gradient, state.optimiser, state.trainable)
    updated = optax.apply_updates(state.trainable, updates), optimiser_state
    state = State(state.step + 1, *optax.tree.where(finite, updated, (state.trainable, state.optimiser)))
    metrics |= {"gradient_norm": norm, "skipped": ~finite}
    return sharding.constrain(state) if sharding else state, metrics


@functools.partial(stored_jit, static_argnames=("loss", "sharding"))
def eval_step(
    loss: Loss, trainable: Any, frozen: Any, batch: Any, key: Array, sharding: ShardingPlan
) -> Metrics:
    weights = sharding.replicated.constrain(trainable)

    def metrics_alone(batch: Any, key: Array) -> tuple[Metrics, None]:
        value, metrics = loss(weights, frozen, batch, key)
        return {"loss": value, **metrics}, None

    metrics, _ = _accumulated(metrics_alone, batch, key, sharding)
    return metrics


def _accumulated(
    function: Callable[[Any, Array], tuple[Metrics, Any]],
    batch: Any,
    key: Array,
    sharding: ShardingPlan | None,
) -> tuple[Metrics, Any]:
    """Gradient accumulation: the mean over a batch's microbatches, each weighted by its real examples."""
    if sharding is None or sharding.microbatches == 1:
        return function(batch, key)

    def weighted(part: Any, key: Array) -> tuple[Metrics, Any]:
        metrics, gradient = function(part, key)
        scaled, gradient = optax.tree.scale(metrics["examples"].astype(float), (metrics, gradient))
        return scaled | {name: metrics[name] for name in COUNTS & metrics.keys()}, gradient

    parts = sharding.as_microbatches(batch), jax.random.split(key, sharding.microbatches)
    zeros = optax.tree.zeros_like(jax.eval_shape(weighted, *jax.tree.map(lambda x: x[0], parts)))
    (totals, gradient), _ = lax.scan(
        lambda total, part: (optax.tree.add(total, weighted(*part)), None), zeros, parts
    )
    means, gradient = optax.tree.scale(1 / jnp.maximum(totals["examples"], 1), (totals, gradient))
    return means | {name: totals[name] for name in COUNTS & totals.keys()}, gradient

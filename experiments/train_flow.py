"""Trains a flow from noise to points, in one plain loop. Copy this file and change it.

python train_flow.py [--steps 2000] [--coupling independent]

Each step pairs noise with data by exact transport (Tong et al. 2024; Pooladian et al. 2023). The flow's paths
then hardly cross, so a few Euler steps give good samples. The pairing is part of the jitted, sharded step.
"""

import dataclasses
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jtemporal import ot


@dataclasses.dataclass(frozen=True)
class Flags:
    """Trains a flow to eight clusters in a ring, and scores its samples."""

    steps: int = 2000
    group_size: int = 128
    """How many points are paired at once. Each device takes one such group."""
    coupling: Literal["exact", "independent"] = "exact"
    learning_rate: float = 3e-3
    seed: int = 0


class Velocity(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, time: jax.Array) -> jax.Array:
        hidden = jnp.concatenate([x, time], -1)
        for _ in range(3):
            hidden = nn.silu(nn.Dense(64)(hidden))
        return nn.Dense(x.shape[-1])(hidden)


def draw_data(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Put your own data here."""
    angles = rng.integers(8, size=shape) * np.pi / 4
    centres = 4 * np.stack([np.cos(angles), np.sin(angles)], -1)
    return rng.normal(centres, 0.3).astype(np.float32)


def main(flags: Flags) -> None:
    rng, key, model = np.random.default_rng(flags.seed), jax.random.key(flags.seed), Velocity()
    optimiser = optax.adam(optax.cosine_decay_schedule(flags.learning_rate, flags.steps))

    # Sharding: every device has all the weights, and one group of a batch [groups, points, features].
    mesh = Mesh(np.array(jax.devices()), ("data",))
    replicated, by_groups = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("data"))
    example = draw_data(rng, 1)
    weights = jax.jit(model.init)(key, example, example[:, :1])
    state = jax.device_put((weights, optimiser.init(weights)), replicated)

    def loss(weights: Any, data: jax.Array, key: jax.Array) -> jax.Array:
        noise_key, time_key = jax.random.split(key)
        noise, time = (
            jax.random.normal(noise_key, data.shape),
            jax.random.uniform(time_key, (*data.shape[:2], 1)),
        )
        if flags.coupling == "exact":  # each device pairs its own group, and the host is not called
            partners = ot.assignment(ot.sqeuclidean_cost(noise, data), backend="xla")
            data = jnp.take_along_axis(data, partners[..., None], 1)
        velocity = model.apply(weights, (1 - time) * noise + time * data, time)
        return jnp.square(velocity - (data - noise)).sum(-1).mean()

    @jax.jit
    def train_step(state: Any, data: jax.Array, step: int) -> tuple[Any, jax.Array]:
        weights, moments = state
        value, gradient = jax.value_and_grad(loss)(weights, data, jax.random.fold_in(key, step))
        updates, moments = optimiser.update(gradient, moments, weights)
        return (optax.apply_updates(weights, updates), moments), value

    for step in range(1, flags.steps + 1):
        batch = jax.device_put(draw_data(rng, mesh.size, flags.group_size), by_groups)
        # The host stays one step ahead. With many steps queued, CPU devices can starve each other of threads.
        state, value = train_step(jax.block_until_ready(state), batch, step)
        if step % 200 == 0 or step == flags.steps:
            print(f"step {step}: loss {value:.3f}", flush=True)

    # The score: the squared Wasserstein distance from samples to new data.
    @jax.jit
    def sample(weights: Any, noise: jax.Array, steps: int) -> jax.Array:
        def euler(index: jax.Array, x: jax.Array) -> jax.Array:
            return x + model.apply(weights, x, jnp.full((len(x), 1), index / steps)) / steps

        return jax.lax.fori_loop(0, steps, euler, noise)

    data = draw_data(rng, 1024)
    noise = rng.standard_normal(data.shape, np.float32)
    for steps in (1, 4, 64):
        samples = np.asarray(sample(state[0], noise, steps))
        print(f"Euler steps {steps}: distance {ot.exact(ot.sqeuclidean_cost(samples, data)).cost:.3f}")


if __name__ == "__main__":
    main(tyro.cli(Flags))

"""Compiling a training step ahead of time, for devices that are not here."""

import re
from typing import Any, NamedTuple

import jax
import optax

from jtemporal.stacking import stack_layers
from jtemporal.train.options import RunOptions
from jtemporal.train.sharding import ShardingPlan
from jtemporal.train.step import Loss, initial_state, train_step
from jtemporal.train.topologies import absent


class AbstractStep(NamedTuple):
    """A step, with shapes in place of arrays. ``row`` is a batch without its leading axis."""

    loss: Loss
    optimiser: optax.GradientTransformation
    trainable: Any
    frozen: Any
    row: Any
    batch_size: int


class MemoryReport(NamedTuple):
    topology: str
    chips: int
    fits: bool
    peak_gib: float | None  # on each chip; None if the compiler gave up without a figure
    capacity_gib: float


def trace_step(abstract_step: AbstractStep, sharding: ShardingPlan) -> jax.stages.Traced:
    def placed(tree: Any, sharding: ShardingPlan = sharding) -> Any:
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding.of_weights(x.shape)), tree
        )

    rows, optimiser = sharding.padded_rows(abstract_step.batch_size), abstract_step.optimiser
    batch = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((rows, *x.shape), x.dtype, sharding=sharding.by_rows),
        abstract_step.row,
    )
    trainable = (
        jax.eval_shape(stack_layers, abstract_step.trainable) if sharding.scan else abstract_step.trainable
    )
    state = jax.eval_shape(lambda weights: initial_state(weights, optimiser), trainable)
    key = jax.eval_shape(jax.random.key, 0)
    frozen = placed(abstract_step.frozen, sharding.replicated)
    return train_step.trace(
        abstract_step.loss, optimiser, placed(state), frozen, batch, placed(key), sharding
    )


def plan_memory(abstract_step: AbstractStep, name: str, options: RunOptions) -> MemoryReport:
    """Runs the real compiler of the devices that ``topologies.absent`` knows by that name."""
    topology = absent(name)
    chips, capacity = len(topology.devices), topology.capacity_gib
    traced = trace_step(
        abstract_step,
        ShardingPlan.over(topology.devices, options.shard, options.accumulate, options.layer_loop),
    )
    try:
        peak = peak_gib(topology.compile(traced, only_to_plan=True))
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return MemoryReport(name, chips, False, needed_gib(str(error)), capacity)
    return MemoryReport(name, chips, peak <= capacity, peak, capacity)


def peak_gib(compiled: jax.stages.Compiled) -> float:
    """On each device. Scratch memory is one allocation, so it counts whole even if it is never full."""
    memory: Any = compiled.memory_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    return max(memory.peak_memory_in_bytes, held + memory.temp_size_in_bytes) / 2**30


def needed_gib(message: str) -> float | None:
    found = re.search(r"(?:Used|temporaries \() ?([\d.]+)([MGT])", message)
    return float(found[1]) * 1024.0 ** ("MGT".index(found[2]) - 1) if found else None

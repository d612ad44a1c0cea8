"""Data parallelism: a batch's rows are split among the devices, and with ``shard`` the weights are too."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jtemporal.stacking import stack_layers, unstack_layers
from jtemporal.train.options import LayerLoop

_AXIS = "data"
_WORTH_SPLITTING = 256  # entries for each device


@dataclass(frozen=True)
class ShardingPlan:
    """``microbatches`` is how many parts a batch is taken in, for gradient accumulation.

    With ``scan``, the state of a run has its layers stacked.
    """

    mesh: Mesh
    shard: bool = False
    microbatches: int = 1
    scan: bool = False

    @staticmethod
    def over(
        devices: Sequence[Any], shard: bool = False, microbatches: int = 1, layer_loop: LayerLoop = "auto"
    ) -> "ShardingPlan":
        """Devices are ordered by process, so that each process gets a contiguous range of rows."""
        scan = devices[0].platform != "cpu" if layer_loop == "auto" else layer_loop == "scan"
        ordered = sorted(devices, key=lambda device: (device.process_index, device.id))
        return ShardingPlan(Mesh(np.array(ordered), (_AXIS,)), shard, microbatches, scan)

    @property
    def by_rows(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(_AXIS))

    @property
    def replicated(self) -> "ShardingPlan":
        """The plan with a whole copy of the weights on each device, which is how a loss is computed.

        Given split weights, XLA would gather the whole batch's activations instead, which are far larger.
        """
        return ShardingPlan(self.mesh)

    def padded_rows(self, batch_size: int) -> int:
        return batch_size + -batch_size % (self.mesh.size * self.microbatches)

    def own_rows(self, batch_size: int) -> range:
        """The rows that this process prepares. Any past ``batch_size`` are padding."""
        owners = [device.process_index for device in self.mesh.devices.flat]
        each, first = self.padded_rows(batch_size) // len(owners), owners.index(jax.process_index())
        return range(first * each, (first + owners.count(jax.process_index())) * each)

    def batch_from(self, own_part: Any) -> Any:
        return jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(self.by_rows, np.asarray(x)), own_part
        )

    def of_weights(self, shape: tuple[int, ...]) -> NamedSharding:
        """Split along the longest axis that the devices divide, if there is one."""
        count = self.mesh.size
        even = [axis for axis, size in enumerate(shape) if size % count == 0]
        if not (self.shard and even and count > 1 and math.prod(shape) >= _WORTH_SPLITTING * count):
            return NamedSharding(self.mesh, PartitionSpec())
        return NamedSharding(self.mesh, PartitionSpec(*[None] * max(even, key=shape.__getitem__), _AXIS))

    def device_put(self, weights: Any) -> Any:
        """Puts the weights on the devices. Each process must hold a whole copy of them.

        An array that is on a device already becomes that device's replica, and takes no more memory there.
        """

        def place(x: Any) -> jax.Array:
            shape, sharding = np.shape(x), self.of_weights(np.shape(x))
            if not sharding.is_fully_replicated:
                return jax.make_array_from_callback(shape, sharding, np.asarray(x).__getitem__)
            replicas = [jax.device_put(x, device, may_alias=True) for device in self.mesh.local_devices]
            return jax.make_array_from_single_device_arrays(shape, sharding, replicas)

        return jax.tree.map(place, weights)

    def constrain(self, weights: Any) -> Any:
        """Under ``jit``, holds arrays where ``device_put`` puts them."""
        return jax.tree.map(lambda x: lax.with_sharding_constraint(x, self.of_weights(x.shape)), weights)

    def stacked(self, tree: Any) -> Any:
        """Weights or a state as steps take them. An array at a time, since those have few shapes."""
        return stack_layers(tree, functools.partial(_stack, self)) if self.scan else tree

    def unstacked(self, tree: Any) -> Any:
        """As models and checkpoints have them."""
        return unstack_layers(tree, functools.partial(_layer, self)) if self.scan else tree

    def as_microbatches(self, batch: Any) -> Any:
        """With a leading axis of microbatches, each of which has rows on every device."""
        parts = jax.tree.map(lambda x: x.reshape(-1, self.microbatches, *x.shape[1:]).swapaxes(0, 1), batch)
        return lax.with_sharding_constraint(parts, NamedSharding(self.mesh, PartitionSpec(None, _AXIS)))


@functools.partial(jax.jit, static_argnames="plan")
def _stack(plan: ShardingPlan, layers: list[jax.Array]) -> jax.Array:
    return plan.constrain(jnp.stack(layers))


@functools.partial(jax.jit, static_argnames="plan")
def _layer(plan: ShardingPlan, stacked: jax.Array, index: int) -> jax.Array:
    return plan.constrain(stacked[index])

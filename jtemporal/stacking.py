"""The two layouts of a transformer's parameters: each layer's apart, or all layers' stacked.

Models, files and checkpoints have ``layers_0``, ``layers_1`` and so on. Stacked, one entry ``layers`` takes
their place, whose arrays have a leading axis of layers. That is what ``lax.scan`` runs over.
"""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

STACKED = "layers"


def layer_name(index: int) -> str:
    return f"{STACKED}_{index}"


def stack_layers(tree: Any, stack: Callable[[list[Any]], Any] = jnp.stack) -> Any:
    """Stacks the layers wherever ``tree`` has some, as in parameters or in an optimiser's state.

    ``Bart`` and ``Bert`` run stacked layers under ``lax.scan``, so that a step compiles one of them.
    """

    def stacked(node: Any) -> Any:
        if not _holds(node, layer_name(0)):
            return node
        rest = dict(node)
        names = itertools.takewhile(node.__contains__, map(layer_name, itertools.count()))
        layers = [rest.pop(name) for name in names]
        return rest | {STACKED: jax.tree.map(lambda *arrays: stack(list(arrays)), *layers)}

    return jax.tree.map(stacked, tree, is_leaf=lambda node: _holds(node, layer_name(0)))


def _layer(stacked: Array, index: int) -> Array:
    return lax.dynamic_index_in_dim(stacked, index, keepdims=False)


def unstack_layers(tree: Any, layer: Callable[[Array, int], Array] = _layer) -> Any:
    """Undoes ``stack_layers``."""

    def unstacked(node: Any) -> Any:
        if not _holds(node, STACKED):
            return node
        rest = dict(node)
        arrays, structure = jax.tree.flatten(rest.pop(STACKED))
        return rest | {
            layer_name(index): jax.tree.unflatten(structure, [layer(x, index) for x in arrays])
            for index in range(len(arrays[0]))
        }

    return jax.tree.map(unstacked, tree, is_leaf=lambda node: _holds(node, STACKED))


def layer_ranks(tree: Any) -> Any:
    """The number of axes of each array, without any axis of layers."""
    stacked = jax.tree_util.DictKey(STACKED)
    return jax.tree.map_with_path(lambda path, x: x.ndim - (stacked in path), tree)


def _holds(node: Any, name: str) -> bool:
    return isinstance(node, dict) and name in node

"""Layers that lie apart and layers that are stacked."""

import dataclasses
import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jtemporal import nn
from jtemporal.train.optimiser import adamw

TOKENS = np.arange(4, 16).reshape(2, 6)
BERT = nn.BertConfig("bert", 16, 8, 3, 2, 16, 8)


def bart(depth):
    return nn.Bart(nn.BartConfig(16, 8, depth, depth, 2, 2, 16, 16, 8)), (TOKENS, TOKENS > 4, TOKENS)


def bert(depth):
    return nn.Bert(dataclasses.replace(BERT, num_hidden_layers=depth)), (TOKENS, TOKENS > 4)


def weights(model, inputs):
    rng, shapes = np.random.default_rng(0), jax.eval_shape(model.init, jax.random.key(0), *inputs)["params"]
    return jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape).astype(np.float32), shapes)


@pytest.mark.parametrize("make", [bart, bert])
def test_depth_adds_no_products_to_a_program_and_prediction_copies_no_weights(make):
    def programs(depth):
        model, inputs = make(depth)
        params, run = weights(model, inputs), jax.jit(lambda p: model.apply({"params": p}, *inputs))
        return [run.lower(p).as_text() for p in (params, nn.stack_layers(params, np.stack))]

    (apart, stacked), (deep_apart, deep_stacked) = programs(2), programs(5)
    assert deep_apart.count("dot_general") == apart.count("dot_general") > 0
    assert deep_stacked.count("dot_general") == stacked.count("dot_general") > 0
    assert "stablehlo.while" in stacked
    assert not re.search(r"stablehlo\.(while|concatenate|dynamic_slice)", deep_apart)


def test_stacked_adapters_beside_frozen_layers_give_the_same_loss_and_gradient_with_dropout():
    model, inputs = bert(3)
    model = model.clone(lora_rank=2)
    added, frozen = nn.split_params(weights(model, inputs))

    @jax.jit
    @jax.value_and_grad
    def loss(added):
        variables, rngs = (
            {"params": nn.join_params(added, frozen)},
            {"dropout": jax.random.key(0, impl="rbg")},
        )
        states = model.apply(variables, *inputs, deterministic=False, rngs=rngs)
        return sum(jnp.sin(depth * x).mean() for depth, x in enumerate(states))

    found = nn.unstack_layers(jax.device_get(loss(nn.stack_layers(added, np.stack))), lambda x, i: x[i])
    chex.assert_trees_all_close(found, loss(added), atol=1e-4)


def test_stacked_biases_do_not_decay():
    params = nn.stack_layers({f"layers_{i}": {"weight": np.ones((2, 2)), "bias": np.ones(2)} for i in (0, 1)})
    optimiser = adamw(0.1, 0, 10, weight_decay=1.0, beta2=0.99)
    step = jax.jit(lambda p: optimiser.update(jax.tree.map(jnp.zeros_like, p), optimiser.init(p), p)[0])
    updates = step(params)["layers"]
    assert np.all(updates["weight"] < 0) and not np.any(updates["bias"])

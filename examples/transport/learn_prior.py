"""Learns a prior plan P from matched pairs, for the problem min ⟨T, C⟩ + ε KL(T | P)."""

import jax
import jax.numpy as jnp

from jtemporal import ot

solve = ot.implicit_solver(
    lambda slack, a, b, epsilon, log_prior: jnp.exp(slack / epsilon + log_prior),
    lambda plan, a, b, epsilon, log_prior: epsilon * plan * (jnp.log(plan) - log_prior - 1),
    epsilon=0.2,
    log_prior=jnp.zeros((8, 8)),
)
# Row i truly goes to column i + 1, of which these costs know nothing.
rows, partners = jnp.arange(8), (jnp.arange(8) + 1) % 8
seen, unseen = jax.random.uniform(jax.random.key(0), (2, 16, 8, 8))


def loss(log_prior: jax.Array, costs: jax.Array) -> jax.Array:
    return -jnp.log(8 * solve(costs, log_prior=log_prior).plan[:, rows, partners]).mean()


step = jax.jit(jax.value_and_grad(loss))
log_prior = jnp.zeros((8, 8))
before, _ = step(log_prior, unseen)
for _ in range(50):
    log_prior -= 4 * step(log_prior, seen)[1]
after, _ = step(log_prior, unseen)
print(f"a row's share for its partner, on unseen costs: {jnp.exp(-before):.2f}, then {jnp.exp(-after):.2f}")

"""AdamW on a linear schedule."""

import jax
import optax


def adamw(
    learning_rate: float, warmup_steps: int, steps: int, weight_decay: float, beta2: float
) -> optax.GradientTransformation:
    """Warms up, then decays to zero at ``steps``. Gradients are clipped to norm 1; only matrices decay."""
    warmup_steps = min(warmup_steps, steps - 1)
    schedule = optax.join_schedules(
        [
            optax.linear_schedule(learning_rate / (warmup_steps + 1), learning_rate, max(warmup_steps, 1)),
            optax.polynomial_schedule(learning_rate, 0.0, power=1, transition_steps=steps - warmup_steps),
        ],
        [warmup_steps],
    )
    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.adamw(
            schedule,
            b2=beta2,
            weight_decay=weight_decay,
            mask=lambda tree: jax.tree.map(lambda x: x.ndim > 1, tree),
        ),
    )

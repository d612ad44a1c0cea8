"""AdamW on a linear schedule."""

from typing import Any

import jax
import optax

from jtemporal.stacking import layer_ranks


def adamw(
    learning_rate: float, warmup_steps: float, steps: int, weight_decay: float, beta2: float
) -> optax.GradientTransformation:
    """Warms up, then decays to zero at ``steps``. Gradients are clipped to norm 1; only matrices decay."""
    warmup: Any = min(warmup_steps, steps - 1)  # Optax takes a fraction of a step, though its types say int
    schedule = optax.join_schedules(
        [
            optax.linear_schedule(learning_rate / (warmup + 1), learning_rate, max(warmup, 1)),
            optax.linear_schedule(learning_rate, 0.0, steps - warmup),
        ],
        [warmup],
    )
    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.adamw(
            schedule,
            b2=beta2,
            weight_decay=weight_decay,
            mask=lambda tree: jax.tree.map(lambda rank: rank > 1, layer_ranks(tree)),
        ),
    )

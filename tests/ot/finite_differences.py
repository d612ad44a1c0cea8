"""A result's gradient against finite differences, in float64."""

import jax
import numpy as np
from numpy.testing import assert_allclose

from jtemporal import ot


def assert_gradient(solve, fields=("cost",), **inputs):
    """Along a direction that changes every input, and both masses alike."""
    rng = np.random.default_rng(1)
    moves = {name: rng.normal(size=np.shape(z)) * z for name, z in inputs.items()}
    for name in {"a", "b"} & moves.keys():
        moves[name] += inputs[name] * (
            0.3 - moves[name].sum(-1, keepdims=True) / inputs[name].sum(-1, keepdims=True)
        )

    @jax.jit
    @jax.value_and_grad
    def along(t):
        found = solve(**{name: z + t * moves[name] for name, z in inputs.items()})
        values = (getattr(found, field) for field in fields)
        values = ((z.todense() if isinstance(z, ot.Plan) else z).ravel() for z in values)
        return sum(z @ np.cos(np.arange(z.size) * 2.0) for z in values)

    with jax.enable_x64():
        (_, slope), (ahead, _), (behind, _) = jax.device_get([*map(along, (0.0, 1e-5, -1e-5))])
    assert_allclose(slope, (ahead - behind) / 2e-5, rtol=1e-4)

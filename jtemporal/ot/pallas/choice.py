"""Which backend a solver takes: the kernels where they have been run and timed, and plain XLA elsewhere."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal, get_args

import jax
import numpy as np
from jax import lax

from jtemporal.ot.core.problem import as_arrays, working_type

Backend = Literal["xla", "pallas"]
Choice = Backend | Literal["kernel first"]
MAX_ENTRIES, MAX_SIDE = 2**15, 1024  # of a problem that one program holds
_TIMED_SIDE = 128
_PLATFORM = "cuda"


def chosen_backend(
    backend: Backend | None, gradient: str, problem: Any, is_plain: bool, history: bool = False
) -> Choice:
    """``problem`` is ``(cost, a, b)``, or None for a geometry. A plain call sets no start or steps."""
    if backend not in (None, *get_args(Backend)):
        raise ValueError(f"backend must be one of {get_args(Backend)}, not {backend!r}")
    if (
        backend is None
        and problem
        and is_plain
        and gradient != "unrolled"
        and not history
        and _has_tried_card()
        and not jax.sharding.get_abstract_mesh().manual_axes  # see launch.py on shard_map
    ):
        arrays = as_arrays(*problem)
        if max(arrays[0].shape[-2:], default=0) <= _TIMED_SIDE and working_type(*arrays) == np.float32:
            return "kernel first"
    if backend != "pallas":
        return "xla"
    if gradient == "unrolled" or (history and problem):
        raise ValueError(f"{'history=True' if history else 'gradient=' + repr(gradient)} needs backend='xla'")
    sides = as_arrays(problem[0])[0].shape[-2:] if problem else ()
    if math.prod(sides) > MAX_ENTRIES or max(sides, default=0) > MAX_SIDE:
        raise ValueError(
            f"backend='pallas' takes a cost of up to {MAX_ENTRIES} entries and {MAX_SIDE} on a side, "
            f"not {' × '.join(map(str, sides))}; use backend='xla'"
        )
    return backend


@functools.cache
def _has_tried_card() -> bool:
    """The H100's generation. Pallas changes often; the kernels ran on JAX 0.11, and compile on 0.12."""
    hopper = all(getattr(device, "compute_capability", None) == "9.0" for device in jax.local_devices())
    return hopper and (0, 11) <= jax.__version_info__[:2] <= (0, 12)


def run_choice(choice: Choice, solve: Callable[[Backend], Any]) -> Any:
    """``solve`` gives a ``Solution`` first. If the kernel leaves a problem open, all are solved again."""
    if choice != "kernel first":
        return solve(choice)
    plain = functools.partial(solve, "xla")

    def kernel_first() -> Any:
        found = solve("pallas")
        return lax.cond(found[0].converged.all(), lambda: found, plain)

    return lax.platform_dependent(**{_PLATFORM: kernel_first}, default=plain)

"""XLA options that shorten a solver's compile. Only an outermost ``jit`` accepts them."""

import os
from typing import Any

import jax
import jaxlib


def compiler_options(small_steps: bool) -> dict[str, Any]:
    """For ``jax.jit(…, compiler_options=…)`` on the default device.

    A solver is over a hundred small kernels, and on a CPU each is compiled by itself. One that takes very
    many ``small_steps`` is slowed by the older emitter, and by sharing those steps among threads.
    """
    # Later versions lack the older emitter, and gain nothing from the other options.
    if jax.default_backend() != "cpu" or not jaxlib.__version__.startswith("0.10."):
        return {}
    if "xla_backend_optimization_level" in os.environ.get("XLA_FLAGS", ""):
        return {}
    # The tree rewriter splits each sum into three kernels. Without it, a long sum is accurate only if the
    # older emitter vectorises it, which takes optimisation level 3.
    options = {
        "xla_disable_hlo_passes": "tree_reduction_rewriter",
        "xla_backend_optimization_level": 3,
        "xla_cpu_parallel_codegen_split_count": 4,  # few parts, since each uses up memory maps
    }
    if small_steps:
        return options | {"xla_cpu_experimental_ynn_fusion_type": ""}
    return options | {"xla_cpu_use_fusion_emitters": False}  # the older emitter skips MLIR

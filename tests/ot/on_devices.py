"""Runs solvers on one core and four simulated devices: python on_devices.py NAME...

A hang ends the process with every thread's stack.
"""

import faulthandler
import functools
import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import every_solver
import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose

from jtemporal import ot

SECONDS = 300  # for one solver, compiling included
COUNT = 48  # enough for a CPU to take the batch in chunks, and for lines to be sorted on the host
ON_HOST = ("exact", "assignment", "wasserstein_1d", "sliced_wasserstein")


def mesh_of(kind):
    return jax.make_mesh((4,), ("batch",), axis_types=(kind,))


def placed(problem, kind, *spec):
    return jax.device_put(problem, NamedSharding(mesh_of(kind), PartitionSpec(*spec)))


def check(name):
    settings = {"backend": "xla"} if name == "assignment in XLA" else {}
    name = name.split()[0]
    problem, solve = every_solver.clouds(0, COUNT), functools.partial(every_solver.solve, name, **settings)
    plain = jax.jit(solve)
    expected = every_solver.value(plain(*problem))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: np.asarray(every_solver.value(plain(*problem))), range(8)):
            assert_allclose(found, expected)

    def check_sharded(function, kind):
        found = jax.jit(function)(*placed(problem, kind, "batch"))
        assert {len(x.addressable_shards[0].data) for x in jax.tree.leaves(found)} == {COUNT // 4}, kind
        assert_allclose(every_solver.value(found), expected, rtol=0.02, atol=1e-3)

    def total(*problem):
        return every_solver.value(solve(*problem)).astype(float).sum()

    check_sharded(solve, AxisType.Auto)
    if name in (*ON_HOST, "sinkhorn"):
        check_sharded(solve, AxisType.Explicit)
        for kind in (AxisType.Auto, AxisType.Explicit):
            check_sharded(jax.vmap(solve), kind)
    # The other ways differ only in their types, so they are traced and not compiled.
    explicit = placed(problem, AxisType.Explicit, "batch")
    split = PartitionSpec("batch")
    by_hand = jax.shard_map(solve, mesh=mesh_of(AxisType.Explicit), in_specs=split, out_specs=split)
    for function in (solve, by_hand, jax.grad(total), *[jax.vmap(solve)] * ("grid" not in name)):
        for leaf in jax.tree.leaves(jax.jit(function).trace(*explicit).jaxpr.out_avals):
            assert leaf.sharding.spec[0] == "batch"
    with jax.set_mesh(mesh_of(AxisType.Explicit)):
        jax.jit(solve).trace(*explicit)
        if "grid" not in name:
            jax.jit(solve).trace(*placed([x[0] for x in problem], AxisType.Explicit, "batch"))


def check_large_callbacks():
    """JAX copies a large array on its pool of threads, which a program that waits for the host has taken."""
    cost = np.random.default_rng(0).random((200, 240), np.float32)
    gap = jax.jit(lambda cost: (ot.optimality_gap(cost, None, None, ot.exact(cost)), ot.assignment(cost))[0])
    pairs = jax.jit(ot.assignment)
    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(lambda _: float(gap(cost)), range(20))) < 1e-6
        assert set(pool.map(lambda _: len(set(pairs(cost).tolist())), range(20))) == {200}


if __name__ == "__main__":
    gc.set_threshold(200_000)  # as in conftest.py
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])
    for name in sys.argv[1:]:
        print(name, flush=True)
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        check_large_callbacks() if name == "callbacks" else check(name)

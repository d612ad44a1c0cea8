"""Pallas kernels for GPUs and TPUs, which ``backend="pallas"`` asks for. A CPU interprets the TPU's.

- ``choice``: where they are the default.
- ``sinkhorn``, ``ipot``, ``algorithm_1``: a whole small solve in one kernel, with a program for each problem.
- ``sweeps``, ``certificate``: the parts that those share.
- ``points``: a pass over the cost between two large clouds, which stores none of it.
- ``tile``: the few array operations that a kernel may use, since each device lays arrays out in its own way.
- ``launch``: a kernel as a JAX primitive, under ``vmap`` and on many devices.
- ``gpu``, ``tpu``: the loads, stores and grids of each kind of device.

A kernel only proposes an answer. ``error`` and ``converged`` are then measured by the plain path's code.
"""

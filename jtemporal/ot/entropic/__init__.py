"""Sinkhorn for a batch of weights on one cost matrix.

- ``shared_kernel``: the sweeps, as matrix products with one kernel.
- ``shared_cost``: runs them, and solves separately each problem that they cannot handle.
"""

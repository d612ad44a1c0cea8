"""Exact transport on the host, in Numba.

- ``batches``: the entry point, which shares a batch among threads.
- ``vertex``: solves one problem, by the simplex on a growing list of arcs.
- ``warm_start``, ``pricing``: Sinkhorn's potentials, and the choice of arcs by their reduced costs.
- ``network_simplex``: the pivots.
- ``north_west``: the plan between points on a line.
- ``numba_jit``: how these are compiled.
"""

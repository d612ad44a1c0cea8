"""Exact transport on the host, in Numba and NumPy. One simplex, ``network_simplex``, serves all.

- Matrices: ``batches`` is the entry point. ``matching`` takes the easy assignments. ``vertex`` solves any
  other problem, from ``warm_start``'s potentials, on the arcs that ``pricing`` chooses.
- Clouds and grids: ``geometries`` is the entry point. ``coarse_to_fine`` solves one ``level`` after another,
  on a ``basis`` and ``arc_lists``. ``clouds`` gives their costs, and ``search`` each row's cheapest.
- ``north_west``: the plan between points on a line.
- ``entries``: the results. ``numba_jit``, ``lanes``, ``threads``: how the kernels are compiled and run.
"""

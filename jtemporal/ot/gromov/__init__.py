"""Gromov-Wasserstein: a series of transport problems, each of which one of the other solvers takes.

- ``solver``, ``barycenter``: the public functions. ``inputs``: their checks.
- ``graphs``: the objective, and the linear problem of a step.
- ``descent``, ``saddles``: the regularised steps, their derivatives, and the way out of a saddle.
- ``unregularised``, ``conditional_gradient``, ``host_problems``: the exact steps, which run on the host.
"""

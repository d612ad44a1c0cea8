"""The steps of the solvers that find a local minimum.

- ``graphs``, ``saddles``: Gromov-Wasserstein's objective, and its way out of a saddle.
- ``factors``: low-rank transport.
- ``free_support``: a barycenter whose points move.
"""

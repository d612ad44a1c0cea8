"""Where costs come from, and the plans that apply themselves without a matrix.

- ``base``: what a solver needs of any geometry. Start here.
- ``points``, ``grid``, ``dense``: the three geometries.
- ``blocks``, ``skipping``: the passes over the costs of points. ``convolution``: those of a grid.
- ``plans``: the plans of their results.
- ``costs``, ``time_costs``: cost matrices. ``distances``, ``norms``: their precise arithmetic.
- ``clouds``: the checks on weighted points, and their centring.
"""

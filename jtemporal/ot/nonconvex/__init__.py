"""The iterations of the other solvers.

- ``relaxed``: unbalanced and partial transport.
- ``bregman``, ``free_support``, ``histograms``: barycenters on fixed and on free points, and their input.
- ``divergences``, ``unit_mass``: the three problems of a divergence, and its precision at any mass.
- ``factors``: plans of low rank.
- ``graphs``, ``saddles``: the fused Gromov-Wasserstein objective, and how to leave its saddle points.
"""

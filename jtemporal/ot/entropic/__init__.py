"""Entropic transport: a geometry, two marginals, and one of two loops.

On any geometry, in the log domain:

- ``marginals``: fixed, penalised, bounded, or shared by the plans of a barycenter.
- ``transport``: one problem, its sweep and its dual.
- ``log_domain``: the loop. ``acceleration`` speeds it up.
- ``optimum``: the answer, with every kind of derivative. ``variants`` chooses the marginals, and scales it.
- ``per_point``: a ρ for each point. ``debiased``: a barycenter without the blur.

On a stored kernel, which is faster where a matrix fits:

- ``sweeps``: the loop. ``constraints``: its updates for marginals that are not fixed.
- ``annealing``, ``initialisation``: ε-scaling, and where it starts.
- ``balanced``, ``stored``, ``bregman``: run those for Sinkhorn, for unbalanced and partial transport, and
  for a barycenter.
- ``shared_cost``, ``shared_kernel``: a batch of weights on one matrix.

``divergences`` and ``unit_mass`` have what the divergences share.
"""

"""Derivatives of an optimum, by implicit differentiation or the envelope theorem.

- ``rules``: for Sinkhorn and for a linear programme. Start here.
- ``semidual``, ``shared_cost``: for the other kinds of problem.
- ``linear_systems``: the systems that the rules solve.
- ``primitive``: how Sinkhorn's rule is attached to it.
"""

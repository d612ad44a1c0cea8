"""IPOT's default method. The paper's Algorithm 1 is in ``solvers/ipot.py``.

- ``steps``: proximal steps of adaptive size.
- ``newton``: Newton's method, for a step at which Sinkhorn's sweeps stall.
- ``certificate``: the duality gap that stops the solver.
- ``residuals``: the marginal error, to the precision that the certificate needs.
"""

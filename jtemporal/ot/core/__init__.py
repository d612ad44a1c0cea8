"""What the solvers share.

- ``problem``: a transport problem, the checks on its input, and the measures of a solution.
- ``results``: a result's axes, and its history of errors.
- ``potentials``, ``precision``: numbers with more digits than one float has.
- ``linalg``, ``logarithms``, ``powers``, ``branching``: arithmetic and control flow on a batch of problems.
- ``line``: transport on a line. ``descent``: a search for a better plan, which tests use.

C is the cost, T the plan, a and b the weights, f and g the dual potentials, and u and v the scalings of the
Gibbs kernel K = exp(−C / ε). x ⊕ y is the matrix of x[i] + y[j]. A *sweep* is one Sinkhorn iteration: it
updates u and then v. A *stage* is the sweeps at one value of ε. A point is *real* if it is not padding.
"""

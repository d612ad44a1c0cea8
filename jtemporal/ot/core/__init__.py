"""What the solvers share.

- ``problem``: a transport problem, the checks on its input, and the measures of a solution.
- ``sweeps``, ``logarithms``, ``marginals``: Sinkhorn's iteration, on a stored kernel or on logarithms.
- ``annealing``, ``initialisation``: ε-scaling, and where it starts.
- ``anderson``: acceleration of a fixed-point iteration.
- ``potentials``, ``precision``: numbers with more digits than one float has.
- ``linalg``, ``batching``, ``branching``: array operations and control flow on a batch of problems.
- ``sharding``, ``callback``: a batch on a mesh of devices, and calls from there to the host.
- ``proximal/``, ``shared/``, ``points/``, ``grid/``, ``variants/``, ``eager/``: each has its own docstring.

C is the cost, T the plan, a and b the weights, f and g the dual potentials, and u and v the scalings of the
Gibbs kernel K = exp(−C / ε). x ⊕ y is the matrix of x[i] + y[j]. A *sweep* is one Sinkhorn iteration: it
updates u and then v. A *stage* is the sweeps at one value of ε. A point is *real* if it is not padding.
"""

"""``implicit_solver``: a whole solver from a regulariser's own formulas.

- ``solver``: checks, parameters, batches and padding. ``optimum``: one problem's ``Solution``.
- ``system``: one problem's optimality conditions, which hide the padding from the formulas. ``blocks``: the
  same with no matrix. ``penalties``: a user's terms on the marginals.
- ``newton``, ``fixed_point``: the two ways to solve them.
- ``derivatives``: the implicit function theorem on them.
"""

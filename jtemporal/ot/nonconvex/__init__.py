"""Steps to a local minimum, and its derivatives.

- ``factors``: low-rank transport. ``free_support``: a barycenter whose points move.
- ``roots``: the implicit function theorem, for any residual.
"""

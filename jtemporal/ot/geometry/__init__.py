"""Costs between point clouds.

- ``distances``: squared distances with a small relative error.
- ``clouds``: a problem's checks, and its cost in factored form.
- ``blocks``: passes over that cost which never store it.
"""

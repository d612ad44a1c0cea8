"""The ε and ρ that a solver takes when it is given none. They follow the problem's own units.

- ``scales``: how large a problem's costs are, whatever its outliers.
- ``rules``: each solver's settings, as fractions of those scales.
- ``settings``, ``relative``: the public functions, ``default_settings`` and ``relative_epsilon``.
"""

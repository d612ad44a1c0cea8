"""What happens in NumPy, before and after a solver's compiled program.

- ``buckets``: pads problems to a few shapes, so that few programs are compiled.
- ``narrowing``: casts float64 and integer costs to float32 without losing what decides the plan.
- ``host``: moves problems between JAX and NumPy, outside ``jit``.
- ``compiling``: XLA options that shorten the compile.
"""

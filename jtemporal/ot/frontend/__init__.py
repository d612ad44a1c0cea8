"""What happens before and after a solver's compiled program.

- ``geometries``, ``histograms``: check a batch on any geometry, and map a solver of one problem over it.
- ``buckets``: pads problems to a few shapes, so that few programs are compiled.
- ``narrowing``: casts float64 and integer costs to float32 without losing what decides the plan.
- ``batching``, ``sharding``: a batch in chunks on a CPU, and on a mesh of devices.
- ``host``, ``callback``: move problems between JAX and NumPy, outside ``jit`` and inside it.
- ``compiling``: XLA options that shorten the compile.
"""

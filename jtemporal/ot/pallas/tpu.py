"""The kernels on a TPU, whose vector unit wants every value to have two axes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from jtemporal.ot.core.linalg import PRECISION
from jtemporal.ot.core.logarithms import LOG_ZERO
from jtemporal.ot.pallas import points
from jtemporal.ot.pallas.tile import (
    PROBLEM_KINDS,
    Kind,
    Reduction,
    SmallKernel,
    Tile,
    TileProblem,
    cropped,
    padded,
    padded_problem,
    shape_of,
)

_SUBLANES, _LANES = 8, 128  # the shape of a register
_ROWS, _COLUMNS = 256, 512  # of the part of a large cost that one program computes


class _Tile(Tile):
    """A row vector is n × 1, a column vector 1 × m, and a scalar 1 × 1."""

    def __init__(self, n: int, m: int) -> None:
        self.shapes = {Kind.MATRIX: (n, m), Kind.ROWS: (n, 1), Kind.COLUMNS: (1, m), Kind.SCALAR: (1, 1)}

    def from_rows(self, vector: Array) -> Array:
        return jnp.broadcast_to(vector, self.shapes[Kind.MATRIX])

    from_columns = from_rows

    def per_row(self, matrix: Array, reduce: Reduction = jnp.sum) -> Array:
        return reduce(matrix, axis=1, keepdims=True)

    def per_column(self, matrix: Array, reduce: Reduction = jnp.sum) -> Array:
        return reduce(matrix, axis=0, keepdims=True)

    def total(self, vector: Array, reduce: Reduction = jnp.sum) -> Array:
        return reduce(vector, axis=vector.shape.index(vector.size), keepdims=True)

    def control(self, scalar: Array) -> Array:
        return scalar.astype(jnp.float32).max().astype(jnp.int32)


def solve_small(kernel: SmallKernel, given: TileProblem, settings: Any, interpret: bool) -> list[Array]:
    problem = padded_problem(given, _SUBLANES, _SUBLANES if interpret else _LANES)
    count, n, m = problem.cost.shape
    tile, (arrays, structure) = _Tile(n, m), jax.tree.flatten((problem, settings))
    inputs, outputs = (
        [*PROBLEM_KINDS, *[Kind.SCALAR] * len(jax.tree.leaves(settings))],
        jax.tree.leaves(kernel.returns),
    )

    def program(*refs: Any) -> None:
        values = jax.tree.unflatten(structure, [ref[...] for ref in refs[: len(inputs)]])
        for ref, result in zip(refs[len(inputs) :], jax.tree.leaves(kernel.body(tile, *values)), strict=True):
            ref[...] = result

    def blocks(kinds: list[Kind]) -> list[pl.BlockSpec]:
        return [pl.BlockSpec((None, *tile.shapes[kind]), lambda index: (index, 0, 0)) for kind in kinds]

    results = pl.pallas_call(
        program,
        [jax.ShapeDtypeStruct((count, *tile.shapes[kind]), jnp.float32) for kind in outputs],
        grid=(count,),
        in_specs=blocks(inputs),
        out_specs=blocks(outputs),
        compiler_params=pltpu.CompilerParams(dimension_semantics=("parallel",)),
        interpret=interpret,
    )(*(x.reshape(count, *tile.shapes[kind]) for kind, x in zip(inputs, arrays, strict=True)))
    return [
        cropped(kind, x.reshape(shape_of(kind, problem.cost)), given.cost)
        for kind, x in zip(outputs, results, strict=True)
    ]


def row_sums(x: Array, y: Array, bias: Array, interpret: bool) -> list[Array]:
    """``points.RowSums`` of a batch. A row's sums stay in their output block while the columns pass."""
    count, n, features = x.shape
    x, y = padded(x, (_ROWS, 1)), padded(y.mT, (_COLUMNS,))
    bias = padded(bias, (_COLUMNS,), 2 * LOG_ZERO)
    tile = _Tile(_ROWS, _COLUMNS)

    def program(x: Any, y: Any, bias: Any, *outputs: Any) -> None:
        @pl.when(pl.program_id(2) == 0)
        def _() -> None:
            for ref, start in zip(outputs, points.no_sums(jnp.zeros((_ROWS, 1))), strict=True):
                ref[...] = start

        sums = points.RowSums(*(ref[...] for ref in outputs))
        products = lax.dot(x[...], y[...], precision=PRECISION)
        for ref, total in zip(outputs, points.add(tile, sums, products, bias[...]), strict=True):
            ref[...] = total

    def by_rows(width: int) -> pl.BlockSpec:
        return pl.BlockSpec((None, _ROWS, width), lambda problem, rows, _: (problem, rows, 0))

    def by_columns(height: int) -> pl.BlockSpec:
        return pl.BlockSpec((None, height, _COLUMNS), lambda problem, _, columns: (problem, 0, columns))

    fields = len(points.RowSums._fields)
    results = pl.pallas_call(
        program,
        [jax.ShapeDtypeStruct((*x.shape[:2], 1), jnp.float32)] * fields,
        grid=(count, x.shape[1] // _ROWS, y.shape[2] // _COLUMNS),
        in_specs=[by_rows(features), by_columns(features), by_columns(1)],
        out_specs=[by_rows(1)] * fields,
        compiler_params=pltpu.CompilerParams(dimension_semantics=("parallel", "parallel", "arbitrary")),
        interpret=interpret,
    )(x, y, bias[:, None])
    return [result[:, :n, 0] for result in results]

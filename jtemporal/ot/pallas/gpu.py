"""The kernels on an NVIDIA GPU, through Mosaic GPU. A program is one warpgroup of 128 threads.

A matrix is spread over their registers in the layout of a tensor core's accumulator, though no tensor core is
used: those would round to TF32.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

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

_LAYOUT = plgpu.Layout.WGMMA
# Sides are multiples of these. The layout needs 64 rows, and a stored vector must fill 128-byte cache lines.
_HEIGHT, _WIDTH = 64, 32
_ROWS, _COLUMNS = 64, 64  # of the part of a large cost that a program computes at once
_WHOLE = {"idx": ()} if "idx" in inspect.signature(plgpu.load).parameters else {}  # JAX 0.10 wants an index


class _Tile(Tile):
    """``rows`` is the axis of the stored matrix along which the problem's rows are counted."""

    def __init__(self, shape: tuple[int, ...], rows: int = 0) -> None:
        self.shape, self.rows, self.columns = shape, rows, 1 - rows

    def _spread(self, vector: Array, axis: int) -> Array:
        return plgpu.layout_cast(lax.broadcast_in_dim(vector, self.shape, (axis,)), _LAYOUT)

    def from_rows(self, vector: Array) -> Array:
        return self._spread(vector, self.rows)

    def from_columns(self, vector: Array) -> Array:
        return self._spread(vector, self.columns)

    def per_row(self, matrix: Array, reduce: Reduction = jnp.sum) -> Array:
        return reduce(matrix, axis=self.columns)

    def per_column(self, matrix: Array, reduce: Reduction = jnp.sum) -> Array:
        return reduce(matrix, axis=self.rows)

    def total(self, vector: Array, reduce: Reduction = jnp.sum) -> Array:
        return reduce(vector)

    def control(self, scalar: Array) -> Array:
        return scalar.astype(jnp.int32)

    def load(self, kind: Kind, ref: Any) -> Array:
        if kind is Kind.SCALAR:
            return ref[...]
        reduced = {Kind.ROWS: self.columns, Kind.COLUMNS: self.rows}
        layout = _LAYOUT.reduce(reduced[kind]) if kind in reduced else _LAYOUT
        return plgpu.load(ref, **_WHOLE, layout=layout, optimized=False)


def _call(program: Any, shapes: Sequence[tuple[int, ...]], programs: int, interpret: Any) -> Any:
    return plgpu.kernel(
        lambda *refs: program(lax.axis_index("program"), *refs),
        out_type=[jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes],
        grid=(programs,),
        grid_names=("program",),
        kernel_name=program.__name__,
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
        interpret=interpret or None,
    )


def solve_small(kernel: SmallKernel, given: TileProblem, settings: Any, interpret: Any) -> list[Array]:
    upright, turned = padded_problem(given, _HEIGHT, _WIDTH), padded_problem(given, _WIDTH, _HEIGHT)
    transposed = turned.cost.size < upright.cost.size
    problem = turned if transposed else upright

    def stored(kind: Kind, x: Array) -> Array:
        return x.mT if transposed and kind is Kind.MATRIX else x

    matrix_shape = stored(Kind.MATRIX, problem.cost).shape
    tile, (arrays, structure) = (
        _Tile(matrix_shape[1:], int(transposed)),
        jax.tree.flatten((problem, settings)),
    )
    inputs, outputs = (
        [*PROBLEM_KINDS, *[Kind.SCALAR] * len(jax.tree.leaves(settings))],
        jax.tree.leaves(kernel.returns),
    )

    def solve_transport(index: Array, *refs: Any) -> None:
        values = [tile.load(kind, ref.at[index]) for kind, ref in zip(inputs, refs, strict=False)]
        results = jax.tree.leaves(kernel.body(tile, *jax.tree.unflatten(structure, values)))
        for ref, result in zip(refs[len(inputs) :], results, strict=True):
            ref[index] = result

    shapes = [matrix_shape if kind is Kind.MATRIX else shape_of(kind, problem.cost) for kind in outputs]
    results = _call(solve_transport, shapes, len(given.cost), interpret)(*map(stored, inputs, arrays))
    return [cropped(kind, stored(kind, x), given.cost) for kind, x in zip(outputs, results, strict=True)]


def row_sums(x: Array, y: Array, bias: Array, interpret: Any) -> list[Array]:
    """``points.RowSums`` of a batch. A program takes some rows through all the columns."""
    count, n, features = x.shape
    x, y = padded(x.mT, (_ROWS,)), padded(y.mT, (_COLUMNS,))
    bias = padded(bias, (_COLUMNS,), 2 * LOG_ZERO)
    tile, row_tiles, column_tiles = _Tile((_ROWS, _COLUMNS)), x.shape[2] // _ROWS, y.shape[2] // _COLUMNS

    def sum_rows(index: Array, x: Any, y: Any, bias: Any, *outputs: Any) -> None:
        problem, rows = lax.div(index, row_tiles), pl.ds(lax.rem(index, row_tiles) * _ROWS, _ROWS)
        zero = plgpu.layout_cast(jnp.zeros(tile.shape), _LAYOUT)

        def add_tile(step: Array, sums: points.RowSums) -> points.RowSums:
            columns = pl.ds(step * _COLUMNS, _COLUMNS)

            def add_feature(feature: Array, products: Array) -> Array:
                left = tile.load(Kind.ROWS, x.at[problem, feature, rows])
                right = tile.load(Kind.COLUMNS, y.at[problem, feature, columns])
                return products + tile.from_rows(left) * tile.from_columns(right)

            own = tile.load(Kind.COLUMNS, bias.at[problem, columns])
            return points.add(tile, sums, lax.fori_loop(0, features, add_feature, zero), own)

        sums = lax.fori_loop(0, column_tiles, add_tile, points.no_sums(tile.per_row(zero)))
        for ref, total in zip(outputs, sums, strict=True):
            ref[problem, rows] = total

    shapes = [(count, x.shape[2])] * len(points.RowSums._fields)
    return [result[:, :n] for result in _call(sum_rows, shapes, count * row_tiles, interpret)(x, y, bias)]

"""A matrix that one program holds in its registers, with a vector for its rows and one for its columns.

Inside a kernel, arithmetic is elementwise between arrays of one kind, or with a scalar. Everything else goes
through a ``Tile``. All values are float32, counters included, and a loop's carry must be computed from loaded
arrays, because a constant has no layout yet.
"""

import abc
import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

Reduction = Callable[..., Array]  # jnp.sum, jnp.min or jnp.max


class Kind(enum.Enum):
    MATRIX = enum.auto()
    ROWS = enum.auto()
    COLUMNS = enum.auto()
    SCALAR = enum.auto()


class Tile(abc.ABC):
    @abc.abstractmethod
    def from_rows(self, vector: Array) -> Array:
        """The matrix whose row i is filled with ``vector[i]``."""

    @abc.abstractmethod
    def from_columns(self, vector: Array) -> Array:
        """The matrix whose column j is filled with ``vector[j]``."""

    @abc.abstractmethod
    def per_row(self, matrix: Array, reduce: Reduction = jnp.sum) -> Array: ...

    @abc.abstractmethod
    def per_column(self, matrix: Array, reduce: Reduction = jnp.sum) -> Array: ...

    @abc.abstractmethod
    def total(self, vector: Array, reduce: Reduction = jnp.sum) -> Array: ...

    @abc.abstractmethod
    def control(self, scalar: Array) -> Array:
        """A scalar as an int32 with no axes, for a loop's condition or length."""

    def holds(self, condition: Array) -> Array:
        return self.control(condition) > 0

    def matvec(self, matrix: Array, v: Array) -> Array:
        return self.per_row(matrix * self.from_columns(v))

    def vecmat(self, u: Array, matrix: Array) -> Array:
        return self.per_column(matrix * self.from_rows(u))

    def scaled(self, u: Array, matrix: Array, v: Array) -> Array:
        return self.from_rows(u) * (matrix * self.from_columns(v))

    def sum(self, matrix: Array) -> Array:
        return self.total(self.per_row(matrix))


class SmallKernel(NamedTuple):
    """``body(tile, problem, settings)`` solves one problem. ``returns`` has a ``Kind`` for each result."""

    body: Callable[[Tile, Any, Any], Any]
    returns: Any


class TileProblem(NamedTuple):
    """A problem of unit mass, and the potentials to start from."""

    cost: Any  # +inf on padding
    a: Any
    b: Any
    f: Any
    g: Any


PROBLEM_KINDS = TileProblem(Kind.MATRIX, Kind.ROWS, Kind.COLUMNS, Kind.ROWS, Kind.COLUMNS)


def padded(x: Array, multiples: tuple[int, ...], value: float = 0.0) -> Array:
    """Pads each of the last axes to a multiple."""
    sizes = x.shape[x.ndim - len(multiples) :]
    widths = [(0, -size % multiple) for size, multiple in zip(sizes, multiples, strict=True)]
    return jnp.pad(x, [(0, 0)] * (x.ndim - len(sizes)) + widths, constant_values=value)


def padded_problem(problem: TileProblem, rows: int, columns: int) -> TileProblem:
    """A batch whose sides are multiples of ``rows`` and ``columns``."""
    a, f = (padded(x, (rows,)) for x in (problem.a, problem.f))
    b, g = (padded(x, (columns,)) for x in (problem.b, problem.g))
    return TileProblem(padded(problem.cost, (rows, columns), jnp.inf), a, b, f, g)


def shape_of(kind: Kind, cost: Array) -> tuple[int, ...]:
    """Of a batch of arrays of this kind, for a batch of costs."""
    count, n, m = cost.shape
    return (count, *{Kind.MATRIX: (n, m), Kind.ROWS: (n,), Kind.COLUMNS: (m,), Kind.SCALAR: ()}[kind])


def cropped(kind: Kind, x: Array, cost: Array) -> Array:
    """Undoes ``padded_problem``."""
    return x[tuple(map(slice, shape_of(kind, cost)))]


def finite_or_zero(x: Array) -> Array:
    return jnp.where(jnp.abs(x) < jnp.inf, x, 0.0)

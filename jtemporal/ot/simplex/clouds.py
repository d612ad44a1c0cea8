"""The costs between two clouds on the host, in linear memory: by pairs, or as each row's cheapest columns."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from jtemporal.ot.simplex import search, threads
from jtemporal.ot.simplex.lanes import WIDTH

_TREE_DIMENSIONS = 12  # with more, the tree rules out too little, and matrix products are faster
_TASK = 2**28  # the most products of coordinates that one task may need
_MIN_TASK_ROWS, _MAX_TASK_ROWS = 16, 2048
BLOCK = 256, 1024


def kd_order(points: np.ndarray) -> np.ndarray:
    """An order in which every aligned run of 2^k points is a cell of a k-d tree."""
    order, points = np.arange(len(points)), np.ascontiguousarray(points, np.float64)
    for level in range((len(points) - 1).bit_length() if points.size else 0, 0, -1):
        search.sort_cells(points, order, 1 << level)
    return order


class Cheapest(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    minima: np.ndarray  # for each row, its least C − g, or else its threshold


@dataclasses.dataclass(frozen=True)
class Clouds:
    x: np.ndarray
    y: np.ndarray

    @property
    def T(self) -> Self:
        return dataclasses.replace(self, x=self.y, y=self.x)

    def pooled(self, points: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
        """A point for each run of ``size``."""
        return points[::size]

    def reduced(self, ends: np.ndarray, potentials: np.ndarray) -> np.ndarray:
        """C − f − g on a list of arcs."""
        raise NotImplementedError

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        n, m = len(self.x), len(self.y)
        return self.reduced(np.array([rows, n + columns], np.int32), np.zeros(n + m))

    def block(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The costs between at most ``BLOCK`` points. The matrix may have more rows and columns."""
        raise NotImplementedError

    def largest(self) -> float:
        """The largest size of a finite cost."""
        blocks = (
            np.abs(self.block(self.x[i : i + BLOCK[0]], self.y[j : j + BLOCK[1]]))
            for i in range(0, len(self.x), BLOCK[0])
            for j in range(0, len(self.y), BLOCK[1])
        )
        return max(costs.max(initial=0, where=costs < np.inf) for costs in blocks)

    def least(self, g: np.ndarray, partners: np.ndarray, thresholds: np.ndarray | float) -> Cheapest:
        """For each row, up to eight columns of least C − g below its threshold.

        ``partners`` has a row for each column, the likely source of its mass. It affects only the time.
        """
        columns, values = np.full((len(self.x), WIDTH), -1.0), np.empty((len(self.x), WIDTH))
        values.T[...] = thresholds
        self._search(g, partners, columns, values)
        found = np.flatnonzero(columns >= 0)
        return Cheapest(found // WIDTH, columns.take(found).astype(np.int32), values[:, 0])

    def _search(self, g: np.ndarray, partners: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        (height, width), m = BLOCK, len(g)
        g = np.concatenate([g, np.full(width, -np.inf)])

        def task(start: int) -> None:
            rows = slice(start, start + height)
            for first in range(0, m, width):
                costs = self.block(self.x[rows], self.y[first : first + width])
                search.search_block(costs, g, first, columns[rows], values[rows])

        threads.share(task, range(0, len(self.x), height), parallel=False)  # a block itself uses every core


@dataclasses.dataclass(frozen=True)
class Distances(Clouds):
    squared: bool

    def pooled(self, points: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
        starts, weights = np.arange(0, len(points), size), weights[:, None].astype(np.float64)
        return np.add.reduceat(points * weights, starts) / np.add.reduceat(weights, starts)

    def reduced(self, ends: np.ndarray, potentials: np.ndarray) -> np.ndarray:
        costs = np.empty(ends.shape[1])
        search.reduced_distances(self.x, self.y, self.squared, ends, potentials, costs)
        return costs

    def block(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        left, right = np.ones((len(x), x.shape[1] + 2)), np.ones((len(y) + -len(y) % WIDTH, y.shape[1] + 2))
        left[:, 2:], left[:, 0] = -2 * x, np.einsum("ij,ij->i", x, x)
        right[: len(y), 2:], right[: len(y), 1] = y, np.einsum("ij,ij->i", y, y)
        costs = left @ right.T
        if self.squared:
            return costs
        near = 1e-6 * left[:, 0].max()  # the root would magnify the rounding error of such squares
        for i in np.flatnonzero(costs.min(1) < near):
            close = np.flatnonzero(costs[i, : len(y)] < near)
            costs[i, close] = ((x[i] - y[close]) ** 2).sum(1)
        return np.sqrt(np.abs(costs, out=costs), out=costs)

    def _search(self, g: np.ndarray, partners: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        (m, d), partner_points = self.y.shape, self.x.take(partners, 0)
        if d > _TREE_DIMENSIONS:
            x, y = (points - self.y.mean(0) for points in (self.x, self.y))
            # Products lose the digits of distances far below the clouds' size. The tree keeps them.
            if np.median(((partner_points - self.y) ** 2).sum(1)) > 1e-6 * d * max(np.ptp(x), np.ptp(y)) ** 2:
                return Clouds._search(Distances(x, y, self.squared), g, partners, columns, values)
        count, cells = 0, m
        while not count or cells > 1:
            cells = -(-cells // WIDTH)
            count += cells
        groups, children = np.zeros((count, 3 * d + 1, WIDTH)), np.empty(count, np.int64)
        search.bound_cells(self.y, partner_points, g, self.squared, groups, children)
        size = min(_MIN_TASK_ROWS + _TASK // (1 + m * d), _MAX_TASK_ROWS)

        def task(start: int) -> None:
            rows, stack = slice(start, start + size), np.empty(search.STACK)
            search.search_cells(
                self.x[rows], self.squared, groups, children, columns[rows], values[rows], stack
            )

        threads.share(task, range(0, len(self.x), size))


@dataclasses.dataclass(frozen=True)
class AnyCosts(Clouds):
    """``evaluate`` broadcasts over the leading axes of two arrays of points, which have few shapes."""

    evaluate: Callable[[np.ndarray, np.ndarray, bool], np.ndarray]
    swapped: bool = False

    @property
    def T(self) -> Self:
        return dataclasses.replace(self, x=self.y, y=self.x, swapped=not self.swapped)

    def reduced(self, ends: np.ndarray, potentials: np.ndarray) -> np.ndarray:
        rows, columns, costs, size = ends[0], ends[1] - len(self.x), np.empty(ends.shape[1]), 8 * BLOCK[1]
        for start in range(0, len(rows), size):
            x, y = (_filled(z[k[start : start + size]], size) for z, k in ((self.x, rows), (self.y, columns)))
            costs[start : start + size] = self.evaluate(x, y, self.swapped)[: len(rows) - start]
        return costs - potentials.take(ends[0]) - potentials.take(ends[1])

    def block(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.evaluate(_filled(x, BLOCK[0])[:, None], _filled(y, BLOCK[1])[None], self.swapped)


def _filled(points: np.ndarray, size: int) -> np.ndarray:
    """Padded with real points, since a cost may be NaN at zero."""
    return points.take(np.arange(size), 0, mode="clip")

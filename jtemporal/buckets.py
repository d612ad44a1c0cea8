"""The sizes that arrays are padded to. JAX compiles once for each shape, so there should be few."""

from collections.abc import Iterator, Sequence

import numpy as np

_MOST_BUCKETS = 4
_WORTH_COMPILING = 0.1  # the share of padded tokens that one more bucket must save


def bucket(size: int, least: int = 1, *, per_doubling: int = 2) -> int:
    """Rounds ``size`` up to ``least`` × 1, 2, 3, 4, 6, 8, 12, 16, …

    ``per_doubling`` is the number of buckets between a size and its double. With 1, they are powers of two.
    """
    step = least
    while size > 2 * per_doubling * step:
        step *= 2
    return max(-(-size // step), 1) * step


def fitted_buckets(lengths: np.ndarray, count: int | None = None) -> np.ndarray:
    """The ``count`` sizes that pad ``lengths`` least, for a training set, whose lengths are all known.

    By default, a size is added for as long as it saves enough to pay for its compilation.
    """

    def padded_total(sizes: list[int]) -> int:
        ordered = np.sort(sizes)
        return int(ordered[np.searchsorted(ordered, lengths)].sum())

    sizes = [int(lengths.max())]
    while len(sizes) < (count or _MOST_BUCKETS):
        more = min(([*sizes, int(size)] for size in np.unique(lengths)), key=padded_total)
        if count is None and padded_total(more) > (1 - _WORTH_COMPILING) * padded_total(sizes):
            break
        sizes = more
    return np.sort(sizes)


def longest_first(
    lengths: Sequence[int], shortest: int, longest: int, at_once: int
) -> Iterator[tuple[int, list[int]]]:
    """Batches of ``at_once`` entries, as a length to pad to and the indices of their rows.

    The last few batches keep the length of the one before, since they take less time than a compile.
    """
    order, start, length = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0, 0
    while start < len(order):
        if not length or (len(order) - start) * length > 4 * at_once:
            length = min(bucket(lengths[order[start]], shortest, per_doubling=1), longest)
        yield length, order[start : start + at_once // length]
        start += at_once // length

"""Average-link clustering, where only some pairs of mentions were compared."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

_NEGLIGIBLE = 0.03  # a probability below this counts as 0


class Scored(NamedTuple):
    """The probabilities between the mentions of two blocks, or of one block with itself."""

    rows: range
    columns: range
    probabilities: np.ndarray


def clusters(
    count: int,
    scored: Iterable[Scored],
    least: float,
    may_join: Callable[[Sequence[int], Sequence[int], float], bool] = lambda *_: True,
) -> list[dict[int, float]]:
    """Each cluster's mentions, with the mean probability of each one with the others.

    The two clusters with the highest mean over their compared pairs are joined, while that is ``least`` or
    more. ``may_join`` is asked first, with their mentions and that mean.
    """
    edges, blocks, compared = [dict[int, float]() for _ in range(count)], [0] * count, set()
    for rows, columns, probabilities in scored:
        compared |= {(rows.start, columns.start), (columns.start, rows.start)}
        for block in rows, columns:
            blocks[block.start : block.stop] = [block.start] * len(block)
        places = np.nonzero((np.triu(probabilities, 1) if rows == columns else probabilities) > _NEGLIGIBLE)
        for row, column, probability in zip(
            *(x.tolist() for x in (*places, probabilities[places])), strict=True
        ):
            edges[rows[row]][columns[column]] = edges[columns[column]][rows[row]] = probability

    def pairs(one: Counter[int], other: Counter[int]) -> int:
        return sum(m * n for a, m in one.items() for b, n in other.items() if (a, b) in compared)

    members = {mention: [mention] for mention in range(count)}
    spread = {mention: Counter([block]) for mention, block in enumerate(blocks)}
    sums = {mention: dict(own) for mention, own in enumerate(edges)}
    waiting = [
        (-p, one, other) for one in sums for other, p in sums[one].items() if one < other and p >= least
    ]
    heapq.heapify(waiting)
    while waiting:
        mean, one, other = heapq.heappop(waiting)
        if one not in members or other not in members or not may_join(members[one], members[other], -mean):
            continue
        new, count = count, count + 1
        members[new], spread[new] = members.pop(one) + members.pop(other), spread.pop(one) + spread.pop(other)
        sums[new] = {}
        for old in one, other:
            for third, total in sums.pop(old).items():
                if third in members:
                    del sums[third][old]
                    sums[third][new] = sums[new][third] = sums[new].get(third, 0) + total
        for third, total in sums[new].items():
            if total >= least and (mean := total / pairs(spread[new], spread[third])) >= least:
                heapq.heappush(waiting, (-mean, third, new))

    def confidence(mention: int, cluster: int) -> float:
        total = sum(edges[mention].get(other, 0) for other in members[cluster])
        block = blocks[mention]
        return total / max(pairs(Counter([block]), spread[cluster]) - ((block, block) in compared), 1)

    return [{x: confidence(x, cluster) for x in sorted(its)} for cluster, its in members.items()]

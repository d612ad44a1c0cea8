"""The stretch of time that a date names, and the order that such dates settle."""

import datetime
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_LONG_AGO: np.datetime64 = np.datetime64("-99999", "us")


class Period(NamedTuple):
    """From ``start`` up to, but not including, ``end``. "March 2024" is the whole month."""

    start: np.datetime64
    end: np.datetime64

    @property
    def length(self) -> np.timedelta64:
        return self.end - self.start

    @classmethod
    def between(
        cls, start: np.datetime64 | datetime.datetime, end: np.datetime64 | datetime.datetime
    ) -> "Period":
        return cls(np.datetime64(start).astype("M8[us]"), np.datetime64(end).astype("M8[us]"))


def unsettled_groups(periods: Sequence[Period | None]) -> list[list[int]]:
    """The indices in groups, each wholly earlier than the next. An undated event could be anywhere."""
    dated = sorted((period, index) for index, period in enumerate(periods) if period)
    if len(dated) < len(periods):
        return [list(range(len(periods)))]
    groups, latest_end = list[list[int]](), _LONG_AGO
    for period, index in dated:
        if period.start >= latest_end:
            groups.append([])
        groups[-1].append(index)
        latest_end = max(latest_end, period.end)
    return [sorted(group) for group in groups]


def fitted_to_dates(guess: Sequence[int], periods: Sequence[Period | None]) -> list[int]:
    """An order that no date contradicts, and that follows ``guess`` where the dates leave a choice."""
    waiting, order = {index: period for index in guess if (period := periods[index])}, []
    while waiting:
        first_end = min(period.end for period in waiting.values())
        order.append(next(index for index, period in waiting.items() if period.start < first_end))
        del waiting[order[-1]]
    rank = {index: place for place, index in enumerate(guess)}
    for index in (index for index in guess if not periods[index]):
        # It goes where the most events are on the side of it that the guess has them on.
        agreeing = [0, *itertools.accumulate(1 if rank[other] < rank[index] else -1 for other in order)]
        order.insert(agreeing.index(max(agreeing)), index)
    return order

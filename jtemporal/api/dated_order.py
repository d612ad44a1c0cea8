"""Ordering events: by their dates, and by the model where the dates leave a choice."""

import dataclasses
import heapq
from collections.abc import Callable, Sequence

from jtemporal.data.events import EventSequence
from jtemporal.eot import Ordering
from jtemporal.times.anchoring import stated_periods
from jtemporal.times.patterns import stated_date
from jtemporal.times.periods import Period, fitted_to_dates, unsettled_groups

Model = Callable[[list[EventSequence]], list[Ordering]]
_Scored = dict[tuple[int, ...], float]  # orders of a sequence's indices, and their log-probabilities


def order_with_dates(sequences: Sequence[EventSequence], model: Model, n_best: int) -> list[Ordering]:
    """``model`` is called once, on the groups of events that the dates do not settle, if there are any."""
    periods = [_periods(sequence) for sequence in sequences]
    groups = [unsettled_groups(its_periods) for its_periods in periods]
    parts = [
        dataclasses.replace(sequence, events=tuple(sequence.events[i] for i in group), rows=())
        for sequence, its_groups in zip(sequences, groups, strict=True)
        for group in its_groups
        if len(group) > 1
    ]
    guesses, results = iter(model(parts) if parts else ()), []
    for sequence, its_periods, its_groups in zip(sequences, periods, groups, strict=True):
        if len(sequence.events) > 1 and not any(its_periods):
            results.append(next(guesses))
        else:
            choices = [
                _choices(its_periods, group, next(guesses)) if len(group) > 1 else {tuple(group): 0.0}
                for group in its_groups
            ]
            results.append(_joined(sequence, choices, n_best))
    return results


def _periods(sequence: EventSequence) -> list[Period | None]:
    """An event's date is in its table's column of dates, or else in its own words."""
    from_table = [row.period for row in sequence.rows] or [None] * len(sequence.events)
    pairs = zip(from_table, sequence.events, strict=True)
    stated = stated_periods([None if period else stated_date(event.text) for period, event in pairs])
    return [period or own for period, own in zip(from_table, stated, strict=True)]


def _choices(periods: list[Period | None], group: list[int], guess: Ordering) -> _Scored:
    choices = _Scored()
    for found in (guess, *guess.alternatives):
        order = fitted_to_dates([group[i] for i in (*found.order, *found.missing)], periods)
        choices.setdefault(tuple(order), found.score)
    return choices


def _joined(sequence: EventSequence, choices: list[_Scored], n_best: int) -> Ordering:
    """The best ways to take one order from each group."""
    best: list[tuple[list[int], float]] = [([], 0.0)]
    for options in choices:
        ways = [(start, score + more, order) for start, score in best for order, more in options.items()]
        chosen, best = heapq.nlargest(n_best, ways, key=_score), []
        for start, score, order in chosen:
            # Copying the start for every group would take quadratic time on a long table.
            extended = start if len(options) == 1 or n_best == 1 else start.copy()
            extended += order
            best.append((extended, score))
    first, *others = (
        Ordering(order, [sequence.events[i].text for i in order], score, missing=[]) for order, score in best
    )
    return dataclasses.replace(first, alternatives=others)


def _score(way: tuple[list[int], float, tuple[int, ...]]) -> float:
    _start, score, _order = way
    return score

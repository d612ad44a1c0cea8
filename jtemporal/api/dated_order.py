"""Ordering events: by their dates, and by the model where the dates leave a choice."""

import dataclasses
import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jtemporal.data.events import EventSequence
from jtemporal.eot import Ordering
from jtemporal.times.anchoring import stated_periods
from jtemporal.times.patterns import stated_date
from jtemporal.times.periods import Period, fitted_to_dates, unsettled_groups

Model = Callable[[list[EventSequence]], list[Ordering]]


class _Choice(NamedTuple):
    """An order of one group. Without the model's probabilities, the last two are None."""

    order: Sequence[int]
    score: float
    confidence: list[float] | None
    wrong_pairs: float | None  # that are expected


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
                _choices(its_periods, group, next(guesses))
                if len(group) > 1
                else [_Choice(group, 0.0, [], 0.0)]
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


def _choices(periods: list[Period | None], group: list[int], guess: Ordering) -> list[_Choice]:
    def chance(first: int, second: int) -> float:
        earlier, later = periods[first], periods[second]
        if earlier and later and earlier.end <= later.start:
            return 1.0
        return before[group.index(first)][group.index(second)]

    choices, before = dict[tuple[int, ...], _Choice](), guess.before or []
    for found in (guess, *guess.alternatives):
        order = fitted_to_dates([group[i] for i in (*found.order, *found.missing)], periods)
        confidence = [chance(*pair) for pair in itertools.pairwise(order)] if before else None
        wrong = sum(1 - chance(*pair) for pair in itertools.combinations(order, 2)) if before else None
        choices.setdefault(tuple(order), _Choice(order, found.score, confidence, wrong))
    return list(choices.values())


def _joined(sequence: EventSequence, choices: list[list[_Choice]], n_best: int) -> Ordering:
    """The first order of every group, and the likeliest other ways to take one order from each."""
    ways: list[tuple[float, dict[int, _Choice]]] = [(0.0, {})]  # each by where it departs from the first
    for number, (first, *others) in enumerate(choices):
        ways += [(gain + x.score - first.score, way | {number: x}) for gain, way in ways for x in others]
        ways[1:] = heapq.nlargest(n_best - 1, ways[1:], key=lambda way: way[0])
    best, *alternatives = (
        _ordering(sequence, [way.get(number, options[0]) for number, options in enumerate(choices)])
        for _, way in ways
    )
    return dataclasses.replace(best, alternatives=alternatives)


def _ordering(sequence: EventSequence, parts: list[_Choice]) -> Ordering:
    order = [index for part in parts for index in part.order]
    found = Ordering(order, [sequence.events[i].text for i in order], sum(part.score for part in parts), [])
    if any(part.confidence is None for part in parts):
        return found
    # The dates settle the step from each group to the next.
    confidence = [chance for part in parts for chance in (1.0, *(part.confidence or ()))][1:]
    accuracy = 1 - sum(part.wrong_pairs or 0 for part in parts) / max(math.comb(len(order), 2), 1)
    return dataclasses.replace(found, confidence=confidence, expected_accuracy=round(accuracy, 4))

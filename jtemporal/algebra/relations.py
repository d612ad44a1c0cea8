"""The six labels, and what each says about two intervals."""

import functools
import itertools
from typing import Literal, NamedTuple, get_args

Label = Literal["before", "after", "includes", "is_included", "simultaneous", "vague"]
LABELS: tuple[Label, ...] = get_args(Label)
Interval = tuple[float, float]

SOURCE_START, SOURCE_END, TARGET_START, TARGET_END = range(4)


class Precedence(NamedTuple):
    """One of the four points comes before another, or if not ``strict``, no later than it."""

    earlier: int
    later: int
    strict: bool = True


MEANING: dict[Label, tuple[Precedence, ...]] = {
    "before": (Precedence(SOURCE_END, TARGET_START),),
    "after": (Precedence(TARGET_END, SOURCE_START),),
    "includes": (Precedence(SOURCE_START, TARGET_START), Precedence(TARGET_END, SOURCE_END)),
    "is_included": (Precedence(TARGET_START, SOURCE_START), Precedence(SOURCE_END, TARGET_END)),
    "simultaneous": (
        Precedence(SOURCE_START, TARGET_START, strict=False),
        Precedence(TARGET_START, SOURCE_START, strict=False),
        Precedence(SOURCE_END, TARGET_END, strict=False),
        Precedence(TARGET_END, SOURCE_END, strict=False),
    ),
    "vague": (),
}
_INVERSES: dict[Label, Label] = {
    "before": "after",
    "after": "before",
    "includes": "is_included",
    "is_included": "includes",
}
START_ORDER: dict[Label, Label] = {label: label for label in LABELS} | {
    "includes": "before",
    "is_included": "after",
}


def checked(label: Label) -> Label:
    if label not in LABELS:
        raise ValueError(f"a label must be one of {LABELS}, not {label!r}")
    return label


def inverse(label: Label) -> Label:
    """How the target stands to the source."""
    return _INVERSES.get(checked(label), label)


def relation(source: Interval, target: Interval) -> Label:
    """The label of two ``(start, end)`` intervals: ``vague`` if they overlap, touch or share one end."""
    if not (source[0] < source[1] and target[0] < target[1]):
        raise ValueError(f"an interval must start before it ends: {source}, {target}")
    points = (*source, *target)
    return next(
        label
        for label, precedences in MEANING.items()
        if all(points[p] < points[q] if strict else points[p] <= points[q] for p, q, strict in precedences)
    )


@functools.cache
def compose(first: Label, second: Label) -> frozenset[Label]:
    """The labels that A can have to C, if A has ``first`` to B and B has ``second`` to C.

    ``vague`` is among them if no other label need hold. As an argument it says nothing, and allows all.
    """
    if "vague" in (checked(first), checked(second)):
        return frozenset(LABELS)
    spans = list(itertools.combinations(range(6), 2))  # six points can lie in any order on six places
    return frozenset(
        relation(a, c)
        for a, b in itertools.product(spans, spans)
        if relation(a, b) == first
        for c in spans
        if relation(b, c) == second
    )

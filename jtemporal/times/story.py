"""The times that a text has named so far, from which its next time may count."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.times.counting import VAGUEST
from jtemporal.times.periods import Period
from jtemporal.times.values import days, month_start, period_of_value, value_at

_LOOKS_BACK = re.compile(r"\bhad\b|\bhistory of\b|\bsince $")
_SOME_TIME = Period.between(month_start(1900), month_start(2100))  # too vague to count from


class Named(NamedTuple):
    period: Period
    sentence: int
    opens: bool  # its sentence, and so sets the scene


class Story:
    """``flashback`` is the last time, if the story only looked back on it: "she had had a stroke in 2011"."""

    def __init__(self) -> None:
        self.named: list[Named] = []
        self.flashback: Named | None = None

    def add(self, time: Named, told: str) -> None:
        """``told`` is its sentence, up to it."""
        now = self.named[-1].period if self.named else time.period
        is_vague_and_over = time.period.length > max(now.length, days(7)) and time.period.end <= now.start
        self.flashback = time if is_vague_and_over and _LOOKS_BACK.search(told) else None
        if not self.flashback and time.period.length <= days(VAGUEST["year"]):
            self.named.append(time)

    def lose_track(self, unit: str | None, sentence: int, is_history: bool) -> None:
        """After "weeks later", the story's day is unknown, and news is no longer at its own day."""
        if self.named and self.named[-1].period != _SOME_TIME:
            vaguer = period_of_value(
                value_at(self.named[-1].period.start, "month" if unit == "day" else "year")
            )
            self.named += [Named(vaguer, sentence, False)] if vaguer else []
        elif not is_history:
            self.named.append(Named(_SOME_TIME, sentence, False))

    def to_count_from(self, sentence: int, is_an_offset: bool) -> list[Period]:
        """In the sentence after a flashback, "two days later" may count from it, or from the story."""
        if self.flashback and is_an_offset:
            return [self.flashback.period] * (self.flashback.sentence == sentence)
        return [one.period for one in self.named[-20:]]

    def around(self, later: Sequence[Named], sentence: int) -> list[tuple[Period, float]]:
        """A time counts for more the nearer it stands. A bare year is an aside, unless it sets the scene."""
        earlier = self.named[:-9:-1]
        if self.flashback and self.flashback.sentence == sentence:
            earlier.insert(0, self.flashback)
        around = []
        for side, named in ((1.0, earlier), (-0.6, later)):
            for place, (period, its_sentence, opens) in enumerate(named):
                weight = side * 0.6**place * 0.9 ** min(abs(its_sentence - sentence), 99)
                weight *= 4 if side > 0 and its_sentence == sentence else 1
                weight *= 1 if period.length < days(365) else 2 if opens and side > 0 else 0.3
                around.append((period, weight))
        return around

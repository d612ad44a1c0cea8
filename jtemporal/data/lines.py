"""Plain text: one sequence, an event a line."""

import re

from jtemporal.data.events import EventSequence, as_events
from jtemporal.data.text import numbered_lines

_LIST_MARK = re.compile(r"(?:[-*•–‣◦]|\(?\d{1,3}[.)])\s+(?=\S)")


def parse(text: str, name: str) -> list[EventSequence]:
    lines = [line for _, line in numbered_lines(text)]
    # Only where every line has one: a lone "3. " may be part of its event.
    if all(_LIST_MARK.match(line) for line in lines):
        lines = [_LIST_MARK.sub("", line, count=1) for line in lines]
    return [EventSequence("1", as_events(lines, name), name)]

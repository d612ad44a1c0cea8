"""The user's words made safe to show, and the phrases that the outputs share."""

import re

from jtemporal.data.timelines import Timeline

NO_EVENTS = "No events were found."
# Control characters, overrides of the writing direction, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def one_line(text: str) -> str:
    """Each run of white space becomes a space, and each character that is not for showing becomes U+FFFD."""
    return _UNPRINTABLE.sub("\ufffd", re.sub(r"\s+", " ", text))


def shortened(text: str, most: int) -> str:
    line = one_line(text).strip()
    return line if len(line) <= most else line[: most - 1] + "…"


def title(timeline: Timeline) -> str:
    return one_line(timeline.id + (f" ({timeline.date})" if timeline.date else ""))


def contradiction_note(count: int) -> str:
    subject = "1 relation contradicts" if count == 1 else f"{count:,} relations contradict"
    return f"{subject} others that were inserted earlier; the order shown follows those."

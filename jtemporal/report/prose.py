"""A text prepared for a browser: hard-wrapped lines are joined, and it is cut where events begin and end."""

import itertools
import re
from collections.abc import Sequence

from jtemporal.data.documents import Mention

_LINE_END = re.compile("\r\n|[\n\r\x0b\x0c\x85\u2028\u2029]")
_LIST_ITEM = re.compile(r"\s*([-*•]|\d{1,2}[.)])\s")
_NARROWEST_WRAP, _WIDEST_WRAP = 50, 120


def pieces(text: str, events: Sequence[Mention]) -> list[tuple[str, list[int]]]:
    """Each stretch of the text, and the indices of the events that cover it, the shortest first."""
    flowing = _unwrapped(text)
    cuts = sorted({0, len(text), *(offset for event in events for offset in (event.start, event.end))})
    places = {offset: place for place, offset in enumerate(cuts)}
    covers: list[list[int]] = [[] for _ in cuts[1:]]
    for index, event in sorted(enumerate(events), key=lambda entry: entry[1].end - entry[1].start):
        for cover in covers[places[event.start] : places[event.end]]:
            cover.append(index)
    first, last = len(flowing) - len(flowing.lstrip()), len(flowing.rstrip())
    return [
        (re.sub(r"\s+", _tidy_space, flowing[max(start, first) : min(end, last)]), cover)
        for (start, end), cover in zip(itertools.pairwise(cuts), covers, strict=True)
    ]


def _tidy_space(space: re.Match[str]) -> str:
    return "\n" * min(space[0].count("\n"), 2) or space[0]


def _unwrapped(text: str) -> str:
    """Of the same length as ``text``, with spaces for the line ends that only wrap a paragraph."""
    lines = _LINE_END.sub(lambda end: "\n".rjust(len(end[0])), text).split("\n")
    width = max([_NARROWEST_WRAP, *(len(line) for line in lines if len(line) <= _WIDEST_WRAP)])
    ends = [" " if _wraps(line, following, width) else "\n" for line, following in itertools.pairwise(lines)]
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))


def _wraps(line: str, following: str, width: int) -> bool:
    if not line.strip() or not following.strip() or _LIST_ITEM.match(following):
        return False
    word = following.split(maxsplit=1)[0]
    is_full = len(line) <= width and len(line) + len(word) >= 0.8 * width
    is_indented = len(following) - len(following.lstrip()) > len(line) - len(line.lstrip()) + 1
    return word[0].islower() or (is_full and not is_indented)

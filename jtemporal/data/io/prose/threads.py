"""A mail's own words, and those of each mail that it quotes or forwards, which have dates of their own."""

import itertools
import re

from jtemporal.data.io.prose.article import Passage
from jtemporal.times import patterns
from jtemporal.times.anchoring import stated_day

_QUOTE_MARKS = re.compile(r"(?: {,3}>(?![=\d]))* ?")
_RULE = r"(?:[-_ ]{3,}(?:original|forwarded|reply)\b.{,200}|begin forwarded message:|_{10,})[ ]*\n\s*"
_FIELD = r"\*?(?:to|b?cc|subject|date|sent|reply-to|importance|attachments):.*\n(?:[ \t]*\n)?"
_FIELD += r"(?:(?:[ \t]+\S.*|\S*@.*|.*<\S+@.*)\n)*"
_HEADER = rf"(?:{_RULE})?(?:{_FIELD}){{,4}}\*?from:.*\n(?:[ \t]*\n)?(?:{_FIELD}){{1,8}}"
_WROTE = r"(?:wrote|writes|said|schrieb|a écrit|escribió|ha scritto|schreef|skrev)"
# Such as "On 5 March 2024, Odo wrote:", which may be wrapped, or "2024-03-05 9:12 Odo <odo@example.org>:".
_ATTRIBUTION = (
    r"(?:(?:on|at) (?=.*\d).{,200}(?<![.!?:])\n)?"
    rf".{{,200}}(?:\b{_WROTE}\b.{{,100}}|@.{{,99}}>) ?: *-* *\n"
    r"|-+ *on .{,200} wrote *-+ *\n"
)
_OPENING = re.compile(rf"^(?:(?P<header>{_HEADER})|{_ATTRIBUTION}|(?P<rule>(?!_){_RULE}))", re.I | re.M)
_SENT = re.compile(r"^\*?(?:date|sent):(.*)", re.IGNORECASE | re.MULTILINE)
_OF_A_MAILER = re.compile(r"\w@\w|\d{2,4},? (?:at )?\d\d?:\d\d")
_OF_A_MAIL = re.compile(r"(?:date|sent|subject):|\w@\w|^[-_]{3}", re.IGNORECASE)
_IN_A_THREAD = re.compile(r"wrote: *\n\s*>|^-{3,} ?(?:original|forwarded) message", re.I | re.M)


def is_thread(text: str) -> bool:
    return bool(_IN_A_THREAD.search(text))


def passages(text: str, own: Passage, flowed: str | None = None) -> list[Passage]:
    """The text in order, without its quote marks and quoted headers.

    Args:
        own: has the date of whatever is not quoted.
        flowed: for ``format=flowed``, what stands for a soft line break: a space, or nothing.
    """
    found, writers = list[Passage](), {0: own}  # by the depth of quotation
    for depth, lines in itertools.groupby(_lines(text, flowed), key=lambda line: line[0]):
        block, start = "".join(f"{line}\n" for _, line in lines), 0
        writer = writers.get(depth, Passage("", None, True))
        for opening in _OPENING.finditer(block):
            is_last = not block[opening.end() :].strip()
            is_attribution = not (opening["header"] or opening["rule"])
            if is_attribution and not is_last and not _OF_A_MAILER.search(opening[0]):
                continue  # "In 1920 she wrote:" is part of the story
            if opening["header"] and not _OF_A_MAIL.search(opening[0]):
                continue  # and so is "From: Leeds", "To: York"
            found.append(writer._replace(text=block[start : opening.start()]))
            written = opening[0] if is_attribution else " ".join(_SENT.findall(opening[0]))
            writer = Passage("", _day_in(written), True)
            start = opening.start() if is_attribution else opening.end()
            # What it introduces is quoted one level deeper, or else simply follows.
            level = depth + is_last
            writers = {at: one for at, one in writers.items() if at < level} | {level: writer}
            if is_last and opening["header"]:
                writers[depth] = writer
        found.append(writer._replace(text=block[start:]))
    return found


def _lines(text: str, flowed: str | None) -> list[tuple[int, str]]:
    """Each with the depth to which it is quoted. RFC 3676 says which lines are joined."""
    lines, is_open = list[tuple[int, list[str]]](), False
    for line in text.split("\n"):
        marks = _QUOTE_MARKS.match(line)
        assert marks
        depth = marks[0].count(">")
        line = line[marks.end() :] if depth or flowed is not None else line
        if not (is_open and lines[-1][0] == depth and line):
            lines.append((depth, []))
        is_open = flowed is not None and line.endswith(" ") and line != "-- "
        lines[-1][1].append(line[:-1] + (flowed or "") if is_open else line)
    return [(depth, "".join(pieces)) for depth, pieces in lines]


def _day_in(words: str) -> str | None:
    words = " ".join(words.replace("*", "").split())
    days = {stated_day(words[start:end]) for start, end in patterns.find(words)} - {None}
    return days.pop() if len(days) == 1 else None

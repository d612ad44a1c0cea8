"""The date on which a text was written."""

import re

from jtemporal.times import patterns
from jtemporal.times.anchoring import stated_day
from jtemporal.times.entries import entries
from jtemporal.times.reading import read

# A date within a sentence belongs to an event. The text's own date stands apart from the sentences, as in
# "LYON, 8 March 2024 — …", "By Ann Lee · 8 March 2024" or "Minutes, written 8 March 2024."
_NAME = r"(?:[A-Z][\w.'’]*+ ?|and |de |van |von ){1,6}"
_PLACES = rf"(?:{_NAME}(?:\(\w+\) ?)?[,—–-]\s*){{,3}}"
_BYLINE = rf"[Bb]y {_NAME}(?:[, ][^.]{{,40}}?)?(?:[,—–(-] ?|on )?"
_BYLINE += rf"|{_NAME}, [\w ]{{4,30}}(?<!born)(?<!died)(?:, | [—–-] )"
_BYLINE += r"|By the (?:\w+ ){,2}\w+(?:, | [—–-] )"
_BYLINE += r"|[A-Z][a-z]+ [A-Z][a-z]+(?<!ed) (?:on |(?=(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) ))"
_TITLE = (
    r"This \w+ (?:was|is) |.*\. |(?!.*\b(?i:was|were|is|are|ha[sd]|been|s?he|they|we|I|it)\b)"
    r"(?:[^.]{1,80}[,(—–-] ?|[A-Z][\w-]* (?:[\w-]+ ){,3})"
)
_LABEL = (
    r"(?i:(?:first |last |originally )?(?:dated?|published|posted|written|filed|issued|sent|prepared|drafted"
    r"|created|compiled|as of|(?P<update>updated|modified|revised|edited)))"
    r"(?: by [\w .'’-]{1,40}?,?)?(?: on| at)?[:*]*\s*"
)
_KIND = "review|report|minutes|notes|memo|post-?mortem|update|summary|newsletter|bulletin|statement|briefing"
_OWN_TITLE = (
    rf"(?!The |An? )(?:[\w-]+ ){{,3}}(?i:{_KIND})(?: of [\w ]{{1,40}} of |(?: \w+){{,4}} ?[,:(—–-] ?)"
)
_WRITING = re.compile(r"(?:I am|I'm|We are|I|We) writ(?:ing|e)(?: this(?: \w+)?| to you)? on ")
_BEFORE = re.compile(rf"[\s#*_(\[=-]*(?:{_PLACES}|{_BYLINE}|{_OWN_TITLE}|(?:{_TITLE})?(?P<label>{_LABEL}))")
_AFTER = re.compile(
    r"[)*_]*\.?\s*$|\)?\s*(?:[|·•(/]|[—–-]+(?!\s*(?:\d+ \w+|\w+ \d+,) \d{4})"
    r"|,? ?[Bb]y [A-Z]|, [A-Z]\w+ [A-Z]\w+$)"
)
_AFTER_A_LABEL = re.compile(r"\. [A-Z]| (?:by|for|after|following) [^,]{,60}$")
_LINE_END = re.compile(r"[ .:)\]]*$", re.MULTILINE)
_SIGNED = re.compile(rf"\W*{_LABEL}")
_HEAD = re.compile(r"(?:\s*\S.{,39}(?<![.!?])\n){,8}(?:\s*\S.{,2000}){,5}")  # a letter's address comes first
_SEARCHED = 20_000  # characters in which to look for a chronicle's second entry


def dateline(text: str) -> str | None:
    """The date at the head or foot of a text, as YYYY-MM-DD: that of publication, or else that of an update.

    An ambiguous one, such as 03/04/2024, is not read, nor is the first of a chronicle's entries.
    """
    head, foot = _HEAD.match(text), text.rstrip().rfind("\n") + 1
    spans = patterns.find(head[0] if head else "")
    if _SIGNED.match(text, foot):
        spans += [(foot + start, foot + end) for start, end in patterns.find(text[foot : foot + 200])]
    own = [
        (bool(lead.groupdict().get("update")), start, date)
        for start, end in spans
        if (lead := _lead(text, start, end)) and (date := stated_day(text[start:end]))
    ]
    if not own:
        return None
    spans = patterns.find(text[:_SEARCHED])
    days = {}  # of the entries, and whether each ends its line
    for start, end in (spans[entry.time] for entry in entries(text[:_SEARCHED], spans)):
        if (reading := read(text[start:end])) and reading.year and reading.day:
            days[start] = (reading.year, reading.month, reading.day), bool(_LINE_END.match(text, end))
    for _, start, date in sorted(own):
        if start not in days or len({day for day, ends in days.values() if ends == days[start][1]}) == 1:
            return date
    return None


def stands_apart(text: str, start: int, end: int) -> bool:
    """Whether the date at these offsets is written as a dateline, and not as part of a sentence."""
    return _lead(text, start, end) is not None


def _lead(text: str, start: int, end: int) -> re.Match[str] | None:
    before = re.split(r"[\n|·•]|(?<=[a-z]{2})(?<![ap]m) / ", text[max(start - 200, 0) : start])[-1]
    line, _, rest = text[end : end + 200].partition("\n")
    runs_on = not line.strip() and rest.lstrip(" ")[:1].islower() and not rest.lstrip().startswith("by ")
    lead = _WRITING.fullmatch(before) or _BEFORE.fullmatch(before)
    is_labelled = lead and lead.groupdict().get("label") and _AFTER_A_LABEL.match(line)
    return (
        lead if _WRITING.fullmatch(before) or ((is_labelled or _AFTER.match(line)) and not runs_on) else None
    )

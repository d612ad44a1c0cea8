"""Whether a phrase that the grammar reads is a time where it stands. "Room 1912" and "they march" are not."""

import re

from jtemporal.times.grammar import A_NOUN, SMALL_WORD
from jtemporal.times.ranges import RANGE, completed
from jtemporal.times.reading import Reading

COUNTED = re.compile(
    rf"[ -](?!{SMALL_WORD})(?:[a-z]+s|people|men|women|children|feet|km|kg|m|mg|per ?cent|staff|yen)\b"
)
LAST_END = re.compile(rf"(?:{RANGE.pattern})'?(\d{{1,4}}(?:th)?(?:, \d{{4}})?)(?![\w%]|[.:/-]\d)")
_A_NAME = re.compile(r"\w+day (?:Times|Mail|Post|Telegraph|school)\b|May (?:said|says|told)\b")
_IN_A_NAME = re.compile(r"(?:Christmas|Halloween) (?!Day|Eve)(?:[A-Z][a-z]|(?:tree|card|present|gift|party))")
_CITATION = re.compile(
    r"\d \((?:[A-Z\d][^()]* )?$|[(;] ?(?:see )?[A-Z][^()\d]*?(?<! in)(?<! of)(?<!born),? $"
)
_GOES_WITH_YEARS = "in|since|until|till|during|before|after|circa|throughout"
_MAY_GO_WITH_YEARS = (
    "of|by|from|(?:back|up|prior|dates?|dated|dating|postponed|delayed|forward) to|for|as|than|with"
    "|into|through|between|(?<!\\d )and|or|versus|over|due|the|an?|its|his|her|their|our|my|all|making|\\w+'s"
)
_GOES_WITH_AMOUNTS = (
    r"(?:sum|total|fine|fee|price|costs?|rent|salary|crowd|army|force|population|score|paid|owed|rose|fell|grew"
    r"|sold|bought|prices|ranged)(?: \w+)? (?:of|to|by|for|from|(?<=ranged )between)"
    r"|no\.|pp?\.|pages?(?: from)?"
)


def is_a_time(written: str, reading: Reading, before: str, after: str, is_tagged: bool) -> bool:
    """``is_tagged`` says whether a model took it for one, which is reason enough for most phrases."""
    opens_line = re.search(r"(?:^|[\r\n])[\W\d]{,6}$|[\[(]$", before) is not None
    is_bare = reading._replace(year=None, blur=None) == Reading() and not re.search("(?i)year|f", written[:8])
    if reading.year is not None and is_bare:
        return _is_a_year(reading.year, before, after, is_tagged)
    if _A_NAME.match(written + after) and not _follows(_GOES_WITH_YEARS, before):
        return False
    if _IN_A_NAME.match(written + after) or (written == "recently" and after.startswith(" as ")):
        return False
    if reading.year is not None:
        is_plain = opens_line if written.isdigit() else not (reading.lacks_century and reading.digits < 4)
    elif reading.value or (written[-1].isdigit() and ":" not in written and COUNTED.match(after)):
        return is_tagged and bool(reading.value or reading.month)
    elif reading.unit or reading.weekday is not None:
        is_plain = bool(reading.steps or reading.from_text or reading.clock or "day" in written.lower())
    elif reading.month:
        is_led = _follows(f"{_GOES_WITH_YEARS}|from|between", before) or reading.steps is not None
        is_plain = bool((is_led or reading.day or reading.share) and re.search(r"\b[A-Z]|\d\w* of", written))
    elif reading.day:
        return is_tagged and _follows("on|by|until|since|from|of|to|and|through", before)
    elif reading.is_a_moment:
        is_led = opens_line or _follows("at|from|between|until|by", before)
        is_plain = bool(is_led or reading.zone or re.search(r"(?i)m\b|:\d\d:", written))
    else:  # "the night", but not "at night"
        return is_tagged and (reading.clock in (None, "XX") or written.lower().startswith("the"))
    return is_tagged or is_plain


def _follows(words: str, before: str) -> bool:
    return re.search(rf"(?i)\b(?:{words})\s$", before) is not None


def _is_a_year(year: int, before: str, after: str, is_tagged: bool) -> bool:
    """A number needs a reason: a word that goes with years, a place as a heading, or a model's tag."""
    last = LAST_END.match(after)
    last = last if last and completed(last[1], str(year), is_first=False) else None
    is_a_count = COUNTED.match(after, last.end() if last else 0)
    if (re.match(r"[-/]W?\d", after) and not last) or _follows(_GOES_WITH_AMOUNTS, before):
        return False
    if _CITATION.search(before) and re.match(r"[a-c]?[),;:]", after):  # it dates a source, and no event
        return False
    if year % 100 == 0 and _follows("1 in", before):
        return False
    if _follows(_GOES_WITH_YEARS, before):
        # The noun opens the clause in "in 2000 soldiers marched", but not in "after 2000 steps, it fell".
        ends_a_phrase = is_a_count and re.match(
            r"[,.]| (?:the|it|s?he|they|we|I)\b", after[is_a_count.end() :]
        )
        is_taken = ends_a_phrase or _follows(r"invest\w* in|tak\w+ in|took in", before)
        return is_tagged and not is_taken if is_a_count else True
    if is_a_count and not _follows(r"the|its|his|her|their|\w+'s", before):
        return False
    if last:
        return is_tagged or before.endswith("(") or _follows("from|between", before)
    if re.search(r"(?:^|[\r\n(]|[.!?] )[-*•#\s]*$", before) and re.match(r"[:)]| [-–] |\s*(?:\n|$)", after):
        return True
    describes = _follows(r"(?:the|an?|his|her|its|their) (?!model|room|flight)\w+", before) and re.match(
        A_NOUN, after
    )
    return is_tagged and bool(
        describes or _follows(_MAY_GO_WITH_YEARS, before) or re.search(r"(?:^|[,.;:(\"“\r\n])\s*$", before)
    )

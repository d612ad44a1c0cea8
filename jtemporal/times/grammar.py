"""The forms of which a time is made. A phrase is one or more of them, in any order, with joints between.

Each named group is a slot, which a phrase fills at most once. ``reading.py`` says what the slots mean.
"""

import re
from collections.abc import Iterator

from jtemporal.times import zones
from jtemporal.times.tokens import MONTHS, WEEKDAYS, WRAP

Slots = dict[str, str]
SEASONS = {"spring": "SP", "summer": "SU", "autumn": "FA", "winter": "WI"}
PARTS_OF_DAY = {"morning": "MO", "afternoon": "AF", "evening": "EV", "night": "NI"}
HOLIDAYS = {"christmas eve": (12, 24), "christmas day": (12, 25), "christmas": (12, 25)}
HOLIDAYS |= {"boxing day": (12, 26), "new year's eve": (12, 31), "new year's day": (1, 1)}
HOLIDAYS |= {"valentine's day": (2, 14), "halloween": (10, 31)}
UNIT = r"(?:second|(?<=\d.)2th|minute|hour|(?<=\d.)h|day|night|weekend|week|fortnight|month|quarter|year"
UNIT += "|decade|century)"
SMALL_WORD = r"(?:was|has|his|its|as|is|thus|this|us|does|plus|and|or|but|to|in|on|at|for|with|of|the|an?)\b"
A_NOUN = rf" (?!{SMALL_WORD}|\w+ed\b|(?:we|i|s?he|they|it|when|after|before|until|through|last|next)\b)[a-z]"

_MONTH, _WEEKDAY = f"(?P<month>{'|'.join(MONTHS)})", f"(?P<weekday>{'|'.join(WEEKDAYS)})"
_NAME = "|".join([*MONTHS, *WEEKDAYS, *SEASONS, *HOLIDAYS])
_DAY, _ERA = r"(?P<day>[0-3]?\d)(?:th)?(?!\d|:\d)", "(?P<era>bc|ad)"
_YEAR = rf"(?P<year>[12]\d{{3}}(?! {UNIT}s)|\d{{1,4}}(?= ?(?:bc|ad)\b)|'\d\d)(?: ?{_ERA})?"
_ITS_YEAR = rf"(?:(?:,? of |, ?|[ /.])?{_YEAR})?"
_NAMED_ZONE = rf"(?P<open>\()?(?P<zone>{zones.PATTERN})(?(open)\))"
# "9 pm ET (0100 GMT)" is one time.
_ZONE = rf"(?: ?{_NAMED_ZONE})?(?: \(\d[\d:.]* ?(?:[ap]m )?[a-z]{{2,4}}(?: \w+day)?\))?"
_HOUR, _SECOND = r"(?P<hour>\d\d?)", r"(?::(?P<second>\d\d(?:[.,]\d{1,9})?))?"
_PAST = r"(?:(?P<past>(?:half|(?:a )?quarter|\d\d? minutes|(?:^|(?<=at.))\d\d?|\d\d?(?= p)) (?:past|to)) )?"
_PART_OF_DAY = f"(?P<part_of_day>{'|'.join(PARTS_OF_DAY)})"
_COUNT = r"(?:(?![12]\d{3} \w+[^s]\b)\d{1,10}(?:\.\d{1,9})?(?: and (?:a )?half| 1/2)?"
_COUNT += r"|(?:a )?couple(?: of)?|half an?|(?:a )?half|an?)"
_AMOUNT = rf"{_COUNT}(?: more| full| further| additional)? {UNIT}s?(?: and a half)?"
_SOME = r"(?:(?:a )?few|several|many|some|a number of)"
_POINTER = r"(?P<pointer>last|this past|this coming|(?:the )?next|this|that same|that|the (?:current|coming"
_POINTER += r"|previous|preceding|prior|same|following|subsequent))"
_SIDE = r"(?:after|before|following|prior to)"
_THING = r"(?:the |his |her |their |its |our |my |being )?(?P<event>[a-z]+)"
_FORMS = [
    # Days, months and years
    r"(?P<year>\d{4})(?P<mark>[-–/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<first>\d\d?)(?P<mark>[-–/.])(?P<other>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
    rf"(?:^|(?<=on.)|(?<=day.)|(?<=day..))(?P<first>\d\d?)(?P<mark>/)(?P<other>\d\d?)(?![/\d]| (?:{_NAME}))",
    r"(?P<year>[12]\d{3})(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)"
    rf"(?:t?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?{_ZONE})?",
    r"(?P<year>[12]\d{3})(?P<mark>[-/])(?P<month>0[1-9]|1[0-2])(?![-/]\d)",
    r"(?P<month>0?[1-9]|1[0-2])[-/.](?P<year>[12]\d{3})",
    r"(?P<year>\d{4}) ?(?P<week>w[0-5]\d)",
    rf"(?:the )?{_DAY}(?: day)?(?: of |\. |[ /.])?{_MONTH}{_ITS_YEAR}",
    rf"{_DAY}(?P<mark>[ /.]?){_MONTH}(?P=mark)(?P<year>\d\d)(?![:\d]| [a-z])",
    rf"(?:(?<!\bin.)|(?=[a-z]+ \d\w*,? \d{{4}})){_MONTH}(?: the(?!.\w+.(?-i:[A-Z])))?[ /]?{_DAY}"
    rf"(?! (?:{_NAME}|{UNIT}s|[ap]m)\b){_ITS_YEAR}",
    rf"(?P<year>[12]\d{{3}})(?:,? |/){_MONTH}[ /]{_DAY}",
    rf"(?:the month of )?{_MONTH}{_ITS_YEAR}",
    rf"(?P<year>[12]\d{{3}}) {_MONTH}",
    rf"(?P<holiday>{'|'.join(HOLIDAYS)}){_ITS_YEAR}",
    rf"(?:the years? |fy ?)?{_YEAR}",
    r"(?P<era>ad) ?(?P<year>\d{1,4})",
    rf"(?<=:\d\d.)(?P<year>[12]\d{{3}}){_ZONE}",  # as in Mon Mar 4 10:00:00 2024
    rf"(?:the )?'?(?P<decade>\d{{1,3}}0)'?s(?: {_ERA})?",
    rf"(?:the )?(?P<century>\d\d?)th century(?:s)?(?: {_ERA})?",
    rf"(?:the )?(?P<season>{'|'.join(SEASONS)})(?: ?time)?{_ITS_YEAR}(?:(?<=\d{{4}})(?P<both>[-–/]\d+))?",
    r"(?P<part>[qh][1-4]|[1-4][qh])(?:[ /]?(?:fy)?(?P<year>\d{4}|'?\d\d))?",
    r"(?P<year>\d{4})[ /]?(?P<part>[qh][1-4])",
    r"(?:the |its )?(?P<year>\d{4})? ?(?:fiscal )?(?P<part>[1-4]th (?:fiscal )?quarter|[12]th half)",
    r"(?:the )?(?P<part>(?:last|final) quarter|(?:last|latter) half)(?= of)",
    rf"{_WEEKDAY}(?: {_DAY}(?=$| to |[-–]))?",
    rf"(?:the )?(?P<day>[0-3]?\d)th(?!{A_NOUN})",
    # Times of day
    rf"{_PAST}{_HOUR}(?:[:.](?P<minute>\d\d){_SECOND})? ?(?P<meridiem>am|pm){_ZONE}",
    rf"{_HOUR}[:h](?P<minute>\d\d){_SECOND}(?: ?(?:hours|h)\b)?{_ZONE}",
    rf"(?P<hour>[012]\d)(?P<minute>[0-5]\d)(?:(?<=0...) ?hours| ?hours(?= on )|(?= ?(?:gmt|utc|z)\b)){_ZONE}",
    rf"(?:(?<=at.)|(?<=about.)|(?<=around.)|(?<=by.)|(?<=til.)|^|(?=[\d.]+ (?:o'c|gmt|bst|utc)"
    r"|half|(?:a )?quarter))"
    rf"{_PAST}{_HOUR}(?:\.(?P<minute>\d\d))?(?P<bare> o'clock|(?! (?:{'|'.join(PARTS_OF_DAY)}))){_ZONE}",
    rf"{_PAST}(?:12 )?(?P<hour>noon|midnight){_ZONE}",
    rf"(?:the )?(?:early )?{_PART_OF_DAY}(?: hours| ?time)?",
    _NAMED_ZONE,
    # Counted from today, or from the story's time
    r"(?P<near_day>yesterday|today|tomorrow)",
    rf"{_POINTER} (?:fiscal )?(?P<unit>{UNIT})(?<!night)(?<!this.day)",
    rf"{_POINTER} {_PART_OF_DAY}",
    rf"{_POINTER}(?= (?:{_NAME}|(?<!that.)(?:[1-4]th quarter|q[1-4])))",
    r"(?<=day.)(?P<pointer>last|next)(?! [a-z\d])",
    rf"(?:the )?(?P<unit>{UNIT}) (?P<pointer>before last|after next)(?! (?:{_NAME}|{UNIT}))",
    r"(?:the )?(?P<unit>year|month)(?:'s)? (?P<own>end)",
    rf"the (?P<the>(?:fiscal |full |latest )?{UNIT})",
    rf"(?P<amount>{_AMOUNT})(?: or so)?'? (?P<side>ago|from now|hence|time|later|earlier|previously|prior"
    r"|afterwards?|thereafter|beforehand)",
    rf"(?P<amount>{_AMOUNT}|the (?!night){UNIT}) (?P<side>after|before|on|following)"
    r"(?: (?:that|this|then)(?! [a-z]+ing)|(?! (?!(?:on|in|at|and|but)\b)\w))",
    rf"the (?P<amount>{_PART_OF_DAY}) (?P<side>after|before)(?: that\b|(?! \w))",
    r"(?:the )?(?P<amount>year) (?P<side>ago|earlier)",
    rf"(?P<side>in) (?P<amount>{_AMOUNT})",
    # Counted from another time, or from an event
    rf"(?<!for.)(?<!lasting.)(?P<offset>{_AMOUNT}|the {UNIT}) "
    rf"(?:to the day |on (?=from))?(?P<link>{_SIDE}|from|(?<=week.)on|ago|(?:later|earlier) than)",
    r"(?P<offset>day) (?P<link>before(?= yesterday)|after(?= tomorrow))",
    r"(?P<offset>the eve) (?P<link>of)",
    rf"(?P<amount>{_AMOUNT}|the (?:\d+th )?day|day \d+) (?P<side>{_SIDE}|post) {_THING}",
    rf"(?:the )?(?P<amount>\d+th day|day \d+) (?P<side>of) {_THING}",
    r"the (?P<amount>day) (?P<side>of) (?:his |her )?(?P<event>admission|surgery|discharge|arrival)",
    r"(?P<event>(?-i:POD)) ?(?P<amount>\d+)",
    r"(?:the )?(?P<amount>\d+th) (?P<event>post ?op(?:erative)?|hospital) day",
    r"(?P<event>post ?op(?:erative)?|hospital) (?P<amount>day \d+)",
    # Not on the calendar
    rf"(?:the |an? )?(?:(?:past|last|next|1th|final|latest|following|previous|coming|same) )?"
    rf"(?P<length>{_AMOUNT}|(?:{_SOME} |recent |\d+ (?!to|or)[a-z]+ )?{UNIT}s"
    rf"|(?<=the..ast.){UNIT}|{UNIT}(?= long))(?: or so| long| old| period)?",
    rf"(?:each|every|per) (?P<every>{_AMOUNT}|{UNIT}|{_NAME}|morning|evening)"
    r"|(?P<often>daily|everyday|nightly|hourly|weekly|monthly|quarterly|yearly|annual(?:ly)?)",
    rf"(?P<every>{'|'.join(WEEKDAYS)})s",
    rf"(?P<PAST_REF>recent(?:ly)?|former|the past|previously|lately|(?:{_SOME} )?{UNIT}s ago)",
    rf"(?P<FUTURE_REF>(?:the )?(?:near )?future|soon|the (?:near|short|long) term|(?:the )?coming {UNIT}s)",
    r"(?P<PRESENT_REF>(?:right )?now|nowadays|current(?:ly)?|present(?:ly)?|these days|at this time|to date)",
    rf"(?P<sometime>(?:(?:{_SOME} )?{UNIT}s|much|some ?time|long) (?:later|earlier|afterwards?))",
    # Words that narrow or blur what follows
    r"(?:the )?(?P<third>early|latter|late|mid(?:dle)?|(?:end|start|beginning|close)(?= of|[-]))(?: part)?",
    r"(?:the )?(?P<share>(?:[1-4]th|last|final|latter) (?:half|quarter))(?= of the '?\d+(?:th century|s))",
    r"(?P<about>about|around|approximately|almost|nearly|roughly|some|circa|ca?\.)",
    r"(?P<bound>(?:no )?(?:more|less) than|over(?= [\da])|under|at least|up to|within|fiscal(?: year)?)",
    r"(?P<just>just|only|exactly|a mere|earlier|later|some ?time"
    r"|the (?:rest|remainder)|(?:the )?early hours)",
]
_END = r"(?:(?<=\d)(?!\d)|(?<=[a-z])(?![a-z])|(?<![a-z\d]))"
_JOINT = re.compile(
    rf"(?:,?[ {WRAP}](?:at|on|of|in|@)[ {WRAP}]|,[ {WRAP}]?|'s | |-(?!the )|(?<=\d)[t:](?=\d)"
    rf"|{WRAP}(?=(?-i:[a-z])))",
    re.IGNORECASE,
)


def _compiled(form: str) -> re.Pattern[str]:
    """A space in a form stands for a hyphen or a line break too."""
    spaced = re.sub(r"(\[[^]]*\])| ", lambda found: (found[1] or "[ ]").replace(" ", rf" \-{WRAP}"), form)
    return re.compile(f"(?:{spaced}){_END}", re.IGNORECASE | re.ASCII)


_RULES = [*map(_compiled, _FORMS)]


def parses(words: str, start: int, filled: Slots | None = None) -> Iterator[tuple[int, Slots]]:
    """Each way in which the words from ``start`` on begin with a phrase: its end, and its slots."""
    for rule in _RULES:
        if found := rule.match(words, start):
            slots = {name: text for name, text in found.groupdict().items() if text is not None}
            is_possessive = filled and "link" not in filled and words.startswith("'s ", found.end())
            if is_possessive or slots.keys() & (filled or ()):
                continue
            slots = (filled or {}) | slots
            yield found.end(), slots
            # "In 2019, on 4 March" is one date, but "it killed 1200 on 4 March" is not.
            may_be_a_count = [*slots] == ["year"] and start and words[start - 3 : start].lower() != "in "
            if (joint := _JOINT.match(words, found.end())) and not (may_be_a_count and len(joint[0]) > 2):
                yield from parses(words, joint.end(), slots)

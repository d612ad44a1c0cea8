"""The words of English time expressions, and one spelling for each."""

import re

MONTHS = "january february march april may june july august september october november december".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
SEASONS = {"spring": "SP", "summer": "SU", "autumn": "FA", "fall": "FA", "winter": "WI"}
PARTS_OF_DAY = {"morning": "MO", "afternoon": "AF", "evening": "EV", "night": "NI"}
UNITS = "second minute hour day weekend week month quarter year decade century".split()
# In hours from UTC. Names that stand for several zones, such as IST, are left out.
ZONES = {"z": 0, "gmt": 0, "utc": 0, "bst": 1, "cet": 1, "cest": 2, "jst": 9}
ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
HOLIDAYS = {
    "christmas eve": "december 24",
    "christmas(?: day)?": "december 25",
    "boxing day": "december 26",
    "new year's eve": "december 31",
    "new year's(?: day)?": "january 1",
    "valentine's day": "february 14",
    "halloween": "october 31",
}

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_CARDINALS = {word: n for n, word in enumerate(_SMALL)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_ORDINALS = {f"{word}th".replace("yth", "ieth"): n for word, n in _CARDINALS.items()}
_ORDINALS |= {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
_DECADES = {f"{word[:-1]}ies": f"{_CARDINALS[word]}s" for word in _TENS}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_ANY = "|".join([*_CARDINALS, *_SCALES])
_NUMBER = re.compile(
    rf"\b(?:(?:a |\d+(?:\.\d+)? )(?=(?:{'|'.join(_SCALES)})\b))?(?:{_ANY})\b"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and )(?:{_ANY}|oh)\b)*"
)
_ORDINAL = re.compile(rf"\b(?:(?P<tens>[2-9]0)[ -])?(?P<word>{'|'.join(_ORDINALS)})\b")
_SHORT = {
    name[:length]: name for name in (*MONTHS, *WEEKDAYS) for length in (3, 4, 5) if name[:length] != name
}
_SHORT = {
    short: name
    for short, name in _SHORT.items()
    if len(short) == 3 or short in ("sept", "tues", "thur", "thurs")
}
_SHORT |= {"hr": "hour", "hrs": "hours", "min": "minute", "mins": "minutes", "yr": "year", "yrs": "years"}
_REWRITES = [
    (r"[’‘`]", "'"),
    (r"[–—−]", "-"),
    (r"\s+", " "),
    (r"(?<=\d): (?=\d\d)", ":"),
    (r"(?<=\d),(?=\d{3}\b)", ""),
    (r"(?<![a-z])([ap])\. ?m\b\.?", r"\1m"),
    (r"(?<![a-z])b\.? ?c\b\.?(?: ?e\b\.?)?|(?<![a-z])bce\b", " bc "),
    (r"(?<![a-z])(?:a\.? ?d|c\.? ?e)\b\.?", " ad "),
    (r"(?<=\d)(?:st|nd|rd)\b", "th"),
    (r"(?<=\d)'s\b", "s"),
    (r"(?<=:\d\d) ?hrs?\b|(?<=\d{4})(?=hrs)", " "),
    (r"\bcenturies\b", "centurys"),
    (r"\bmid(?=[a-z]{4})(?!night|dle)", "mid "),
    (r"\b(spring|summer|winter|night) ?-?time\b", r"\1"),
    (r"\btonight\b", "this night"),
    (r"\b(?:a )?fortnight\b", "2 weeks"),
    (r"\b(?:a )?couple(?: of)?\b", "2"),
    (r"\bhalf an hour\b|\b(?:a )?half[ -]hour\b", "30 minutes"),
    (r"\bhalf a century\b|\b(?:a )?half[ -]century\b", "50 years"),
    (r"\bhalf a year\b", "6 months"),
    *((rf"\b{name}\b", date) for name, date in HOLIDAYS.items()),
]


def normalised(text: str) -> str:
    """In lower case, with names written out and numbers in digits: "Sept. first" is "september 1th"."""
    text = text.lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    text = re.sub(r"([a-z]+)\.?", lambda word: _SHORT.get(word[1]) or _DECADES.get(word[1], word[1]), text)
    text = _NUMBER.sub(lambda number: _in_digits(number[0]), text)
    text = re.sub(
        r"(?<=\d)([ -])second\b(?![ -](?:century|quarter|half|of))(?<![2-9]0.second)", r"\1seconds", text
    )
    text = _ORDINAL.sub(lambda found: f"{int(found['tens'] or 0) + _ORDINALS[found['word']]}th", text)
    return " ".join(re.sub(r"(?<=[a-z])-(?=\w)|(?<=\w)-(?=[a-z])|'s\b|[,()\"]", " ", text).split())


def _in_digits(words: str) -> str:
    """Also a year, as in "nineteen ninety-six"."""
    total = group = 0.0
    for word in re.findall(r"[\w.]+", words):
        if word in _SCALES:
            group = (group or 1) * _SCALES[word]
            total, group = (total + group, 0) if _SCALES[word] >= 1000 else (total, group)
        elif word not in ("a", "and"):
            number = 0 if word == "oh" else _CARDINALS[word] if word in _CARDINALS else float(word)
            begins_second_pair = 10 <= group <= 20 and (number >= 10 or word == "oh")
            group = group * 100 + number if begins_second_pair else group + number
    return f"{total + group:.0f}"

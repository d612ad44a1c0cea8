"""The words of English time expressions, and one spelling for each."""

import re

MONTHS = "january february march april may june july august september october november december".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
WRAP = "\r"  # stands for a single line break, which may be word wrap

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_CARDINALS = {word: n for n, word in enumerate(_SMALL)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_ORDINALS = {f"{word}th".replace("yth", "ieth"): n for word, n in _CARDINALS.items()}
_ORDINALS |= {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_SHORT = {name[:3]: name for name in (*MONTHS, *WEEKDAYS) if name != "may"}
_SHORT |= {"sept": "september", "tues": "tuesday", "thur": "thursday", "thurs": "thursday"}
_SPELLINGS = _SHORT | {f"{word[:-1]}ies": f"{_CARDINALS[word]}s" for word in _TENS}
_SPELLINGS |= {"hr": "hour", "hrs": "hours", "min": "minute", "mins": "minutes", "yr": "year", "yrs": "years"}
_SPELLINGS |= {"wk": "week", "wks": "weeks", "thru": "through"}
_SPELLINGS |= {"centuries": "centurys", "tonight": "this night", "fall": "autumn", "midday": "noon"}
_SPELLINGS |= {"bce": "bc", "ce": "ad", "’": "'", "‘": "'", "−": "-", "‐": "-", "‑": "-", "—": "–"}
_CARDINAL = "|".join([*_CARDINALS, *_SCALES])
_TOKEN = re.compile(
    rf"(?P<ordinal>(?:(?:twenty|thirty(?=.first))[ -])?(?:{'|'.join(_ORDINALS)})\b)"
    rf"|(?P<cardinal>(?:(?:a |\d{{1,9}}(?:\.\d{{1,9}})? )(?=(?:{'|'.join(_SCALES)})\b))?(?:{_CARDINAL})\b"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and )(?:{_CARDINAL}|oh)\b){{,8}})"
    r"|(?P<dotted>(?:[ap]\. ?m|b\. ?c(?:\. ?e)?|a\.d|c\.e|[ecp]\.(?:[sd]\.)?t)\b\.?)"
    rf"|(?P<short>(?:{'|'.join(_SHORT)})\.(?=,|\s?\d|(?<=[^y]\.) (?:{'|'.join(_SHORT)})))"
    r"|(?P<grouped>(?<!:)[1-9]\d{,2}(?:,\d{3})+\b)|(?P<nth>\d+(?:st|nd|rd)\b)|(?P<space>\s+)|\d+|[^\W\d_]+|.",
    re.IGNORECASE,
)


def normalised(text: str) -> tuple[str, dict[int, int]]:
    """With names written out and numbers in digits: "Sept. first" is "september 1th".

    The dictionary leads from the start of each token, and from the end, to its offset in ``text``.
    """
    pieces, offsets, length = [], {}, 0
    for token in _TOKEN.finditer(text):
        offsets[length] = token.start()
        pieces.append(_spelling(token[0], token.lastgroup))
        length += len(pieces[-1])
    return "".join(pieces), offsets | {length: len(text)}


def _spelling(token: str, kind: str | None) -> str:
    word = token.casefold()
    match kind:
        case "space":
            return "\n" if token.count("\n") > 1 or "\t" in token else WRAP if "\n" in token else " "
        case "ordinal":
            return f"{sum((_CARDINALS | _ORDINALS).get(part, 0) for part in re.split('[ -]', word))}th"
        case "cardinal":
            return _in_digits(word)
        case "nth":
            return f"{token[:-2]}th"
        case "grouped":
            return token.replace(",", "") + ".0"  # 2,000 is a count, and never a year
        case "dotted" | "short":
            token, word = re.sub(r"[. ]", "", token), re.sub(r"[. ]", "", word)
    # The grammar is ASCII, but ignoring case would let it match a dotless i, or a long s.
    return _SPELLINGS.get(word, token if token.isascii() or not token.isalnum() else "_")


def _in_digits(words: str) -> str:
    """Also a year, as in "nineteen ninety-six". Two numbers in a row, as in "ten fifteen", are no sum."""
    total = group = 0.0
    for word in re.findall(r"[\w.]+", words):
        if word in _SCALES:
            group = (group or 1) * _SCALES[word]
            total, group = (total + group, 0) if _SCALES[word] >= 1000 else (total, group)
        elif word not in ("a", "and"):
            number = float(word) if word[0].isdigit() else _CARDINALS.get(word, 0)
            if 13 <= group <= 20 and (number >= 10 or word == "oh"):
                group *= 100
            elif group % (100 if number >= 10 else 10) or group == 10:
                return f"{group:.0f}:{number:02.0f}" if words.count(" ") + words.count("-") == 1 else "_"
            group += number
    is_a_count = total and not words.startswith("two thousand")
    return f"{total + group:.{bool(is_a_count):d}f}"

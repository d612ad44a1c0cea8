"""Undoes what typesetting did to a text: broken words, ligatures, page furniture and footnote marks."""

import re
from collections import Counter

_CHARACTERS = str.maketrans(
    {
        "ﬀ": "ff",
        "ﬁ": "fi",
        "ﬂ": "fl",
        "ﬃ": "ffi",
        "ﬄ": "ffl",
        "ﬅ": "st",
        "ﬆ": "st",
        "\u00a0": " ",
        "\u202f": " ",
        "\u200b": "",
        "\u2060": "",
    }
)
_SOFT_HYPHEN = re.compile(r"\u00ad(?:[ \t]*\n[ \t]*(?=\w))?")
_BROKEN_WORD = re.compile(r"(?<![^\W\d])(?P<left>[^\W\d]++)[-‐][ \t]*+\n[ \t]*+(?=(?P<right>\w+))")
# A word that starts with one of these keeps its hyphen, as in "well-known" and "twenty-one".
_HYPHENATED = set(
    """well self half ill high low long short full so two three four five seven eight nine twenty thirty forty
    fifty sixty seventy eighty ninety""".split()
)
_SUFFIX = re.compile(
    r"ing|e[dnrs]|e[nr]ed|e[nr]ing|ers|est|ly|ness|ish|ies|eth|th|teen|teenth|ty|age|way|light\w*"
)
_NOTE = r"\d{1,3}(?:[,–-] ?\d{1,3})*|(?:note|nb) \d+|citation needed|clarification needed"
_FOOTNOTE = re.compile(
    rf"(?<=[^\s\[\]])(?:\[(?:{_NOTE})\])+(?![\w(])"
    rf"|(?<=[.,;:!?”\"])(?:(?:\[(?:{_NOTE}|[a-z])\])+|[⁰¹²³⁴-⁹]+)(?!\w)"
)
_PAGE_NUMBER = re.compile(r"[-–— ]*(?:page )?\d{1,3}(?: ?(?:of|/) ?\d+)?[-–— ]*", re.IGNORECASE)
_SENTENCE_END = re.compile(r"""[.!?:]["”’')]*$""")


def clean(text: str) -> str:
    """A text that has none of these comes back as it is."""
    text = _joined_pages(text.split("\f")) if "\f" in text else text
    return _FOOTNOTE.sub("", _joined_words(_SOFT_HYPHEN.sub("", text.translate(_CHARACTERS))))


def _joined_words(text: str) -> str:
    compounds = set(re.findall(r"(?<!\w)(?=(\w+-\w+))", text.lower())) if "-\n" in text else set()

    def joined(match: re.Match[str]) -> str:
        left, right = match["left"], match["right"]
        if right in ("and", "or", "to"):  # "pre- and post-war"
            return match[0]
        keeps_hyphen = (
            f"{left}-{right}".lower() in compounds
            or (left.lower() in _HYPHENATED and not _SUFFIX.fullmatch(right))
            or not (right.islower() or (left + right).isupper())
            or text[match.start() - 1 : match.start()] == "-"
        )
        return left + "-" * keeps_hyphen

    return _BROKEN_WORD.sub(joined, text)


def _joined_pages(texts: list[str]) -> str:
    """Without page numbers and running heads, so that a sentence or word runs on to the next page."""
    pages = [_trimmed(text.split("\n"), set()) for text in texts]
    edges = Counter(edge for page in pages if len(page) > 1 for edge in {_shape(page[0]), _shape(page[-1])})
    # The lines of a log may differ only in their numbers, as running heads do, but they fill the page too.
    inner = Counter(_shape(line) for page in pages for line in page[1:-1])
    running = {
        edge
        for edge, count in edges.items()
        if count > max(inner[edge], 1) and not _SENTENCE_END.search(edge)
    }
    pieces: list[str] = []
    for page in filter(None, (_trimmed(page, running) for page in pages)):
        unfinished = bool(pieces) and not _SENTENCE_END.search(pieces[-1][-9:])
        after_head = _trimmed(page[1:], set())
        # A head that is not repeated shows itself by standing apart, in the middle of a sentence.
        if (
            unfinished
            and after_head
            and not page[1].strip()
            and after_head[0][0].islower() > page[0][0].islower()
        ):
            page = after_head
        pieces += ["\n" if unfinished else "\n\n", "\n".join(page)]
    return "".join(pieces[1:])


def _trimmed(lines: list[str], running: set[str]) -> list[str]:
    kept = [
        index
        for index, line in enumerate(lines)
        if line.strip() and not _PAGE_NUMBER.fullmatch(line.strip()[:40]) and _shape(line) not in running
    ]
    return lines[kept[0] : kept[-1] + 1] if kept else []


def _shape(line: str) -> str:
    return re.sub(r"\d+", "0", line.strip())

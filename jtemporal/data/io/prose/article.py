"""What a reader of any format of prose returns."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_ADDRESS = re.compile(r" ?<?\b(?:https?://|www\.)[^\s<>]*[^\s<>.,;:!?)\"”]>?")


class Passage(NamedTuple):
    text: str
    date: str | None = None
    is_quoted: bool = False  # from another mail, so that its times count from its own date


class Article(NamedTuple):
    passages: Sequence[Passage]
    date: str | None = None  # as the file's metadata write it

    @classmethod
    def of(cls, text: str, date: str | None = None) -> "Article":
        return cls([Passage(without_addresses(text))], date)


def paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))


def without_addresses(text: str) -> str:
    """A web address is often made of words, which would be taken for events."""
    return _ADDRESS.sub("", text)

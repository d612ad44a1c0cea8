"""Finding an event again by its words and their context, as the W3C's text quote selector does."""

import bisect
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from jtemporal.data import sentences
from jtemporal.data.documents import Document, Mention, Time
from jtemporal.errors import InputError

_WORDS = 6  # on each side, within the sentence
_WIDEST = 40  # words on each side, for a sentence that the text repeats
_LONGEST_WORD = 30  # characters


@dataclass(frozen=True)
class Anchor:
    """How a file of corrections names an event or a time. It may hold only the id, or only the words.

    Attributes:
        text: its own words, between those of ``prefix`` and ``suffix``.
        start: its offset in the text that has this ``digest``.
        repeated: whether that text had the same words and context elsewhere too.
    """

    id: str = ""
    text: str = ""
    prefix: str = ""
    suffix: str = ""
    start: int | None = None
    digest: str = ""
    repeated: bool = False

    def __str__(self) -> str:
        quote = f"{self.prefix}[{self.text}]{self.suffix}"
        return f"{self.id} ({quote!r})".strip() if self.text else self.id


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


class Anchors:
    """Those of one text. White space is ignored, so that wrapping the lines anew moves nothing."""

    def __init__(self, document: Document, times: Sequence[Time] = ()) -> None:
        self._document, self.digest = document, digest_of(document.text)
        self._marks: list[Mention | Time] = [*document.events, *times]
        self._by_id = {mark.id: mark for mark in self._marks}
        self._squeezed = _squeezed(document.text)
        self._spaces = [space.start() for space in re.finditer(r"\s", document.text)]
        self._by_place = {(self._place(m), _squeezed(m.text)): m for m in reversed(self._marks)}

    def of_all(self) -> dict[str, Anchor]:
        starts = [*sentences.starts_of(self._document), len(self._document.text)]
        return {mark.id: self._of(mark, starts) for mark in self._marks}

    def _of(self, mark: Mention | Time, starts: list[int]) -> Anchor:
        text, number = self._document.text, min(bisect.bisect_right(starts, mark.start), len(starts) - 1)
        for first, last, words in (starts[number - 1], starts[number], _WORDS), (0, len(text), _WIDEST):
            before = text[max(first, mark.start - _LONGEST_WORD * words) : mark.start]
            after = text[mark.end : min(last, mark.end + _LONGEST_WORD * words)]
            prefix, suffix = re.findall(r"\S+\s*", before)[-words:], re.findall(r"\s*\S+", after)[:words]
            left, right = (re.sub(r"\s+", " ", "".join(side)) for side in (prefix, suffix))
            if len(self._occurrences(Anchor("", mark.text, left, right))) == 1:
                return Anchor(mark.id, mark.text, left, right, mark.start, self.digest)
        return Anchor(mark.id, mark.text, "", "", mark.start, self.digest, repeated=True)

    def find(self, anchor: Anchor) -> str:
        """The id that it has in this text. An id alone is taken as it is.

        Raises:
            InputError: if that is not certain.
        """
        if not anchor.text:
            return anchor.id
        words, named = _squeezed(anchor.text), self._by_id.get(anchor.id)
        is_named = named is not None and _squeezed(named.text) == words
        if anchor.digest == self.digest and anchor.start is not None:
            if named and is_named and named.start == anchor.start:
                return named.id
            places = [anchor.start - bisect.bisect_left(self._spaces, anchor.start)]
        elif anchor.repeated:
            raise InputError(f"{anchor} stood in a passage that was repeated, and the text has changed")
        elif is_named and not (anchor.prefix or anchor.suffix or anchor.digest):
            return anchor.id
        else:
            places = self._occurrences(anchor)
        if len(places) != 1:
            raise InputError(f"{anchor} is {'in the text more than once' if places else 'not in the text'}")
        if not (mark := self._by_place.get((places[0], words))):
            raise InputError(f"{anchor} is in the text, but was not found to be an event or a time")
        return mark.id

    def _place(self, mark: Mention | Time) -> int:
        return mark.start - bisect.bisect_left(self._spaces, mark.start)

    def _occurrences(self, anchor: Anchor) -> list[int]:
        """Where its own words begin, in the first two places that have the whole quote."""
        quote, found, at = _squeezed(anchor.prefix + anchor.text + anchor.suffix), list[int](), -1
        while len(found) < 2 and (at := self._squeezed.find(quote, at + 1)) >= 0:
            found.append(at + len(_squeezed(anchor.prefix)))
        return found


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text)

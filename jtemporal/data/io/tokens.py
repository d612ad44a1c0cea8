"""A corpus's tokens, joined into a text as people write it, since that is what the encoder knows."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jtemporal.data.documents import Span

_SPELLINGS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", "`": "'"}
_SPELLINGS |= {"``": '"', "''": '"'}
_JOINS_LEFT = re.compile(
    r"[.,;:!?%)\]}”’/-]|\.\.\.|''|-R[RSC]B-|n['’]t|['’](?:s|re|ve|ll|d|m)?", re.IGNORECASE
)
_JOINS_RIGHT = re.compile(r"[(\[{$£“‘/-]|``?|-L[RSC]B-")


class Joined(NamedTuple):
    text: str
    spans: list[list[Span]]  # of each sentence's tokens


def joined(sentences: Iterable[Sequence[str]]) -> Joined:
    text, spans = "", list[list[Span]]()
    for tokens in sentences:
        spans.append([])
        attached, in_quotes = not text, False
        for token in tokens:
            is_quote = token == '"'
            if not (attached or (in_quotes if is_quote else _JOINS_LEFT.fullmatch(token))):
                text += " "
            in_quotes ^= is_quote
            attached = in_quotes if is_quote else bool(_JOINS_RIGHT.fullmatch(token))
            start, text = len(text), text + _SPELLINGS.get(token, token)
            spans[-1].append((start, len(text)))
    return Joined(text, spans)

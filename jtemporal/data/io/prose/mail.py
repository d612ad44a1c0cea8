"""E-mail, saved or pasted."""

import base64
import email
import email.policy
import logging
import re
from collections.abc import Iterator
from email.message import EmailMessage, Message
from typing import Any, NamedTuple

from jtemporal.data.io.prose import threads, web_pages
from jtemporal.data.io.prose.article import Article, Passage, without_addresses
from jtemporal.data.io.text import decode
from jtemporal.errors import damage_refused, require
from jtemporal.times.anchoring import stated_day

logger = logging.getLogger(__name__)

MOST_PARTS = 1000
_HEADERS = re.compile(r"\s*(?:From \S+ .*\n)?(?:[A-Za-z][\w-]*:.*\n(?:[ \t].*\n)*){2,}")
_USUAL = {"to", "subject", "date", "sent"}
_PROSE = ("text/plain", "text/html", "text/markdown", "text/enriched")
_BASE64 = re.compile(r"^(?:[> ]*[A-Za-z\d+/]{60,}={,2}(?:\n|\Z))+(?:[> ]*[A-Za-z\d+/]+={,2}$)?", re.MULTILINE)


class _Part(NamedTuple):
    content: EmailMessage
    mail: EmailMessage  # the one that it belongs to, which may be a forwarded one


def is_pasted(text: str) -> bool:
    block = _HEADERS.match(text[:50_000])
    names = set(re.findall(r"^\s?([\w-]+):", block[0].lower(), re.MULTILINE)) if block else set()
    return "from" in names and bool(names & _USUAL)


def parse(source: bytes | str, name: str, encoding: str | None = None) -> Article:
    """Every inline text, as plain text where the mail has that, and the date on which each was sent."""
    content = source.encode() if isinstance(source, str) else source
    too_many = content.lower().count(b"\ncontent-type:") > MOST_PARTS
    require(not too_many, f"{name}: has more than {MOST_PARTS:,} parts; save its text alone")
    with damage_refused(name, "an e-mail"):
        message = _message(content.removeprefix(b"\xef\xbb\xbf").lstrip())
        parts, found, date = [*_parts(message, message)], list[Passage](), _date(message)
        is_cut = any(_has_defect(part, "BoundaryNotFound") for part in message.walk()) or (
            _is_in(message, "base64") and not content.endswith((b"\n", b"\r", b"="))
        )
        if is_cut and parts and _has_defect(parts[-1].content, "MissingHeaderBody"):
            parts.pop()  # the cut is in its header
        for part, mail in (one for one in parts if _is_text(one.content)):
            # A pasted text is decoded already, whatever its header declares.
            is_decoded = isinstance(source, str) and not _is_in(part, "base64", "quoted-printable")
            text = _text(part, f"{name}{' (cut off)' * is_cut}", "utf-8" if is_decoded else encoding)
            if "Snapshot-Content-Location" in message:  # a web page that was saved as one file
                return web_pages.parse(text, name)
            found += _passages(part, text, Passage("", _date(mail), mail is not message), name)
        attached = [file for part, _ in parts if not _is_text(part) and (file := part.get_filename())]
    lack = "only attachments; save those, and give them" if attached else "or is cut off; save it again"
    require(any(passage.text.strip() for passage in found), f"{name}: has no text, {lack}")
    if is_cut:
        logger.warning("%s: is cut off, so the end of its text may be missing", name)
    if attached:
        logger.warning("%s: its attachments are not read: %s", name, ", ".join(map(ascii, attached)))
    return Article(found, date)


def _has_defect(part: Message, kind: str) -> bool:
    return any(kind in type(defect).__name__ for defect in part.defects)


def _message(content: bytes) -> EmailMessage:
    return email.message_from_bytes(content, policy=email.policy.default)


def _parts(part: Any, mail: EmailMessage) -> Iterator[_Part]:
    """The leaves, in order. Of alternatives, only the first that has any text."""
    if not part.is_multipart():
        yield _Part(part, mail)
    elif part.get_content_type() in ("message/rfc822", "message/global"):
        inner = part.get_payload(0)
        if _is_in(part, "base64"):  # the standard forbids it, but mailers do it
            inner = _message(base64.b64decode(inner.get_payload()))
        yield from _parts(inner, inner)
    elif part.get_content_maintype() == "multipart":
        children = [[*_parts(child, mail)] for child in part.iter_parts()]
        if part.get_content_subtype() == "alternative":
            texts = (
                its for its in children if any(_is_text(x) and str(x.get_payload()).strip() for x, _ in its)
            )
            children = [next(texts, [])]
        for its_parts in children:
            yield from its_parts


def _is_text(part: EmailMessage) -> bool:
    return part.get_content_type() in _PROSE and not part.is_attachment()


def _is_in(part: EmailMessage, *transfer_encodings: str) -> bool:
    return str(part["Content-Transfer-Encoding"]).strip().lower() in transfer_encodings


def _date(mail: EmailMessage) -> str | None:
    """The day where it was sent. The words are read as written, since ``email`` drops a date's odd forms."""
    written = (value for key, value in mail.raw_items() if key.lower() in ("date", "sent"))
    return stated_day(re.sub(r"\(.*\)", "", " ".join(next(written, "").split()))) or stated_day(
        str(mail["Date"] or "")
    )


def _text(part: EmailMessage, name: str, encoding: str | None) -> str:
    payload = part.get_payload(decode=True)
    assert isinstance(payload, bytes)
    require(
        not _has_defect(part, "Base64"),
        f"{name}: is cut off or damaged, so its text cannot be decoded; save it again",
    )
    declared = part.get_content_charset()
    return decode(payload, name, encoding or (None if declared == "us-ascii" else declared))


def _passages(part: EmailMessage, text: str, own: Passage, name: str) -> list[Passage]:
    if part.get_content_subtype() == "html":
        text = web_pages.mail_text(text, name)
    text, blocks = _BASE64.subn("", text)
    if blocks:
        logger.warning("%s: holds encoded data in its text, which is left out; is it damaged?", name)
    options = {key: str(part.get_param(key)).lower() for key in ("format", "delsp")}
    flowed = None if options["format"] != "flowed" else "" if options["delsp"] == "yes" else " "
    return [one._replace(text=without_addresses(one.text)) for one in threads.passages(text, own, flowed)]

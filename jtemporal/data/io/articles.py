"""Which reader a file of text gets."""

import datetime
import os
import re
from pathlib import Path

from jtemporal import paths
from jtemporal.data.documents import Document
from jtemporal.data.io import timeml
from jtemporal.data.io.prose import datelines, mail, threads, typesetting, web_pages
from jtemporal.data.io.prose.article import Article, Passage
from jtemporal.data.io.text import STANDARD_INPUT, checked, decode, name_of, read_bytes
from jtemporal.errors import InputError, require
from jtemporal.times.anchoring import stated_day
from jtemporal.times.entries import Section

_WEB_PAGES = (".html", ".htm", ".xhtml")
_MARKDOWN, _MAIL = (".md", ".markdown"), (".eml", ".mht", ".mhtml")
_MOST_BYTES = dict.fromkeys((*_MARKDOWN, *_WEB_PAGES), 10**7) | dict.fromkeys(
    (*_MAIL, ".docx", ".pdf"), 10**8
)
ENDINGS = (".txt", ".text", *_MOST_BYTES, *timeml.ENDINGS)
_OTHER_DOCUMENTS = (".rtf", ".doc", ".odt", ".pages", ".msg", ".epub", ".pptx", ".xls", ".xlsx")
_NOT_PROSE = (".json", ".jsonl", ".csv", ".tsv")
_TIMEML = re.compile(r"\s*<(?:.*<)?(?:\w+:)?(?:TimeML|EVENT\s[^<>]*id\s*=)", re.IGNORECASE | re.DOTALL)
_WEB_PAGE = re.compile(r"\s*<(?:!doctype html|html)\b", re.IGNORECASE)


def read_document(file: str | os.PathLike[str], *, encoding: str | None = None) -> Document:
    """Reads plain text, Markdown, a web page, an e-mail, Word, PDF or TimeML; ``-`` is standard input.

    Only TimeML has events yet.

    Args:
        encoding: such as ``iso-8859-2``, for a text that is not Unicode and does not declare its own.

    Raises:
        InputError: naming the file and the cause.
    """
    path = paths.as_path(file)
    ending, name = path.suffix.lower(), name_of(path)
    refusal = f"{name}: cannot read {ending} files; save it as .txt, .docx or .pdf"
    require(ending not in _OTHER_DOCUMENTS, refusal)
    content, identifier = (
        read_bytes(path, _MOST_BYTES.get(ending)),
        "1" if path == STANDARD_INPUT else path.stem,
    )
    # These libraries take a while to import, and most runs need none of them.
    if ending == ".pdf":
        from jtemporal.data.io.prose import pdf

        return _document(pdf.parse(content, name), identifier, name)
    if ending == ".docx":
        from jtemporal.data.io.prose import word

        return _document(word.parse(content, name), identifier, name)
    if ending in _MAIL or (not ending and mail.is_pasted(content[:50_000].decode("latin-1"))):
        return _document(mail.parse(content, name, encoding), identifier, name)
    text = decode(content, name, encoding)
    if ending in timeml.ENDINGS or _TIMEML.match(text):
        return timeml.parse(text, name, path.stem)
    require(ending not in _NOT_PROSE, refusal)
    if ending in _MARKDOWN:
        from jtemporal.data.io.prose import markdown

        return _document(markdown.parse(text, name), identifier, name)
    if ending in _WEB_PAGES:
        return _document(web_pages.parse(text, name), identifier, name)
    return as_document(text, identifier, name)


def as_document(text: str, identifier: str, place: str) -> Document:
    """For a text with no file ending to go by: plain, or TimeML, or a pasted web page or mail."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{place}: character {error.start} is half of a UTF-16 surrogate pair") from None
    if _TIMEML.match(text):
        return timeml.parse(text, place, identifier)
    if _WEB_PAGE.match(text):
        return _document(web_pages.parse(text, place), identifier, place)
    if mail.is_pasted(text):
        return _document(mail.parse(text, place), identifier, place)
    if threads.is_thread(text):
        return _document(Article(threads.passages(text, Passage(""))), identifier, place)
    text = typesetting.clean(text)
    return Document(identifier, text, (), date=datelines.dateline(text), origin=place)


def _document(article: Article, identifier: str, place: str) -> Document:
    texts, sections, start = [], list[Section](), 0
    for passage in article.passages:
        if text := typesetting.clean(checked(passage.text, place)).strip():
            texts.append(text)
            sections += [Section(start, start + len(text), passage.date)] * passage.is_quoted
            start += len(text) + len("\n\n")
    text = "\n\n".join(texts)
    date = stated_day(article.date or "") or datelines.dateline(
        text[: sections[0].start if sections else None]
    )
    return Document(identifier, text, (), date=date, origin=place, sections=tuple(sections))


def without_our_pages(files: list[Path]) -> list[Path]:
    """A web page that has the name of another input is that input's timeline, from an earlier run."""
    stems = {file.stem for file in files if file.suffix.lower() not in _WEB_PAGES}
    return [
        file
        for file in files
        if file.suffix != ".html" or not stems & {file.stem, re.sub(r"-\d+$", "", file.stem)}
    ]


def checked_date(date: str | datetime.date) -> str:
    try:
        return datetime.date.fromisoformat(str(date)[:10]).isoformat()
    except ValueError:
        raise InputError(f"the date must be written as 2024-03-08, not {date!r}") from None

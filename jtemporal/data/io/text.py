"""The one way in which a user's file becomes text."""

import contextlib
import logging
import re
import sys
from pathlib import Path

import chardet
from lxml import etree

from jtemporal import paths
from jtemporal.errors import InputError, require

logger = logging.getLogger(__name__)

STANDARD_INPUT = Path("-")
MOST_BYTES = 10**9
DEEPEST = 100  # levels of XML or Markdown
# Among all encodings, a short Windows-1252 text would often be taken for another script.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Mailers and web pages name these, and mean Windows's larger sets.
_SUPERSETS = {"iso-8859-1": "cp1252", "iso-8859-9": "cp1254", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}
_ADVICE = "name its encoding with --encoding, or save it as UTF-8"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_text(path: Path, encoding: str | None = None) -> str:
    return decode(read_bytes(path), name_of(path), encoding)


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    limit = limit or MOST_BYTES
    too_large = f"{name_of(path)}: is larger than the limit of {limit // 10**6:,} MB; split it"
    piped = path == STANDARD_INPUT
    with (
        paths.named_errors(path),
        contextlib.nullcontext(sys.stdin.buffer) if piped else path.open("rb") as file,
    ):
        require(piped or paths.size(path) <= limit, too_large)
        content = bytearray()
        while piece := file.read(2**20):  # a pipe has no size to check first
            content += piece
            require(len(content) <= limit, too_large)
    return bytes(content)


def decode(content: bytes, name: str, encoding: str | None = None) -> str:
    """In the given ``encoding``, or else as Unicode. Any other is as its markup declares, or is assumed."""
    content, is_assumed = content.removesuffix(b"\x1a"), False  # how DOS ends a file
    if not encoding:
        found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=MOST_BYTES)["encoding"] or ""
        # Editors keep a declaration when they save a file as Unicode, so it counts only if that fails.
        encoding = found if found.lower().startswith("utf") else _declared(content)
        require(found or encoding, f"{name}: holds control characters or binary data; is this a text file?")
        is_assumed, encoding = not encoding and not content.isascii(), encoding or "windows-1252"
    try:
        text = checked(content.decode(_SUPERSETS.get(encoding.lower(), encoding)), name)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{name}, line {line}: the text's encoding is not {encoding}; {_ADVICE}") from error
    except LookupError:
        raise InputError(f"{name}: the encoding {encoding!r} is unknown; {_ADVICE}") from None
    if is_assumed:
        message = "%s: is not valid UTF-8, so the encoding Windows-1252 is assumed. If letters are wrong, %s"
        logger.warning(message, name, _ADVICE)
    return text


def _declared(content: bytes) -> str | None:
    """The charset that XML or HTML names, unless that is Unicode."""
    head = content[:4096].lstrip()
    if head.startswith(b"<?xml"):
        declaration = head.partition(b">")[0] + b"><a/>"
        root = etree.fromstring(declaration, etree.XMLParser(recover=True))
        names = [] if root is None else [root.getroottree().docinfo.encoding]
    else:
        root = etree.HTML(head) if head.startswith(b"<") else None
        names = [] if root is None else root.xpath("//meta/@charset | //meta[@http-equiv]/@content")
        names = [
            one.lower().rpartition("charset=")[2]
            for one in names
            if one.attrname == "charset" or "charset=" in one.lower()
        ]
    return next((one.strip() for one in names if not one.lower().startswith("utf")), None)


def checked(text: str, name: str) -> str:
    """With ``\\n`` for every line end. A control character is refused, since a terminal would obey it."""
    text = re.sub(r"\r{1,2}\n|\r", "\n", text.replace("\ufeff", "").removesuffix("\x1a"))
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(
            f"{name}, line {line}: holds the control character {control[0]!r}; is this a text file?"
        )
    return text


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped."""
    return [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]

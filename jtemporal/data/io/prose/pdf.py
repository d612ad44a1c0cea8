"""PDF files that hold text."""

import io
import logging
import re
from typing import Any

import pypdf
from pdfminer.high_level import extract_pages
from pdfminer.layout import LAParams

from jtemporal.data.io.prose import reading_order
from jtemporal.data.io.prose.article import Article
from jtemporal.errors import damage_refused, require

logger = logging.getLogger(__name__)
for library in ("pypdf", "pdfminer"):  # they log each flaw that they get past
    logging.getLogger(library).addHandler(logging.NullHandler())

MOST_PAGES = 1000
MOST_DRAWING_BYTES = 20 * 10**6
_NO_LETTER = re.compile(
    r"\(cid:\d+\)|[\x00-\x08\x0b-\x1f\ud800-\udfff]"
)  # a glyph that its font does not name


def parse(content: bytes, name: str) -> Article:
    """The pages, with a form feed between each two."""
    with damage_refused(name, "a PDF"):
        reader = pypdf.PdfReader(io.BytesIO(content))
        require(
            not reader.is_encrypted or reader.decrypt(""), f"{name}: needs a password; save it without one"
        )
        require(len(reader.pages) <= MOST_PAGES, f"{name}: has more than {MOST_PAGES:,} pages; split it")
        _require_small(reader, name)
        layouts = extract_pages(io.BytesIO(content), laparams=LAParams(all_texts=True, boxes_flow=None))
        pages = [_NO_LETTER.sub("", reading_order.text_of(layout)) for layout in layouts]
    blank = [number for number, page in enumerate(pages, 1) if not page.strip()]
    require(
        len(blank) < len(pages),
        f"{name}: holds no text, and may be a scan; run OCR on it first, for example with ocrmypdf",
    )
    if blank:
        logger.warning(
            "%s: page %d has no text, and may be a scan (%d such in all)", name, blank[0], len(blank)
        )
    return Article.of("\f".join(pages) + "\f")


def _require_small(reader: pypdf.PdfReader, name: str) -> None:
    """Reading takes time in proportion to the unpacked drawing commands, of the pages and of their forms."""
    size = 0
    waiting = [(page.get_contents(), page) for page in reader.pages]
    for stream, owner in waiting:
        size += 100 + (0 if stream is None else len(stream.get_data()))  # so that a cycle of forms ends too
        require(
            size + 100 * len(waiting) <= MOST_DRAWING_BYTES,
            f"{name}: its pages unpack to more than the limit of {MOST_DRAWING_BYTES // 10**6} MB; split it",
        )
        resources: Any = owner["/Resources"] if "/Resources" in owner else {}  # noqa: SIM401 (get is lazy)
        objects = resources["/XObject"].values() if "/XObject" in resources else ()
        forms = (each.get_object() for each in objects)
        waiting += [(form, form) for form in forms if form.get("/Subtype") == "/Form"]

"""Word documents."""

import io
from typing import Any

import docx
from docx.oxml.ns import qn

from jtemporal.data.io import archives
from jtemporal.data.io.prose.article import Article, paragraphs
from jtemporal.errors import damage_refused, require

MOST_ELEMENTS = 2_000_000
_MARKS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# Tracked changes are read as if accepted. A text box is stored twice, the second time as a fallback.
_LEFT_OUT = (qn("w:del"), qn("w:moveFrom"), qn("w:pPr"), "{*}Fallback")


def parse(content: bytes, name: str) -> Article:
    """The body, with its tables and text boxes, but no page headers, footnotes or comments."""
    with damage_refused(name, "a Word document"):
        files = archives.unpacked(content, name)
        elements = sum(xml.count(b"<") for file, xml in files.items() if file.endswith(".xml"))
        require(elements <= MOST_ELEMENTS, f"{name}: has more than {MOST_ELEMENTS:,} XML tags; split it")
        body = docx.Document(io.BytesIO(content)).element.body
        for element in list(body.iter(*_LEFT_OUT)):
            element.clear()
        # python-docx's own ``text`` leaves out what was inserted with tracking on.
        texts: dict[Any, list[str]] = {}
        for element in body.iter(qn("w:t"), *_MARKS):
            paragraph = next(element.iterancestors(qn("w:p")), None)
            texts.setdefault(paragraph, []).append(_MARKS.get(element.tag) or element.text or "")
    return Article.of(paragraphs(map("".join, texts.values())))

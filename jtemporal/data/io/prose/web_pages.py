"""HTML: saved web pages, mail and rendered Markdown."""

import re
import unicodedata
import warnings
from collections import Counter

from lxml import etree, html

from jtemporal.data.io.prose.article import Article, paragraphs
from jtemporal.errors import require

_HIDDEN = etree.XPath(
    """.//*[contains(' head script style noscript template svg math iframe ', concat(' ', name(), ' '))
        or contains(' button select textarea del s ', concat(' ', name(), ' '))
        or (self::sup and a) or @hidden or contains(translate(@style, ' ', ''), 'display:none')]"""
)
_MARGINS = etree.XPath(
    """.//*[self::nav or self::aside or self::footer or @aria-hidden = 'true'
        or (self::header and not(ancestor::article or ancestor::main or .//h1))
        or @role = 'navigation' or @role = 'banner' or @role = 'contentinfo']"""
)
# On a short page, trafilatura keeps these.
_NOTICES = etree.XPath(
    """.//body//*[contains(concat(@class, @id), 'cookie') or contains(concat(@class, @id), 'consent')]
        [not(ancestor-or-self::article or .//article or .//h1) and string-length(normalize-space()) < 500]"""
)
_BLOCKS = set(
    """address article blockquote caption dd details div dl dt figcaption figure h1 h2 h3 h4 h5 h6 header hr
    li main ol p pre section summary table td th tr ul""".split()
)
_DATE = etree.XPath(
    """//meta[@property = 'article:published_time' or @itemprop = 'datePublished' or @name = 'date']/@content
    | //time[@pubdate or @itemprop = 'datePublished']/@datetime"""
)
_HEADLINE_REACH = 6  # blocks
_LINKED_DATA = re.compile(r'"datePublished"\s*:\s*"([^"]+)"')


def parse(markup: str, name: str) -> Article:
    """The page's main text: from its headline to the last block that trafilatura takes for part of it.

    What trafilatura drops in between is kept, since it drops bylines and dated headings too.
    """
    with warnings.catch_warnings(action="ignore"):  # about a proxy library, for downloads that we never make
        import trafilatura  # slow to import, and only web pages need it

    root = _tree(markup, name)
    linked = _LINKED_DATA.findall("".join(root.xpath("//script[@type = 'application/ld+json']/text()")))
    date = next(map(str, [*_DATE(root), *linked]), None)
    _clear([*_HIDDEN(root), *_NOTICES(root)])
    _clear_margins(root)
    whole = len(root.text_content())  # an archived mail or report may be one preformatted block
    _clear([code for code in _code(root) if len(code.text_content()) < whole / 2])
    blocks, titles = _blocks(root), {_letters(title.text_content()) for title in root.iter("h1")}
    wanted = _lines(trafilatura.extract(root, include_comments=False, favor_recall=True) or "")
    kept = [n for n, block in enumerate(blocks) if wanted & _lines(block)] or [0, len(blocks)]
    above = range(max(kept[0] - _HEADLINE_REACH, 0), kept[0])
    first = max((n for n in above if _letters(blocks[n]) in titles), default=kept[0])
    return Article.of(paragraphs(blocks[first : kept[-1] + 1]), date)


def whole_text(markup: str, name: str) -> str:
    """All but its code and hidden parts."""
    root = _tree(markup, name)
    _clear([*_HIDDEN(root), *_code(root)])
    return paragraphs(_blocks(root))


def mail_text(markup: str, name: str) -> str:
    """As a plain mail would have it, with ``>`` before each quoted line."""
    root = _tree(markup, name)
    _clear(_HIDDEN(root))
    _clear_margins(root)
    return paragraphs(_blocks(root, quote_mark="> "))


def _tree(markup: str, name: str) -> html.HtmlElement:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    root = etree.fromstring(markup.encode(), parser)
    # Past one of its limits, libxml2 drops the rest of the page in silence.
    require(not parser.error_log.filter_from_fatals(), f"{name}: its HTML is nested too deeply, or damaged")
    return html.Element("html") if root is None else root


def _code(root: html.HtmlElement) -> list[html.HtmlElement]:
    """A plain word is likely part of its sentence."""
    return [one for one in root.iter("pre", "code") if not one.text_content().isalpha()]


def _clear(elements: list[html.HtmlElement]) -> None:
    for element in elements:
        element.clear(keep_tail=True)


def _clear_margins(root: html.HtmlElement) -> None:
    """A page may be laid out inside an aside or a header, so one that holds its story stays."""
    whole, marks_none = len(root.text_content()), not root.xpath("//main | //article")
    for margin in _MARGINS(root):
        is_most = len(margin.text_content()) > whole / 2 and margin.xpath(
            ".//article" + " | .//p" * marks_none
        )
        if is_most or margin.xpath("self::main | .//main | .//article//h1"):
            margin.tag = "div"
            margin.attrib.clear()
        else:
            margin.clear(keep_tail=True)


def _lines(text: str) -> set[str]:
    """Without the marks that trafilatura adds to lists and tables."""
    return {*map(_letters, re.split(r"[\n|]", text))} - {""}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", text))


def _blocks(root: html.HtmlElement, quote_mark: str = "") -> list[str]:
    blocks, open_tags = [("", list[str]())], Counter[str]()
    for event, element in etree.iterwalk(root, events=("start", "end")):
        open_tags[element.tag] += 1 if event == "start" else -1
        if element.tag in _BLOCKS:
            blocks.append((quote_mark * open_tags["blockquote"], []))
        elif element.tag == "br" and event == "start":
            blocks[-1][1].append("\n")
        piece = (element.text if event == "start" else None if element is root else element.tail) or ""
        blocks[-1][1].append(piece if open_tags["pre"] else re.sub(r"[ \t\n\f]+", " ", piece))
    texts = ((marks, re.sub(" +", " ", "".join(pieces)).strip()) for marks, pieces in blocks)
    return [marks + re.sub(r" ?\n ?", f"\n{marks}", text) for marks, text in texts if text]

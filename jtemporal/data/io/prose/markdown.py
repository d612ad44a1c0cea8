"""Markdown: CommonMark, with tables, footnotes and front matter."""

import re

from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from jtemporal.data.io.prose import web_pages
from jtemporal.data.io.prose.article import Article
from jtemporal.data.io.text import DEEPEST
from jtemporal.errors import require

MOST_CHARACTERS = 2_000_000
_DATE = re.compile(r"""^date:[ \t]*["']?([^"'\n]+)""", re.MULTILINE | re.IGNORECASE)


def parse(text: str, name: str) -> Article:
    require(len(text) <= MOST_CHARACTERS, f"{name}: has more than {MOST_CHARACTERS:,} characters; split it")
    # Line breaks are kept, since notes often have an entry on each line.
    parser = MarkdownIt("commonmark", {"breaks": True, "maxNesting": DEEPEST}).enable(
        ["table", "strikethrough"]
    )
    parser.use(front_matter_plugin).use(footnote_plugin)
    parser.add_render_rule("footnote_anchor", lambda *_: "")
    notes: dict[str, object] = {}
    tokens = parser.parse(text, notes)
    require(
        all(token.level < DEEPEST - 1 for token in tokens), f"{name}: its lists or quotes nest too deeply"
    )
    date = _DATE.search(tokens[0].content) if tokens and tokens[0].type == "front_matter" else None
    markup = parser.renderer.render(tokens, parser.options, notes)
    return Article.of(web_pages.whole_text(markup, name), date[1] if date else None)

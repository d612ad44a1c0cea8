"""The story among a web page's other parts, and the order of a PDF's lines."""

import pytest
from pypdf.generic import DecodedStreamObject
from test_prose_formats import read, rewritten

from benchmarks.models import sample_files as files

LONG = "We sailed along the coast for six hours, and anchored off a village where they sold us fish. " * 3
STORY = f"<p>First. {LONG}</p><h2>4 May 2021</h2><p>Then. {LONG}</p>"
NOTICE = "<div class='cookie-banner'><p>We use cookies. By going on, you accept them.</p></div>"
AFTER = (
    "<div class='related'><a href='x'>Mayor resigned</a></div><div class='comments'><p>I hated it.</p></div>"
)
PAGES = {
    "aside": f"<aside>{STORY}</aside><footer><p>Printed in 2020.</p></footer>",
    "header": f"<header><article>{STORY}</article></header>",
    "behind a dialog": f"<div aria-hidden='true'><main>{STORY}</main></div>",
    "beside a teaser": f"<aside><article><p>The mayor resigned.</p></article></aside><main>{STORY}</main>",
    "unmarked": f"<div id='menu'><a href='a'>Home</a></div><div class='story-body'>{STORY}</div>{AFTER}",
}


def openings(document):
    return [paragraph[:10] for paragraph in document.text.split("\n\n")]


@pytest.mark.parametrize("layout", PAGES)
def test_a_page_gives_its_story_alone(layout):
    found = read("a.html", f"<html><body>{NOTICE}{PAGES[layout]}</body></html>".encode())
    assert openings(found) == ["First. We ", "4 May 2021", "Then. We s"]


@pytest.mark.parametrize(
    "head",
    [
        "<div><h1>At sea</h1><div class='byline'>By Ann Lee, 9 May 2021</div></div>",
        "<header><h1>At sea</h1><time>9 May 2021</time></header>",
        '<script type="application/ld+json">{"datePublished": "2021-05-09T08:00:00Z"}</script>',
    ],
)
def test_a_page_keeps_its_date(head):
    page = f"<html><body>{head}<main><p>{LONG}</p><p>Then. {LONG}</p></main></body></html>"
    assert read("a.html", page.encode()).date == "2021-05-09"


def drawn(*cells):
    def draw(writer):
        stream = DecodedStreamObject()
        stream.set_data("".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n" for x, y, text in cells).encode())
        writer.pages[0].replace_contents(stream)

    return read("a.pdf", rewritten(files.pdf(["A."]), draw)).text


@pytest.mark.parametrize("count", [2, 3])
def test_columns_are_read_one_after_the_other(count):
    lines = {(x, y): f"line {y} of column {x} goes on" for y in range(4) for x in range(count)}
    title = (60, 760, "A title that runs across the page, over all of the columns that are below it")
    found = drawn(*((60 + 160 * x, 700 - 13 * y, text) for (x, y), text in lines.items()), title)
    assert found.split("\n") == [title[2], *(lines[place] for place in sorted(lines))]


def test_a_log_is_read_by_its_rows():
    rows = [("3 May 2021 14:02", "The job starts up"), ("3 May 2021 14:10", "The queue fills up")]
    cells = [(60 + 200 * x, 700 - 13 * y, row[x]) for x in (0, 1) for y, row in enumerate(rows)]
    assert drawn(*cells) == "\n".join(map("\t".join, rows))

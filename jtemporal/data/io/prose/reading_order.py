"""The order in which a PDF's page is read: down each column of prose, but along each row of a table."""

import re
from collections.abc import Iterator
from typing import Any

from pdfminer.layout import LAParams, LTFigure, LTPage, LTTextBox, LTTextGroup, LTTextLine

from jtemporal.times.reading import read

_MOST_BOXES = 500  # grouping them takes quadratic time, and a page with more is a table or a map
_PROSE = re.compile(r"(?:\S+ +){2,}\S")


def text_of(page: LTPage) -> str:
    """pdfminer finds the columns. It takes a log's stamps for one too, so it is asked only about prose."""
    boxes = [*_boxes(page)]
    rows = _rows([line for box in boxes for line in box])
    side_by_side = sum(sum(map(_is_prose, row)) > 1 and not any(map(_is_a_time, row)) for row in rows)
    stamped = sum(len(row) > 1 and any(map(_is_a_time, row)) for row in rows)
    if side_by_side > max(stamped, 1) and len(boxes) <= _MOST_BOXES:
        groups = page.group_textboxes(LAParams(), boxes)
        for group in groups:
            group.analyze(LAParams())
        rows = [[line] for box in _boxes(groups) for line in box]
    return "\n".join("\t".join(map(_words, row)) for row in rows)


def _boxes(container: Any) -> Iterator[LTTextBox]:
    for item in container:
        if isinstance(item, LTTextBox):
            yield item
        elif isinstance(item, LTFigure | LTTextGroup):
            yield from _boxes(item)


def _rows(lines: list[LTTextLine]) -> list[list[LTTextLine]]:
    rows: list[list[LTTextLine]] = []
    for line in sorted(lines, key=lambda line: -line.y1):
        if not rows or line.voverlap(rows[-1][0]) < min(line.height, rows[-1][0].height) / 3:
            rows.append([])
        rows[-1].append(line)
    return [sorted(row, key=lambda line: line.x0) for row in rows]


def _words(line: LTTextLine) -> str:
    return " ".join(line.get_text().split())


def _is_prose(line: LTTextLine) -> bool:
    return bool(_PROSE.match(_words(line)))


def _is_a_time(line: LTTextLine) -> bool:
    return not _words(line).endswith(".") and bool((one := read(_words(line))) and one.number is None)

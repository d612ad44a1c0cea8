"""UDS-Time (Vashishtha et al. 2019): pairs of events in EWT's blogs, mail, reviews and answers.

Its annotators put each event's start and end on a slider from 0 to 100. Train has one for each pair, and dev
and test three. A pair is ``vague`` unless most of them agree on which event starts first.
"""

import csv
import io
import zipfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.algebra.relations import START_ORDER, Interval, Label
from jtemporal.data.corpora import ewt
from jtemporal.data.corpus import DOCUMENTS, Corpus, Split
from jtemporal.data.documents import Document, Link, Mention, Skipped, Span
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import Folder, pinned
from jtemporal.errors import InputError

_ARCHIVE, _TABLE = "UDS_T_v1.0.zip", "UDS_T_v1.0/time_eng_ud_v1.2_2015_10_30.tsv"
FOLDER = Folder(
    name="uds-time",
    credit="Vashishtha, Van Durme and White 2019",
    licence="CC BY-SA 4.0",
    files=pinned(
        "decompositional-semantics-initiative/decompositional-semantics-initiative.github.io/"
        "66e2685547d12e1e37cb04904641e811f87a550f/projects/time",
        {_ARCHIVE: (3_310_176, "5d3c910dd3759f0410f6b77985aaa4ec49b3b4411a5d40fc29a5938ec43b8c61")},
    ),
)
_SAME_PLACE = 2  # two handles that are no further apart than this are meant to be level
_SHIFTS = (0, 1, -1)  # it numbers the sentences of an older EWT, which had one more here and one less there

Row = dict[str, str]


class _Sentence(NamedTuple):
    text: ewt.Text
    words: tuple[Span, ...]


class _Answer(NamedTuple):
    label: Label
    starts_only: bool


def read(split: Split) -> list[Document]:
    """The documents of EWT's split that have a pair."""
    texts, place = ewt.texts(split), str(corpus_file(FOLDER.name, _ARCHIVE))
    sentences = [_Sentence(text, words) for text in texts for words in text.sentences]
    answers: dict[str, dict[tuple[Span, Span], list[_Answer]]] = defaultdict(lambda: defaultdict(list))
    skipped = []
    try:
        with zipfile.ZipFile(place) as archive:
            table = io.StringIO(archive.read(_TABLE).decode())
        for line, row in enumerate(csv.DictReader(table, delimiter="\t"), 2):
            if row["Split"] == split and (found := _located(row, sentences)):
                answers[found[0]][found[1]].append(_answer(_interval(row, 1), _interval(row, 2)))
            elif row["Split"] == split:
                skipped.append(Skipped(f"{place}, line {line}", "names a word that EWT lacks"))
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{place}: is not the table of UDS-Time: {error}") from error
    texts = [text for text in texts if text.id in answers]
    return [_document(text, answers[text.id], skipped if text is texts[0] else ()) for text in texts]


def _located(row: Row, sentences: Sequence[_Sentence]) -> tuple[str, tuple[Span, Span]] | None:
    """The document and the two events, under the first shift that finds both of the row's words."""
    for shift in _SHIFTS:
        first, second = (_word(row, side, shift, sentences) for side in (1, 2))
        if first and second and first[0] == second[0] and first != second:
            return first[0], (first[1], second[1])
    return None


def _word(row: Row, side: int, shift: int, sentences: Sequence[_Sentence]) -> tuple[str, Span] | None:
    number, token = int(row[f"Sentence{side}.ID"].split()[-1]) - 1 + shift, int(row[f"Pred{side}.Token"])
    if not 0 <= number < len(sentences) or token >= len(sentences[number].words):
        return None
    text, words = sentences[number]
    word, phrase = text.text[slice(*words[token])], row[f"Pred{side}.Text"].removesuffix("...").split()
    # A long phrase is cut off, perhaps before its head, which then has only its lemma to go by.
    is_there = word in phrase or word[:3].lower() == row[f"Pred{side}.Lemma"][:3].lower()
    return (text.id, words[token]) if is_there else None


def _interval(row: Row, side: int) -> Interval:
    return float(row[f"Pred{side}.Beg"]), float(row[f"Pred{side}.End"])


def _answer(first: Interval, second: Interval) -> _Answer:
    """Intervals that touch are in sequence. Of those that partly overlap, our labels tell only the starts."""
    if abs(first[0] - second[0]) <= _SAME_PLACE:
        return _Answer("simultaneous", starts_only=abs(first[1] - second[1]) > _SAME_PLACE)
    (_, end), (later_start, later_end) = sorted((first, second))
    is_apart, is_within = end <= later_start + _SAME_PLACE, end >= later_end - _SAME_PLACE
    if is_within and not is_apart:
        return _Answer("includes" if first < second else "is_included", starts_only=False)
    return _Answer("before" if first < second else "after", starts_only=not is_apart)


def _agreed(answers: Sequence[_Answer]) -> _Answer:
    for votes in answers, [_Answer(START_ORDER[label], starts_only=True) for label, _ in answers]:
        ((answer, count),) = Counter(votes).most_common(1)
        if 2 * count > len(votes):
            return answer
    return _Answer("vague", starts_only=False)


def _document(
    text: ewt.Text, answers: dict[tuple[Span, Span], list[_Answer]], skipped: Sequence[Skipped]
) -> Document:
    spans = sorted({span for pair in answers for span in pair})
    events = {span: Mention(f"e{n}", text.text[slice(*span)], *span) for n, span in enumerate(spans, 1)}
    links = (Link(events[a].id, events[b].id, *_agreed(given)) for (a, b), given in sorted(answers.items()))
    return Document(text.id, text.text, tuple(events.values()), tuple(links), skipped=tuple(skipped))


CORPORA = [Corpus(name="uds-time", kind=DOCUMENTS, folders=[FOLDER, ewt.FOLDER], read=read)]

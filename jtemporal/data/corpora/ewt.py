"""The English Web Treebank: words from Universal Dependencies, and role spans from PropBank."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from jtemporal.data.corpus import Corpus, Kind
from jtemporal.data.documents import Span
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import Folder, read_archive
from jtemporal.data.summaries import Summary, counted
from jtemporal.errors import require

logger = logging.getLogger(__name__)

FOLDER = Folder(
    name="ewt",
    credit="the UD English-EWT contributors; the PropBank project",
    licence="CC BY-SA 4.0 (annotations)",
    files="ewt.json",
    packed=True,
)
# The columns of PropBank's .gold_skel files.
_SENTENCE_COLUMN, _FIRST_ROLE_COLUMN = 1, 8
_WORD_LINE = re.compile(r"\d+\t")


class Role(NamedTuple):
    """An argument of a predicate. It covers ``words[first:after]`` of its sentence."""

    label: str
    first: int
    after: int


class Frame(NamedTuple):
    predicate: int
    roles: tuple[Role, ...]


class RoleSentence(NamedTuple):
    words: tuple[Span, ...]
    root: int  # the word that all others depend on
    frames: tuple[Frame, ...]


@dataclass(frozen=True)
class RoleDocument:
    id: str
    text: str
    sentences: tuple[RoleSentence, ...]


class Text(NamedTuple):
    id: str
    text: str
    sentences: list[tuple[Span, ...]]  # the words of each


class _Token(NamedTuple):
    """The first columns of a word's line in CoNLL-U, under that format's names."""

    id: str
    form: str
    lemma: str
    upos: str
    xpos: str
    feats: str
    head: str


def read(split: str) -> list[RoleDocument]:
    """Sentences whose words do not align with PropBank's are counted in a warning, and left out."""
    treebank, propbank = (_files(name) for name in ("ud", "propbank"))
    require(f"ewt.{split}.txt" in propbank, f"ewt has no split called {split!r}")
    documents, left_out = [], 0
    for line in propbank[f"ewt.{split}.txt"].split():
        name = PurePosixPath(line).name.removesuffix(".conllu")
        require(f"{name}.conllu" in treebank, f"ewt: the treebank has no {name}.conllu")
        skeleton = propbank.get(f"{name}.gold_skel", "")
        document, misaligned = _document(name, treebank[f"{name}.conllu"], skeleton)
        documents.append(document)
        left_out += misaligned
    if left_out:
        logger.warning("left out %d sentences of EWT whose words and roles do not align", left_out)
    return documents


def texts(split: str) -> list[Text]:
    """With every sentence, and in the treebank's own order, by which other corpora number the sentences."""
    treebank, found = _files("ud"), []
    require(f"files.{split}" in treebank, f"ewt: the treebank has no list files.{split}")
    for name in (PurePosixPath(line).name for line in treebank[f"files.{split}"].split()):
        require(name in treebank, f"ewt: the treebank has no {name}")
        text, sentences = _parsed(treebank[name])
        found.append(Text(name.removesuffix(".conllu"), text, [words for _, words in sentences]))
    return found


def verb_lemmas() -> dict[str, str]:
    """The commonest lemma of each word that is a verb in the treebank a tenth of the time or more."""
    files = [text.lower() for name, text in _files("ud").items() if name.endswith(".conllu")]
    tokens = _tokens(line for text in files for line in text.split("\n"))
    words = Counter(token.form for token in tokens)
    verbs = Counter((token.form, token.lemma) for token in tokens if token.upos == "verb")
    return {word: lemma for (word, lemma), count in verbs.most_common()[::-1] if count >= words[word] / 10}


def _files(part: str) -> dict[str, str]:
    files = read_archive(corpus_file(FOLDER.name, f"{part}_ewt.tar.xz"))
    return {PurePosixPath(name).name: content.decode() for name, content in files.items()}


def _tokens(lines: Iterable[str]) -> list[_Token]:
    """Only a word's line has a whole number as its id. Comments, contractions and empty nodes do not."""
    rows = (line.split("\t") for line in lines if _WORD_LINE.match(line))
    return [_Token(*row[: len(_Token._fields)]) for row in rows]


def _document(name: str, conllu: str, skeleton: str) -> tuple[RoleDocument, int]:
    """The document, and the number of its sentences that were left out."""
    tables: dict[int, list[list[str]]] = {}
    for row in filter(None, map(str.split, skeleton.split("\n"))):
        tables.setdefault(int(row[_SENTENCE_COLUMN]), []).append(row)
    (text, parsed), sentences = _parsed(conllu), []
    for number, (tokens, words) in enumerate(parsed):
        table = tables.get(number, [])
        if len(words) == len(tokens) == len(table):
            root = [token.head for token in tokens].index("0")
            sentences.append(RoleSentence(words, root, _frames(table)))
    return RoleDocument(name, text, tuple(sentences)), len(parsed) - len(sentences)


def _parsed(conllu: str) -> tuple[str, list[tuple[list[_Token], tuple[Span, ...]]]]:
    """The text; and each sentence's tokens, with the places of those that the text has."""
    text, sentences = "", []
    for block in conllu.strip().split("\n\n"):
        lines = block.split("\n")
        tokens = _tokens(lines)
        text += "\n\n" if text and "# newpar" in block else " " * bool(text)
        end = len(text)
        text += next(line for line in lines if line.startswith("# text = ")).removeprefix("# text = ")
        words = []
        for token in tokens:
            start = text.find(token.form, end)
            if start >= 0:
                end = start + len(token.form)
                words.append((start, end))
        sentences.append((tokens, tuple(words)))
    return text, sentences


def _frames(table: list[list[str]]) -> tuple[Frame, ...]:
    """Each predicate has a column of brackets, such as ``(ARG0*``, ``*)`` and ``(V*)``."""
    frames = []
    for column in zip(*(row[_FIRST_ROLE_COLUMN:] for row in table), strict=True):
        roles, label, first = [], "", 0
        for place, cell in enumerate(column):
            if cell.startswith("("):
                label, first = cell.strip("(*)"), place
            if cell.endswith(")"):
                roles.append(Role(label, first, place + 1))
        predicate = next(role for role in roles if role.label == "V")
        frames.append(Frame(predicate.first, tuple(role for role in roles if role.label != "V")))
    return tuple(frames)


def _summary(documents: Sequence[RoleDocument]) -> Summary:
    sentences = [sentence for document in documents for sentence in document.sentences]
    frames = [frame for sentence in sentences for frame in sentence.frames]
    return {
        "documents": len(documents),
        "sentences": len(sentences),
        "predicates": len(frames),
        "labels": counted(role.label for frame in frames for role in frame.roles),
    }


CORPORA = [Corpus(name="ewt", kind=Kind("roles", _summary), folders=[FOLDER], read=read)]

"""``jtemporal data chains``."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from jtemporal import paths
from jtemporal.data import Document, load_sequences
from jtemporal.data.corpora import registry
from jtemporal.data.corpus import LINKED_STORIES, SEQUENCES
from jtemporal.data.io import articles, records
from jtemporal.data.io.sequences import TABLES
from jtemporal.data.sentences import require_short_enough
from jtemporal.data.sources import Split, files_at
from jtemporal.errors import require
from jtemporal.files import require_not_an_input, write_atomically

logger = logging.getLogger(__name__)

_STORY_TABLES = (".jsonl", ".json", *TABLES)
_STORIES, _TEST_SETS = (
    ", ".join(f"`{name}`" for name in registry.corpora(kind)) for kind in (SEQUENCES, LINKED_STORIES)
)
_DATA = f"Text files (a narrative each), tables or JSON of sentences, folders, {_STORIES} or {_TEST_SETS}."
_SPLIT = f"Which part of {_STORIES}. {_TEST_SETS} is a test set, whose order comes from its links."


@dataclass(frozen=True, kw_only=True)
class Chains:
    """Turn narratives into EOT's data: chains of events that share an entity, with two shuffles each.

    Run again after a stop, it goes on where it was.

    Example: jtemporal data chains examples/stories.tsv --out chains.jsonl
    """

    data: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(help=_DATA)]
    out: Path
    """The .jsonl file to write."""
    split: Annotated[Split, tyro.conf.arg(help=_SPLIT)] = "train"
    paragraphs: bool = False
    """Take each paragraph of a text file as a narrative of its own."""
    encoding: str | None = None
    """The text files' encoding, such as iso-8859-2, if it is neither Unicode nor declared."""
    every_predicate: bool = False
    """Let a chain take several events from a sentence. The paper takes one."""
    longest: int = 12
    """A chain of more events is cut into equal parts."""
    extractor: Path | None = None
    """A folder written by `jtemporal train extractor`, in place of the shipped one."""
    base: Path | None = None
    """A folder with the extractor's encoder, in place of the hub's copy."""
    seed: int = 0
    """For the shuffles."""

    def run(self) -> None:
        require(self.data, "give one file, folder or corpus or more")
        require(self.out.suffix.lower() == ".jsonl", f"{self.out}: --out must end in .jsonl")
        require(self.longest >= 2 and self.seed >= 0, "longest must be 2 or more, and seed 0 or more")
        test_set = next((name for name in self.data if registry.find(name, LINKED_STORIES)), None)
        require(
            not test_set or len(self.data) == 1, f"{test_set} is a test set; do not mix it with other data"
        )

        from jtemporal import extract
        from jtemporal.api import corpora
        from jtemporal.api.models import resolve
        from jtemporal.extract import sequences
        from jtemporal.extract.corpus import cached_events

        if test_set:
            chains = corpora.sequences(test_set, "test", resolve(self.extractor, extract.load, self.base))
        else:
            documents = [document for data in self.data for document in self._narratives(data)]
            for document in documents:
                require_short_enough(document)
            found = cached_events(resolve(self.extractor, extract.load, self.base), documents)
            options = {"one_a_sentence": not self.every_predicate}
            chains = [
                chain for one in found for chain in sequences.narrated(one, longest=self.longest, **options)
            ]
        require(chains, f"{self.data[0]}: no two events share an entity, so there is no chain to write")
        self.out.parent.mkdir(parents=True, exist_ok=True)
        lines = (records.to_json(chain) + "\n" for chain in sequences.with_shuffles(chains, self.seed))
        write_atomically(self.out, "".join(lines).encode())
        logger.info(
            "wrote %s: %d chains of %d events in all",
            self.out,
            len(chains),
            sum(len(c.events) for c in chains),
        )

    def _narratives(self, data: str) -> list[Document]:
        from jtemporal.api.corpora import as_text

        if registry.find(data, SEQUENCES):
            return [as_text(story) for story in load_sequences(data, self.split)]
        files, documents = (
            articles.without_our_pages(files_at(paths.as_path(data), (*articles.ENDINGS, *_STORY_TABLES))),
            list[Document](),
        )
        require_not_an_input(self.out, files)
        for file in files:
            if file.suffix.lower() in _STORY_TABLES:
                documents += map(as_text, load_sequences(file))
            elif (
                self.paragraphs and not (whole := articles.read_document(file, encoding=self.encoding)).events
            ):
                parts = enumerate(re.split(r"\n\s*\n", whole.text), 1)
                documents += [
                    Document(f"{whole.id}-{n}", text, (), origin=f"{file}, paragraph {n}")
                    for n, text in parts
                ]
            else:
                documents.append(articles.read_document(file, encoding=self.encoding))
        return documents

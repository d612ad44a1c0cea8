"""Public Domain Recipes: recipes in Markdown, whose numbered steps are instructions as people write them.

Recipes for one kind of dish resemble each other, so the splits, which are ours, keep each kind whole.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from jtemporal.data.corpus import SEQUENCES, Corpus, Split
from jtemporal.data.events import EventSequence, as_events
from jtemporal.data.io.text import decode
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import Folder, read_archive

FOLDER = Folder(
    name="recipes",
    credit="the contributors to Public Domain Recipes",
    licence="Unlicense",
    files="recipes.json",
    packed=True,
)
# Words of a recipe's title or tags. The first split that matches takes it.
_HELD_OUT: dict[Split, str] = {
    "test": r"soup|stew|chowder|borscht|bisque|salad|cookie|biscuit|pudding",
    "dev": r"pasta|spaghetti|lasagna|pancake|crepe|waffle",
}
_TOPIC = re.compile(r"^(?:title|tags):.*", re.MULTILINE)


def read(split: Split) -> list[EventSequence]:
    """A recipe gives a sequence for each numbered list of two steps or more, as in ``quiche/1``."""
    path, sequences = corpus_file(FOLDER.name, "recipes.tar.xz"), []
    for member, content in sorted(read_archive(path).items()):
        name, text = PurePosixPath(member).stem, decode(content, place := f"{path}, {member}")
        if _split_of(" ".join([name, *_TOPIC.findall(text)]).lower()) == split:
            lists = [steps for steps in _numbered_lists(text) if len(steps) > 1]
            sequences += [
                EventSequence(f"{name}/{number}", as_events(steps, place), place)
                for number, steps in enumerate(lists, 1)
            ]
    return sequences


def _split_of(topic: str) -> Split:
    return next((split for split, words in _HELD_OUT.items() if re.search(words, topic)), "train")


def _numbered_lists(text: str) -> Iterator[list[str]]:
    """Each step's words, without marks and pictures. Lists of ingredients are left out."""
    from markdown_it import MarkdownIt  # slow to import, and every command imports the corpora
    from markdown_it.tree import SyntaxTreeNode

    def words(node: SyntaxTreeNode) -> str:
        if node.type in ("text", "code_inline"):
            return node.content
        inner = "" if node.type == "image" else "".join(map(words, node.children))
        return f"{inner} " if node.type in ("inline", "softbreak", "hardbreak") else inner

    heading, steps = "", list[str]()
    for node in SyntaxTreeNode(MarkdownIt().parse(text)).children:
        if node.type == "heading":
            heading = words(node).lower()
        elif node.type == "ordered_list" and "ingredient" not in heading:
            if node.attrs.get("start", 1) in (0, 1):  # a list that starts higher goes on after a picture
                yield steps
                steps = []
            steps += [step for item in node.children if (step := " ".join(words(item).split()))]
    yield steps


CORPORA = [Corpus(name="recipes", kind=SEQUENCES, folders=[FOLDER], read=read)]

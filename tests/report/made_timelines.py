"""Timelines for the tests of the outputs."""

import itertools
import random
import re

from jtemporal.algebra import LABELS, relation
from jtemporal.data import Mention, Relation, Timeline

AWKWARD = [
    *("</script>", "<!--", "]]>", "&amp;", "<b>", "<", "&", '"', "'", "\\", "\\N", "$data", "$script", "$"),
    *("\r", "\r\n", "\n", "\t", "  ", "\u2028", "\x85", "\ufeff", "😀", "é", "漢", ",", ";", "=1+1", "word"),
]


def marked(text, *relations, id="story", date=None):
    """Events stand in braces; their words are their ids. A relation is `source label target [confidence]`."""
    events, plain = [], ""
    for index, piece in enumerate(re.split(r"\{(\w+)\}", text)):
        if index % 2:
            events.append(Mention(piece, piece, len(plain), len(plain) + len(piece)))
        plain += piece
    rows = [
        Relation(source, target, label, float(confidence), 0.25, step)
        for step, (source, label, target, confidence, *_) in enumerate(f"{r} 0.9".split() for r in relations)
    ]
    return Timeline(id, plain, date, tuple(events), tuple(rows))


def ferry():
    return marked(
        "The ferry {sank} in a {storm}, after it {left} port.\n\nIt was {raised}, a paper {said}.",
        "sank after left 0.99",
        "sank before raised 0.95",
        "left before raised 0.9",
        "sank is_included storm 0.8",
        "storm before raised 0.87",
        "storm after left 0.86",
        "sank vague said 0.4",
        id="ferry",
        date="2024-03-08",
    )


def triples(relations):
    return [(row.source, row.target, row.label) for row in relations]


def drawn(seed, size=None, noise=0.0):
    """Awkward text and ids, nested events, and the labels of random intervals, some replaced at random."""
    rng = random.Random(seed)
    size = rng.randrange(9) if size is None else size

    def junk():
        return "".join(rng.choices(AWKWARD, k=rng.randrange(4)))

    text, events = junk(), []
    while len(events) < size:
        left, inner, right = junk(), f"{junk()}w{len(events)}{junk()}", junk()
        spans = [(len(text), left + inner + right), (len(text + left), inner)]
        for start, words in spans[: min(rng.choice([1, 1, 2]), size - len(events))]:
            events.append(Mention(f"e{junk()}{len(events)}", words, start, start + len(words)))
        text += left + inner + right + junk()
    times = {event.id: sorted(rng.sample(range(max(size, 5)), 2)) for event in events}
    pairs = list(itertools.combinations(times, 2))
    rng.shuffle(pairs)
    relations = [
        Relation(
            source,
            target,
            rng.choice(LABELS) if rng.random() < noise else relation(times[source], times[target]),
            round(rng.random(), 4),
            round(rng.random(), 4),
            20 * index // len(pairs),
        )
        for index, (source, target) in enumerate(pairs)
    ]
    return Timeline(f"a{junk()}z", text, rng.choice([None, f"2{junk()}4"]), tuple(events), tuple(relations))

"""A made-up history of any length, with a timeline whose relations are known to be right."""

import datetime
import random

from jtemporal.algebra import relation
from jtemporal.chronology.assembly import assembled
from jtemporal.chronology.clauses import with_clauses
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.data import Dates, Document, Mention, Relation, Time, Timeline, TimeLink
from jtemporal.ucgraph.graphs import empty_graph, open_pairs

_VERBS = ("opened", "closed", "said", "flooded", "rebuilt", "inspected", "sold")
_FIRST_DAY = datetime.date(1900, 1, 1)


def history(events: int, seed: int = 0) -> Timeline:
    """About 7 words for each event. Every fifth is dated, and the text is roughly in time order."""
    rng, text, mentions, times, links, days = random.Random(seed), "", [], [], [], {}
    for number in range(1, events + 1):
        name, verb = f"e{number}", _VERBS[number % len(_VERBS)]
        days[name] = 10 * number + rng.randrange(-40, 40)
        text += "The crew " + "never " * (number % 11 == 0)
        kind = "REPORTING" if verb == "said" else "OCCURRENCE"
        mentions.append(Mention(name, verb, len(text), len(text) + len(verb), kind))
        text += f"{verb} the old lock{number}"
        if number % 5 == 0:
            day = str(_FIRST_DAY + datetime.timedelta(days[name]))
            times.append(Time(f"t{number}", day, len(text) + 4, len(text) + 14, value=day))
            links.append(TimeLink(name, f"t{number}", "is_included", 0.99))
            text += f" on {day}"
        text += ".\n\n" if number % 6 == 0 else ". "
    document = with_clauses(Document("history", text, tuple(mentions)))
    settled, pairs = (
        ConstraintNetwork(document, Dates(tuple(times), tuple(links))),
        open_pairs(empty_graph(document)),
    )
    dated = settled.relations(pairs, far_too=True)
    taken, spans = (
        {(r.source, r.target) for r in dated},
        {name: (day, day + 0.5) for name, day in days.items()},
    )
    guessed = [
        (f"e{i + 1}", f"e{j + 1}")
        for i, j in zip(*pairs, strict=True)
        if (f"e{i + 1}", f"e{j + 1}") not in taken
    ]
    rng.shuffle(guessed)
    guesses = [
        Relation(
            a,
            b,
            relation(spans[a], spans[b]),
            round(1 - 0.6 * n / len(guessed), 2),
            0.1,
            20 * n // len(guessed),
        )
        for n, (a, b) in enumerate(guessed)
    ]
    return assembled(settled, (*dated, *guesses))

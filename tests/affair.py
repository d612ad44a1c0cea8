"""Short articles with their events, dates and guesses, and three on one affair, merged."""

import itertools
import re

from jtemporal.chronology.assembly import recomputed
from jtemporal.chronology.merging import merged
from jtemporal.data import Mention, Relation, Time, Timeline, TimeLink

_MARK = re.compile(
    r"\{(?P<word>[^{}|]+)(?:\|(?P<kind>[A-Z_]*))?(?:\|(?P<actors>[^{}]*))?\}|\[(?P<date>[-\d:T]+)\]"
)


def article(name, written, marked, *, in_order=True):
    """`{word|CLASS|actor;actor}` is a past event, and `[2024-03-03]` dates the one before it.

    Each event is guessed to be before the later ones, with a confidence of 0.95.
    """
    text, events, times, links, end = "", [], [], [], 0
    for mark in _MARK.finditer(marked):
        text, end, words = text + marked[end : mark.start()], mark.end(), mark["word"] or mark["date"]
        place = words, len(text), len(text := text + words)
        if mark["date"]:
            times.append(Time(f"t{len(times) + 1}", *place, value=words))
            links.append(TimeLink(events[-1].id, times[-1].id, "is_included", 0.99))
        else:
            actors = tuple(filter(None, (mark["actors"] or "").split(";")))
            events.append(Mention(f"e{len(events) + 1}", *place, mark["kind"] or "OCCURRENCE", actors=actors))
    tenses = [TimeLink(event.id, "t0", "before", 0.99, "end") for event in events if written]
    pairs = itertools.combinations(events, 2) if in_order else ()
    guesses = [Relation(one.id, other.id, "before", 0.95, 0.0, 0) for one, other in pairs]
    fields = tuple(map(tuple, (events, guesses, times, links, tenses)))
    return recomputed(Timeline(name, text + marked[end:], written, *fields), ())


def affair(sameness=0.9):
    """The sources disagree on the day of the leak. Only one dates the closing, which is e3 and e6."""
    articles = [
        article(
            "early", "2024-03-06", "A tank {leaked} on [2024-03-03]. Ida Roe {rang||Ida Roe} us. It {shut}."
        ),
        article(
            "late",
            "2024-05-02",
            "The tank {leaked} on [2024-03-04]. Tests {failed}. The site {closed||firm} on [2024-03-05]. "
            "A court {fined||court;Ida Roe} Roe on [2024-05-01], a clerk {said|REPORTING|clerk}.",
        ),
        article("old", "2020-01-09", "The firm {built||firm} the tank in [2019]."),
    ]
    return merged(articles, [{0: sameness, 3: sameness}, {2: sameness, 5: sameness}])

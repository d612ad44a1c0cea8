"""Small texts with their events, dates and guesses, for the chronology's tests."""

import re

import numpy as np

from jtemporal.chronology.assembly import assembled
from jtemporal.chronology.constraints import ConstraintNetwork, Pairs
from jtemporal.data import Dates, Document, Mention, Relation, Time, TimeLink

NO_PAIRS = Pairs(np.zeros(0, int), np.zeros(0, int))


def document(marked, date=None):
    """Events stand in braces, and their words are their ids."""
    marks = enumerate(re.finditer(r"{(\w+)}", marked))
    events = [Mention(m[1], m[1], m.start() - 2 * n, m.end() - 2 * n - 2) for n, m in marks]
    return Document("story", re.sub("[{}]", "", marked), tuple(events), date=date)


def dated(**values):
    """A value may be followed by its link's confidence, as in "1990 0.4"."""
    rows = [(event, *f"{value} 0.9".split()[:2]) for event, value in values.items()]
    times = tuple(Time(f"t-{event}", value, 0, 0, value=value) for event, value, _ in rows)
    return Dates(times, tuple(TimeLink(event, f"t-{event}", "is_included", float(x)) for event, _, x in rows))


def built(marked, dates, *guesses, known=(), date=None):
    """A guess is `source label target confidence`. The times' words are put at the end of the text."""
    times, words = [], document(marked).text + "\n\n"
    for time in dates.times:
        times.append(Time(time.id, time.text, len(words), len(words + time.text), value=time.value))
        words += time.text + " "
    text = Document("story", words, document(marked).events, date=date)
    network = ConstraintNetwork(text, dates._replace(times=tuple(times)), known)
    rows = (guess.split() for guess in guesses)
    relations = [Relation(a, b, label, float(x), 0.0, 0) for a, label, b, x in rows]
    return assembled(network, (*network.relations(NO_PAIRS, far_too=True), *relations))


def by_id(timeline):
    return {event.id: event for event in timeline.events}

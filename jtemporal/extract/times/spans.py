"""Where a text's times are, from the heads' tags and from the grammar."""

import numpy as np

from jtemporal.data.documents import Span
from jtemporal.extract.times.network import BEGIN, INSIDE, OUTSIDE
from jtemporal.nn import Encoding
from jtemporal.times import patterns

_LIKELY, _SURE = 0.4, 0.97  # the second is asked of words that the grammar cannot read


def time_spans(text: Encoding, tags: np.ndarray | None) -> list[Span]:
    if tags is None:
        return patterns.find(text.document.text)
    inside, runs, starts = 1 - tags[:, OUTSIDE], list[list[int]](), set(text.sentence_bounds)
    for word in np.flatnonzero(inside > _LIKELY).tolist():
        goes_on = runs and runs[-1][-1] == word - 1 and word not in starts
        if goes_on and tags[word, INSIDE] > tags[word, BEGIN]:
            runs[-1].append(word)
        else:
            runs.append([word])
    tagged = [(text.words[run[0]][0], text.words[run[-1]][1]) for run in runs]
    sure = [span for span, run in zip(tagged, runs, strict=True) if inside[run].mean() > _SURE]
    return patterns.find(text.document.text, tagged, sure)

"""How alike two texts are."""

import re


def rouge_l(first: str, second: str) -> float:
    """The F1 of the longest common subsequence of lower-cased words (Lin 2004), from 0 to 1."""
    ours, theirs = (re.findall(r"\w+", text.lower()) for text in (first, second))
    longest = [0] * (len(theirs) + 1)
    for word in ours:
        above = longest.copy()
        for place, other in enumerate(theirs):
            longest[place + 1] = above[place] + 1 if word == other else max(above[place + 1], longest[place])
    return 2 * longest[-1] / max(len(ours) + len(theirs), 1)

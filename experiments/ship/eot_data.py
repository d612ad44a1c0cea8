"""What the shipped EOT model learns from in its three stages: stories, then procedures, then instructions."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from experiments.common.eot_data import extracted_stories
from experiments.ship import story_forms
from jtemporal.data import Event, EventSequence, load_sequences
from jtemporal.data.corpora import ewt

PROCEDURES = Path(__file__).parent / "procedures.tsv"  # written by a language model, on no held-out scenario
INSTRUCTIONS = Path(__file__).parent / "instructions"  # likewise, with a file for each field
_MOST_WORDS = 200  # of a list in training, since a batch is padded to its longest
Forms = dict[str, list[EventSequence]]


def stories(chain_stories: int, sentence_stories: int) -> Forms:
    """Sentences come from the corpus's last stories, and the other forms from its first."""
    rng, lemmas, extracted = np.random.default_rng(0), ewt.verb_lemmas(), extracted_stories(chain_stories)
    told = load_sequences("rocstories")[-sentence_stories:]
    return _numbered(
        sentences=[story_forms.sentences(story, rng) for story in told],
        chains=[story_forms.chain(story, rng) for story in extracted],
        steps=[story_forms.steps(story, lemmas, rng) for story in extracted],
    )


def stories_and_procedures(
    chain_stories: slice, sentence_stories: int, procedures: Path = PROCEDURES
) -> Forms:
    """Sentences come from the corpus's first stories, which the first stage knew only in other forms."""
    rng = np.random.default_rng(1)
    extracted = extracted_stories(chain_stories.stop, first=chain_stories.start)
    own, processes = load_sequences(procedures), load_sequences("propara")
    return _numbered(
        sentences=[story_forms.sentences(s, rng) for s in load_sequences("rocstories")[:sentence_stories]],
        chains=[story_forms.chain(story, rng) for story in extracted],
        descript=[story_forms.typed(s.events, rng, 0.5) for s in load_sequences("descript")[::2]],
        propara=[story_forms.typed(s.events, rng, 0.85) for s in processes + processes[::2]],
        procedures=[story_forms.typed(s.events, rng, 0.6) for s in own * 3],
        parts_of_procedures=[story_forms.typed(_some(s.events, rng), rng, 0.6) for s in own + processes],
    )


def with_instructions(
    chain_stories: slice,
    sentence_stories: slice,
    procedures: Path = PROCEDURES,
    instructions: Path = INSTRUCTIONS,
) -> Forms:
    """Long steps come whole, a few at a time, and cut short. Earlier forms stay, or they are forgotten."""
    rng = np.random.default_rng(2)
    extracted = extracted_stories(chain_stories.stop, first=chain_stories.start)
    recipes, own = load_sequences("recipes"), load_sequences(instructions)
    long = recipes * 2 + own * 3
    return _numbered(
        sentences=[story_forms.sentences(s, rng) for s in load_sequences("rocstories")[sentence_stories]],
        chains=[story_forms.chain(story, rng) for story in extracted * 2],
        descript=[story_forms.typed(s.events, rng, 0.5) for s in load_sequences("descript")[1::2]],
        propara=[story_forms.typed(s.events, rng, 0.85) for s in load_sequences("propara") * 2],
        procedures=[story_forms.typed(s.events, rng, 0.6) for s in load_sequences(procedures)],
        instructions=[story_forms.typed(_stretch(list(s.events), rng), rng, 0.85) for s in long],
        parts_of_instructions=[
            story_forms.typed(_stretch(_some(s.events, rng), rng), rng, 0.85) for s in long
        ],
        short_instructions=[
            story_forms.typed(_stretch([*map(_first_clause, s.events)], rng), rng, 0.5) for s in recipes + own
        ],
    )


def _stretch(events: list[Event], rng: np.random.Generator) -> list[Event]:
    """Without as many steps from either end as make the list too long."""
    while sum(len(event.text.split()) for event in events) > _MOST_WORDS:
        events.pop(-rng.integers(2))
    return events


def _first_clause(event: Event) -> Event:
    return Event(re.sub(r"^((?:\S+ ){2,}?\S*?\w)(?:[.,;:!] | \().*", r"\1", event.text))


def _some(events: tuple[Event, ...], rng: np.random.Generator) -> list[Event]:
    count = rng.integers(2, min(len(events), 6) + 1)
    return [events[index] for index in sorted(rng.choice(len(events), count, replace=False))]


def _numbered(**forms: Iterable[tuple[Event, ...]]) -> Forms:
    return {
        form: [EventSequence(f"{form}-{n}", events) for n, events in enumerate(derived) if len(events) > 1]
        for form, derived in forms.items()
    }

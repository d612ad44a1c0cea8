"""What the shipped EOT model learns from: stories in its first stage, and procedures too in its second."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from experiments.common.eot_data import extracted_stories
from experiments.ship import story_forms
from jtemporal.data import Event, EventSequence, load_sequences
from jtemporal.data.corpora import ewt

PROCEDURES = Path(__file__).parent / "procedures.tsv"  # written by a language model, on no held-out scenario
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


def _some(events: tuple[Event, ...], rng: np.random.Generator) -> list[Event]:
    count = rng.integers(2, min(len(events), 6) + 1)
    return [events[index] for index in sorted(rng.choice(len(events), count, replace=False))]


def _numbered(**forms: Iterable[tuple[Event, ...]]) -> Forms:
    return {
        form: [EventSequence(f"{form}-{n}", events) for n, events in enumerate(derived) if len(events) > 1]
        for form, derived in forms.items()
    }

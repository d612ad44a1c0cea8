"""A setting in which a run of EOT takes seconds: a small BART, on the first words of stories' sentences.

As a pretrained BART does, the model starts out able to copy, and knows a little of order.
"""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import serialization
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from experiments.baselines.fitting import descend
from experiments.common.runs import run_folder
from jtemporal import eot, nn
from jtemporal.data import Event, EventSequence, load_sequences
from jtemporal.eot.examples import FIRST_EVENT_TAG
from jtemporal.eot.training import optimiser
from jtemporal.eot.transport import Solver
from jtemporal.files import write_atomically

MARKS = ("<s>", "<pad>", "</s>", "<unk>")  # with BART's ids


@dataclass(frozen=True)
class Setting:
    """What every run shares.

    Attributes:
        base: the BART whose word vectors the small one starts from.
        words: how many of a sentence's first words make an event.
        vocabulary: the commonest words that are kept. The others are unknown.
        width: of the model, which has two encoder and two decoder layers.
        copying_steps: of pretraining, in which the true order is a random one.
        ordering_steps: of the pretraining that follows, in the true order and without transport.
        ordering_stories: the training stories that it takes. The runs get the others.
        steps: of each run.
        held_out: training stories that join the dev stories, to make the dev set large.
    """

    base: str = "facebook/bart-base"
    words: int = 4
    vocabulary: int = 1000
    width: int = 64
    copying_steps: int = 2500
    ordering_steps: int = 1200
    ordering_stories: int = 6000
    steps: int = 300
    batch_size: int = 16
    learning_rate: float = 2e-3
    held_out: int = 2500

    @functools.cache  # noqa: B019
    def stories(self, split: str) -> list[EventSequence]:
        train = load_sequences("rocstories")
        parts = {
            "train": train[self.held_out :],
            "dev": load_sequences("rocstories", "dev") + train[: self.held_out],
        }
        return [
            EventSequence(
                story.id, tuple(Event(" ".join(e.text.split()[: self.words])) for e in story.events)
            )
            for story in parts.get(split) or load_sequences("rocstories", "test")
        ]

    def config(self, steps: int, seed: int) -> eot.TrainConfig:
        return eot.TrainConfig(
            steps=steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            warmup_steps=steps / 20,
            buckets=1,
            seed=seed,
        )


class Form(NamedTuple):
    """A transport loss. Its weight α is apart, so that one compilation serves every α."""

    config: eot.LossConfig
    solver: Solver | None = None


class Outcome(NamedTuple):
    model: eot.Model
    gradient_shares: list[float]  # of the transport term, all through the run


NO_TRANSPORT = Form(eot.LossConfig(alpha=0.0, tag_weight=10.0))


def train(setting: Setting, form: Form, alpha: float, seed: int) -> Outcome:
    """Runs of one seed start from the same weights and see the same batches."""
    stories = setting.stories("train")[setting.ordering_stories :]
    return _fit(pretrained(setting), stories, setting.config(setting.steps, seed), form, alpha)


@functools.cache
def pretrained(setting: Setting) -> eot.Model:
    model, stories, rng = _untrained(setting), setting.stories("train"), np.random.default_rng(0)
    jumbled = [
        EventSequence(s.id, tuple(s.events[i] for i in rng.permutation(len(s.events)))) for s in stories
    ]
    folder = run_folder("small-bart", dataclasses.replace(setting, steps=0))
    folder.mkdir(parents=True, exist_ok=True)
    stages = {
        "copying": (jumbled, setting.copying_steps, Form(eot.LossConfig(alpha=0.0))),
        "ordering": (stories[: setting.ordering_stories], setting.ordering_steps, NO_TRANSPORT),
    }
    for name, (sequences, steps, form) in stages.items():
        if not (file := folder / f"{name}.msgpack").exists():
            trained = _fit(model, sequences, setting.config(steps, 100), form, 0.0).model
            write_atomically(file, serialization.to_bytes(trained.params))
        params = serialization.from_bytes(model.params, file.read_bytes())
        model = dataclasses.replace(model, params=jax.device_put(params))
    return model


def _untrained(setting: Setting) -> eot.Model:
    stories = setting.stories("train")
    counts = Counter(
        word for story in stories for event in story.events for word in event.text.lower().split()
    )
    words = [*MARKS, *(word for word, _ in counts.most_common(setting.vocabulary))]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.WhitespaceSplit()

    width, events = setting.width, max(len(story.events) for story in stories)
    shape = {"layers": 2, "attention_heads": 4, "ffn_dim": 2 * width}
    stacks: dict[str, Any] = {f"{s}_{name}": x for s in ("encoder", "decoder") for name, x in shape.items()}
    config = nn.BartConfig(
        len(words), width, max_position_embeddings=events * (setting.words + 2) + 2, **stacks
    )
    bart, tokens = nn.Bart(config, extra_tokens=FIRST_EVENT_TAG + events), jnp.zeros((1, 1), jnp.int32)
    # BART's own scale of 0.02 suits a width of 1,024.
    params = jax.tree.map(
        lambda x: x * (1024 / width) ** 0.5 if x.ndim > 1 else x,
        jax.jit(bart.init)(jax.random.key(0), tokens, tokens, tokens)["params"],
    )
    params["embedding"] = _word_vectors(setting, words) * params["embedding"].std()
    return eot.Model(bart, params, eot.Tagger(tokenizer, config, events), trained_events=events)


def _word_vectors(setting: Setting, words: Sequence[str]) -> np.ndarray:
    """The base's, projected at random."""
    base = eot.prepare(eot.TrainConfig(base=setting.base, lora_rank=0))
    table = np.asarray(base.params["embedding"])
    vectors = np.stack([table[base.tagger.words(word)].mean(0) for word in words])
    vectors = (vectors - vectors.mean(0)) @ np.random.default_rng(0).normal(
        size=(table.shape[1], setting.width)
    )
    return (vectors / vectors.std()).astype(np.float32)


def _fit(
    model: eot.Model, stories: Sequence[EventSequence], config: eot.TrainConfig, form: Form, alpha: float
) -> Outcome:
    batches, shares = map(eot.Batches(model.tagger, stories, config).for_training, range(config.steps)), []

    def measure(number: int, gradient_norm: Callable[[Any], jax.Array]) -> None:
        if alpha and number % 60 == 0:
            likelihood, transport = map(gradient_norm, [(1.0, 0.0), (0.0, alpha)])
            shares.append(float(transport / (likelihood + transport)))

    shared = _optimiser(dataclasses.replace(config, seed=0))
    params = descend(
        _loss, (model.bart, form), shared, model.params, batches, (1.0, alpha), before_step=measure
    )
    return Outcome(dataclasses.replace(model, params=params), shares)


_optimiser = functools.cache(optimiser)  # so that runs share a compilation


def _loss(
    module: Any, params: Any, weights: tuple[float, float], batch: eot.Batch, _key: jax.Array
) -> jax.Array:
    (bart, form), (likelihood_weight, alpha) = module, weights
    total, parts = eot.loss(params, bart, batch, config=form.config, solver=form.solver)
    transport = parts.get("transport", 0.0)
    return likelihood_weight * (total - form.config.alpha * transport) + alpha * transport

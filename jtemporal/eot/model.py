"""An EOT model: making an untrained one, and saving and loading one."""

import dataclasses
import os
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jtemporal import nn
from jtemporal.compile_cache import stored_shapes
from jtemporal.config import Count, Positive, PositiveCount
from jtemporal.eot.config import TrainConfig
from jtemporal.eot.examples import FIRST_EVENT_TAG, Tagger
from jtemporal.model_io import CONFIG, ModelFormat
from jtemporal.nn import Bart, hub, pretrained
from jtemporal.nn.layers import Params

_DEFAULTS = TrainConfig()

# Tags start as words that BART can already copy from input to output. Digits are too alike, and learn slower.
_TAG_WORDS = (
    "Alpha Beta Gamma Delta Sigma Omega Zen Nova Echo Bravo Sierra Lima Phi Atlas Orion Titan Apollo "
    "Neptune Saturn Pluto Vega Luna Aurora Zeus Athena Phoenix Vector Prism Quartz Neon Matrix Comet"
).split()


@dataclass(frozen=True)
class Model:
    """BART with EOT's tags.

    Attributes:
        trained_events: the most events that it has seen in one sequence.
        base: the checkpoint that it started from.
        base_fingerprint: identifies that checkpoint's weights.
        temperature: what the log-odds of pairs are divided by. ``calibrate`` finds it.
    """

    bart: Bart
    params: Params = dataclasses.field(repr=False)
    tagger: Tagger = dataclasses.field(repr=False)
    trained_events: int = 0
    base: str = ""
    base_fingerprint: str = ""
    temperature: float = 1.0


@dataclass(frozen=True, kw_only=True)
class _Record:
    base: str
    base_fingerprint: str
    lora_rank: Count
    max_events: PositiveCount
    indexed: bool = True
    trained_events: Count
    temperature: Positive = 1.0  # since version 3
    bart: dict[str, Any]


FORMAT = ModelFormat("eot", 3, _Record)


def prepare(config: TrainConfig = _DEFAULTS) -> Model:
    """The untrained model: ``config.base``, with tags and any adapters added."""
    base = hub.absolute(config.base)
    bart, params, tokenizer = pretrained.load_bart(base, jnp.dtype(config.dtype))
    base_fingerprint = pretrained.fingerprint(params)
    tagger = Tagger(tokenizer, bart.config, config.max_events, config.indexed)
    numbers = (str(number + 1) for number in range(len(_TAG_WORDS), config.max_events))
    spellings = [":", "*", *_TAG_WORDS[: config.max_events], *numbers]  # [A], [E], [E1], …
    table = np.asarray(params["embedding"])
    tags = np.stack([table[tagger.words(spelling)].mean(0) for spelling in spellings])
    bart, params = nn.add_tokens(bart, params, jnp.asarray(tags))
    if config.lora_rank:
        bart, params = nn.add_adapters(bart, params, jax.random.key(config.seed), config.lora_rank)
    return Model(bart, params, tagger, base=base, base_fingerprint=base_fingerprint)


def abstract_params(bart: Bart) -> Params:
    return stored_shapes(pretrained.initial_params, bart)


def save(folder: str | os.PathLike[str], model: Model) -> None:
    """Writes a folder that ``load`` and ``--model`` open.

    If the model has adapters and its base is unchanged, only what was added is stored. Any other is stored
    whole.
    """
    bart, split = model.bart, nn.split_params(model.params)
    if bart.lora_rank and pretrained.fingerprint(split.base) == model.base_fingerprint:
        params, other_files = split.added, {}
    else:
        bart, params = nn.merge_adapters(bart, model.params)
        other_files = {"tokenizer.json": model.tagger.tokenizer.to_str().encode()}
    record = _Record(
        base=model.base,
        base_fingerprint=model.base_fingerprint,
        lora_rank=bart.lora_rank,
        max_events=model.tagger.max_events,
        indexed=model.tagger.indexed,
        trained_events=model.trained_events,
        temperature=model.temperature,
        bart={"model_type": "bart", **dataclasses.asdict(bart.config)},
    )
    FORMAT.save(folder, record, params, other_files=other_files)


def load(
    folder: str | os.PathLike[str] | None = None, *, dtype: DTypeLike = jnp.float32, base: str | None = None
) -> Model:
    """Loads what ``train`` or ``save`` wrote, or the shipped model, with any adapters merged in.

    ``base`` names another copy of the BART that adapters were trained on.

    Raises:
        InputError: naming the file that is missing, damaged or too new.
    """
    model = load_unmerged(folder, dtype, base)
    bart, params = nn.merge_adapters(model.bart, model.params, donate=True)
    return dataclasses.replace(model, bart=bart, params=params)


def load_unmerged(folder: str | os.PathLike[str] | None, dtype: DTypeLike, base: str | None) -> Model:
    """With its adapters apart from the base's weights, so that they can be trained further."""
    stored = FORMAT.open(folder)
    record, base = stored.record, base or stored.record.base
    config = pretrained.bart_config(record.bart, stored.folder / CONFIG)
    bart = Bart(config, dtype, record.lora_rank, FIRST_EVENT_TAG + record.max_events)
    if record.lora_rank:
        _, base_params, tokenizer = pretrained.load_bart(base)
        stored.require_base(base, pretrained.fingerprint(base_params), record.base_fingerprint)
    else:
        base_params, tokenizer = {}, hub.read_tokenizer(stored.folder)
    params = stored.params(abstract_params(bart), base_params)
    tagger = Tagger(tokenizer, config, record.max_events, record.indexed)
    origin = os.fspath(base), record.base_fingerprint
    return Model(bart, params, tagger, record.trained_events, *origin, record.temperature)

"""A trained model, and its folder. docs/formats.md describes the files."""

import dataclasses
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict
from jax.typing import DTypeLike

from jtemporal.eot.examples import FIRST_EVENT_TAG, Tagger
from jtemporal.errors import require
from jtemporal.files import check_format_version, read_json, write_atomically, write_json
from jtemporal.nn import Bart, hub, load_pretrained, merge_adapters
from jtemporal.nn.adapters import split_added
from jtemporal.nn.layers import Params
from jtemporal.nn.pretrained import bart_config, checked_params

FORMAT_VERSION = 1
_FIELDS = {
    "bart": dict,
    "base": str,
    "base_fingerprint": str,
    "lora_rank": int,
    "max_events": int,
    "trained_events": int,
}


@dataclass(frozen=True)
class Model:
    """BART with EOT's tags. ``trained_events`` is the most events that it has seen in one sequence."""

    bart: Bart
    params: Params = dataclasses.field(repr=False)
    tagger: Tagger = dataclasses.field(repr=False)
    trained_events: int = 0


def fingerprint(params: Params) -> str:
    """Tells pretrained checkpoints apart by a sample of every tensor."""
    digest = hashlib.sha256()
    for _, tensor in sorted(flatten_dict(split_added(params)[1]).items()):
        digest.update(np.asarray(tensor).reshape(-1)[:1024].tobytes())
    return digest.hexdigest()[:16]


def save(folder: Path, model: Model, base: str, base_fingerprint: str) -> None:
    """Writes a model with adapters as only what was added to ``base``, and any other model whole."""
    weights = split_added(model.params)[0] if model.bart.lora_rank else model.params
    tensors = flatten_dict(jax.device_get(weights), sep=".")
    write_atomically(folder / "model.safetensors", safetensors.numpy.save(tensors))
    if not model.bart.lora_rank:
        write_atomically(folder / "tokenizer.json", model.tagger.tokenizer.to_str().encode())
    record = {
        "format_version": FORMAT_VERSION,
        "kind": "eot",
        "base": base,
        "base_fingerprint": base_fingerprint,
        "lora_rank": model.bart.lora_rank,
        "max_events": model.tagger.max_events,
        "trained_events": model.trained_events,
        "bart": {"model_type": "bart", **dataclasses.asdict(model.bart.config)},
    }
    write_json(folder / "config.json", record)


def load(folder: str | os.PathLike[str], *, dtype: DTypeLike = jnp.float32) -> Model:
    """Loads what ``train`` wrote, with any adapters merged into the weights.

    Raises:
        InputError: naming the file that is missing, damaged or too new.
    """
    folder = Path(folder)
    record = _read_config(folder)
    config = bart_config(record["bart"], folder / "config.json")
    bart = Bart(config, dtype, record["lora_rank"], FIRST_EVENT_TAG + record["max_events"])
    tensors = hub.read_safetensors(folder / "model.safetensors")
    if bart.lora_rank:
        _, base_params, tokenizer = load_pretrained(record["base"])
        require(
            fingerprint(base_params) == record["base_fingerprint"],
            f"{folder}: was trained on other weights than {record['base']} holds now",
        )
        tensors = flatten_dict(base_params, sep=".") | tensors
    else:
        tokenizer = hub.read_tokenizer(folder)
    bart, params = merge_adapters(bart, checked_params(bart, tensors, folder / "model.safetensors"))
    return Model(bart, params, Tagger(tokenizer, config, record["max_events"]), record["trained_events"])


def _read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    require(folder.is_dir(), f"{folder}: no such model folder; `jtemporal train eot` makes one")
    require(path.exists(), f"{folder}: has no config.json; if training stopped early, run it again to finish")
    record = read_json(path)
    check_format_version(path, record, FORMAT_VERSION)
    require(record.get("kind") == "eot", f"{path}: the model's kind is {record.get('kind')!r}, not 'eot'")
    for name, kind in _FIELDS.items():
        require(
            isinstance(record.get(name), kind), f"{path}: {name} is missing or not of type {kind.__name__}"
        )
    return record

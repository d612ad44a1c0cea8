"""Reading a checkpoint's files, from a folder or from the Hugging Face hub."""

import os
from pathlib import Path

import jax
import safetensors
from safetensors.flax import load_file
from tokenizers import ByteLevelBPETokenizer, Tokenizer

from jtemporal.errors import InputError, require
from jtemporal.files import read_json

_FILES = [
    "config.json",
    "tokenizer.json",
    "vocab.json",
    "merges.txt",
    "model*.safetensors",
    "model*.index.json",
]


def locate(source: str | os.PathLike[str]) -> Path:
    """The folder itself, or the hub's copy of that name. A whole copy in the cache needs no network."""
    if Path(source).is_dir():
        return Path(source)
    name = os.fspath(source)
    is_hub_name = isinstance(source, str) and name.count("/") <= 1 and not name.startswith((".", "/", "~"))
    require(is_hub_name and not Path(source).exists(), f"{name}: no such folder")

    import huggingface_hub

    needed = ("config.json", "model.safetensors", "tokenizer.json")
    try:
        cached = [huggingface_hub.try_to_load_from_cache(name, file) for file in needed]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        return Path(str(huggingface_hub.snapshot_download(name, allow_patterns=_FILES)))
    except Exception as error:  # the hub's client raises its own errors, and those of its HTTP library
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"{name}: not a folder, and not to be had from the Hugging Face hub ({cause}). Where there is a "
            f"network, run `hf download {name} {' '.join(needed)}`, and copy what it fetches into "
            f"{huggingface_hub.constants.HF_HUB_CACHE}; or give the command's model a folder with --base"
        ) from error


def absolute(source: str) -> str:
    """A folder's full path, so that a model which names it loads from any working directory."""
    return str(Path(source).resolve()) if Path(source).is_dir() else source


def read_safetensors(path: Path) -> dict[str, jax.Array]:
    try:
        return load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights: {error}") from error


def read_tensors(folder: Path) -> dict[str, jax.Array]:
    index = folder / "model.safetensors.index.json"
    files = sorted(set(read_json(index).get("weight_map", {}).values())) if index.exists() else []
    require(
        files or (folder / "model.safetensors").exists(),
        f"{folder}: has no model.safetensors, and pickled weights are never read. Convert them once with "
        "transformers (from_pretrained, then save_pretrained, for model and tokenizer) and give that folder",
    )
    shards = [read_safetensors(folder / file) for file in files or ["model.safetensors"]]
    return {name: tensor for shard in shards for name, tensor in shard.items()}


def read_tokenizer(folder: Path) -> Tokenizer:
    """A tokenizer that never truncates, and reads ``</s>`` in a text as those four characters."""
    whole, vocabulary, merges = (folder / name for name in ("tokenizer.json", "vocab.json", "merges.txt"))
    require(
        whole.exists() or merges.exists(), f"{folder}: has no tokenizer.json, nor vocab.json and merges.txt"
    )
    try:
        if whole.exists():
            tokenizer = Tokenizer.from_file(str(whole))
        else:
            tokenizer = Tokenizer.from_str(ByteLevelBPETokenizer(str(vocabulary), str(merges)).to_str())
    except Exception as error:  # the library raises nothing more specific
        raise InputError(f"{folder}: cannot read the tokenizer: {error}") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    return tokenizer

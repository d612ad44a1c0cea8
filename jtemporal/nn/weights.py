"""A model's tensors on disk: safetensors or Flax's msgpack, in one file or in shards."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax import serialization
from flax.traverse_util import flatten_dict
from jax import Array
from jax.typing import ArrayLike

from jtemporal import paths
from jtemporal.errors import InputError, require
from jtemporal.files import read_json

SAFETENSORS, MSGPACK = "model.safetensors", "flax_model.msgpack"
_CHECKSUM = "jtemporal_sha256"
_CONVERSION = (
    'python -c "from transformers import AutoModelForPreTraining as M, AutoTokenizer as T; '
    "[kind.from_pretrained('{source}').save_pretrained('converted') for kind in (M, T)]\""
)


def files_in(folder: Path, form: str) -> list[str]:
    """The files that hold the weights in this form, if there are any. A shard may still be missing."""
    index = folder / f"{form}.index.json"
    if not index.exists():
        return [form] if (folder / form).exists() else []
    shards = read_json(index).get("weight_map", {})
    require(
        isinstance(shards, dict) and all(isinstance(file, str) for file in shards.values()),
        f"{index}: weight_map must give each tensor's file",
    )
    return sorted(set(shards.values())) or [form] * (folder / form).exists()


def read_tensors(folder: Path, source: object) -> dict[str, Array]:
    """A checkpoint's tensors, named and laid out as in PyTorch. ``source`` is the user's name for it."""
    for form, read in ((SAFETENSORS, read_safetensors), (MSGPACK, _read_msgpack)):
        if files := files_in(folder, form):
            return dict(_as_in_pytorch(*named) for file in files for named in read(folder / file).items())
    raise InputError(
        f"{source}: has no {SAFETENSORS} or {MSGPACK}, and pickled weights such as pytorch_model.bin are "
        f"never read. Convert them once, with PyTorch installed, by `{_CONVERSION.format(source=source)}`, "
        "and give the folder `converted` as the base"
    )


def read_safetensors(path: Path) -> dict[str, Array]:
    """Checks the checksum, if the file has one."""
    try:
        with (
            paths.downloaded(path.parent, [path.name]) as local,
            safetensors.safe_open(local / path.name, "numpy") as file,
        ):
            stored = (file.metadata() or {}).get(_CHECKSUM)
            if stored is None:
                return {name: jax.device_put(file.get_tensor(name)) for name in sorted(file.keys())}
            arrays = {name: file.get_tensor(name) for name in sorted(file.keys())}
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights: {error}") from error
    whole = stored == _checksum(arrays.values())
    require(whole, f"{path}: is damaged: the weights do not match their checksum; copy it again")
    return jax.device_put(arrays)  # jnp.asarray would compile for each shape


def as_safetensors(tensors: Mapping[str, ArrayLike]) -> bytes:
    """The checksum is in the file's own header, so that one write replaces both."""
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in sorted(tensors.items())}
    return safetensors.numpy.save(arrays, {_CHECKSUM: _checksum(arrays.values())})


def _checksum(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def _read_msgpack(path: Path) -> dict[str, Array]:
    try:
        tree = serialization.msgpack_restore(path.read_bytes())
        return {name: jax.device_put(tensor) for name, tensor in flatten_dict(tree, sep=".").items()}
    except Exception as error:  # msgpack and Flax raise many kinds, by what the bytes happen to say
        raise InputError(f"{path}: cannot read the weights: {error}") from error


def _as_in_pytorch(name: str, tensor: Array) -> tuple[str, Array]:
    """What PyTorch calls a weight is to Flax a scale, an embedding, or a kernel, which is transposed."""
    module, _, leaf = name.rpartition(".")
    if leaf not in ("kernel", "scale", "embedding"):
        return name, tensor
    return f"{module}.weight", tensor.T if leaf == "kernel" else tensor

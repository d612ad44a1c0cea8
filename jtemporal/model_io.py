"""The one way to save, load and version a model folder. docs/formats.md describes the files."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import jax
from flax.traverse_util import flatten_dict

from jtemporal import paths
from jtemporal.config import read_config
from jtemporal.errors import require
from jtemporal.files import SHIPPED, check_format_version, read_json, write_atomically, write_json
from jtemporal.nn.layers import Params
from jtemporal.nn.pretrained import checked_like
from jtemporal.nn.weights import as_safetensors, read_safetensors

Folder = str | os.PathLike[str]
Record = TypeVar("Record")
CONFIG, WEIGHTS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class StoredModel(Generic[Record]):
    """A model folder whose config has been read and checked."""

    folder: Path
    record: Record
    tensors: dict[str, jax.Array]

    def params(self, like: Params, base: Params | None = None) -> Params:
        """The stored weights laid over those of ``base``. Their names and shapes must be ``like``'s."""
        return checked_like(like, flatten_dict(base or {}, sep=".") | self.tensors, self.folder / WEIGHTS)

    def require_base(self, name: str, fingerprint: str, trained_on: str) -> None:
        require(
            fingerprint == trained_on, f"{self.folder}: was trained on other weights than {name} holds now"
        )


@dataclass(frozen=True)
class ModelFormat(Generic[Record]):
    """One kind of model. ``record`` is a dataclass with the fields of its ``config.json``."""

    kind: str
    version: int  # the one that this release writes, and the newest that it reads
    record: type[Record]

    def save(
        self,
        folder: Folder,
        record: Any,
        params: Params,
        *,
        other_files: Mapping[str, bytes] | None = None,
    ) -> None:
        """Writes the config last, so that a folder which has one is complete."""
        folder = paths.as_path(folder)
        with paths.named_errors(folder, "cannot be written"):
            require(not folder.is_file(), f"{folder}: is a file, not a folder")
            has_model = (folder / CONFIG).exists()
        require(
            not has_model or read_json(folder / CONFIG).get("kind") == self.kind,
            f"{folder}: holds another kind of model, which is never written over; choose another folder",
        )
        folder.mkdir(parents=True, exist_ok=True)
        weights = as_safetensors(flatten_dict(jax.device_get(params), sep="."))
        for name, content in {WEIGHTS: weights, **(other_files or {})}.items():
            write_atomically(folder / name, content)
        fields = {name: value for name, value in dataclasses.asdict(record).items() if value is not None}
        write_json(folder / CONFIG, {"format_version": self.version, "kind": self.kind, **fields})

    def open(self, folder: Folder | None) -> StoredModel[Record]:
        """``None`` opens the shipped model."""
        folder = SHIPPED / self.kind if folder is None else paths.as_path(folder)
        path = folder / CONFIG
        with paths.named_errors(folder):
            complete, is_folder = path.exists(), folder.is_dir()
        require(is_folder, f"{folder}: no such model folder; `jtemporal train {self.kind}` makes one")
        require(complete, f"{folder}: has no {CONFIG}; if training stopped early, run it again to finish")
        fields = read_json(path)
        kind = fields.get("kind")
        if kind in (self.kind, None):  # each kind counts its own versions
            check_format_version(path, fields, self.version)
        require(kind == self.kind, f"{path}: the model's kind is {kind!r}, not {self.kind!r}")
        record = read_config(self.record, fields, path)
        for name, section in vars(record).items():
            if dataclasses.is_dataclass(section):  # a misspelt setting must not pass for its default
                unknown = fields[name].keys() - vars(section).keys()
                require(not unknown, f"{path}: {name} has no setting {', '.join(sorted(unknown))}")
        return StoredModel(folder, record, read_safetensors(folder / WEIGHTS))

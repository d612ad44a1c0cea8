"""Training runs and their answers, each made once and then kept in the user's cache folder.

Both are found by a hash of their settings and data, so a change to either makes a new one. The hash does not
cover the code or the pretrained weights: after changing those, delete the cache's experiments/ folder.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from jtemporal.api.models import resolve
from jtemporal.files import cache_root, read_json, write_json

Config = TypeVar("Config")
# The path that a document was read from, which its skipped rows name too; and what no trained run reads.
_NOT_HASHED = ("origin", "skipped", "main", "actors", "same_as", "coreference", "sources")


class Run:
    """``library.train(*data, folder, config, **starts)``, of ``eot``, ``ucgraph`` or ``extract``.

    ``starts`` are the folders of weights that it starts from: ``init`` or ``adapters``.
    """

    def __init__(self, library: ModuleType, *data: Sequence[Any], config: Any, **starts: Path) -> None:
        self.library, self.data, self.config, self.starts = library, data, config, starts
        kind = library.__name__.removeprefix("jtemporal.")
        self.folder = run_folder(kind, data, config, *map(weights_hash, starts.values()))

    def trained(self, **options: Any) -> Path:
        """The folder, once training has finished. An interrupted run resumes."""
        if not (self.folder / "config.json").exists():
            self.library.train(*self.data, self.folder, self.config, **self.starts, **options)
        return self.folder

    def model(self) -> Any:
        return resolve(self.trained(), self.library.load)

    def cached(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """``function(model, *arguments)``, which must give JSON and depend on nothing but its arguments."""
        path = self.folder / f"{function.__name__}-{_hash(*arguments)}.json"
        return _kept(path, lambda: function(self.model(), *arguments))

    def log(self, name: str = "metrics.jsonl") -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.trained() / name).read_text().splitlines()]


def remembered(function: Callable[..., Any], *arguments: Any) -> Any:
    """``function(*arguments)``, which must give JSON and depend on nothing but its arguments."""
    return _kept(run_folder(function.__name__, *arguments) / "result.json", lambda: function(*arguments))


def cached_for(model: Path, load: Callable[..., Any], function: Callable[..., Any], *arguments: Any) -> Any:
    """Like ``Run.cached``, for any model's folder."""
    path = run_folder(function.__name__, weights_hash(model), *arguments) / "result.json"
    return _kept(path, lambda: function(resolve(model, load), *arguments))


def _kept(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        result = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, {"result": result})
    return read_json(path)["result"]


def run_folder(kind: str, *data_and_settings: Any) -> Path:
    return cache_root() / "experiments" / f"{kind}-{_hash(*data_and_settings)}"


def weights_hash(model: Path) -> str:
    return hashlib.sha256((model / "model.safetensors").read_bytes()).hexdigest()


def changed(config: Config, **changes: Any) -> Config:
    """Like ``dataclasses.replace``, but ``network__layers=0`` sets ``config.network.layers``."""
    for path, value in changes.items():
        name, _, rest = path.partition("__")
        part = changed(getattr(config, name), **{rest: value}) if rest else value
        config = dataclasses.replace(config, **{name: part})
    return config


def _hash(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=_content).encode()).hexdigest()[:12]


def _content(value: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(value))
    return {name: getattr(value, name) for name in names if name not in _NOT_HASHED}

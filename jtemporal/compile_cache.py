"""Compiled programs kept on disk, so that a later process neither traces, lowers nor compiles them.

JAX's own cache is asked only after tracing and lowering, which take most of a short command's time. Here a
program is found by its function and its arguments, which ``program_keys`` spells out.
"""

import contextlib
import functools
import inspect
import logging
import pickle
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
from jax.experimental import serialize_executable

from jtemporal import program_keys
from jtemporal.files import cache_root, write_atomically

logger = logging.getLogger(__name__)

Names = str | Sequence[str]

_MOST_BYTES = 2**29  # of entries; those used longest ago make room
_CALLS_THE_HOST = re.compile(r"python_\w*callback|is_host_transfer")  # which only this process can answer

_is_on = False


def keep_compilations() -> None:
    """Turns the cache on for this process. JAX's own cache and its settings stay as they are."""
    global _is_on
    _is_on = True


class stored_jit:
    """``jax.jit`` for a function that reads nothing but its arguments and this package's constants.

    If a static argument holds a function or a class of the user's, a later process lowers the program, to
    learn whether it is still the same, and only the compiling is spared.
    """

    def __init__(
        self, function: Callable[..., Any], *, static_argnames: Names = (), donate_argnames: Names = ()
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self._signature = function, inspect.signature(function)
        self._static = [static_argnames] if isinstance(static_argnames, str) else static_argnames
        self._jitted = jax.jit(function, static_argnames=static_argnames, donate_argnames=donate_argnames)
        self._donated = donate_argnames
        self._programs: dict[Any, Any] = {}
        self.trace, self.lower = self._jitted.trace, self._jitted.lower

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not _is_usable():
            return self._jitted(*args, **kwargs)
        given = self._signature.bind(*args, **kwargs).arguments
        static = tuple((name, x) for name, x in given.items() if name in self._static)
        static_places = {
            place for place, name in enumerate(self._signature.parameters) if name in self._static
        }
        positional = [x for place, x in enumerate(args) if place not in static_places]
        named = {name: x for name, x in kwargs.items() if name not in self._static}
        leaves, structure = jax.tree.flatten((positional, named))
        if any(isinstance(x, jax.core.Tracer) for x in leaves):
            return self._jitted(*args, **kwargs)
        call = structure, tuple(map(program_keys.array_type, leaves)), program_keys.settings()
        program = self._programs.get((static, call))
        if program is None:
            program = self._programs[static, call] = self._found_or_compiled(static, call, args, kwargs)
        return program(*positional, **named)

    def _found_or_compiled(self, static: Any, call: Any, args: Any, kwargs: Any) -> jax.stages.Compiled:
        lower = functools.cache(lambda: self.lower(*args, **kwargs))
        text = functools.cache(lambda: lower().as_text())
        identity = program_keys.spelled(self._function, static) or (text(), lower().out_tree)
        entry = _entry(self._function, identity, call, self._donated)
        if program := _read(entry, _loaded):
            return program
        program, is_new = _compiled(lower())
        if is_new and not _CALLS_THE_HOST.search(text()):
            _write(entry, lambda: _serialised(program))
        return program


def stored_shapes(function: Callable[..., Any], *static: Any) -> Any:
    """The shapes of ``function(*static, key)``, such as a model's parameters, which only tracing can tell."""

    def shapes() -> Any:
        found = jax.eval_shape(lambda: function(*static, jax.random.key(0)))
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), found)

    identity = _is_usable() and program_keys.spelled(function, static)
    if not identity:
        return shapes()
    entry = _entry(function, identity, "shapes", program_keys.settings())
    if (found := _read(entry, lambda found: found)) is None:
        found = shapes()
        _write(entry, lambda: found)
    return found


def _is_usable() -> bool:
    """Several processes must all compile alike, and JAX's aids to debugging work only through ``jit``."""
    if not _is_on or jax.distributed.is_initialized() or not jax.sharding.get_abstract_mesh().empty:
        return False
    config = jax.config.values
    debugging = any(config[name] for name in ("jax_disable_jit", "jax_debug_nans", "jax_debug_infs"))
    return config["jax_enable_compilation_cache"] and not debugging


def _compiled(lowered: jax.stages.Lowered) -> tuple[jax.stages.Compiled, bool]:
    """The program, and whether it is new. One from JAX's own cache would be saved without its code."""
    events = set()

    def listen(event: str, **_: Any) -> None:
        events.add(event.removeprefix("/jax/compilation_cache/"))

    jax.monitoring.register_event_listener(listen)
    try:
        program = lowered.compile()
    finally:
        jax.monitoring.unregister_event_listener(listen)
    missed = "compile_requests_use_cache" in events and "cache_hits" not in events
    return program, missed or not jax.config.values["jax_compilation_cache_dir"]


def _serialised(program: jax.stages.Compiled) -> Any:
    shardings = jax.tree.leaves((program.input_shardings, program.output_shardings))
    meshes = [x.mesh for x in shardings if isinstance(x, jax.sharding.NamedSharding)]
    devices = meshes[0].devices.flat if meshes else shardings[0].device_set
    return serialize_executable.serialize(program), [(device.platform, device.id) for device in devices]


def _loaded(stored: Any) -> jax.stages.Compiled:
    (code, inputs, outputs), places = stored
    platform = places[0][0]
    devices = {(platform, device.id): device for device in jax.devices(platform)}
    return serialize_executable.deserialize_and_load(
        code, inputs, outputs, platform, [devices[x] for x in places]
    )


def _entry(function: Callable[..., Any], *parts: Any) -> Path | None:
    key = program_keys.key(*parts)
    return cache_root() / "compiled" / f"{function.__name__}-{key}" if key else None


def _read(entry: Path | None, load: Callable[[Any], Any]) -> Any:
    """None if it is missing or damaged. zlib's checksum finds damage before anything is unpickled."""
    if entry is None:
        return None
    try:
        found = load(pickle.loads(zlib.decompress(entry.read_bytes())))
    except Exception as error:  # whatever the cause, compiling again mends it
        logger.debug("%s was not used: %r", entry, error)
        return None
    with contextlib.suppress(OSError):
        entry.touch()
    return found


def _write(entry: Path | None, content: Callable[[], Any]) -> None:
    if entry is None or not program_keys.source_is_as_imported():
        return
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(entry, zlib.compress(pickle.dumps(content()), 1))
        _make_room(entry.parent)
    except Exception as error:  # the folder is read-only or full, or JAX cannot serialise this program
        logger.debug("%s was not written: %r", entry, error)


def _make_room(folder: Path) -> None:
    entries, total = [(path.stat(), path) for path in folder.iterdir()], 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > _MOST_BYTES:
            path.unlink()

"""How the host's kernels are compiled, and the few operations that Numba lacks.

Kernels take bare pointers, because arrays would take twice as long to compile. With ``NUMBA_BOUNDSCHECK=1``
each pointer is an array instead, and every index is checked.
"""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numba
import numba.extending
from llvmlite import ir
from numba import types
from numba.core import event

Pointer: TypeAlias = Any

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CHECKED = bool(numba.config.BOUNDSCHECK)  # type: ignore[attr-defined]
_FILES = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCES = zlib.crc32(b"".join(text for text in _FILES if b"numba_jit import" in text))

Decorator = Callable[[Callable[..., Any]], Any]
_njit: Any = numba.njit  # its stubs lack some of the options
intrinsic: Decorator = numba.extending.intrinsic
kernel: Decorator = _njit(no_cpython_wrapper=True, **_OPTIONS)
inlined: Decorator = _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
# For loops whose sums may be reordered, and so vectorised. They handle infinities, but assume no NaN.
reduction: Decorator = _njit(
    no_cpython_wrapper=True, fastmath={"reassoc", "contract", "nsz", "nnan"}, **_OPTIONS
)


class _Notice(event.Listener):
    """Says once, on a terminal, what the wait is. A kernel that comes from the cache sends no event."""

    told = False

    def on_start(self, compiling: Any) -> None:
        ours = compiling.data["dispatcher"].py_func.__module__.startswith(__package__)
        if ours and not self.told and sys.stderr and sys.stderr.isatty():
            self.told = True
            print("jtemporal: compiling exact transport. This takes some seconds, once.", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that Python may call. It is cached on disk, with every kernel that it calls."""
    # Numba's cache misses changes in other files, so the name includes a checksum of all the kernels' files.
    function.__qualname__ += f"_{_SOURCES:08x}_{_CHECKED}"
    try:
        return _njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written
        return _njit(**_OPTIONS)(function)


@intrinsic
def minimum(_: Any, x: Any, y: Any) -> Any:
    """``min`` of two floats that are not NaN. A loop over Numba's own is not vectorised."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = values[0].type
        function = builder.module.declare_intrinsic("llvm.minnum", [kind], ir.FunctionType(kind, [kind] * 2))
        return builder.call(function, values, fastmath=("nnan", "nsz"))

    return x(x, x), generate


@intrinsic
def at(_: Any, source: Any, start: Any) -> Any:
    """``source + start``: a pointer into a flat array, or past another pointer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, length = unpacked(context, builder, source, values[0])
        rest = length and builder.sub(length, values[1])
        return _packed(context, builder, signature.return_type, builder.gep(data, values[1:]), rest)

    return _pointer_to(source.dtype)(source, types.int64), generate


@intrinsic
def allocate(_: Any, arena: Any, count: Any, kind: Any) -> Any:
    """Space for ``count`` values in ``arena``, an int64 array whose first word counts the words in use."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (words, _), integer = unpacked(context, builder, arena, values[0]), values[1].type
        start, lines = builder.load(words), builder.udiv(values[1], integer(512 // kind.dtype.bitwidth))
        builder.store(builder.add(start, builder.mul(builder.add(lines, integer(1)), integer(8))), words)
        data = builder.bitcast(builder.gep(words, [start]), context.get_data_type(kind.dtype).as_pointer())
        return _packed(context, builder, signature.return_type, data, values[1])

    return _pointer_to(kind.dtype)(arena, types.int64, kind), generate


def _pointer_to(dtype: Any) -> Any:
    return types.Array(dtype, 1, "C") if _CHECKED else types.CPointer(dtype)


def unpacked(context: Any, builder: Any, kind: Any, value: Any) -> tuple[Any, Any]:
    if isinstance(kind, types.CPointer):
        return value, None
    array = context.make_array(kind)(context, builder, value)
    return array.data, array.nitems


def _packed(context: Any, builder: Any, kind: Any, data: Any, length: Any) -> Any:
    if isinstance(kind, types.CPointer):
        return data
    array, size = context.make_array(kind)(context, builder), length.type(kind.dtype.bitwidth // 8)
    context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()

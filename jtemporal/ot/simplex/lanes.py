"""Eight float64 values that Numba keeps in vector registers, for loops too short for it to vectorise."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

from jtemporal.ot.simplex.numba_jit import intrinsic, unpacked

WIDTH = 8
_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Any, result: Any, operands: int, generate: Any) -> None:
    class Typing(templates.ConcreteTemplate):
        key, cases = operation, [result(*[_LANES] * operands)]

    templates.infer_global(operation)(Typing)
    lower_builtin(operation, *[_Lanes] * operands)(lambda _c, builder, _s, values: generate(builder, *values))


def _call(builder: Any, name: str, value: Any, result: Any = _VECTOR, flags: tuple[str, ...] = ()) -> Any:
    function = builder.module.declare_intrinsic(
        f"llvm.{name}.v{WIDTH}f64", (), ir.FunctionType(result, [_VECTOR])
    )
    return builder.call(function, [value], fastmath=flags)


def _below(builder: Any, x: Any, y: Any) -> Any:
    """A bit for each lane."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", x, y), ir.IntType(WIDTH)), ir.IntType(64))


_define(operator.add, _LANES, 2, ir.IRBuilder.fadd)
_define(operator.sub, _LANES, 2, ir.IRBuilder.fsub)
_define(operator.mul, _LANES, 2, ir.IRBuilder.fmul)
_define(operator.truediv, _LANES, 2, ir.IRBuilder.fdiv)
_define(operator.lt, types.int64, 2, _below)
_define(abs, _LANES, 1, lambda builder, x: _call(builder, "fabs", x))


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return x(x), lambda _context, builder, _signature, values: _call(builder, "sqrt", *values)


@intrinsic
def lesser(_: Any, x: Any, y: Any) -> Any:
    """The least in each lane, or ``y`` if ``x`` is NaN."""
    return x(x, y), lambda _c, builder, _s, both: builder.select(builder.fcmp_ordered("<", *both), *both)


@intrinsic
def smallest(_: Any, x: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fmin", values[0], ir.DoubleType(), ("nnan",))

    return types.float64(x), generate


@intrinsic
def repeated(_: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))

    return _LANES(types.float64), generate


@intrinsic
def load(_: Any, source: Any, index: Any) -> Any:
    """The values from ``source[WIDTH * index]`` on."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data, _ = unpacked(context, builder, source, values[0])
        pointer = builder.bitcast(
            data, ir.VectorType(context.get_data_type(source.dtype), WIDTH).as_pointer()
        )
        loaded = builder.load(builder.gep(pointer, values[1:]), align=source.dtype.bitwidth // 8)
        return loaded if source.dtype == types.float64 else builder.fpext(loaded, _VECTOR)

    return _LANES(source, types.int64), generate


@intrinsic
def store(_: Any, target: Any, index: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = builder.bitcast(unpacked(context, builder, target, values[0])[0], _VECTOR.as_pointer())
        builder.store(values[2], builder.gep(data, values[1:2]), align=8)

    return types.none(target, types.int64, x), generate


@intrinsic
def inserted(_: Any, keys: Any, key: Any, items: Any, item: Any) -> Any:
    """``items`` with one more, at the place of ``key`` among the sorted ``keys``. The last drops out."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        keys, key, items, item = values
        shift = ir.VectorType(_INDEX, WIDTH)([WIDTH, *range(WIDTH - 1)])
        later = builder.fcmp_ordered("<", key, builder.shuffle_vector(keys, key, shift))
        moved = builder.select(later, builder.shuffle_vector(items, item, shift), item)
        return builder.select(builder.fcmp_ordered("<", key, keys), moved, items)

    return keys(keys, key, items, item), generate


@intrinsic
def lane(_: Any, x: Any, index: Any) -> Any:
    return types.float64(x, types.int64), lambda _c, builder, _s, values: builder.extract_element(*values)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    true = ir.IntType(1)(1)
    return types.int64(types.int64), lambda _c, builder, _s, values: builder.cttz(values[0], true)

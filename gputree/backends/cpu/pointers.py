"""C pointers for kernels: `p[i]` and `p + n`, without the cost of wrapping negative indices."""

import operator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from gputree.backends.cpu.compiler import intrinsic

Pointer = Any  # an array on the Python side of a kernel call, until it goes through `pointer`
CACHE_LINE = 64

_BYTES = ir.IntType(8).as_pointer()
_INT32 = ir.IntType(32)


class PointerType(types.CPointer):
    """A type of our own, so that arithmetic on it changes nothing for other users of Numba."""


register_model(PointerType)(models.PointerModel)


class Block(NamedTuple):
    """A matrix in any memory order, so that all orders share one compiled kernel."""

    corner: Pointer
    n_rows: int
    n_columns: int
    row_bytes: int
    column_bytes: int

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Block":
        corner = matrix[:1, :1]
        corner.setflags(write=False)
        return cls(corner, *matrix.shape, *matrix.strides)


@intrinsic
def pointer(typing: Any, source: Any) -> Any:
    """The first element of an array; or a named tuple with that in place of each array."""

    def lowered(kind: Any) -> Any:
        if hasattr(kind, "fields"):
            return types.BaseTuple.from_types(list(map(lowered, kind)), kind.instance_class)
        return PointerType(kind.dtype) if isinstance(kind, types.Array) else kind

    def convert(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if hasattr(kind, "fields"):
            fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
            converted = [convert(context, builder, *field) for field in fields]
            return context.make_tuple(builder, lowered(kind), converted)
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, value).data
        return value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return convert(context, builder, source, args[0])

    return lowered(source)(source), emit


@type_callable(operator.add)
def _type_offset(context: Any) -> Any:
    def result(start: Any, count: Any) -> Any:
        return (
            start if isinstance(start, PointerType) and isinstance(count, types.Integer) else None
        )

    return result


@lower_builtin(operator.add, PointerType, types.Integer)
def _offset(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [context.cast(builder, args[1], signature.args[1], types.intp)])


@intrinsic
def byte_offset(typing: Any, start: Any, n_bytes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        moved = builder.gep(builder.bitcast(args[0], _BYTES), [args[1]])
        return builder.bitcast(moved, args[0].type)

    return start(start, types.intp), emit


@intrinsic
def cast(typing: Any, start: Any, dtype: Any) -> Any:
    """The same address as a pointer to `dtype`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return PointerType(dtype.instance_type)(start, dtype), emit


@intrinsic(prefer_literal=True)
def stack(typing: Any, size: Any, dtype: Any) -> Any:
    """Room for a constant number of elements, uninitialised, until the function returns."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(dtype.instance_type)
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(element, size.literal_value))
        room.align = CACHE_LINE
        return builder.bitcast(room, element.as_pointer())

    return PointerType(dtype.instance_type)(size, dtype), emit


@intrinsic
def clear(typing: Any, start: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        size = builder.mul(args[1], args[1].type(start.dtype.bitwidth // 8))
        cgutils.memset(builder, args[0], size, 0)

    return types.void(start, types.intp), emit


@intrinsic
def copy(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """The two ranges must not overlap."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(builder, args[0], args[1], args[2], target.dtype.bitwidth // 8)

    return types.void(target, target, types.intp), emit


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start to load a cache line. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(function, [builder.bitcast(args[0], _BYTES), read, keep, data])

    return types.void(address), emit


def _atomic(operation: str) -> Any:
    def update(typing: Any, address: Any, operand: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, *args, "acq_rel")

        return address.dtype(address, address.dtype), emit

    return intrinsic(update)


# Each takes (address, integer) and returns what the address held before.
atomic_add = _atomic("add")
atomic_swap = _atomic("xchg")

"""SIMD values for kernels, as portable LLVM vectors.

Arithmetic, comparisons and bit operations work lane by lane, and a scalar operand stands for that
value in every lane. `>>` shifts zeros in. Nothing is fused or reordered.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from gputree.backends.cpu.compiler import inline, intrinsic
from gputree.backends.cpu.pointers import pointer

Vector = Any
LANES = 4  # of 64 bits: one AVX2 register, or two on ARM
NARROW_LANES = 8  # of 32 bits

_BITS = np.arange(1 << NARROW_LANES)[:, None] >> np.arange(NARROW_LANES) & 1
_SET_BITS_FIRST = np.argsort(-_BITS, axis=1, kind="stable").astype(np.int32)
_INDEX = ir.IntType(32)
_TWO_52 = 0x4330000000000000  # the bits of 2.0**52, whose last place is 1
_TWO_84 = 0x4530000000000000  # likewise, with a last place of 2**32


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"vector({dtype} x {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    element = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(blank, element, _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INDEX, wanted.lanes)(None))


def _common_type(*operands: Any) -> VectorType | None:
    vectors = {kind for kind in operands if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _define(function: Callable[..., Any], on_integers: str, on_floats: str = "") -> None:
    """The last two name methods of LLVM's builder, or else are a comparison's symbol."""
    compares = not (on_integers or on_floats).rstrip("_").isalpha()

    @type_callable(function)
    def typing(context: Any) -> Any:
        def result(left: Any, right: Any) -> VectorType | None:
            kind = _common_type(left, right)
            return VectorType(types.boolean, kind.lanes) if kind is not None and compares else kind

        return result

    @lower_builtin(function, VectorType, VectorType)
    @lower_builtin(function, VectorType, types.Number)
    @lower_builtin(function, types.Number, VectorType)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind: Any = _common_type(*signature.args)
        operands = zip(args, signature.args, strict=True)
        left, right = (_broadcast(context, builder, *operand, kind) for operand in operands)
        floats = isinstance(kind.dtype, types.Float)
        if not compares:
            return getattr(builder, on_floats if floats else on_integers)(left, right)
        return (builder.fcmp_ordered if floats else builder.icmp_signed)(on_integers, left, right)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.rshift, "lshr")
_define(operator.eq, "==")
_define(operator.lt, "<")
_define(operator.le, "<=")
_define(operator.gt, ">")
_define(operator.ge, ">=")


@intrinsic(prefer_literal=True)
def load(typing: Any, start: Any, lanes: Any) -> Any:
    """A constant number of consecutive elements."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(builder.bitcast(args[0], kind.as_pointer()), align=1)

    return VectorType(start.dtype, lanes.literal_value)(start, lanes), emit


@intrinsic
def store(typing: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], builder.bitcast(args[0], args[1].type.as_pointer()), align=1)

    return types.void(start, VectorType(start.dtype, vector.lanes)), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """`value` in each of LANES lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, signature.return_type)

    return VectorType(types.unliteral(value), LANES)(value), emit


@intrinsic
def lane_numbers(typing: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(list(range(LANES)))

    return VectorType(types.int64, LANES)(), emit


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return vector.dtype(vector, types.intp), emit


@intrinsic
def _permute(typing: Any, vector: Any, order: Any) -> Any:
    """Lane i of the result is lane `order[i]` of `vector`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = args[0]
        if str(result.type) == "<8 x i32>" and "+avx2" in context.codegen().magic_tuple()[-1]:
            # LLVM does not find this instruction by itself.
            kind = ir.FunctionType(result.type, [result.type] * 2)
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.permd"), args
            )
        for index in map(_INDEX, range(vector.lanes)):
            chosen = builder.extract_element(args[0], builder.extract_element(args[1], index))
            result = builder.insert_element(result, chosen, index)
        return result

    return vector(vector, vector), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """At most one of the two values may be a scalar."""
    kind: Any = _common_type(chosen, otherwise)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _broadcast(context, builder, args[1], chosen, kind)
        return builder.select(
            args[0], first, _broadcast(context, builder, args[2], otherwise, kind)
        )

    return kind(mask, chosen, otherwise), emit


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as another type of the same width."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return VectorType(dtype.instance_type, vector.lanes)(vector, dtype), emit


@intrinsic
def mask_bits(typing: Any, mask: Any) -> Any:
    """The result of a comparison as an int64, with lane i in bit i."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@inline
def compress(vector: Vector, bits: int) -> Vector:
    """Move the int32 lanes whose bits are set to the front, in order."""
    return _permute(vector, load(pointer(_SET_BITS_FIRST) + NARROW_LANES * bits, NARROW_LANES))


@inline
def maximum(first: Vector, second: Vector) -> Vector:
    return where(first > second, first, second)


@inline
def minimum(first: Vector, second: Vector) -> Vector:
    return where(first < second, first, second)


@inline
def small_to_float(whole: Vector) -> Vector:
    """For 0 <= whole < 2**52. AVX2 has no instruction that converts int64."""
    return reinterpret(whole | _TWO_52, np.float64) - 2.0**52


@inline
def to_float(whole: Vector) -> Vector:
    """Any int64. Both halves are exact, so their sum rounds as a cast does."""
    low = reinterpret(whole & 0xFFFFFFFF | _TWO_52, np.float64)
    high = reinterpret(whole >> 32 ^ (_TWO_84 | 0x80000000), np.float64)
    return (high - (2.0**84 + 2.0**63 + 2.0**52)) + low

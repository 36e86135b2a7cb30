"""SIMD for kernels: vectors of 128 bytes or 16-bit integers, held in registers from one turn of a loop to the next.

numba vectorises plain loops well, but reloads every operand from memory, and has no saturating sum. LLVM turns these
few operations into AVX-512, AVX2, SSE2 or NEON, whichever the processor has.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel

LANES = 128
CACHE_LINE_BYTES = 64


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, bits: int) -> None:
        super().__init__(f"int{bits}x{LANES}")
        self.bits = bits


def _llvm_type(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), LANES)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _llvm_type(kind.bits)))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, first: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [first]), _llvm_type(kind.dtype.bitwidth).as_pointer())


def _load(typing: Any, array: Any, first: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *arguments), align=1)

    return _Vector(array.dtype.bitwidth)(array, types.intp), build


def _store(typing: Any, array: Any, first: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, _Vector(array.dtype.bitwidth)), build


def _widen(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(arguments[0], _llvm_type(16))

    return _Vector(16)(_Vector(8)), build


def _broadcast(typing: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = _llvm_type(value.bitwidth)(ir.Undefined)
        first = builder.insert_element(empty, arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, empty, _llvm_type(32)(None))

    return _Vector(value.bitwidth)(value), build


def _prefetch(typing: Any, array: Any, first: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        address = builder.bitcast(_pointer(context, builder, array, *arguments), cgutils.voidptr_t)
        to_read, to_second_level, is_data = map(cgutils.int32_t, (0, 2, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, to_read, to_second_level, is_data])

    return types.void(array, types.intp), build


def _pairwise(name: str) -> Any:
    def operation(typing: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = ir.FunctionType(_llvm_type(first.bits), [_llvm_type(first.bits)] * 2)
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}i{first.bits}")
            return builder.call(function, arguments)

        return first(first, first), build

    return intrinsic(operation)


load: Callable[[Any, int], Any] = intrinsic(_load)
"""`LANES` integers of a contiguous array, from the one at this flat index on. Nothing is checked."""
store: Callable[[Any, int, Any], None] = intrinsic(_store)
"""Write a vector at a flat index."""
widen: Callable[[Any], Any] = intrinsic(_widen)
"""Bytes as 16-bit integers."""
broadcast: Callable[[Any], Any] = intrinsic(_broadcast)
"""One integer in every lane."""
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
"""Begin to bring the cache line at a flat index into the cache. An index past the end does no harm."""
maximum: Callable[[Any, Any], Any] = _pairwise("smax")
"""The greater in each lane."""
add: Callable[[Any, Any], Any] = _pairwise("sadd.sat")
"""The saturating sum in each lane: it stops at the ends of the type's range."""
subtract: Callable[[Any, Any], Any] = _pairwise("ssub.sat")
"""The saturating difference in each lane."""


@kernel
def aligned_zeros(count: int, dtype: type[np.integer]) -> NDArray[Any]:
    """An array that begins on a cache line, so that no load of a vector is split between two."""
    spare = np.zeros(count + CACHE_LINE_BYTES, dtype)
    return spare[-np.int64(spare.ctypes.data) % CACHE_LINE_BYTES // spare.itemsize :][:count]

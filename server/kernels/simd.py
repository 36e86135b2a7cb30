"""SIMD for kernels: vectors of 128 bytes or 16-bit integers, held in registers from one turn of a loop to the next.

numba vectorises plain loops well, but reloads every operand from memory, and has no saturating sum. LLVM turns these
few operations into AVX-512, AVX2, SSE2 or NEON, whichever the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 128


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
maximum: Callable[[Any, Any], Any] = _pairwise("smax")
"""The greater in each lane."""
add: Callable[[Any, Any], Any] = _pairwise("sadd.sat")
"""The saturating sum in each lane: it stops at the ends of the type's range."""
subtract: Callable[[Any, Any], Any] = _pairwise("ssub.sat")
"""The saturating difference in each lane."""

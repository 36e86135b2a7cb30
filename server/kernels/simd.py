"""SIMD for kernels: vectors of 32 signed bytes, held in registers from one turn of a loop to the next.

numba vectorises plain loops well, but reloads every operand from memory, and has no saturating sum. LLVM turns these
few operations into AVX2, SSE2 or NEON, whichever the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 32

_VECTOR = ir.VectorType(ir.IntType(8), LANES)


class _Vector(types.Type):  # type: ignore[misc]
    pass


_vector = _Vector("int8x32")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


def _load(typing: Any, array: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, array, *arguments), align=1)

    return _vector(array, types.intp), build


def _store(typing: Any, array: Any, row: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, _vector), build


def _pairwise(name: str) -> Any:
    def operation(typing: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = ir.FunctionType(_VECTOR, [_VECTOR, _VECTOR])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v32i8"), arguments)

        return _vector(_vector, _vector), build

    return intrinsic(operation)


load: Callable[[Any, int], Any] = intrinsic(_load)
"""Row `n` of a contiguous array of bytes, counted in rows of `LANES` through all its axes. Nothing is checked."""
store: Callable[[Any, int, Any], None] = intrinsic(_store)
"""Write a vector to row `n`, counted as for `load`."""
maximum: Callable[[Any, Any], Any] = _pairwise("smax")
"""The greater byte in each lane."""
add: Callable[[Any, Any], Any] = _pairwise("sadd.sat")
"""The saturating sum in each lane: it stops at -128 and at 127."""

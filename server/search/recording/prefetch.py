"""Software prefetching for kernels, which numba does not offer."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_READ, _KEEP_CLOSE, _DATA = 0, 3, 1


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        hints = [ir.IntType(32)(hint) for hint in (_READ, _KEEP_CLOSE, _DATA)]
        form = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], form), [address, *hints])

    return types.void(array, types.int64), generate


prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""In a kernel, start to fetch `array[index]` of a contiguous array, and go on. An index out of range does no harm."""

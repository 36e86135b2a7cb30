"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def kernel(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads share the cores."""
    compile_ = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
    return cast(Callable[_Parameters, _Result], compile_(function))

"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def kernel(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads share the cores."""
    compiled = numba.njit(function, nogil=True, fastmath=True, error_model="numpy")
    with suppress(RuntimeError):  # Neither the install nor the home folder can be written, so each run compiles.
        compiled.enable_caching()
    return cast(Callable[_Parameters, _Result], compiled)

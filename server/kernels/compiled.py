"""Compiling kernels with numba, and caching their machine code on disk."""

import hashlib
import inspect
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = 32

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def kernel(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads share the cores."""
    compiled = numba.njit(function, nogil=True, fastmath=True, error_model="numpy")
    with suppress(RuntimeError):  # Neither the install nor the home folder can be written, so each run compiles.
        compiled._cache = _CheckedCache(function)
    return cast(Callable[_Parameters, _Result], compiled)


class _CheckedCache(FunctionCache):  # type: ignore[misc]
    """A cache in numba's folders, in which a file that is stale, damaged or cannot be written is merely a miss.

    numba's own raises on a full disk, runs damaged code, and watches only the source file of the kernel itself.
    Here a file is a checksum and then the code, and the checksum also covers all that the code was compiled from.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError):
            stored = self._file(signature, context.codegen()).read_bytes()
            if stored[:_CHECKSUM_BYTES] == self._checksum(code := stored[_CHECKSUM_BYTES:]):
                return self._impl.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        file, code = self._file(signature, compiled.codegen), dumps(self._impl.reduce(compiled))
        draft = file.with_suffix(f".{uuid.uuid4().hex[:8]}")
        with suppress(OSError):
            try:
                draft.write_bytes(self._checksum(code) + code)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)

    def _file(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{variant}.kernel")

    def _checksum(self, code: bytes) -> bytes:
        inputs = [numba.__version__.encode(), Path(__file__).read_bytes(), *_inputs_of(self._py_func, set())]
        return hashlib.sha256(b"\0".join([*inputs, code])).digest()


def _inputs_of(value: Any, seen: set[FunctionType]) -> Iterator[bytes]:
    """What numba freezes into machine code: a function's source, and in turn the globals that it names."""
    value = inspect.unwrap(value) if callable(value) else value
    if isinstance(value, FunctionType) and value not in seen:
        seen.add(value)
        yield Path(value.__code__.co_filename).read_bytes()
        names = list(_names_in(value.__code__))
        named = [value.__globals__[name] for name in names if name in value.__globals__]
        named += [cell.cell_contents for cell in value.__closure__ or ()]
        ours = [vars(each) for each in named if isinstance(each, ModuleType) and each.__name__.startswith("humdinger.")]
        for each in named + [module[name] for module in ours for name in names if name in module]:
            yield from _inputs_of(each, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape}".encode() + value.tobytes()
    elif isinstance(value, tuple):
        for each in value:
            yield from _inputs_of(each, seen)
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
        yield repr(value).encode()


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)

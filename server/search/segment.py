"""The features of a batch of tracks for one search: immutable, and memory-mapped when stored."""

import mmap
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

_OPEN_FILES = 10_240  # The most that every macOS grants.


def allow_many_open() -> None:
    """A mapped segment keeps its file open, and a large library has more of them than the usual limit allows."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:  # No limit at all is negative.
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_FILES else _OPEN_FILES, hard))


def fits_in_memory(size: int) -> bool:
    """Whether the system is likely to keep mapped files of so many bytes in its cache."""
    return sys.platform == "win32" or size < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


class Segment:
    """Each track's arrays, joined by name into columns, plus the lookup tables made from them."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._names = [key.removeprefix("column.") for key in arrays if key.startswith("column.")]

    @classmethod
    def pack(cls, tracks: Sequence[Arrays], build_tables: Callable[["Segment"], Arrays]) -> Self:
        """Join one or more tracks along the first axis of their arrays. A track's place is its slot."""
        arrays: dict[str, NDArray[Any]] = {}
        for name in tracks[0]:
            arrays[f"column.{name}"] = np.concatenate([track[name] for track in tracks])
            arrays[f"bounds.{name}"] = np.cumsum([0, *(len(track[name]) for track in tracks)])
        tables = build_tables(cls(arrays))
        return cls(arrays | {f"table.{name}": table for name, table in tables.items()})

    @classmethod
    def open(cls, path: Path, scattered: Collection[str] = ()) -> Self:
        """Map a saved segment. Nothing is read until it is used, and of the `scattered` arrays nothing around that."""
        arrays = {}
        with path.open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            mapped = np.frombuffer(mapping, np.uint8)
            for key in np.load(file).tolist():
                file.seek(-file.tell() % npy.ARRAY_ALIGN, os.SEEK_CUR)
                npy.read_magic(file)
                shape, _, dtype = npy.read_array_header_1_0(file)
                arrays[key] = np.ndarray(shape, dtype, mapped, file.tell())
                if sys.platform != "win32" and key in scattered and arrays[key].nbytes:
                    page, within = divmod(file.tell(), mmap.PAGESIZE)
                    mapping.madvise(mmap.MADV_RANDOM, page * mmap.PAGESIZE, within + arrays[key].nbytes)
                file.seek(arrays[key].nbytes, os.SEEK_CUR)
        return cls(arrays)

    def save(self, path: Path) -> None:
        """Write one file, through to the disk: the names, then each array, all as aligned NPY records."""
        with path.open("xb") as file:
            for array in (np.array(list(self._arrays)), *self._arrays.values()):
                file.write(bytes(-file.tell() % npy.ARRAY_ALIGN))
                npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(flat := np.asarray(array, order="C")))
                file.write(flat.reshape(-1).view(np.uint8).data)
            file.flush()
            os.fsync(file.fileno())

    def __len__(self) -> int:
        return len(self.bounds(self._names[0])) - 1

    def column(self, name: str) -> NDArray[Any]:
        """The rows of all tracks."""
        return self._read_only(f"column.{name}")

    def bounds(self, name: str) -> NDArray[np.int64]:
        """Slot `i` owns the rows from `bounds[i]` up to `bounds[i + 1]` of that column."""
        return self._read_only(f"bounds.{name}")

    def table(self, name: str) -> NDArray[Any]:
        """One of the lookup tables."""
        return self._read_only(f"table.{name}")

    def rows(self, name: str, slot: int) -> NDArray[Any]:
        """One track's rows of a column."""
        bounds = self.bounds(name)
        return self.column(name)[bounds[slot] : bounds[slot + 1]]

    def track(self, slot: int) -> Arrays:
        """One track's arrays, as they were packed."""
        return {name: self.rows(name, slot) for name in self._names}

    def _read_only(self, key: str) -> NDArray[Any]:
        # numba compiles anew for writable arrays, so packed and mapped segments must look alike.
        array = self._arrays[key]
        array.flags.writeable = False
        return array

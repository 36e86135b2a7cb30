"""A stretch of a file, for readers that take only whole files."""

import io
import os
from typing import Any, BinaryIO


def file_part(file: BinaryIO, start: int, stop: int) -> BinaryIO:
    """The bytes of an open file from `start` up to `stop`, as a file of their own that can seek."""
    return io.BufferedReader(_Part(file, start, stop))


class _Part(io.RawIOBase):
    def __init__(self, file: BinaryIO, start: int, stop: int) -> None:
        self._file, self._start, self._size = file, start, stop - start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._position)
        data = self._file.read(max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

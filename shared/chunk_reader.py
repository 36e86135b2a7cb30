"""Chunks of bytes as a file that FFmpeg can read, but not seek in."""

from collections.abc import Iterator


class ChunkReader:
    """Reads from chunks that are never empty, and waits for no more than one."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = b""
        self._error: Exception | None = None

    def read(self, size: int) -> bytes:
        """Up to `size` bytes. An error looks like the end, as raising it inside FFmpeg has PyAV print a traceback."""
        try:
            self._rest = self._rest or next(self._chunks, b"")
        except Exception as error:
            self._error = error
        data, self._rest = self._rest[:size], self._rest[size:]
        return data

    def check(self) -> None:
        """Raise the error that ended the bytes early, if there was one."""
        if self._error:
            raise self._error

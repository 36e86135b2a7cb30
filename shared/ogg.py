"""Chained Ogg: whole Ogg files, its links, one after another. Radio stations start one for each song.

FFmpeg stops at a link with another rate or other channels, and garbles one that has another Vorbis quality. So each
link is handed to it as a file of its own.
"""

import re
from collections.abc import Iterable, Iterator

PAGE_MAGIC = b"OggS"

# A page's magic and version. Then come the flag and the position of a stream's first page, or any other flags.
_PAGE = re.compile(rb"OggS\x00(?:(?P<first>\x02\x00{8})|[\x00\x01\x04\x05])")
_PAGE_MARK_BYTES = 14


class Chain:
    """Splits a stream of bytes into links, without reading ahead."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._held = b""
        self._has_ended = False

    def __iter__(self) -> Iterator[Iterator[bytes]]:
        """The bytes of each link, in pieces that are never empty. What is left unread of a link is passed over."""
        while self._held or not self._has_ended:
            yield (pieces := self._link())
            for _ in pieces:
                pass

    def _link(self) -> Iterator[bytes]:
        is_under_way = False  # A link of several streams, such as video and sound, begins with several first pages.
        while self._held or not self._has_ended:
            # A mark that a chunk cuts in two waits for the next.
            ready = len(self._held) if self._has_ended else max(0, len(self._held) - _PAGE_MARK_BYTES)
            for page in _PAGE.finditer(self._held):
                if page.start() < ready and page["first"] and is_under_way:
                    yield from self._take(page.start())
                    return
                is_under_way |= page.start() < ready and not page["first"]
            yield from self._take(ready)
            chunk = next(self._chunks, None)
            self._held, self._has_ended = self._held + (chunk or b""), chunk is None

    def _take(self, size: int) -> Iterator[bytes]:
        piece, self._held = self._held[:size], self._held[size:]
        if piece:
            yield piece

"""A file's blocks of tags, each apart from the others. A file may have several, of which all but one are stale."""

import os
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from av.container import InputContainer
from tinytag import TinyTag, TinyTagException

from humdinger.server.library.formats.file_part import file_part

Block = dict[str, str]
"""Tags by their names, in lower case and without spaces or punctuation. Bytes that are not UTF-8 are surrogates."""

_ID3_HEADER_BYTES = 10
_CHUNK_HEADERS = {b"RIFF": struct.Struct("<4sI"), b"FORM": struct.Struct(">4sI")}  # Of WAV, and of AIFF.
_FIRST_CHUNK = 12
_MOST_CHUNKS = 1000  # A file of zeros would be millions of empty ones.
_LONGEST_VALUE = 1_000_000  # Characters; enough for a CUE sheet.


def tag_blocks(
    path: Path, container: InputContainer, ape_tags: Mapping[str, str], legacy_encoding: str | None
) -> list[Block]:
    """The blocks, the most trusted first. tinytag knows old encodings and several artists; FFmpeg, more formats."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        spans = [*_current_block(file, size), (0, size)]
        by_tinytag = [_read(file_part(file, *span), legacy_encoding) for span in spans]
    of_stream = as_block(container.streams.audio[0].metadata.items())
    if container.format.name != "ogg":  # Elsewhere it is the stream's name, such as "Stereo".
        of_stream.pop("title", None)
    return [as_block(ape_tags.items()), *by_tinytag, as_block(container.metadata.items()), of_stream]


def as_block(tags: Iterable[tuple[str, str]]) -> Block:
    """Formats spell one tag as ALBUMARTIST, album_artist and "Album Artist". FFmpeg adds the lyrics' language."""
    return {re.sub(r"(?<=^lyrics)-.*|[\W_]", "", name.lower()): text[:_LONGEST_VALUE] for name, text in tags}


def _current_block(file: BinaryIO, size: int) -> Iterator[tuple[int, int]]:
    """The span that taggers keep up to date, where there may be two: FLAC behind an ID3 tag, and ID3 in WAV or AIFF."""
    file.seek(0)
    head = file.read(_ID3_HEADER_BYTES)
    if head.startswith(b"ID3"):
        start = file.seek(_ID3_HEADER_BYTES + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1])))
        if file.read(4) == b"fLaC":
            yield start, size
    elif header := _CHUNK_HEADERS.get(head[:4]):
        file.seek(_FIRST_CHUNK)
        for _ in range(_MOST_CHUNKS):
            if (start := file.tell() + header.size) > size:
                return
            name, length = header.unpack(file.read(header.size))
            if name.lower() == b"id3 ":
                yield start, min(size, start + length)
            file.seek(start + length + length % 2)


def _read(file: BinaryIO, legacy_encoding: str | None) -> Block:
    try:
        values = TinyTag.get(file_obj=file, duration=False, encoding=legacy_encoding).as_dict()
    except TinyTagException as error:
        if isinstance(error.__cause__, MemoryError | OSError):  # The tags may be sound, and must not pass for missing.
            raise error.__cause__ from None
        return {}
    return as_block((name, _joined(texts)) for name, texts in values.items() if isinstance(texts, list))


def _joined(texts: list[str]) -> str:
    """Picard writes "A feat. B", and then A and B by themselves. tinytag leaves some values joined by zeros."""
    texts = [each.lstrip("\ufeff") for text in texts for each in text[:_LONGEST_VALUE].split("\0") if each] or [""]
    credit = max(texts, key=len)
    return credit if len(texts) > 2 and all(text in credit for text in texts) else ", ".join(dict.fromkeys(texts))

"""The tags that are appended to a file. FFmpeg can take them for sound, which would change a track's id."""

import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_ID3V1_BYTES = 128
_APE_FOOTER = struct.Struct("<8s4xIII8x")  # The magic, the size without the header, the item count, flags.
_APE_HAS_HEADER = 1 << 31
_LYRICS3_FOOTER = struct.Struct("6s9s")  # The size in decimal digits, and the magic.
_MOST_APE_BYTES = 16 * 2**20
_LONGEST_VALUE_BYTES = 1_000_000  # Enough for a CUE sheet; what is longer is cover art.


@dataclass(frozen=True)
class Trailers:
    """The tags at the end of a file."""

    start: int
    """The offset in the file of the first, or its size if there are none."""
    ape_tags: dict[str, str]
    """By lower-case name, unless an ID3v2 tag outranks them. Neither tinytag nor FFmpeg reads them from MP3."""


def read_trailers(path: Path) -> Trailers:
    """Find the ID3v1, Lyrics3v2 and APEv2 tags at the end of a file, in any order."""
    ape_tags: dict[str, str] = {}
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        while end > _ID3V1_BYTES:
            file.seek(end - _ID3V1_BYTES)
            tail = file.read(_ID3V1_BYTES).rjust(_ID3V1_BYTES)
            ape_magic, ape_size, count, flags = _APE_FOOTER.unpack(tail[-_APE_FOOTER.size :])
            digits, lyrics_magic = _LYRICS3_FOOTER.unpack(tail[-_LYRICS3_FOOTER.size :])
            if ape_magic == b"APETAGEX" and _APE_FOOTER.size <= ape_size <= min(end, _MOST_APE_BYTES):
                file.seek(end - ape_size)
                ape_tags |= _ape_items(file.read(ape_size - _APE_FOOTER.size), count)
                end -= ape_size + (_APE_FOOTER.size if flags & _APE_HAS_HEADER else 0)
            elif lyrics_magic == b"LYRICS200" and digits.isdigit():
                end -= int(digits) + _LYRICS3_FOOTER.size
            elif tail.startswith(b"TAG"):
                end -= _ID3V1_BYTES
            else:
                break
        file.seek(0)
        return Trailers(end, {} if file.read(3) == b"ID3" else ape_tags)


def _ape_items(body: bytes, count: int) -> dict[str, str]:
    """Each is the size of its value, flags, a name that ends in a zero, and values that zeros divide."""
    items, position = {}, 0
    with suppress(struct.error, ValueError):  # What comes before the damage is still good.
        for _ in range(count):
            (size,) = struct.unpack_from("<I", body, position)
            name_end = body.index(0, position + 8)
            name, position = body[position + 8 : name_end], name_end + 1 + size
            value = body[name_end + 1 : position][:_LONGEST_VALUE_BYTES].replace(b"\0", b", ")
            items[name.decode(errors="replace").lower()] = value.decode(errors="surrogateescape")
    return items

"""How a file's sound is encoded, from its header."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import av

from humdinger.server.library.formats.suffixes import is_midi
from humdinger.shared.decoding import open_audio
from humdinger.shared.errors import HumdingerError
from humdinger.shared.text import path_text


class Encoding(NamedTuple):
    """What is not known is None, or a duration of zero."""

    format: str
    identity: object
    """The same for all the paths that lead to one file."""
    size: int | None = None
    """In bytes."""
    bit_rate: int | None = None
    """Of the sound, in bits a second."""
    duration_s: float = 0.0

    @classmethod
    def by_name(cls, path: Path) -> Self:
        """What can be said without touching the file."""
        return cls(path_text(path.suffix).removeprefix(".").upper(), path)


def encoding_of(path: Path) -> Encoding:
    """As much as can be read. The format is the codec, since an extension such as `.m4a` does not tell that."""
    known = Encoding.by_name(path)
    with suppress(OSError, HumdingerError, av.FFmpegError):
        status = path.stat()
        known = known._replace(size=status.st_size, identity=(status.st_dev, status.st_ino) if status.st_ino else path)
        if not is_midi(path):
            with open_audio(path) as container:
                decoder, duration_s = container.streams.audio[0].codec_context, (container.duration or 0) / av.time_base
                codec = decoder.codec.canonical_name.partition("_")[0].upper()
                overall = round(8 * status.st_size / duration_s) if duration_s else None
                return known._replace(format=codec, bit_rate=decoder.bit_rate or overall, duration_s=duration_s)
    return known

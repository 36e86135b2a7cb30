"""The words of a song, from plain lyrics or from LRC, which puts a time before each line."""

import math
import re
from pathlib import Path

from humdinger.server.library.formats.legacy_text import decoded

_LARGEST_BYTES = 200_000
_LONGEST_LYRICS = 20_000  # Characters.
_LINE_TIME = re.compile(r"\[(\d{1,4}):(\d\d?)(?:[.:,](\d{1,3}))?\]")
_WORD_TIME = re.compile(r"<\d{1,4}:\d\d?(?:[.:,]\d{1,3})?>")
_HEADER = re.compile(r"\s*\[(?:[a-z]{2,8}|#):.*\]\s*", re.IGNORECASE)  # Such as [ar:Artist] and [offset:+500].


def read_lrc(file: Path, legacy_encoding: str | None) -> str:
    """The text of an LRC file. It is empty if that cannot be read, since the music still can."""
    try:
        with file.open("rb") as stream:
            return decoded(stream.read(_LARGEST_BYTES), legacy_encoding)
    except OSError:
        return ""


def sung_words(lyrics: str, start_s: float = 0.0, end_s: float = math.inf) -> str:
    """The lines that begin between these times, without LRC's marks. Lines with no time belong only to a whole file."""
    is_whole, lines = (start_s, end_s) == (0, math.inf), []
    for line in lyrics[:_LARGEST_BYTES].splitlines():
        times_s = [
            60 * int(minutes) + float(f"{seconds}.{part}") for minutes, seconds, part in _LINE_TIME.findall(line)
        ]
        if (is_whole and not _HEADER.fullmatch(line)) or any(start_s <= time_s < end_s for time_s in times_s):
            lines.append(_WORD_TIME.sub("", _LINE_TIME.sub("", line)).strip())
    return "\n".join(filter(None, lines))[:_LONGEST_LYRICS]

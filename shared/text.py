"""Formatting tags, paths and numbers for display."""

import os
import re
import unicodedata

from humdinger.shared.messages import Track

# Control characters steer a terminal, direction overrides reorder its line, and surrogates cannot be printed.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text on one line, with spaces for the characters that could control a terminal."""
    return _UNPRINTABLE.sub(" ", text)


def path_text(path: str | os.PathLike[str]) -> str:
    """A path as valid Unicode; a byte that is not UTF-8 becomes `\\xNN`."""
    return os.fsencode(path).decode(errors="backslashreplace")


def composed(name: str) -> str:
    """A name in Unicode's composed form, as people type it. Macs write an accent apart from its letter."""
    return unicodedata.normalize("NFC", name)


def label(track: Track) -> str:
    """A track as "Title - Artist"."""
    return printable(f"{track.title} - {track.artist}" if track.artist else track.title)


def clock(seconds: float) -> str:
    """A duration as 3:07, or 1:03:07."""
    minutes, second = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def counted(count: int, noun: str) -> str:
    """A count and its noun, as "1 track" or "1,200 tracks"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""CUE sheets, which divide an album in one file into its tracks."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from humdinger.server.library.formats.legacy_text import decoded
from humdinger.server.library.stat_key import stat_key_of

_LINE = re.compile(r'\s*(\w+)\s+(?:"(.*)"|(.*))')
_START = re.compile(r"0*1\s+(\d{1,5}):(\d\d?):(\d\d?)")
_FRAMES_PER_S = 75
_LARGEST_BYTES = 1_000_000


@dataclass
class CueTrack:
    """One TRACK of a CUE sheet."""

    title: str | None
    artist: str | None
    album: str | None
    file: str | None = None
    """The stem of the file that it starts in, as `_comparable` gives it."""
    start_s: float = 0.0


def tracks_of(audio: Path, sheets: Sequence[Path], embedded: str = "") -> list[CueTrack]:
    """The tracks into which a sheet beside this file, or inside it, divides it; none if it is one track."""
    # A sheet often still names the WAV file that the album was compressed from, so only stems are compared.
    stem = _comparable(audio.stem)
    for sheet in sheets:
        tracks = _read(sheet, stat_key_of(sheet.stat()))
        named = [track for track in tracks if track.file == stem]
        if _comparable(sheet.stem) in (stem, _comparable(audio.name)) and len({track.file for track in tracks}) == 1:
            named = tracks
        if len(named) > 1:
            return named
    tracks = parse(embedded[:_LARGEST_BYTES])
    return tracks if len(tracks) > 1 else []


def parse(text: str) -> list[CueTrack]:
    """The tracks that have a start, in the order of their starts."""
    album = current = CueTrack(None, None, None)
    tracks, file = [], ""
    for match in filter(None, map(_LINE.match, text.splitlines())):
        command, value = match[1].upper(), (match[2] or match[3] or "").strip()
        if command == "FILE":
            file = _comparable(PureWindowsPath(value if match[2] else value.rpartition(" ")[0]).stem)
        elif command == "TRACK":
            current = CueTrack(None, album.artist, album.title)
            if "MODE" not in value.upper():  # The data track of an enhanced CD.
                tracks.append(current)
        elif command == "TITLE":
            current.title = value or None
        elif command == "PERFORMER":
            current.artist = value or current.artist
        elif command == "INDEX" and (start := _START.match(value)):
            minutes, seconds, frames = map(int, start.groups())
            current.file, current.start_s = file, 60 * minutes + seconds + frames / _FRAMES_PER_S
    return sorted((track for track in tracks if track.file is not None), key=lambda track: track.start_s)


@lru_cache(4096)  # Every file of a folder looks at every sheet in it.
def _read(sheet: Path, stat_key: str) -> list[CueTrack]:
    with sheet.open("rb") as file:
        return parse(decoded(file.read(_LARGEST_BYTES)))


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # Macs write an accent apart from its letter.

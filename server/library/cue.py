"""CUE sheets, which divide an album in one file into its tracks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import charset_normalizer

_LINE = re.compile(r'\s*(\w+)\s+(?:"(.*)"|(.*))')
_START = re.compile(r"0*1\s+(\d{1,5}):(\d\d):(\d\d)")
_FRAMES_PER_S = 75
_LARGEST_BYTES = 1_000_000


@dataclass
class CueTrack:
    file: str
    title: str | None
    artist: str | None
    album: str | None
    start_s: float | None = None


def tracks_of(audio: Path, sheets: Sequence[Path], embedded: str = "") -> list[CueTrack]:
    """The tracks into which a sheet beside this file, or inside it, divides it; none if it is one track."""
    for sheet in sheets:
        if sheet.stat().st_size > _LARGEST_BYTES:
            continue
        tracks = parse(str(charset_normalizer.from_path(sheet).best() or ""))
        # A sheet often still names the WAV file that the album was compressed from.
        named = [track for track in tracks if PureWindowsPath(track.file).stem.lower() == audio.stem.lower()]
        if not named and sheet.stem in (audio.stem, audio.name) and len({track.file for track in tracks}) == 1:
            named = tracks
        if len(named) > 1:
            return named
    tracks = parse(embedded)
    return tracks if len(tracks) > 1 else []


def parse(text: str) -> list[CueTrack]:
    """The tracks that have a start, in the order of their starts."""
    album = current = CueTrack("", None, None, None)
    tracks, file = [], ""
    for match in filter(None, map(_LINE.match, text.splitlines())):
        command, value = match[1].upper(), (match[2] or match[3] or "").strip()
        if command == "FILE":
            file = value if match[2] else value.rpartition(" ")[0]
        elif command == "TRACK":
            tracks.append(current := CueTrack(file, None, album.artist, album.title))
        elif command == "TITLE":
            current.title = value or None
        elif command == "PERFORMER":
            current.artist = value or current.artist
        elif command == "INDEX" and (start := _START.match(value)):
            minutes, seconds, frames = map(int, start.groups())
            current.file, current.start_s = file, 60 * minutes + seconds + frames / _FRAMES_PER_S
    return sorted((track for track in tracks if track.start_s is not None), key=lambda track: track.start_s or 0)

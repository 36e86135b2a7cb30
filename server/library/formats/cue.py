"""CUE sheets, which divide an album in one file into its tracks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath, PureWindowsPath

from humdinger.server.library.formats.legacy_text import decoded
from humdinger.server.library.formats.tag_blocks import Block
from humdinger.server.library.stat_key import stat_key_of
from humdinger.shared.text import composed

_LINE = re.compile(r'\s*((?:REM\s+)?\w+)\s+(?:"(.*)"|(.*))', re.IGNORECASE)
_START = re.compile(r"0*1\s+(\d{1,5}):(\d\d?):(\d\d?)")
_TRACK_TAGS = {"TITLE": "title", "PERFORMER": "artist", "REM GENRE": "genre", "REM DATE": "date"}
_ALBUM_TAGS = _TRACK_TAGS | {"TITLE": "album", "PERFORMER": "albumartist", "REM DISCNUMBER": "disc"}
_FRAMES_PER_S = 75
_LARGEST_BYTES = 1_000_000


@dataclass
class Part:
    """One track of a file that holds several."""

    tags: Block
    start_s: float = 0.0
    file: tuple[str, ...] | None = None
    """In a CUE sheet: the file that it starts in, as `_comparable` gives it."""


def tracks_of(audio: Path, sheets: Sequence[Path], legacy_encoding: str | None = None) -> list[Part]:
    """The tracks into which a sheet, beside this file or in a folder above, divides it; none if it is one track."""
    for sheet in sheets:
        tracks = _read(sheet, stat_key_of(sheet.stat()), legacy_encoding)
        file = _comparable(audio.relative_to(sheet.parent))
        # A sheet beside the file may still name the folder that the disc was ripped to.
        named = [track for track in tracks if track.file and track.file[-len(file) :] == file]
        is_namesake = sheet.parent == audio.parent and _comparable(sheet)[-1] in (file[-1], _folded(audio.name))
        if is_namesake and len({track.file for track in tracks}) == 1:
            named = tracks
        if len(named) > 1:
            return named
    return []


def names_folders(sheet: Path, stat_key: str) -> bool:
    """Whether the sheet gives a folder for any of its files, which may then lie below its own."""
    return any(track.file and len(track.file) > 1 for track in _read(sheet, stat_key, None))


def parse(text: str) -> list[Part]:
    """The tracks that have a start, in the order of their starts."""
    album = current = Part({})
    tracks: list[Part] = []
    file: tuple[str, ...] = ()
    for match in filter(None, map(_LINE.match, text[:_LARGEST_BYTES].splitlines())):
        command, value = " ".join(match[1].upper().split()), (match[2] or match[3] or "").strip()
        if command == "FILE":
            file = _comparable(PureWindowsPath(value if match[2] else value.rpartition(" ")[0]))
        elif command == "TRACK":
            current = Part(album.tags | {"artist": album.tags.get("albumartist", ""), "track": value})
            if "MODE" not in value.upper():  # The data track of an enhanced CD.
                tracks.append(current)
        elif command == "INDEX" and (start := _START.match(value)):
            minutes, seconds, frames = map(int, start.groups())
            current.file, current.start_s = file, 60 * minutes + seconds + frames / _FRAMES_PER_S
        elif value and (name := (_ALBUM_TAGS if current is album else _TRACK_TAGS).get(command)):
            current.tags[name] = value
    return sorted((track for track in tracks if track.file is not None), key=lambda track: track.start_s)


@lru_cache(4096)  # Every file of a folder looks at every sheet in it.
def _read(sheet: Path, stat_key: str, legacy_encoding: str | None) -> list[Part]:
    with sheet.open("rb") as file:
        return parse(decoded(file.read(_LARGEST_BYTES), legacy_encoding))


def _comparable(path: PurePath) -> tuple[str, ...]:
    """The folders and the stem. A sheet often still names the WAV file that the album was compressed from."""
    return tuple(map(_folded, (*path.parent.parts, path.stem)))


def _folded(name: str) -> str:
    return composed(name).casefold()

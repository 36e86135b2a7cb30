"""Walking a music folder."""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

MIDI_SUFFIXES = frozenset({".kar", ".mid", ".midi"})
_AUDIO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "aac aif aifc aiff alac ape caf dsf flac m4a m4b mka mp2 mp3 mpc oga ogg opus tta wav wma wv".split()  # noqa: SIM905
)
_HOUSEKEEPING = (
    "@eadir",
    "#recycle",
    "#snapshot",
    "@recycle",
    "@recently-snapshot",
    "$recycle.bin",
    "lost+found",
    "system volume information",
)
# Hidden names cover ._* files, .Trash and .snapshots; "...Baby One More Time" is music.
_ALWAYS_EXCLUDED = (".[!.]*", *_HOUSEKEEPING)


@dataclass(frozen=True)
class Found:
    """A music file."""

    size: int
    stamp: str
    """Changes when the file does, or a CUE sheet beside it."""
    sheets: tuple[Path, ...]


@dataclass
class Scan:
    """What a folder holds, by paths relative to it, with forward slashes."""

    files: dict[str, Found] = field(default_factory=dict)
    unreachable: set[str] = field(default_factory=set)
    """What cannot be read, or is empty as a mount point is; "" is the folder itself."""

    def hides(self, path: str) -> bool:
        """Whether a file that was not found may yet exist."""
        parts = path.split("/")
        return any("/".join(parts[:depth]) in self.unreachable for depth in range(len(parts) + 1))


def is_midi(path: str | Path) -> bool:
    return Path(path).suffix.lower() in MIDI_SUFFIXES


def scan(folder: Path, exclude: Sequence[str] = ()) -> Scan:
    """Find the music. Links are followed, but no folder is entered twice."""
    result = Scan()
    patterns = [pattern.lower().strip("/") for pattern in (*_ALWAYS_EXCLUDED, *exclude)]
    visited: set[tuple[int, int]] = set()
    waiting = deque([""])
    while waiting:
        relative = waiting.popleft()
        try:
            status = (folder / relative).stat()
            if status.st_ino and (status.st_dev, status.st_ino) in visited:
                continue
            visited.add((status.st_dev, status.st_ino))
            with os.scandir(folder / relative) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            entries = []
        if not entries:
            result.unreachable.add(relative)
        _sort_entries(entries, relative, patterns, result, waiting)
    if not result.files:
        result.unreachable.add("")
    return result


def _sort_entries(
    entries: list[os.DirEntry[str]], parent: str, patterns: list[str], result: Scan, waiting: deque[str]
) -> None:
    music, sheets = {}, {}
    for entry in entries:
        path = f"{parent}/{entry.name}" if parent else entry.name
        name = entry.name.lower()
        if any(fnmatchcase(path.lower() if "/" in pattern else name, pattern) for pattern in patterns):
            continue
        suffix = name[name.rfind(".") :]
        try:
            if entry.is_symlink():
                entry.stat()  # Raises for a link into a share that is gone.
            if entry.is_dir():
                # Links wait, so that a folder is known by its real name.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(path)
            elif suffix == ".cue" and entry.is_file():
                sheets[Path(entry.path)] = entry.stat()
            elif (suffix in _AUDIO_SUFFIXES or suffix in MIDI_SUFFIXES) and entry.is_file():
                music[path] = entry.stat()
        except OSError:
            result.unreachable.add(path)
    sheet_paths, sheets_stamp = (
        tuple(sheets),
        sum(status.st_size + status.st_mtime_ns for status in sheets.values()),
    )
    for path, status in music.items():
        result.files[path] = Found(status.st_size, f"{status.st_size}:{status.st_mtime_ns}:{sheets_stamp}", sheet_paths)

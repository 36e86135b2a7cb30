"""Walking a music folder."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from humdinger.server.library.exclusions import MARKER_NAMES, Marker, Patterns, is_marked
from humdinger.server.library.formats import cue
from humdinger.server.library.formats.suffixes import MUSIC_SUFFIXES
from humdinger.server.library.stat_key import stat_key_of
from humdinger.shared.text import composed, path_text

_Statuses = dict[Path, os.stat_result]

_HOUSEKEEPING = frozenset(
    {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "$recycle.bin", "lost+found"}
    | {"system volume information", "thumbs.db", "desktop.ini"}
)
_HIDDEN = ".[!.0-9]*"  # ._*, .Trash and .snapshots; but "...Baby One More Time" and ".38 Special" are music.


class ScannedFile(Struct, frozen=True, gc=False):
    """A music file as a scan found it: its size in bytes, its modification time, and the files that go with it."""

    size: int
    modified_s: float
    stat_key: str
    """Changes when the file does, or its CUE sheets or lyrics."""
    sheets: tuple[Path, ...]
    """Those beside it, and then those above it that name files in other folders."""
    mount: str
    """Where, inside the music folder, its disk or share is mounted; "" is the folder's own."""
    disk: str = ""
    """Tells what is mounted there from anything else that may be, such as the bare mount point."""
    lrc: Path | None = None


class _Above(NamedTuple):
    """What a folder takes over from the one that holds it."""

    mount: str
    device: int | None
    sheets: _Statuses
    markers: Sequence[Marker]


class Scan:
    """One walk of a music folder. `files` holds its music, by relative paths with forward slashes.

    Links are followed, but no folder is entered twice, and none that holds the music folder itself.
    """

    def __init__(self, folder: Path, exclude: Sequence[str] = ()) -> None:
        self.files: dict[str, ScannedFile] = {}
        self.skipped: Counter[str] = Counter()
        """How many files have each extension that is not read."""
        self.disks: dict[str, str] = {}
        """The `disk` of each `mount`."""
        self.folder_stat_keys: dict[Path, str | None] = {}
        """A folder's key changes when a file is added to it, removed or renamed."""
        self._folder = folder
        self._patterns = Patterns(folder, exclude)
        self._marked: set[str] = set()
        self._unreachable: set[str] = set()
        self._visited: set[tuple[int, int]] = set()
        with suppress(OSError):
            self._visited = {_identity(above.stat()) for above in Path(os.path.realpath(folder)).parents}
        self._waiting = deque([("", _Above("", None, {}, ()))])
        while self._waiting:
            relative, above = self._waiting.popleft()
            try:
                self._enter(relative, above)
            except OSError:
                self._unreachable.add(relative)

    def hides(self, path: str, is_disk_present: bool) -> bool:
        """Whether a file that was not found may yet exist: on a disk that is absent, or in an unreadable folder."""
        parts = path.split("/")
        above = ["/".join(parts[:depth]) for depth in range(len(parts) + 1)]
        if any(map(self._patterns.excludes, above[1:])) or not self._marked.isdisjoint(above):
            return False
        return not is_disk_present or not self._unreachable.isdisjoint(above)

    def _enter(self, relative: str, above: _Above) -> None:
        self.folder_stat_keys[folder := self._folder / relative] = None
        self.folder_stat_keys[folder] = stat_key_of(status := folder.stat())
        if relative and status.st_ino and _identity(status) in self._visited:
            return
        self._visited.add(_identity(status))
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        markers = [
            Marker(Path(each.path), relative) for each in entries if each.name in MARKER_NAMES and each.is_file()
        ]
        if relative and any(marker.excludes_all for marker in markers):  # The music folder itself was asked for.
            self._marked.add(relative)
            return
        mount, markers = above.mount, [*markers, *above.markers]
        if status.st_dev != above.device:
            self.disks[mount := relative] = _disk(folder, status)
        folders, music, companions = self._sort_out(relative, entries, markers)
        own_sheets = {path: each for path, each in companions.items() if path.suffix.lower() == ".cue"}
        self._add(music, own_sheets | above.sheets, companions, mount)
        below = _Above(mount, status.st_dev, (_reaching_down(own_sheets) if folders else {}) | above.sheets, markers)
        for path, is_link in folders.items():
            # Links wait, so that a folder is known by its real name.
            (self._waiting.append if is_link else self._waiting.appendleft)((path, below))

    def _sort_out(
        self, relative: str, entries: Iterable[os.DirEntry[str]], markers: Sequence[Marker]
    ) -> tuple[dict[str, bool], dict[str, os.stat_result], _Statuses]:
        """A folder's subfolders and whether each is a link, its music, and its CUE sheets and lyrics."""
        folders, music, companions = {}, {}, {}
        for entry in entries:
            path, name = f"{relative}/{entry.name}" if relative else entry.name, entry.name.lower()
            if _is_housekeeping(name) or self._patterns.excludes(path):
                continue
            try:
                if markers and is_marked(path, entry.is_dir(), markers):
                    self._marked.add(path)
                elif entry.is_dir():
                    folders[path] = entry.is_symlink()
                elif not entry.is_file():
                    entry.stat()  # Raises for a link into a share that is gone.
                elif name.endswith(MUSIC_SUFFIXES):
                    music[path] = entry.stat()
                elif name.endswith((".cue", ".lrc")):
                    companions[Path(entry.path)] = entry.stat()
                else:
                    self.skipped[path_text(os.path.splitext(name)[1])] += 1  # noqa: PTH122 (Path is slow)
            except OSError:
                self._unreachable.add(path)
        return folders, music, companions

    def _add(self, music: dict[str, os.stat_result], sheets: _Statuses, companions: _Statuses, mount: str) -> None:
        lyrics = {_stem(path.name): path for path in companions if path not in sheets}
        sheet_paths, sheets_key = tuple(sheets), sum(map(_times_ns, sheets.values()))
        for path, file in music.items():
            name = path.rpartition("/")[2]
            lrc = (lyrics.get(_stem(name)) or lyrics.get(_stem(f"{name}.lrc"))) if lyrics else None
            stat_key = f"{stat_key_of(file)}/{sheets_key + (_times_ns(companions[lrc]) if lrc else 0)}"
            self.files[path] = ScannedFile(
                file.st_size, file.st_mtime, stat_key, sheet_paths, mount, self.disks[mount], lrc
            )


def _reaching_down(sheets: _Statuses) -> _Statuses:
    """The sheets that may be for files in subfolders."""
    found = {}
    for sheet, status in sheets.items():
        with suppress(OSError):
            if cue.names_folders(sheet, stat_key_of(status)):
                found[sheet] = status
    return found


def _disk(folder: Path, status: os.stat_result) -> str:
    """Two disks that take turns in one socket have the same device number, but another file system id."""
    file_system_id = os.statvfs(folder).f_fsid if hasattr(os, "statvfs") else 0
    return f"{status.st_dev}:{file_system_id}:{status.st_ino}"


def _stem(name: str) -> str:
    return composed(name).lower().rpartition(".")[0]


def _times_ns(status: os.stat_result) -> int:
    return status.st_mtime_ns + status.st_ctime_ns


def _is_housekeeping(name: str) -> bool:
    return name in _HOUSEKEEPING or (name.startswith(".") and fnmatchcase(name, _HIDDEN))


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino

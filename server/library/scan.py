"""Walking a music folder."""

import os
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from humdinger.server.library.formats.suffixes import MUSIC_SUFFIXES
from humdinger.server.library.stat_key import stat_key_of

_HOUSEKEEPING = frozenset(
    {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "$recycle.bin", "lost+found"}
    | {"system volume information", "thumbs.db", "desktop.ini"}
)
_HIDDEN = ".[!.0-9]*"  # ._*, .Trash and .snapshots; but "...Baby One More Time" and ".38 Special" are music.


class ScannedFile(Struct, frozen=True, gc=False):
    """A music file as a scan found it: its size in bytes, its modification time, and the CUE sheets beside it."""

    size: int
    modified_s: float
    stat_key: str
    """Changes when the file does, or a CUE sheet beside it."""
    sheets: tuple[Path, ...]
    mount: str
    """Where, inside the music folder, its disk or share is mounted; "" is the folder's own."""


class Scan:
    """One walk of a music folder. `files` holds its music, by relative paths with forward slashes.

    Links are followed, but no folder is entered twice, and none that holds the music folder itself.
    """

    def __init__(self, folder: Path, exclude: Sequence[str] = ()) -> None:
        self.files: dict[str, ScannedFile] = {}
        self.folder_stat_keys: dict[Path, str | None] = {}
        """A folder's key changes when a file is added to it, removed or renamed."""
        self._folder = folder
        inside = folder.as_posix().lower() + "/"
        patterns = (pattern.replace(os.sep, "/").lower() for pattern in exclude)
        self._patterns = [re.sub(f"^{re.escape(inside)}", "/", pattern).rstrip("/") for pattern in patterns]
        self._unreachable: set[str] = set()
        self._mounts = {""}
        self._visited: set[tuple[int, int]] = set()
        with suppress(OSError):
            self._visited = {_identity(above.stat()) for above in Path(os.path.realpath(folder)).parents}
        self._waiting: deque[tuple[str, str, int | None]] = deque([("", "", None)])
        while self._waiting:
            self._enter(*self._waiting.popleft())

    def hides(self, path: str, mount: str) -> bool:
        """Whether a file that was not found may yet exist, in a folder that is unmounted, empty or unreadable."""
        parts = path.split("/")
        above = ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
        if any(map(self._is_excluded, above)):
            return False
        return not self.files or mount not in self._mounts or not self._unreachable.isdisjoint(above)

    def _enter(self, relative: str, mount: str, device_above: int | None) -> None:
        self.folder_stat_keys[folder := self._folder / relative] = None
        try:
            self.folder_stat_keys[folder] = stat_key_of(status := folder.stat())
            if relative and status.st_ino and _identity(status) in self._visited:
                return
            self._visited.add(_identity(status))
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not _is_housekeeping(entry.name.lower())]
        except OSError:
            entries = []
        if not entries:
            self._unreachable.add(relative)
            return
        if status.st_dev != device_above:
            self._mounts.add(mount := relative)
        music, sheets = {}, {}
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = f"{relative}/{entry.name}" if relative else entry.name
            if self._patterns and self._is_excluded(path):
                continue
            try:
                if entry.is_symlink():
                    entry.stat()  # Raises for a link into a share that is gone.
                if entry.is_dir():
                    # Links wait, so that a folder is known by its real name.
                    place = self._waiting.append if entry.is_symlink() else self._waiting.appendleft
                    place((path, mount, status.st_dev))
                elif entry.name.lower().endswith(".cue") and entry.is_file():
                    sheets[Path(entry.path)] = entry.stat()
                elif entry.name.lower().endswith(MUSIC_SUFFIXES) and entry.is_file():
                    music[path] = entry.stat()
            except OSError:
                self._unreachable.add(path)
        sheet_paths, sheets_key = tuple(sheets), sum(each.st_mtime_ns + each.st_ctime_ns for each in sheets.values())
        for path, file in music.items():
            self.files[path] = ScannedFile(
                file.st_size, file.st_mtime, f"{stat_key_of(file)}/{sheets_key}", sheet_paths, mount
            )

    def _is_excluded(self, path: str) -> bool:
        return any(_fits(path.lower(), pattern) for pattern in self._patterns)


def _fits(path: str, pattern: str) -> bool:
    """A pattern with a slash is for the path from the music folder, and any other for the name alone."""
    texts = (path, f"/{path}") if "/" in pattern else (path.rpartition("/")[2],)
    return any(text == pattern or fnmatchcase(text, pattern) for text in texts)  # "Hits [Live]" may be just a name.


def _is_housekeeping(name: str) -> bool:
    return name in _HOUSEKEEPING or (name.startswith(".") and fnmatchcase(name, _HIDDEN))


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino

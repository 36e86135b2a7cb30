"""What a scan passes over: the user's own patterns, and the markers that other music servers honour."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from pathspec import GitIgnoreSpec

from humdinger.shared.text import composed

# Of Android, Navidrome, Jellyfin, Plex and MPD.
MARKER_NAMES = frozenset({".nomedia", ".ndignore", ".ignore", ".plexignore", ".mpdignore"})

_WHOLE_FOLDER_IF_EMPTY = (".ndignore", ".ignore")
_LARGEST_MARKER_BYTES = 100_000


class Patterns:
    """The `exclude` setting, for one music folder."""

    def __init__(self, folder: Path, exclude: Sequence[str]) -> None:
        inside = _comparable(folder.as_posix()) + "/"
        patterns = (_comparable(pattern.replace(os.sep, "/")) for pattern in exclude)
        self._patterns = [re.sub(f"^{re.escape(inside)}", "/", pattern).rstrip("/") for pattern in patterns]

    def excludes(self, path: str) -> bool:
        """Whether any fits this path, which is from the music folder."""
        return any(_fits(_comparable(path), pattern) for pattern in self._patterns)


class Marker:
    """A file that excludes its whole folder, or else what its patterns name, which are as in a .gitignore file."""

    def __init__(self, file: Path, folder: str) -> None:
        """`folder` is the path to it from the music folder. Raises `OSError`."""
        with file.open("rb") as stream:
            text = stream.read(_LARGEST_MARKER_BYTES).decode("utf-8-sig", "surrogateescape")
        lines = [line for line in map(str.strip, composed(text).splitlines()) if line and not line.startswith("#")]
        self.excludes_all = file.name == ".nomedia" or (file.name in _WHOLE_FOLDER_IF_EMPTY and not lines)
        self._folder = f"{folder}/" if folder else ""
        self._spec = GitIgnoreSpec.from_lines(_valid(lines))

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Whether it excludes this path from the music folder; None if no pattern speaks of it."""
        return self._spec.check_file(composed(path.removeprefix(self._folder)) + "/" * is_folder).include


def is_marked(path: str, is_folder: bool, markers: Sequence[Marker]) -> bool:
    """Whether the markers, the nearest first, exclude a path."""
    return next((verdict for each in markers if (verdict := each.verdict(path, is_folder)) is not None), False)


def _valid(lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        with suppress(ValueError, re.error):  # Git too passes over a pattern that makes no sense.
            GitIgnoreSpec.from_lines([line])
            yield line


def _fits(path: str, pattern: str) -> bool:
    """A pattern with a slash is for the path from the music folder, and any other for the name alone."""
    texts = (path, f"/{path}") if "/" in pattern else (path.rpartition("/")[2],)
    return any(text == pattern or fnmatchcase(text, pattern) for text in texts)  # "Hits [Live]" may be just a name.


def _comparable(path: str) -> str:
    return composed(path).lower()

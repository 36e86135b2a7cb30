"""Extended M3U playlists in UTF-8, for a player that may see the music elsewhere than the server does."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from urllib.parse import quote

from humdinger.shared.errors import RefusedError
from humdinger.shared.messages import Track
from humdinger.shared.text import composed

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:|\\\\")
# Control characters, Unicode's line breaks, and the surrogates that stand for bytes that are not UTF-8.
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
# A comment, space that is trimmed, or a URL's scheme.
_MISLEADING_START = re.compile(r"#|\s|[^/]*:")


def playlist_text(entries: Sequence[Track], prefix: tuple[str, str] | None, folder: Path | None = None) -> str:
    """The playlist of `entries`.

    `prefix` is a folder on the server and what stands for it here, a folder or a URL; tracks outside it keep
    their paths. With `folder`, paths then start from that one, where there is a way from it.
    Raises `RefusedError` if no track is inside the prefix.
    """
    if prefix:
        _check_prefix(prefix[0], [_parse(entry.path) for entry in entries if entry.path])
    lines = ["#EXTM3U"]
    for entry in entries:
        if entry.path is None:
            continue
        name = f"{entry.artist} - {entry.title}" if entry.artist else entry.title
        lines.append(f"#EXTINF:{round(entry.duration_s)},{_UNWRITABLE.sub(' ', name)}")
        if entry.divided:  # M3U itself cannot name a part of a file.
            lines.append(f"#EXTVLCOPT:start-time={entry.start_s:.2f}")
            lines.append(f"#EXTVLCOPT:stop-time={entry.start_s + entry.duration_s:.2f}")
        path = _parse(entry.path_bytes.decode(errors="surrogateescape") if entry.path_bytes else entry.path)
        place = _moved(path, *prefix) if prefix else path
        lines.append(place if isinstance(place, str) else _line(place, folder))
    return "\n".join(lines) + "\n"


def _parse(path: str) -> PurePath:
    return PureWindowsPath(path) if _WINDOWS_PATH.match(path) else PurePosixPath(path)


def _check_prefix(old: str, paths: Sequence[PurePath]) -> None:
    if paths and all(_inside(old, path) is None for path in paths):
        shared = (folder for folder in paths[0].parents if all(path.is_relative_to(folder) for path in paths))
        real = next(shared, paths[0].parent)
        raise RefusedError(f'No path in the playlist begins with "{old}"; on the server they begin with "{real}".')


def _inside(folder: str, path: PurePath) -> PurePath | None:
    """The rest of the path, if it is in that folder, in whichever Unicode form each is written."""
    kind = type(path)
    if not kind(composed(str(path))).is_relative_to(composed(folder)):
        return None
    return kind(*path.parts[len(kind(folder).parts) :])


def _moved(path: PurePath, old: str, new: str) -> PurePath | str:
    """The path under its new prefix, or a URL."""
    if (rest := _inside(old, path)) is None:
        return path
    if _URL.match(new):
        return f"{new.removesuffix('/')}/{_quoted(rest)}"
    # A bare drive would mean the current folder on it.
    return _parse(new + "/" if new.endswith(":") else new).joinpath(*rest.parts)


def _line(path: PurePath, folder: Path | None) -> str:
    # Players read line by line and trim the ends, so only a URL can carry such a name.
    if _UNWRITABLE.search(str(path)) or str(path)[-1].isspace():
        return _file_url(path)
    if folder is not None and path.anchor.casefold() == folder.absolute().anchor.casefold():
        path = _seen_from(folder, path)
    if path.anchor:
        return str(path)  # Not a URL, even with "#" or "?" in it: MPD would drop that.
    return f"./{path.as_posix()}" if _MISLEADING_START.match(path.as_posix()) else path.as_posix()


def _seen_from(folder: Path, path: PurePath) -> PurePath:
    way = os.path.relpath(path, folder)
    # Out of a linked folder, ".." leads somewhere else.
    if os.path.realpath(folder / way) != os.path.realpath(path):
        way = os.path.relpath(path, os.path.realpath(folder))
    return PurePath(way)


def _file_url(path: PurePath) -> str:
    if not path.anchor:
        return f"./{_quoted(path)}"
    slashes = 2 if path.drive.startswith("\\") else 3
    return f"file:{'/' * slashes}{_quoted(path).lstrip('/')}"


def _quoted(path: PurePath) -> str:
    return quote(path.as_posix(), safe="/:", errors="surrogateescape")

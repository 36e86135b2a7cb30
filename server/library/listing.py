"""The tracks of some music folders, with the copies of a recording gathered into one."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from humdinger.server.library.catalogue import Catalogue
from humdinger.shared.messages import Failure, Folder, Track
from humdinger.shared.text import path_text


@dataclass(frozen=True, slots=True)
class _Copy:
    track_id: str
    path: str
    title: str
    artist: str | None
    album: str | None
    start_s: float
    duration_s: float
    offline: bool
    size: int

    def precedence(self) -> tuple[bool, bool, int, str]:
        """Reachable before offline, tagged before not, then the larger file, which is the better encoding."""
        return self.offline, self.artist is None, -self.size, self.path


class Listing:
    """A reading of the catalogue at one moment. With no folders named, it covers all that are remembered."""

    def __init__(self, catalogue: Catalogue, named: Sequence[Path] = ()) -> None:
        self.folders: list[Folder] = []
        self.failures: list[Failure] = []
        copies: dict[tuple[str, float], _Copy] = {}  # By place, as one folder may lie inside another.
        waiting: set[str] = set()
        for folder_id, folder in catalogue.folders(named).items():
            found = self._read_folder(catalogue, folder_id, folder, waiting)
            self.folders.append(Folder(path_text(folder), len(found), sum(copy.offline for copy in found)))
            copies |= {(copy.path, copy.start_s): copy for copy in found}
        self.tracks_indexed = len(copies)
        self.tracks_total = len(copies) + len(waiting)

        self.tracks: dict[str, Track] = {}
        """By the id of the leading copy."""
        self.files: dict[str, Path] = {}
        self.leaders: dict[str, str] = {}
        """From the id of any copy to that of the leading one."""
        roots = _roots(catalogue.database.rows("SELECT track, other FROM copies"))
        groups = defaultdict(list)
        for copy in copies.values():
            groups[roots.get(copy.track_id, copy.track_id)].append(copy)
        for group in groups.values():
            self._add(*sorted(group, key=_Copy.precedence))
        # What was taught or played as a copy that has since gone belongs to the copies that remain.
        self.leaders |= {
            track_id: self.leaders[groups[root][0].track_id] for track_id, root in roots.items() if root in groups
        }

    def _read_folder(self, catalogue: Catalogue, folder_id: int, folder: Path, waiting: set[str]) -> list[_Copy]:
        query = """
            SELECT path, error, stamp, track, title, artist, album, start_s, duration_s, offline, size FROM files
            LEFT JOIN entries ON file = files.id LEFT JOIN tracks ON tracks.id = track WHERE folder = ? ORDER BY path"""
        found = []
        prefix = os.fspath(folder).rstrip(os.sep) + os.sep
        for relative, error, stamp, track_id, *details, offline, size in catalogue.database.rows(query, folder_id):
            path = prefix + os.fsdecode(relative).replace("/", os.sep)
            if track_id:
                title, artist, album, start_s, duration_s = details
                found.append(_Copy(track_id, path, title, artist, album, start_s, duration_s, bool(offline), size))
            elif error and not offline:
                self.failures.append(Failure(path_text(path), error))
            elif stamp is None and not offline:
                waiting.add(path)
        return found

    def _add(self, leader: _Copy, *others: _Copy) -> None:
        self.tracks[leader.track_id] = Track(
            id=leader.track_id,
            path=path_text(leader.path),
            title=leader.title,
            artist=leader.artist,
            album=leader.album,
            duration_s=leader.duration_s,
            start_s=leader.start_s,
            copies=tuple(sorted({path_text(other.path) for other in others if other.path != leader.path})),
            offline=leader.offline,
        )
        self.files[leader.track_id] = Path(leader.path)
        self.leaders |= {copy.track_id: leader.track_id for copy in (leader, *others)}


def words_of(track: Track) -> str:
    return folded(f"{track.title} {track.artist or ''} {track.album or ''}")


def folded(text: str) -> str:
    """Words without case, accents or punctuation, so that "dont fur elise" finds "Don't" and "Für Elise"."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    kept = (letter for letter in letters if not unicodedata.combining(letter) and letter not in "'\u2019")
    return " ".join("".join(letter if letter.isalnum() else " " for letter in kept).split())


def _roots(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each id in a pair, one id that stands for all that are linked with it."""
    groups: dict[str, list[str]] = {}
    for first, second in pairs:
        smaller, larger = sorted((groups.setdefault(first, [first]), groups.setdefault(second, [second])), key=len)
        if smaller is not larger:
            larger += smaller
            groups |= dict.fromkeys(smaller, larger)
    return {track_id: group[0] for track_id, group in groups.items()}

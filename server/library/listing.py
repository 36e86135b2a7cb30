"""The tracks of some music folders, with the copies of a recording gathered into one."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from humdinger.server.library.analysis import searches_for
from humdinger.server.library.catalogue import Catalogue
from humdinger.shared.messages import Failure, Folder, Track
from humdinger.shared.text import path_text


@dataclass(frozen=True, slots=True)
class _Copy:
    path: str
    offline: bool
    size: int
    track_id: str
    title: str
    artist: str | None
    album: str | None
    start_s: float
    duration_s: float

    def precedence(self) -> tuple[bool, bool, int, str, float]:
        """Reachable before offline, tagged before not, then the larger file, which is the better encoding."""
        return self.offline, self.artist is None, -self.size, self.path, self.start_s


class Listing:
    """A reading of the catalogue at one moment. With no folders named, it covers all that are remembered.

    While the first scan is under way, a new folder counts as one track to come, so as not to pass for an empty one.
    """

    def __init__(self, catalogue: Catalogue, named: Sequence[Path] = (), scanning: bool = False) -> None:
        self.folders: list[Folder] = []
        self._failures: dict[str, Failure] = {}
        self._waiting: set[tuple[str, float]] = set()
        copies: dict[tuple[str, float], _Copy] = {}  # By place, as one folder may lie inside another.
        known = catalogue.folders(named)
        for folder_id, folder in known.items():
            found = self._read_folder(catalogue, folder_id, folder)
            self.folders.append(Folder(path_text(folder), len(found), sum(copy.offline for copy in found)))
            copies |= {(copy.path, copy.start_s): copy for copy in found}
        unknown = sorted(set(named) - set(known.values()))
        self.folders += [Folder(path_text(folder), 0, 0) for folder in unknown]
        self._divided = {path for path, start_s in copies if start_s}
        self.failures = list(self._failures.values())
        self.tracks_indexed = len(copies.keys() - self._waiting)
        self.tracks_total = self.tracks_indexed + len(self._waiting) + (len(unknown) if scanning else 0)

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

    def _read_folder(self, catalogue: Catalogue, folder_id: int, folder: Path) -> list[_Copy]:
        query = """
            SELECT path, error, stamp, offline, size, (SELECT count(*) FROM analyses WHERE track = tracks.id),
                track, title, artist, album, start_s, duration_s
            FROM files LEFT JOIN entries ON file = files.id LEFT JOIN tracks ON tracks.id = track
            WHERE folder = ? ORDER BY path"""
        found = []
        prefix = os.fspath(folder).rstrip(os.sep) + os.sep
        for relative, error, stamp, offline, size, analyses, *entry in catalogue.database.rows(query, folder_id):
            path = prefix + os.fsdecode(relative).replace("/", os.sep)
            if error and not offline:
                self._failures[path] = Failure(path_text(path), error)
            if entry[0]:
                found.append(copy := _Copy(path, bool(offline or error), size, *entry))
                if analyses < len(searches_for(path)) and not copy.offline:  # Its segment was damaged.
                    self._waiting.add((path, copy.start_s))
            elif stamp is None and not (offline or error):
                self._waiting.add((path, 0.0))
        return found

    def _add(self, leader: _Copy, *others: _Copy) -> None:
        # An offline copy of what can be reached may be no more than where the file used to be.
        elsewhere = {other.path for other in others if other.offline == leader.offline} - {leader.path}
        self.tracks[leader.track_id] = Track(
            id=leader.track_id,
            path=path_text(leader.path),
            title=leader.title,
            artist=leader.artist,
            album=leader.album,
            duration_s=leader.duration_s,
            start_s=leader.start_s,
            divided=leader.path in self._divided,
            path_bytes=None if path_text(leader.path) == leader.path else os.fsencode(leader.path),
            copies=tuple(sorted(map(path_text, elsewhere))),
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

"""The tracks of some music folders, with the copies of a recording gathered into one."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path

from msgspec import Struct

from humdinger.server.library.indexing.analysis import searches_for
from humdinger.server.library.storage.catalogue import Catalogue
from humdinger.server.search.registry import SEARCHES
from humdinger.shared.messages import Failure, Folder, Track
from humdinger.shared.text import path_text

_Place = tuple[str, float]
"""A path, and a time in that file. One folder may lie inside another, so two files may have the same place."""


class _Copy(Struct, frozen=True, gc=False):
    file_id: int
    folder_id: int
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

    Given an `earlier` one, it reads only the files that have changed since, and shares the rest with that.
    While the first scan is under way, a new folder counts as one track to come, so as not to pass for an empty one.
    """

    def __init__(
        self, catalogue: Catalogue, named: Sequence[Path] = (), scanning: bool = False, earlier: "Listing | None" = None
    ) -> None:
        known = catalogue.folders(named)
        self._files: _Files = earlier._files.copy() if earlier else _Files()
        self.tracks: dict[str, Track] = earlier.tracks.copy() if earlier else {}
        """By the id of the leading copy."""
        self.leaders: dict[str, str] = earlier.leaders.copy() if earlier else {}
        """From the id of any copy to that of the leading one."""

        changed = self._files.catch_up(catalogue, known)
        self._groups: dict[str, frozenset[str]] = _groups(catalogue.database.rows("SELECT track, other FROM copies"))
        changed += sorted(each for each, _ in self._groups.items() ^ (earlier._groups if earlier else {}).items())
        for group in dict.fromkeys(self._groups.get(track_id, (track_id,)) for track_id in changed):
            self._gather(group)

        unknown = sorted(set(named) - set(known.values()))
        self.folders = [self._files.folder(*each) for each in known.items()]
        self.folders += [Folder(path_text(folder), 0, 0) for folder in unknown]
        self.failures = sorted(set(self._files.failures.values()), key=lambda failure: failure.path)
        waiting = {place for places in self._files.waiting.values() for place in places}
        self.tracks_indexed = len(self._files.places) - sum(place in self._files.places for place in waiting)
        self.tracks_total = self.tracks_indexed + len(waiting) + (len(unknown) if scanning else 0)
        upgrading = sum(catalogue.analysed(search.name, version) for search in SEARCHES for version in search.upgrades)
        self.tracks_indexed = max(0, self.tracks_indexed - upgrading)

    def _gather(self, track_ids: Collection[str]) -> None:
        """Make one track of all the files that hold these ids, which are one recording."""
        copies: list[_Copy] = []
        for track_id in track_ids:
            self.tracks.pop(track_id, None)
            self.leaders.pop(track_id, None)
            copies += self._files.of_track.get(track_id, ())
        if not copies:
            return
        leader = min(copies, key=_Copy.precedence)
        # An offline copy of what can be reached may be no more than where the file used to be.
        elsewhere = {each.path for each in copies if each.offline == leader.offline} - {leader.path}
        path = leader.path if leader.path.isascii() else path_text(leader.path)
        self.tracks[leader.track_id] = Track(
            id=leader.track_id,
            path=path,
            title=leader.title,
            artist=leader.artist,
            album=leader.album,
            duration_s=leader.duration_s,
            start_s=leader.start_s,
            divided=any(each.start_s for each in self._files.copies[leader.file_id]),
            path_bytes=None if path == leader.path else os.fsencode(leader.path),
            copies=tuple(sorted(map(path_text, elsewhere))),
            offline=leader.offline,
        )
        # What was taught or played as a copy that has since gone belongs to the copies that remain.
        for track_id in track_ids:
            self.leaders[track_id] = leader.track_id


class _Files:
    """What the catalogue says of each file, by the file's id."""

    def __init__(self) -> None:
        self.copies: dict[int, tuple[_Copy, ...]] = {}
        self.failures: dict[int, Failure] = {}
        self.waiting: dict[int, tuple[_Place, ...]] = {}
        self.of_track: dict[str, tuple[_Copy, ...]] = {}
        self.places: dict[_Place, int] = {}
        """How many copies have each."""
        self._counts: Counter[tuple[int, bool]] = Counter()
        """Of copies, by their folder and whether they are offline."""
        self._folders: Mapping[int, Path] = {}
        self._last_change = 0

    def copy(self) -> "_Files":
        twin = _Files()
        vars(twin).update({name: copy(value) for name, value in vars(self).items()})
        return twin

    def folder(self, folder_id: int, path: Path) -> Folder:
        online, offline = self._counts[folder_id, False], self._counts[folder_id, True]
        return Folder(path_text(path), online + offline, offline)

    def catch_up(self, catalogue: Catalogue, folders: Mapping[int, Path]) -> list[str]:
        """Read the files that have changed. Returns the ids of the tracks that they held, or now hold."""
        for folder_id, _ in folders.items() ^ self._folders.items() if self._last_change else ():
            first_change = "SELECT min(number) FROM changes JOIN files ON files.id = file WHERE folder = ?"
            if number := catalogue.database.rows(first_change, folder_id)[0][0]:  # It came, went or moved.
                self._last_change = min(self._last_change, number - 1)
        self._folders = folders
        query = """
            SELECT number, changes.file, folder, path, error, stamp IS NULL, offline, size, analysed,
                tracks.id, title, artist, album, start_s, duration_s
            FROM changes LEFT JOIN files ON files.id = changes.file LEFT JOIN entries ON entries.file = files.id
                LEFT JOIN tracks ON tracks.id = track
            WHERE number > ? ORDER BY number"""
        prefixes = {folder_id: os.fspath(folder).rstrip(os.sep) + os.sep for folder_id, folder in folders.items()}
        changed: list[str] = []
        for row in catalogue.database.rows(query, self._last_change):
            number, file_id, folder_id, relative, error, unread, offline, size, analysed, *entry = row
            if number != self._last_change:  # A file has a row for each of its tracks.
                self._last_change = number
                self._remove(file_id, changed)
            if folder_id not in prefixes:
                continue
            path = prefixes[folder_id] + os.fsdecode(relative).replace("/", os.sep)
            if error and not offline:
                self.failures[file_id] = Failure(path_text(path), error)
            if entry[0]:
                self._add(new := _Copy(file_id, folder_id, path, bool(offline or error), size, *entry), changed)
                # Its segment was damaged.
                if analysed < len(SEARCHES) and analysed < len(searches_for(path)) and not new.offline:
                    self.waiting[file_id] = (*self.waiting.get(file_id, ()), (path, new.start_s))
            elif unread and not (offline or error):
                self.waiting[file_id] = ((path, 0.0),)
        return changed

    def _add(self, new: _Copy, changed: list[str]) -> None:
        changed.append(new.track_id)
        self.copies[new.file_id] = (*self.copies.get(new.file_id, ()), new)
        self.of_track[new.track_id] = (*self.of_track.get(new.track_id, ()), new)
        self.places[new.path, new.start_s] = self.places.get((new.path, new.start_s), 0) + 1
        self._counts[new.folder_id, new.offline] += 1

    def _remove(self, file_id: int, changed: list[str]) -> None:
        self.failures.pop(file_id, None)
        self.waiting.pop(file_id, None)
        for old in self.copies.pop(file_id, ()):
            changed.append(old.track_id)
            self.of_track[old.track_id] = tuple(each for each in self.of_track[old.track_id] if each is not old)
            if others := self.places.pop((old.path, old.start_s)) - 1:
                self.places[old.path, old.start_s] = others
            self._counts[old.folder_id, old.offline] -= 1


def file_of(track: Track) -> Path:
    """Where a track of the library is on the disk."""
    assert track.path
    return Path(os.fsdecode(track.path_bytes or track.path))


def _groups(pairs: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    """For each id in a pair, all that are linked with it, and itself."""
    groups: dict[str, frozenset[str]] = {}
    for first, second in pairs:
        if second not in groups.get(first, ()):
            joined = groups.get(first, frozenset([first])) | groups.get(second, {second})
            groups |= dict.fromkeys(joined, joined)
    return groups

"""The tracks of some music folders, with the copies of a recording gathered into one."""

import heapq
import os
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from humdinger.server.library.indexing.analysis import searches_for
from humdinger.server.library.storage.catalogue import TAG_COLUMNS, Catalogue, stored_tags
from humdinger.server.library.storage.schema import ENTRIES_PER_FILE
from humdinger.server.search.registry import SEARCHES
from humdinger.shared.messages import Failure, Folder, Tags, Track
from humdinger.shared.text import composed, path_text

_Place = tuple[str, float]
"""A path, and a time in that file. One folder may lie inside another, so two files may have the same place."""


class _Copy(Struct, frozen=True, gc=False):
    file_id: int
    folder_id: int
    path: str
    offline: bool
    size: int
    track_id: str
    start_s: float
    duration_s: float
    tags: Tags
    shelf_order: str
    """Sorts by artist and album, and then as on the album. It is made ahead, as a search may sort most tracks."""

    def precedence(self) -> tuple[bool, bool, int, str, float]:
        """Reachable before offline, tagged before not, then the larger file, which is the better encoding."""
        return self.offline, self.tags.artist is None, -self.size, self.path, self.start_s

    def place_hash(self) -> str:
        """Tells it from the recording's other copies, which may have the very same sound and so the same id."""
        return f"{zlib.crc32(os.fsencode(f'{self.path} {self.start_s}')):08x}"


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
        """Each recording as its leading copy, by the id of that."""
        self.leaders: dict[str, str] = earlier.leaders.copy() if earlier else {}
        """From the id of any copy to that of the leading one."""

        changed = self._files.catch_up(catalogue, known)
        self._groups: dict[str, frozenset[str]] = _groups(catalogue.database.rows("SELECT track, other FROM copies"))
        changed += sorted(each for each, _ in self._groups.items() ^ (earlier._groups if earlier else {}).items())
        for group in dict.fromkeys(map(self._group, changed)):
            self._gather(group)

        self.versions: dict[str, set[str]] = {}
        """For a leading copy's id, those of the tracks that were found to be its versions."""
        for pair in catalogue.database.rows("SELECT track, other FROM versions"):
            first, second = map(self.leaders.get, pair)
            if first and second and first != second:
                self.versions.setdefault(first, set()).add(second)
                self.versions.setdefault(second, set()).add(first)

        unknown = sorted(set(named) - set(known.values()))
        self.folders = [self._files.folder(*each) for each in known.items()]
        self.folders += [Folder(path_text(folder), 0, 0) for folder in unknown]
        self.failures = sorted(set(self._files.failures.values()), key=lambda failure: failure.path)
        self.skipped = catalogue.skipped(known)
        waiting = {place for places in self._files.waiting.values() for place in places}
        self.tracks_indexed = len(self._files.places) - sum(place in self._files.places for place in waiting)
        self.tracks_total = self.tracks_indexed + len(waiting) + (len(unknown) if scanning else 0)
        upgrading = sum(catalogue.analysed(search.name, version) for search in SEARCHES for version in search.upgrades)
        self.tracks_indexed = max(0, self.tracks_indexed - upgrading)

    @cached_property
    def songs(self) -> Mapping[str, frozenset[str]]:
        """For the id of a track that has versions: itself, its versions, and theirs in turn."""
        return _groups((track_id, other) for track_id, others in self.versions.items() for other in others)

    def copies_of(self, track_id: str) -> list[Track]:
        """The recording with this id as each of its files has it, the leading one first; none if it is not listed."""
        copies = self._copies(self._group(track_id))
        return [self._as_track(each, copies) for each in copies]

    def all_copies(self) -> Iterator[Track]:
        """Every copy of every recording."""
        return (self._copy_as_track(each) for copies in self._files.copies.values() for each in copies)

    def copies_at(self, keys: Iterable[int]) -> Iterator[Track]:
        """The copies that have these keys in the word index."""
        return map(self._copy_as_track, self._files.at(keys))

    def tracks_at(self, keys: Iterable[int], without: Collection[str]) -> Iterator[Track]:
        """The best of those copies for each recording whose id is not in `without`, by artist and album."""
        found = self._files.at(keys)
        identities = set(map(id, found))
        # Few of many are read, so a heap is quicker than sorting.
        heapq.heapify(waiting := [(each.shelf_order, place) for place, each in enumerate(found)])
        while waiting:
            shown = found[heapq.heappop(waiting)[1]]
            if self.leaders[shown.track_id] not in without:
                copies = self._copies(self._group(shown.track_id))
                if shown is next(each for each in copies if id(each) in identities):
                    yield self._copy_as_track(shown)

    def copies_named(self, ending: str) -> Iterator[Track]:
        """The copies whose path, as composed text, ends so."""
        return (
            self._copy_as_track(each)
            for copies in self._files.copies.values()
            for each in copies
            if (each.path if each.path.isascii() else composed(path_text(each.path))).endswith(ending)
        )

    def _gather(self, track_ids: Collection[str]) -> None:
        """Make one track of all the files that hold these ids, which are one recording."""
        for track_id in track_ids:
            self.tracks.pop(track_id, None)
            self.leaders.pop(track_id, None)
        if copies := self._copies(track_ids):
            self.tracks[copies[0].track_id] = self._as_track(copies[0], copies)
            # What was taught or played as a copy that has since gone belongs to the copies that remain.
            self.leaders |= dict.fromkeys(track_ids, copies[0].track_id)

    def _group(self, track_id: str) -> Collection[str]:
        """The ids of all the copies of a recording."""
        return self._groups.get(track_id, (track_id,))

    def _copies(self, track_ids: Collection[str]) -> list[_Copy]:
        copies = [each for track_id in track_ids for each in self._files.of_track.get(track_id, ())]
        return sorted(copies, key=_Copy.precedence) if len(copies) > 1 else copies

    def _copy_as_track(self, shown: _Copy) -> Track:
        copies = self._copies(self._group(shown.track_id))
        return self.tracks[shown.track_id] if shown is copies[0] else self._as_track(shown, copies)

    def _as_track(self, shown: _Copy, copies: Sequence[_Copy]) -> Track:
        """A recording with the path and the tags of one of its copies, which are in order of precedence."""
        leader = copies[0]
        # An offline copy of what can be reached may be no more than where the file used to be.
        playable = [each for each in copies if each.offline == leader.offline]
        path = shown.path if shown.path.isascii() else path_text(shown.path)
        return Track(
            *astuple(shown.tags),
            id=leader.track_id,
            copy_id=f"{leader.track_id}-{shown.place_hash()}" if shown in playable[1:] else None,
            path=path,
            duration_s=shown.duration_s,
            start_s=shown.start_s,
            divided=any(each.start_s for each in self._files.copies[shown.file_id]),
            path_bytes=None if path == shown.path else os.fsencode(shown.path),
            copies=tuple(sorted({path_text(each.path) for each in playable if each.path != shown.path})),
            offline=shown.offline,
        )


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

    def at(self, keys: Iterable[int]) -> list[_Copy]:
        """The word index also has the files of other folders, and those that are newer than this reading."""
        return [
            copies[place]
            for key in keys
            if (place := key % ENTRIES_PER_FILE) < len(copies := self.copies.get(key // ENTRIES_PER_FILE, ()))
        ]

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
        query = f"""
            SELECT number, changes.file, folder, path, error, stamp IS NULL, offline, size, analysed,
                tracks.id, start_s, duration_s, {TAG_COLUMNS}
            FROM changes LEFT JOIN files ON files.id = changes.file LEFT JOIN entries ON entries.file = files.id
                LEFT JOIN tracks ON tracks.id = track
            WHERE number > ? ORDER BY number, entries.rowid"""
        prefixes = {folder_id: os.fspath(folder).rstrip(os.sep) + os.sep for folder_id, folder in folders.items()}
        changed: list[str] = []
        for row in catalogue.database.rows(query, self._last_change):
            number, file_id, folder_id, relative, error, unread, offline, size, analysed = row[:9]
            track_id, start_s, duration_s = row[9:12]
            if number != self._last_change:  # A file has a row for each of its tracks.
                self._last_change = number
                self._remove(file_id, changed)
            if folder_id not in prefixes:
                continue
            path = prefixes[folder_id] + os.fsdecode(relative).replace("/", os.sep)
            if error and not offline:
                self.failures[file_id] = Failure(path_text(path), error)
            if track_id:
                is_offline, tags = bool(offline or error), stored_tags(row[12:])
                new = _Copy(
                    file_id, folder_id, path, is_offline, size, track_id, start_s, duration_s, tags, _shelved(tags)
                )
                self._add(new, changed)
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


def _shelved(tags: Tags) -> str:
    artist = tags.album_artist or tags.artist
    numbers = f"{tags.disc_number or 0:06}{tags.track_number or 0:06}"
    return f"{'0' + artist if artist else '1'}\0{tags.album or ''}\0{numbers}{tags.title}".casefold()


def _groups(pairs: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    """For each id in a pair, all that are linked with it, and itself."""
    groups: dict[str, frozenset[str]] = {}
    for first, second in pairs:
        if second not in groups.get(first, ()):
            joined = groups.get(first, frozenset([first])) | groups.get(second, {second})
            groups |= dict.fromkeys(joined, joined)
    return groups

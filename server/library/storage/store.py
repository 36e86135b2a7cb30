"""The store: immutable segment files, with the catalogue as their commit point.

A segment is written and synced before the catalogue names it, and deleted after the catalogue has let go of
it. So a crash at any moment leaves at worst a file that nothing names, which the next run sweeps away.
"""

import errno
import hashlib
import logging
import math
import os
import sys
import threading
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from filelock import BaseFileLock, FileLock

from humdinger.server.library.stat_key import stat_key_at, stat_key_of
from humdinger.server.library.storage.analysis import Analysis
from humdinger.server.library.storage.catalogue import Catalogue, Reading
from humdinger.server.library.storage.database import newer_format
from humdinger.server.library.storage.relations import add_copies
from humdinger.server.search.interface import Search, SegmentView
from humdinger.server.search.kinship import is_copy
from humdinger.server.search.registry import SEARCHES
from humdinger.server.search.segment import Arrays, Segment, allow_many_open, fits_in_memory
from humdinger.shared.errors import LibraryError

_MERGE_FAN = 6  # This many segments of about one size become one.
_SMALL_BYTES = 200_000  # Below this, all are of one size.
_FULL_BYTES = 24_000_000  # From this, a segment merges no further.
_MOST_MERGED_BYTES = 2 * _FULL_BYTES  # Bounds a merge's memory.
_CHECK_EVERY_S = 7 * 24 * 3600
_CHECK_AT_ONCE_BYTES = 200_000_000

_log = logging.getLogger(__name__)


class _Written(NamedTuple):
    """A segment's file, which the catalogue does not name yet."""

    search: Search[Any]
    track_ids: Sequence[str]
    file: Path
    crc32: int


class Store:
    """The index of one data folder. Several threads and processes may use it at once."""

    def __init__(self, data: Path) -> None:
        allow_many_open()
        self.data = data
        self.catalogue = Catalogue(data / "index" / "catalogue.sqlite")
        self._rows = self.catalogue.database.rows
        self._folder = data / "index" / "segments"
        self._lock = FileLock(data / "index" / "lock")
        self._opened: dict[str, tuple[int, SegmentView]] = {}
        """By a segment's name, with how many of its slots were alive. None ever comes back to life."""
        self._verified: dict[str, str] = {}
        """The stat keys of the segments that this process has found whole, in case the catalogue is not writable."""
        for search in SEARCHES:
            if self._rows("SELECT 1 FROM segments WHERE search = ? AND version > ?", search.name, search.version):
                raise newer_format(data / "index")

    def commit(self, readings: Sequence[Reading], analyses: Sequence[Analysis]) -> None:
        """Store new analyses and the files that they came from, all or nothing."""
        with self.locked():
            # The slow work comes before the transaction, which holds up everybody's use of the catalogue.
            written, copies = [], set[tuple[str, str]]()
            for search in SEARCHES:
                tracks = {each.track_id: each.arrays[search.name] for each in analyses if search.name in each.arrays}
                if tracks:
                    segment = Segment.pack(list(tracks.values()), search.build_tables)
                    written.append(self._write(search, segment, list(tracks)))
                    copies |= self._copies(search, segment, list(tracks))
            new = {analysis.track_id: analysis.arrays for analysis in analyses}
            copies = {
                pair for pair in copies if is_copy(*({**self.analyses(each), **new.get(each, {})} for each in pair))
            }
            with self.catalogue.database.transaction() as connection:
                durations_s = [(analysis.track_id, analysis.duration_s) for analysis in analyses]
                connection.executemany("INSERT OR IGNORE INTO tracks (id, duration_s) VALUES (?, ?)", durations_s)
                for each in written:
                    self._enter(each)
                connection.executemany("DELETE FROM compared WHERE track = ?", ((track_id,) for track_id in new))
                add_copies(connection, copies)
                for reading in readings:
                    self.catalogue.record(reading)

    def views(self, search: Search[Any], stands_for: Callable[[str], str | None] = str) -> list[SegmentView]:
        """A search's segments, with each track under the id that `stands_for` gives it, or passed over."""
        views = []
        with self.locked():
            query = """SELECT name, version, slots, alive, checked_stamp FROM segments
                WHERE search = ? AND alive ORDER BY rowid"""
            for name, version, slots, alive, checked_key in self._rows(query, search.name):
                is_usable = search.reads(version) and self._is_intact(name, checked_key)
                if is_usable and (view := self._open(name, slots, alive, search)):
                    track_ids = [track_id and stands_for(track_id) for track_id in view.track_ids]
                    if any(track_ids):
                        views.append(SegmentView(view.segment, track_ids))
            for name in self._opened.keys() - self._names():
                del self._opened[name]
        return views

    def analyses(self, track_id: str) -> dict[str, Arrays]:
        """A track's arrays, by the name of each search that can read them."""
        found, searches = {}, {search.name: search for search in SEARCHES}
        query = """SELECT segments.search, version, name, slots, alive, checked_stamp, slot
            FROM analyses JOIN segments ON name = segment WHERE track = ?"""
        with self.locked():
            for search, version, name, slots, alive, checked_key, slot in self._rows(query, track_id):
                is_usable = (
                    search in searches and searches[search].reads(version) and self._is_intact(name, checked_key)
                )
                if is_usable and (view := self._open(name, slots, alive, searches[search])):
                    found[search] = view.segment.track(slot)
        return found

    def check(self, thoroughly: bool) -> None:
        """Drop the segments that are damaged or too old to read, so that their tracks are analysed again.

        Files that something has touched are read. A decaying disk leaves no such trace, so `thoroughly` also reads
        those that have not been read for a week: the longest unread first, and only so many as take a moment.
        """
        allowance = _CHECK_AT_ONCE_BYTES if thoroughly else 0
        searches = {search.name: search for search in SEARCHES}
        query = "SELECT name, search, version, size, checked_stamp, checked_at FROM segments ORDER BY checked_at"
        with self.explained():
            for name, search_name, version, size, checked_key, checked_at in self._rows(query):
                is_due = allowance > 0 and abs(time.time() - checked_at) > _CHECK_EVERY_S
                search = searches.get(search_name)
                if search and not (search.reads(version) or version in search.upgrades):
                    self._drop(name, "is of an older analysis")
                elif is_due or stat_key_at(self._folder / name) != checked_key:
                    allowance -= size
                    with self.locked():
                        self._verify(name)

    def upgrade(self, stop: threading.Event) -> None:
        """Rewrite the segments that their search can bring up to date from what they hold, until `stop` is set."""
        for search in SEARCHES:
            query = "SELECT name, version FROM segments WHERE search = ? AND alive"
            old = [row for row in self._rows(query, search.name) if row[1] in search.upgrades]
            if old:
                _log.warning("Upgrading the %s index. This happens once, and reads no music.", search.name)
            for name, version in takewhile(lambda _: not stop.is_set(), old):
                with self.locked():
                    tracks = self._tracks_in([name])
                # The slow part holds no lock, so a server goes on taking up what is done.
                self._replace(search, {track_id: search.upgrades[version](each) for track_id, each in tracks.items()})
                self.sweep()

    def merge(self) -> None:
        """Keep segments few and mostly alive."""
        with self.locked():
            for search in SEARCHES:
                while names := self._next_merge(search):
                    self._replace(search, self._tracks_in(names))
            self.sweep()

    def sweep(self) -> None:
        """Delete the segments that hold no track any more, and the files that nothing names."""
        with self.locked():
            self._rows("DELETE FROM segments WHERE NOT alive")
            named = self._names()
            for file in self._folder.glob("*.segment"):
                if file.name not in named:
                    self._opened.pop(file.name, None)
                    with suppress(PermissionError):  # Windows keeps a file that is still mapped.
                        file.unlink()

    def folder_lock(self, music_folder: Path) -> BaseFileLock:
        """The lock to hold while indexing a folder. It only saves work: the store is as safe without it."""
        return FileLock(self._folder.with_name(f"lock-{hashlib.sha256(os.fsencode(music_folder)).hexdigest()[:8]}"))

    def comparing_lock(self) -> BaseFileLock:
        """The lock to hold while comparing tracks, so that of any two, one has had its turn before the other."""
        return FileLock(self._folder.with_name("lock-comparing"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and processes from adding or removing a segment."""
        with self.explained(), self._lock:
            yield

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn trouble with the store's disk into a `LibraryError`."""
        try:
            yield
        except OSError as error:
            raise LibraryError(
                f"Cannot use {self._folder.parent} ({error.strerror}); check free space and access. "
                "What is indexed is safe."
            ) from error

    def _names(self) -> set[str]:
        return {name for (name,) in self._rows("SELECT name FROM segments")}

    def _write(self, search: Search[Any], segment: Segment, track_ids: Sequence[str]) -> _Written:
        self._folder.mkdir(exist_ok=True)
        file = self._folder / f"{search.name}-{uuid.uuid4().hex}.segment"
        try:
            segment.save(file)
        except OSError:
            file.unlink(missing_ok=True)
            raise
        return _Written(search, track_ids, file, _crc32(file))

    def _enter(self, written: _Written) -> None:
        search, track_ids, file, crc32 = written
        status = file.stat()
        row = (file.name, search.name, search.version, len(track_ids), status.st_size, crc32, stat_key_of(status))
        self._rows("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?)", *row, time.time())
        upsert = """INSERT INTO analyses SELECT id, ?1, ?2, ?3 FROM tracks WHERE id = ?4
            ON CONFLICT DO UPDATE SET (segment, slot) = (?2, ?3)"""
        for slot, track_id in enumerate(track_ids):
            self._rows(upsert, search.name, file.name, slot, track_id)

    def _copies(self, search: Search[Any], new: Segment, track_ids: Sequence[str]) -> set[tuple[str, str]]:
        """Each new track with each that seems the same recording, whether stored or new as well."""
        if not search.copies_of:
            return set()
        index = search.open_index([*self.views(search), SegmentView(new, track_ids)])
        return {
            (min(track_id, other), max(track_id, other))
            for slot, track_id in enumerate(track_ids)
            for other in search.copies_of(index, new.track(slot))
            if other != track_id
        }

    def _open(self, name: str, slots: int, alive: int, search: Search[Any]) -> SegmentView | None:
        """Map a segment, and read which tracks it holds; None if it proves to be damaged."""
        was_alive, view = self._opened.get(name, (0, None))
        if was_alive != alive:
            # Reading ahead soon brings in all of an index that fits. In a larger one, it pushes out what is needed.
            ((size,),) = self._rows("SELECT total(size) FROM segments")
            scattered = () if fits_in_memory(size) else search.scattered
            try:
                segment = view.segment if view else Segment.open(self._folder / name, scattered)
            except Exception:  # Decay in a header can surface as almost any error.
                if self._verify(name):
                    raise
                return None
            track_ids: list[str | None] = [None] * slots
            for slot, track_id in self._slots(name):
                track_ids[slot] = sys.intern(track_id)
            self._opened[name] = alive, (view := SegmentView(segment, track_ids))
        return view

    def _slots(self, name: str) -> list[tuple[int, str]]:
        return self._rows("SELECT slot, track FROM analyses WHERE segment = ? ORDER BY slot", name)

    def _is_intact(self, name: str, checked_key: str) -> bool:
        return stat_key_at(self._folder / name) in (checked_key, self._verified.get(name, "")) or self._verify(name)

    def _verify(self, name: str) -> bool:
        """Whether all its bytes are as they were written. If not, it is dropped."""
        file = self._folder / name
        try:
            stat_key, crc32 = stat_key_of(file.stat()), _crc32(file)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EIO):  # Checksumming file systems report decay as EIO.
                raise
        else:
            if self._rows("SELECT 1 FROM segments WHERE name = ? AND crc32 = ?", name, crc32):
                self._verified[name] = stat_key
                with suppress(LibraryError):  # A full disk must not keep a whole segment from answering.
                    update = "UPDATE segments SET checked_stamp = ?, checked_at = ? WHERE name = ?"
                    self._rows(update, stat_key, time.time(), name)
                return True
        self._drop(name, "is damaged or missing")
        return False

    def _drop(self, name: str, reason: str) -> None:
        with self.locked(), suppress(LibraryError):  # On a full disk it is passed over, and dropped later.
            if self._rows("DELETE FROM segments WHERE name = ? RETURNING name", name):
                _log.warning("Segment %s %s; its tracks will be analysed again.", name, reason)

    def _next_merge(self, search: Search[Any]) -> list[str]:
        tiers: dict[int, dict[str, int]] = defaultdict(dict)
        query = "SELECT name, size, slots, alive FROM segments WHERE search = ? AND version = ? AND alive ORDER BY size"
        for name, size, slots, alive in self._rows(query, search.name, search.version):
            if alive < slots / 2:
                return [name]
            if size < _FULL_BYTES:
                tiers[int(math.log(max(1, size / _SMALL_BYTES), _MERGE_FAN))][name] = size
        sizes = next((tier for tier in tiers.values() if len(tier) >= _MERGE_FAN), {})
        totals = zip(sizes, accumulate(sizes.values()), strict=True)
        return [name for name, total in totals if total <= _MOST_MERGED_BYTES][:_MERGE_FAN]

    def _tracks_in(self, names: Sequence[str]) -> dict[str, Arrays]:
        tracks: dict[str, Arrays] = {}
        for name in filter(self._verify, names):  # Damage must not be copied under a fresh checksum.
            segment = Segment.open(self._folder / name)
            tracks |= {track_id: segment.track(slot) for slot, track_id in self._slots(name)}
        return tracks

    def _replace(self, search: Search[Any], tracks: Mapping[str, Arrays]) -> None:
        """Give these tracks a new segment."""
        if tracks:
            segment = Segment.pack(list(tracks.values()), search.build_tables)
            with self.locked():
                written = self._write(search, segment, list(tracks))
                with self.catalogue.database.transaction():
                    self._enter(written)


def _crc32(file: Path) -> int:
    crc = 0
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return crc

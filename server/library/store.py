"""The store: immutable segment files, with the catalogue as their commit point.

A segment is written and synced before the catalogue names it, and deleted after the catalogue has let go of
it. So a crash at any moment leaves at worst a file that nothing names, which the next run sweeps away.
"""

import errno
import hashlib
import logging
import math
import os
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from humdinger.server import recording
from humdinger.server.database import newer_format
from humdinger.server.library.analysis import Analysis
from humdinger.server.library.catalogue import Catalogue, Reading
from humdinger.server.library.scan import stamp_of
from humdinger.server.search import Search, Shelf
from humdinger.server.searches import SEARCHES
from humdinger.server.segment import Segment
from humdinger.shared.errors import LibraryError

_MERGE_FAN = 6  # This many segments of about one size become one.
_SMALL_BYTES = 200_000  # Below this, all are of one size.
_FULL_BYTES = 24_000_000  # From this, a segment merges no further, which bounds a merge's memory.

_log = logging.getLogger(__name__)


class Store:
    """Safe to use from several threads and processes at once."""

    def __init__(self, data: Path) -> None:
        self.catalogue = Catalogue(data / "index" / "catalogue.sqlite")
        self._rows = self.catalogue.database.rows
        self._folder = data / "index" / "segments"
        self._lock = FileLock(data / "index" / "lock")
        self._mapped: dict[str, Segment] = {}
        for search in SEARCHES:
            if self._rows("SELECT 1 FROM segments WHERE search = ? AND version > ?", search.name, search.version):
                raise newer_format(data / "index")

    def commit(self, readings: Sequence[Reading], analyses: Sequence[Analysis]) -> None:
        """Store new analyses and the files that they came from, all or nothing."""
        with self.locked():
            # The slow work comes before the transaction, which holds up everybody's use of the catalogue.
            written, copies = [], set()
            for search in SEARCHES:
                tracks = {each.track_id: each.arrays[search.name] for each in analyses if search.name in each.arrays}
                if tracks:
                    segment = Segment.pack(list(tracks.values()), search.build_tables)
                    written.append((self._write(search, segment), search, list(tracks)))
                    if search is recording.SEARCH:
                        copies = self._copies(segment, list(tracks))
            with self.catalogue.database.transaction() as connection:
                durations_s = [(analysis.track_id, analysis.duration_s) for analysis in analyses]
                connection.executemany("INSERT OR IGNORE INTO tracks VALUES (?, ?, NULL)", durations_s)
                for file, search, track_ids in written:
                    self._enter(file, search, track_ids)
                pair = (
                    "INSERT OR IGNORE INTO copies SELECT a.id, b.id FROM tracks a, tracks b WHERE (a.id, b.id) = (?, ?)"
                )
                connection.executemany(pair, copies)
                for reading in readings:
                    self.catalogue.record(reading)

    def shelves(self, search: Search[Any], stands_for: Callable[[str], str | None] = str) -> list[Shelf]:
        """A search's segments, with each track under the id that `stands_for` gives it, or passed over."""
        shelves = []
        with self.locked():
            query = "SELECT name, slots FROM segments WHERE search = ? ORDER BY rowid"
            for name, slots in self._rows(query, search.name):
                track_ids: list[str | None] = [None] * slots
                for slot, track_id in self._rows("SELECT slot, track FROM analyses WHERE segment = ?", name):
                    track_ids[slot] = stands_for(track_id)
                if any(track_ids) and (segment := self._open(name)):
                    shelves.append(Shelf(segment, track_ids))
            for name in self._mapped.keys() - self._names():
                del self._mapped[name]
        return shelves

    def check(self, thoroughly: bool) -> None:
        """Drop damaged segments, so that their tracks are analysed again.

        Unless `thoroughly`, only the files that something has touched are read, which misses a decaying disk.
        """
        with self.explained():
            for name in self._names():
                if thoroughly or not self._is_untouched(name):
                    with self.locked():
                        self._verify(name)

    def merge(self) -> None:
        """Keep segments few and mostly alive."""
        with self.locked():
            for search in SEARCHES:
                while names := self._next_merge(search):
                    self._merge(search, names)
            self.sweep()

    def sweep(self) -> None:
        """Delete the segments that hold no track any more, and the files that nothing names."""
        with self.locked():
            self._rows("DELETE FROM segments WHERE name NOT IN (SELECT segment FROM analyses)")
            named = self._names()
            for file in self._folder.glob("*.segment"):
                if file.name not in named:
                    self._mapped.pop(file.name, None)
                    with suppress(PermissionError):  # Windows keeps a file that is still mapped.
                        file.unlink()

    def folder_lock(self, music_folder: Path) -> BaseFileLock:
        """Held while indexing the folder. It only saves work: the store is as safe without it."""
        return FileLock(self._folder.with_name(f"lock-{hashlib.sha256(os.fsencode(music_folder)).hexdigest()[:8]}"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """No other thread or process adds or removes a segment meanwhile."""
        with self.explained(), self._lock:
            yield

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns trouble with the store's disk into a `LibraryError`."""
        try:
            yield
        except OSError as error:
            raise LibraryError(
                f"Cannot use {self._folder.parent} ({error.strerror}); check free space and access. "
                "What is indexed is safe."
            ) from error

    def _names(self) -> set[str]:
        return {name for (name,) in self._rows("SELECT name FROM segments")}

    def _write(self, search: Search[Any], segment: Segment) -> Path:
        self._folder.mkdir(exist_ok=True)
        file = self._folder / f"{search.name}-{uuid.uuid4().hex}.segment"
        try:
            segment.save(file)
        except OSError:
            file.unlink(missing_ok=True)
            raise
        return file

    def _enter(self, file: Path, search: Search[Any], track_ids: Sequence[str]) -> None:
        status = file.stat()
        row = (file.name, search.name, search.version, len(track_ids), status.st_size, _crc32(file), stamp_of(status))
        self._rows("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        insert = "INSERT OR REPLACE INTO analyses SELECT id, ?, ?, ? FROM tracks WHERE id = ?"
        for slot, track_id in enumerate(track_ids):
            self._rows(insert, search.name, file.name, slot, track_id)

    def _copies(self, fingerprints: Segment, track_ids: Sequence[str]) -> set[tuple[str, str]]:
        """Each new track with each that is the same recording, whether stored or new as well."""
        index = recording.SEARCH.open_index([*self.shelves(recording.SEARCH), Shelf(fingerprints, track_ids)])
        return {
            (min(track_id, other), max(track_id, other))
            for slot, track_id in enumerate(track_ids)
            for other in index.copies_of(fingerprints.track(slot))
            if other != track_id
        }

    def _open(self, name: str) -> Segment | None:
        """None if it proves to be damaged."""
        if not (self._is_untouched(name) or self._verify(name)):
            return None
        if name not in self._mapped:
            try:
                self._mapped[name] = Segment.open(self._folder / name)
            except Exception:  # Decay in a header can surface as almost any error.
                if self._verify(name):
                    raise
        return self._mapped.get(name)

    def _is_untouched(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            stamp = stamp_of((self._folder / name).stat())
            return bool(self._rows("SELECT 1 FROM segments WHERE name = ? AND checked_stamp = ?", name, stamp))
        return False

    def _verify(self, name: str) -> bool:
        """Whether all its bytes are as they were written. If not, it is dropped."""
        file = self._folder / name
        try:
            stamp, crc32 = stamp_of(file.stat()), _crc32(file)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EIO):  # Checksumming file systems report decay as EIO.
                raise
        else:
            if self._rows("SELECT 1 FROM segments WHERE name = ? AND crc32 = ?", name, crc32):
                self._rows(
                    "UPDATE segments SET checked_stamp = ?1 WHERE name = ?2 AND checked_stamp != ?1", stamp, name
                )
                return True
        if self._rows("DELETE FROM segments WHERE name = ? RETURNING name", name):
            _log.warning("Segment %s is damaged or missing; its tracks will be analysed again.", name)
        return False

    def _next_merge(self, search: Search[Any]) -> list[str]:
        tiers = defaultdict(list)
        query = """
            SELECT name, size, slots, count(*) FROM segments JOIN analyses ON segment = name
            WHERE segments.search = ? AND version = ? GROUP BY name ORDER BY size"""
        for name, size, slots, alive in self._rows(query, search.name, search.version):
            if alive < slots / 2:
                return [name]
            if size < _FULL_BYTES:
                tiers[int(math.log(max(1, size / _SMALL_BYTES), _MERGE_FAN))].append(name)
        return next((names[:_MERGE_FAN] for names in tiers.values() if len(names) >= _MERGE_FAN), [])

    def _merge(self, search: Search[Any], names: Sequence[str]) -> None:
        tracks = {}
        for name in filter(self._verify, names):  # Damage must not be copied under a fresh checksum.
            segment = Segment.open(self._folder / name)
            for slot, track_id in self._rows("SELECT slot, track FROM analyses WHERE segment = ?", name):
                tracks[track_id] = segment.track(slot)
        if tracks:
            file = self._write(search, Segment.pack(list(tracks.values()), search.build_tables))
            with self.catalogue.database.transaction():
                self._enter(file, search, list(tracks))


def _crc32(file: Path) -> int:
    crc = 0
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return crc

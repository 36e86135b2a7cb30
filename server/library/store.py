"""The store: immutable segment files, with the catalogue as their commit point.

A segment is written and synced before the catalogue names it, and deleted after the catalogue has let go of
it. So a crash at any moment leaves at worst a file that nothing names, which the next merge sweeps away.
"""

import logging
import math
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from humdinger.server import recording
from humdinger.server.library.analysis import Analysis
from humdinger.server.library.catalogue import Catalogue, Reading
from humdinger.server.search import Search, Shelf
from humdinger.server.searches import SEARCHES
from humdinger.server.segment import Arrays, Segment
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

    def commit(self, readings: Sequence[Reading], analyses: Sequence[Analysis]) -> None:
        """Store new analyses and the files that they came from, all or nothing."""
        with self.locked(), self.catalogue.database.transaction():
            for analysis in analyses:
                self._rows("INSERT OR IGNORE INTO tracks VALUES (?, ?, NULL)", analysis.track_id, analysis.duration_s)
            for search in SEARCHES:
                tracks = {each.track_id: each.arrays[search.name] for each in analyses if search.name in each.arrays}
                if tracks:
                    self._enter(self._write(search, list(tracks.values())), search, search.version, list(tracks))
                    if search is recording.SEARCH:
                        self._note_copies(tracks)
            for reading in readings:
                self.catalogue.record(reading)

    def shelves(self, search: Search[Any], stands_for: Callable[[str], str | None] = str) -> list[Shelf]:
        """A search's segments, with each track under the id that `stands_for` gives it, or passed over."""
        shelves = []
        with self.locked():
            query = "SELECT name, slots, size, checked_mtime_ns FROM segments WHERE search = ? ORDER BY rowid"
            for name, slots, size, checked_mtime_ns in self._rows(query, search.name):
                track_ids: list[str | None] = [None] * slots
                for slot, track_id in self._rows("SELECT slot, track FROM analyses WHERE segment = ?", name):
                    track_ids[slot] = stands_for(track_id)
                if any(track_ids) and (self._signature(name) == (size, checked_mtime_ns) or self._check(name)):
                    if name not in self._mapped:
                        self._mapped[name] = Segment.open(self._folder / name)
                    shelves.append(Shelf(self._mapped[name], track_ids))
            for name in self._mapped.keys() - self._names():
                del self._mapped[name]
        return shelves

    def check(self, thoroughly: bool) -> None:
        """Drop damaged segments, so that their tracks are analysed again. Unless `thoroughly`, read only touched files."""
        for name, size, checked_mtime_ns in self._rows("SELECT name, size, checked_mtime_ns FROM segments"):
            if thoroughly or self._signature(name) != (size, checked_mtime_ns):
                with self.locked():
                    self._check(name)

    def merge(self) -> None:
        """Keep segments few and mostly alive, and sweep away the files that nothing names."""
        with self.locked():
            for search in SEARCHES:
                while names := self._next_merge(search):
                    self._merge(search, names)
            self._rows("DELETE FROM segments WHERE name NOT IN (SELECT segment FROM analyses)")
            named = self._names()
            for file in self._folder.glob("*.segment"):
                if file.name not in named:
                    with suppress(PermissionError):  # Windows keeps a file that is still mapped.
                        file.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """No other thread or process adds or removes a segment meanwhile."""
        try:
            with self._lock:
                yield
        except OSError as error:
            raise LibraryError(
                f"Cannot use {self._folder} ({error.strerror}); check free space and access. What is indexed is safe."
            ) from error

    def _names(self) -> set[str]:
        return {name for (name,) in self._rows("SELECT name FROM segments")}

    def _write(self, search: Search[Any], tracks: Sequence[Arrays]) -> Path:
        self._folder.mkdir(exist_ok=True)
        file = self._folder / f"{search.name}-{uuid.uuid4().hex}.segment"
        try:
            Segment.pack(tracks, search.build_tables).save(file)
        except OSError:
            file.unlink(missing_ok=True)
            raise
        return file

    def _enter(self, file: Path, search: Search[Any], version: int, track_ids: Sequence[str]) -> None:
        status = file.stat()
        row = (
            file.name,
            search.name,
            version,
            len(track_ids),
            status.st_size,
            _crc32(file),
            status.st_mtime_ns,
        )
        self._rows("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        for slot, track_id in enumerate(track_ids):
            self._rows(
                "INSERT OR REPLACE INTO analyses SELECT id, ?, ?, ? FROM tracks WHERE id = ?",
                search.name,
                file.name,
                slot,
                track_id,
            )

    def _note_copies(self, tracks: dict[str, Arrays]) -> None:
        index = recording.SEARCH.open_index(self.shelves(recording.SEARCH))
        for track_id, arrays in tracks.items():
            for other in set(index.copies_of(arrays)) - {track_id}:
                self._rows("INSERT OR IGNORE INTO copies VALUES (?, ?)", *sorted((track_id, other)))

    def _signature(self, name: str) -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            status = (self._folder / name).stat()
            return status.st_size, status.st_mtime_ns
        return None

    def _check(self, name: str) -> bool:
        signature = self._signature(name)
        if signature and [(_crc32(self._folder / name),)] == self._rows(
            "SELECT crc32 FROM segments WHERE name = ?", name
        ):
            update = "UPDATE segments SET checked_mtime_ns = ?1 WHERE name = ?2 AND checked_mtime_ns != ?1"
            self._rows(update, signature[1], name)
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
        return next(
            (
                names[: 4 * _MERGE_FAN if tier == 0 else _MERGE_FAN]
                for tier, names in tiers.items()
                if len(names) >= _MERGE_FAN
            ),
            [],
        )

    def _merge(self, search: Search[Any], names: Sequence[str]) -> None:
        tracks = {}
        for name in filter(self._check, names):  # Damage must not be copied under a fresh checksum.
            segment = Segment.open(self._folder / name)
            for slot, track_id in self._rows("SELECT slot, track FROM analyses WHERE segment = ?", name):
                tracks[track_id] = segment.track(slot)
        if tracks:
            file = self._write(search, list(tracks.values()))
            with self.catalogue.database.transaction():
                self._enter(file, search, search.version, list(tracks))


def _crc32(file: Path) -> int:
    crc = 0
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return crc

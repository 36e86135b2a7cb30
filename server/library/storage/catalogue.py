"""The catalogue: which files the music folders hold, and which tracks those are."""

import os
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from humdinger.server.library.formats.identity import Entry
from humdinger.server.library.scan import Scan, ScannedFile
from humdinger.server.library.storage import word_index
from humdinger.server.library.storage.database import Database
from humdinger.server.library.storage.schema import ENTRIES_PER_FILE, FORMATS
from humdinger.shared.messages import Skipped, Tags, Track

TAG_COLUMNS = ", ".join(Tags.__struct_fields__)

_SAME_FOLDER_SHARE = 0.9
_KEEP_MISSING_S = 30 * 24 * 3600  # A track that comes back within this time is not analysed again.


@dataclass(frozen=True)
class Reading:
    """What came of reading one file."""

    file_id: int
    stat_key: str | None
    """None if the file should be tried again."""
    entries: Sequence[Entry] | None = ()
    """None if the file keeps those that it has."""
    error: str | None = None
    tags_key: str | None = None


class Catalogue:
    """The SQLite half of the store: folders, files, tracks and their tags, and where each analysis lies."""

    def __init__(self, file: Path) -> None:
        self.database = Database(file, FORMATS)

    def folders(self, named: Sequence[Path] = (), since: float = 0.0) -> dict[int, Path]:
        """Those of the named folders that are known; with none named, all that were remembered `since` then."""
        rows = self.database.rows("SELECT id, path, remembered_at >= ? FROM folders ORDER BY path", since)
        known = [(number, Path(os.fsdecode(path)), remembered) for number, path, remembered in rows]
        return {number: path for number, path, remembered in known if (path in named if named else remembered)}

    def announce(self, folder: Path) -> None:
        """Remember a known folder afresh, so that a server which runs now takes it up."""
        self.database.rows("UPDATE folders SET remembered_at = ? WHERE path = ?", time.time(), os.fsencode(folder))

    def forget(self, folder: Path) -> bool:
        """Drop a folder and its files. Returns whether it was known."""
        return bool(self.database.rows("DELETE FROM folders WHERE path = ? RETURNING id", os.fsencode(folder)))

    def reconcile(self, folder: Path, scan: Scan, remember: bool) -> dict[str, int]:
        """Bring a folder's files up to a scan. Returns the ids of the files found, by path."""
        with self.database.transaction() as connection:
            if (folder_id := _folder_id(connection, folder, scan, remember)) is None:
                return {}
            if remember:
                update = "UPDATE folders SET remembered_at = 0 WHERE id = ? AND remembered_at IS NULL"
                connection.execute(update, [folder_id])
            _record_skipped(connection, folder_id, scan.skipped)
            query = "SELECT id, path, size, modified_s, mount, disk, offline FROM files WHERE folder = ?"
            known = {os.fsdecode(name): (number, row) for number, name, *row in connection.execute(query, [folder_id])}
            ids, missing, present = {}, defaultdict(list), _present_disks(scan, known)
            for path, (file_id, row) in known.items():
                size, modified_s, mount, disk, _ = row
                if path not in scan.files:
                    missing[size, modified_s].append((file_id, scan.hides(path, (mount, disk) in present)))
                    continue
                ids[path] = file_id
                if row != (now := _row(scan.files[path])):
                    update = "UPDATE files SET (size, modified_s, mount, disk, offline) = (?, ?, ?, ?, ?) WHERE id = ?"
                    connection.execute(update, [*now, file_id])
            for path in scan.files.keys() - ids.keys():
                found = scan.files[path]
                was = missing[found.size, found.modified_s]
                ids[path] = _add_file(connection, folder_id, path, found, was.pop()[0] if len(was) == 1 else None)
            for file_id, hidden in chain.from_iterable(missing.values()):
                change = "UPDATE files SET offline = 1 WHERE NOT offline AND" if hidden else "DELETE FROM files WHERE"
                connection.execute(f"{change} id = ?", [file_id])
            return ids

    def stat_keys(self) -> dict[int, str | None]:
        """Each file's stat key when it was last read, by the file's id."""
        return dict(self.database.rows("SELECT id, stamp FROM files"))

    def files_with_other_tags(self, tags_key: str) -> set[int]:
        """The files that were read well, but whose tags were read in another way than this key stands for."""
        query = "SELECT id FROM files WHERE tags_key IS NOT ? AND stamp IS NOT NULL AND error IS NULL"
        return {file_id for (file_id,) in self.database.rows(query, tags_key)}

    def tracks_if_unchanged(self, file_id: int, stat_key: str) -> list[tuple[float, str]]:
        """The start and the id of each of a file's tracks, if it had this stat key when it was read."""
        query = """SELECT start_s, track FROM entries JOIN files ON files.id = file
            WHERE file = ? AND stamp = ? ORDER BY entries.rowid"""
        return self.database.rows(query, file_id, stat_key)

    def skipped(self, folder_ids: Collection[int]) -> list[Skipped]:
        """The files in these folders that are not music, by extension, the commonest first."""
        counts: Counter[str] = Counter()
        for folder_id, extension, files in self.database.rows("SELECT * FROM skipped ORDER BY extension"):
            counts[extension] += files * (folder_id in folder_ids)
        return [Skipped(*each) for each in (+counts).most_common()]

    def analysed(self, search: str, version: int) -> int:
        """How many tracks have this version of a search's analysis."""
        query = "SELECT total(alive) FROM segments WHERE (search, version) = (?, ?)"
        return int(self.database.rows(query, search, version)[0][0])

    def files_lacking(self, search: str, version: int) -> set[int]:
        """The files with a track that this version of the search has not analysed."""
        if self.analysed(search, version) == self.database.rows("SELECT count(*) FROM tracks")[0][0]:
            return set()
        query = """
            SELECT file FROM entries JOIN files ON files.id = file WHERE error IS NULL AND NOT EXISTS (
                SELECT 1 FROM analyses JOIN segments ON segments.name = segment
                WHERE analyses.track = entries.track AND analyses.search = ? AND version = ?)"""
        return {file_id for (file_id,) in self.database.rows(query, search, version)}

    def versions(self, track_id: str) -> Mapping[str, int]:
        """The version of each analysis that a track has."""
        query = "SELECT analyses.search, version FROM analyses JOIN segments ON name = segment WHERE track = ?"
        return dict(self.database.rows(query, track_id))

    def holds(self, track_id: str) -> bool:
        """Whether any file, in any folder, is this track."""
        return bool(self.database.rows("SELECT 1 FROM entries WHERE track = ? LIMIT 1", track_id))

    def titles(self) -> list[tuple[str, str]]:
        """Each track's id with each title that its files give it."""
        return self.database.rows("SELECT DISTINCT track, title FROM entries")

    def last_change(self) -> int:
        """The number of the latest change to any file."""
        return int(self.database.rows("SELECT ifnull(max(number), 0) FROM changes")[0][0])

    def tracks_changed(self, since: int) -> list[Track]:
        """The tracks of the files that changed after that number, with paths relative to their folders."""
        query = """SELECT track, path, title, artist, duration_s FROM changes JOIN files ON files.id = changes.file
            JOIN entries ON entries.file = files.id JOIN tracks ON tracks.id = track WHERE number > ? ORDER BY track"""
        return [
            Track(id=track_id, path=os.fsdecode(path), title=title, artist=artist, duration_s=duration_s)
            for track_id, path, title, artist, duration_s in self.database.rows(query, since)
        ]

    def successors(self) -> dict[str, tuple[str | None, int]]:
        """For each missing track: its successor, if any, and the last change that was searched for one."""
        return {track_id: (found, until) for track_id, found, until in self.database.rows("SELECT * FROM successors")}

    def replace_successors(self, successors: Mapping[str, tuple[str | None, int]]) -> None:
        """Set all that `successors` returns."""
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM successors")
            rows = ((track_id, *search) for track_id, search in successors.items())
            connection.executemany("INSERT INTO successors VALUES (?, ?, ?)", rows)

    def record(self, reading: Reading) -> None:
        """Note what came of reading a file, within a transaction that has stored its tracks' analyses."""
        rows = self.database.rows
        update = """UPDATE files SET (stamp, error, tags_key) = (?1, ?2, ?3)
            WHERE id = ?4 AND (stamp, error, tags_key) IS NOT (?1, ?2, ?3)"""
        rows(update, reading.stat_key, reading.error, reading.tags_key, file_id := reading.file_id)
        if reading.stat_key is None or reading.entries is None or not rows("SELECT 1 FROM files WHERE id = ?", file_id):
            return
        rows("DELETE FROM entries WHERE file = ?", file_id)
        analysed = [entry for entry in reading.entries if rows("SELECT 1 FROM tracks WHERE id = ?", entry.track_id)]
        for key, entry in enumerate(analysed, file_id * ENTRIES_PER_FILE):
            *tags, artist_ids = astuple(entry.tags)
            row = (file_id, entry.track_id, entry.start_s, *tags, " ".join(artist_ids) or None)
            rows(
                f"INSERT INTO entries (file, track, start_s, {TAG_COLUMNS}) VALUES ({', '.join('?' * len(row))})", *row
            )
            word_index.add(rows, key, entry.tags, entry.lyrics)

    def tidy(self) -> None:
        """Drop offline files that have turned up elsewhere in their folder, and long-missing tracks."""
        with self.database.transaction() as connection:
            connection.execute("""
                DELETE FROM files AS gone WHERE offline AND EXISTS (
                    SELECT 1 FROM entries AS old JOIN entries AS new ON new.track = old.track
                    JOIN files AS here ON here.id = new.file
                    WHERE old.file = gone.id AND here.folder = gone.folder AND NOT here.offline)""")
            used = "id IN (SELECT track FROM entries)"
            connection.execute(f"UPDATE tracks SET missing_since = NULL WHERE missing_since AND {used}")
            connection.execute(
                f"UPDATE tracks SET missing_since = ? WHERE missing_since IS NULL AND NOT {used}",
                [time.time()],
            )
            connection.execute("DELETE FROM tracks WHERE missing_since < ?", [time.time() - _KEEP_MISSING_S])


def stored_tags(row: Sequence[Any]) -> Tags:
    """The tags that a row of `TAG_COLUMNS` holds."""
    values: tuple[Any, ...] = (*row[:-1], tuple(row[-1].split()) if row[-1] else ())
    return Tags(*values)


def _row(found: ScannedFile) -> list[object]:
    return [found.size, found.modified_s, os.fsencode(found.mount), found.disk, False]


def _present_disks(scan: Scan, known: Mapping[str, tuple[int, list[Any]]]) -> set[tuple[bytes, str | None]]:
    """The mounts and disks, as files' rows have them, that the scan has seen. What is missing from those is deleted.

    A disk may be numbered anew when it is mounted again. Then it is known by half its files or more being there.
    """
    balance: Counter[tuple[bytes, str | None]] = Counter()
    for path, (_, (size, _, mount, disk, _)) in known.items():
        balance[mount, disk] += 1 if (found := scan.files.get(path)) and found.size == size else -1
    mounted = {os.fsencode(mount): disk for mount, disk in scan.disks.items()}
    return {
        (mount, disk)
        for (mount, disk), surplus in balance.items()
        if mount in mounted and (mounted[mount] == disk or surplus >= 0)
    }


def _record_skipped(connection: sqlite3.Connection, folder_id: int, counts: Mapping[str, int]) -> None:
    if counts != dict(connection.execute("SELECT extension, files FROM skipped WHERE folder = ?", [folder_id])):
        connection.execute("DELETE FROM skipped WHERE folder = ?", [folder_id])
        connection.executemany("INSERT INTO skipped VALUES (?, ?, ?)", [(folder_id, *each) for each in counts.items()])


def _add_file(
    connection: sqlite3.Connection, folder_id: int, path: str, found: ScannedFile, moved_id: int | None
) -> int:
    """A file that seems to have moved keeps its tracks, and so goes on answering, until reading it says otherwise."""
    upsert = """
        INSERT INTO files (id, folder, path, size, modified_s, mount, disk, offline)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
        ON CONFLICT (id) DO UPDATE SET (path, mount, disk, offline, stamp, error) = (?3, ?6, ?7, ?8, NULL, NULL)
        RETURNING id"""
    return int(connection.execute(upsert, [moved_id, folder_id, os.fsencode(path), *_row(found)]).fetchall()[0][0])


def _folder_id(connection: sqlite3.Connection, folder: Path, scan: Scan, may_rename: bool) -> int | None:
    """A folder that is new by name may be a vanished one, moved or mounted elsewhere; that one is renamed."""
    known = dict(connection.execute("SELECT path, id FROM folders").fetchall())
    if (name := os.fsencode(folder)) in known:
        return int(known[name])
    if not scan.files:
        return None
    here = {(os.fsencode(path), file.size) for path, file in scan.files.items()}
    for old_name, folder_id in known.items() if may_rename else ():
        there = set(connection.execute("SELECT path, size FROM files WHERE folder = ?", [folder_id]))
        if len(here & there) > _SAME_FOLDER_SHARE * len(there) and not Scan(Path(os.fsdecode(old_name))).files:
            connection.execute("UPDATE folders SET path = ? WHERE id = ?", [name, folder_id])
            return int(folder_id)
    return connection.execute("INSERT INTO folders (path) VALUES (?)", [name]).lastrowid

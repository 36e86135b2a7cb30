"""The catalogue: which files the music folders hold, and which tracks those are."""

import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from humdinger.server.database import Database
from humdinger.server.library.identity import Entry
from humdinger.server.library.scan import Scan

# Paths are bytes, because a name need not be valid UTF-8; a file's is relative to its folder.
_MIGRATIONS = (
    """
    CREATE TABLE folders (id INTEGER PRIMARY KEY, path BLOB UNIQUE NOT NULL, remembered INTEGER NOT NULL);
    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, folder INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE,
        path BLOB NOT NULL, size INTEGER NOT NULL, stamp TEXT, error TEXT, offline INTEGER NOT NULL DEFAULT 0,
        UNIQUE (folder, path));
    CREATE TABLE tracks (id TEXT PRIMARY KEY, duration_s REAL NOT NULL, missing_since REAL);
    CREATE TABLE entries (
        file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, track TEXT NOT NULL REFERENCES tracks,
        title TEXT NOT NULL, artist TEXT, album TEXT, start_s REAL NOT NULL);
    CREATE INDEX entries_by_file ON entries (file);
    CREATE INDEX entries_by_track ON entries (track);
    CREATE TABLE segments (
        name TEXT PRIMARY KEY, search TEXT NOT NULL, version INTEGER NOT NULL, slots INTEGER NOT NULL,
        size INTEGER NOT NULL, crc32 INTEGER NOT NULL, checked_mtime_ns INTEGER NOT NULL);
    CREATE TABLE analyses (
        track TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE, search TEXT NOT NULL,
        segment TEXT NOT NULL REFERENCES segments ON DELETE CASCADE, slot INTEGER NOT NULL,
        PRIMARY KEY (track, search));
    CREATE INDEX analyses_by_segment ON analyses (segment);
    CREATE TABLE copies (
        track TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE,
        other TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE, PRIMARY KEY (track, other));
    CREATE INDEX copies_by_other ON copies (other)
    """,
)
_KEEP_MISSING_S = 30 * 24 * 3600  # A track that comes back within this time is not analysed again.


@dataclass(frozen=True)
class Reading:
    """What came of reading one file."""

    file_id: int
    stamp: str | None
    """None if the file should be tried again."""
    entries: Sequence[Entry] = ()
    error: str | None = None


class Catalogue:
    def __init__(self, file: Path) -> None:
        self.database = Database(file, _MIGRATIONS)

    def folders(self, named: Sequence[Path] = ()) -> dict[int, Path]:
        """Those of the named folders that are known; with none named, all that are remembered."""
        rows = self.database.rows("SELECT id, path, remembered FROM folders ORDER BY path")
        known = [(number, Path(os.fsdecode(path)), remembered) for number, path, remembered in rows]
        return {number: path for number, path, remembered in known if (path in named if named else remembered)}

    def forget(self, folder: Path) -> bool:
        return bool(self.database.rows("DELETE FROM folders WHERE path = ? RETURNING id", os.fsencode(folder)))

    def reconcile(self, folder: Path, found: Scan, remember: bool) -> dict[str, int]:
        """Bring a folder's files up to a scan. Returns the ids of the files found, by path."""
        with self.database.transaction() as connection:
            if (folder_id := _folder_id(connection, folder, found)) is None:
                return {}
            if remember:
                connection.execute("UPDATE folders SET remembered = 1 WHERE id = ? AND NOT remembered", [folder_id])
            ids = {}
            query = "SELECT id, path, offline FROM files WHERE folder = ?"
            for file_id, stored_path, was_offline in connection.execute(query, [folder_id]).fetchall():
                path = os.fsdecode(stored_path)
                offline = path not in found.files
                if offline and not found.hides(path):
                    connection.execute("DELETE FROM files WHERE id = ?", [file_id])
                elif offline != was_offline:
                    connection.execute("UPDATE files SET offline = ? WHERE id = ?", [offline, file_id])
                if not offline:
                    ids[path] = file_id
            for path in found.files.keys() - ids.keys():
                row = (folder_id, os.fsencode(path), found.files[path].size)
                insert = "INSERT INTO files (folder, path, size) VALUES (?, ?, ?) RETURNING id"
                (ids[path],) = connection.execute(insert, row).fetchone()
            return ids

    def stamps(self) -> dict[int, str | None]:
        """Each file's stamp when it was last read."""
        return dict(self.database.rows("SELECT id, stamp FROM files"))

    def files_lacking(self, search: str, version: int) -> set[int]:
        """The files with a track that this version of the search has not analysed."""
        query = """
            SELECT file FROM entries JOIN files ON files.id = file WHERE error IS NULL AND NOT EXISTS (
                SELECT 1 FROM analyses JOIN segments ON segments.name = segment
                WHERE analyses.track = entries.track AND analyses.search = ? AND version = ?)"""
        return {file_id for (file_id,) in self.database.rows(query, search, version)}

    def versions(self, track_id: str) -> Mapping[str, int]:
        """The version of each analysis that a track has."""
        query = "SELECT analyses.search, version FROM analyses JOIN segments ON name = segment WHERE track = ?"
        return dict(self.database.rows(query, track_id))

    def record(self, reading: Reading) -> None:
        """Within a transaction that has stored the tracks' analyses."""
        rows = self.database.rows
        update = "UPDATE files SET stamp = ?, error = ? WHERE id = ? RETURNING id"
        if rows(update, reading.stamp, reading.error, reading.file_id) and reading.stamp is not None:
            rows("DELETE FROM entries WHERE file = ?", reading.file_id)
            for entry in reading.entries:
                insert = "INSERT INTO entries SELECT ?1, id, ?3, ?4, ?5, ?6 FROM tracks WHERE id = ?2"
                rows(insert, reading.file_id, *astuple(entry))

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


def _folder_id(connection: sqlite3.Connection, folder: Path, found: Scan) -> int | None:
    """A folder that is new by name may be a vanished one, moved or mounted elsewhere; that one is renamed."""
    known = dict(connection.execute("SELECT path, id FROM folders").fetchall())
    if (name := os.fsencode(folder)) in known:
        return int(known[name])
    if not found.files:
        return None
    here = {(os.fsencode(path), file.size) for path, file in found.files.items()}
    for old_name, folder_id in known.items():
        if not os.path.exists(old_name):  # noqa: PTH110 (bytes)
            there = set(connection.execute("SELECT path, size FROM files WHERE folder = ?", [folder_id]))
            if len(here & there) > 0.9 * len(there):
                connection.execute("UPDATE folders SET path = ? WHERE id = ?", [name, folder_id])
                return int(folder_id)
    return connection.execute("INSERT INTO folders (path, remembered) VALUES (?, 0)", [name]).lastrowid

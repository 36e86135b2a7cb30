"""The catalogue's tables."""

import sqlite3
from collections.abc import Callable
from itertools import groupby

from humdinger.server.library.storage import word_index
from humdinger.shared.messages import Tags

ENTRIES_PER_FILE = 2**20
"""More than any file holds. An entry's key is this times its file's id, plus its place among that file's entries."""

# Paths are bytes, because a name need not be valid UTF-8; a file's is relative to its folder.
# A `stamp` is a stat key.
# A folder that only `--library` has used is not remembered. `remembered_at` is when `index` last named it, or 0.
# `changes` has each file that ever was, in the order of their last changes. `alive` counts a segment's slots in use.
_TABLES = """
    CREATE TABLE folders (id INTEGER PRIMARY KEY, path BLOB UNIQUE NOT NULL, remembered_at REAL);
    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, folder INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE,
        path BLOB NOT NULL, size INTEGER NOT NULL, modified_s REAL NOT NULL, mount BLOB NOT NULL,
        stamp TEXT, error TEXT, offline INTEGER NOT NULL DEFAULT 0, UNIQUE (folder, path));
    CREATE TABLE changes (number INTEGER PRIMARY KEY, file INTEGER UNIQUE NOT NULL);
    CREATE TABLE tracks (
        id TEXT PRIMARY KEY, duration_s REAL NOT NULL, missing_since REAL, analysed INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE entries (
        file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, track TEXT NOT NULL REFERENCES tracks,
        title TEXT NOT NULL, artist TEXT, album TEXT, start_s REAL NOT NULL);
    CREATE INDEX entries_by_file ON entries (file);
    CREATE INDEX entries_by_track ON entries (track);
    CREATE TABLE segments (
        name TEXT PRIMARY KEY, search TEXT NOT NULL, version INTEGER NOT NULL, slots INTEGER NOT NULL,
        size INTEGER NOT NULL, crc32 INTEGER NOT NULL, checked_stamp TEXT NOT NULL,
        alive INTEGER NOT NULL DEFAULT 0, checked_at REAL NOT NULL DEFAULT 0);
    CREATE TABLE analyses (
        track TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE, search TEXT NOT NULL,
        segment TEXT NOT NULL REFERENCES segments ON DELETE CASCADE, slot INTEGER NOT NULL,
        PRIMARY KEY (track, search));
    CREATE INDEX analyses_by_segment ON analyses (segment, slot, track);
    CREATE TABLE copies (
        track TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE,
        other TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE, PRIMARY KEY (track, other));
    CREATE INDEX copies_by_other ON copies (other);
"""


def _changed(files: str) -> str:
    return f"""INSERT INTO changes (file) {files} ON CONFLICT DO UPDATE SET number = excluded.number"""


# These keep the tallies, so that taking in an album costs as little in a large library as in a small one.
_TRIGGERS = f"""
    CREATE TRIGGER file_added AFTER INSERT ON files BEGIN {_changed("VALUES (new.id)")}; END;
    CREATE TRIGGER file_changed AFTER UPDATE ON files BEGIN {_changed("VALUES (new.id)")}; END;
    CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN {_changed("VALUES (old.id)")}; END;
    CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN {_changed("VALUES (new.file)")}; END;
    CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN {_changed("VALUES (old.file)")}; END;
    CREATE TRIGGER track_analysed AFTER UPDATE OF analysed ON tracks BEGIN
        {_changed("SELECT file FROM entries WHERE track = new.id")};
    END;
    CREATE TRIGGER analysis_added AFTER INSERT ON analyses BEGIN
        UPDATE segments SET alive = alive + 1 WHERE name = new.segment;
        UPDATE tracks SET analysed = analysed + 1 WHERE id = new.track;
    END;
    CREATE TRIGGER analysis_moved AFTER UPDATE ON analyses BEGIN
        UPDATE segments SET alive = alive - 1 WHERE name = old.segment;
        UPDATE segments SET alive = alive + 1 WHERE name = new.segment;
    END;
    CREATE TRIGGER analysis_removed AFTER DELETE ON analyses BEGIN
        UPDATE segments SET alive = alive - 1 WHERE name = old.segment;
        UPDATE tracks SET analysed = analysed - 1 WHERE id = old.track;
    END
"""

# For each track that the personal database names and no file holds: the track that is the same recording, if one was
# found among the files up to the change numbered `sought_until`.
_SUCCESSORS = "CREATE TABLE successors (track TEXT PRIMARY KEY, successor TEXT, sought_until INTEGER NOT NULL)"

# `tags_key` says how a file's tags were read, and `disk` what it was last found on. Artists' ids are joined by spaces.
# `skipped` counts a folder's files that are not music.
_TAGS = """
    ALTER TABLE files ADD tags_key TEXT;
    ALTER TABLE files ADD disk TEXT;
    ALTER TABLE entries ADD album_artist TEXT;
    ALTER TABLE entries ADD track_number INTEGER;
    ALTER TABLE entries ADD disc_number INTEGER;
    ALTER TABLE entries ADD year INTEGER;
    ALTER TABLE entries ADD genre TEXT;
    ALTER TABLE entries ADD musicbrainz_recording_id TEXT;
    ALTER TABLE entries ADD musicbrainz_release_id TEXT;
    ALTER TABLE entries ADD musicbrainz_artist_ids TEXT;
    CREATE TABLE skipped (
        folder INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE, extension TEXT NOT NULL, files INTEGER NOT NULL,
        PRIMARY KEY (folder, extension))
"""

# `versions` has the pairs that a search's analyses show to be versions of one song. `compared` says by which method a
# track has had its turn. A new title may have other namesakes, so it is compared by melody again.
_VERSIONS = """
    CREATE TABLE versions (
        track TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE,
        other TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE, search TEXT NOT NULL,
        PRIMARY KEY (track, other, search)) WITHOUT ROWID;
    CREATE INDEX versions_by_other ON versions (other);
    CREATE TABLE compared (
        track TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE, search TEXT NOT NULL, method TEXT,
        PRIMARY KEY (track, search)) WITHOUT ROWID;
    CREATE TRIGGER track_named AFTER INSERT ON entries BEGIN
        DELETE FROM compared WHERE track = new.track AND search = 'melody';
    END
"""


def _index_words(connection: sqlite3.Connection) -> None:
    """From the stored tags, so that all tracks are found at once, also the offline ones."""
    for table in word_index.TABLES:
        connection.execute(table)
    of_file = f"rowid BETWEEN old.file * {ENTRIES_PER_FILE} AND (old.file + 1) * {ENTRIES_PER_FILE} - 1"
    connection.execute(f"""CREATE TRIGGER words_removed AFTER DELETE ON entries BEGIN
        DELETE FROM names WHERE {of_file}; DELETE FROM lyrics WHERE {of_file}; END""")
    stored = connection.execute("SELECT file, title, artist, album FROM entries ORDER BY file, rowid").fetchall()
    for file_id, rows in groupby(stored, lambda row: row[0]):
        for key, (_, *tags) in enumerate(rows, file_id * ENTRIES_PER_FILE):
            word_index.add(word_index.rows_of(connection), key, Tags(*tags))


FORMATS: dict[int, str | Callable[[sqlite3.Connection], None]] = {
    2: _TABLES + _TRIGGERS,
    3: _SUCCESSORS,
    4: _TAGS,
    5: _index_words,
    6: _VERSIONS,
}

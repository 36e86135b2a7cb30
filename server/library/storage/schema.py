"""The catalogue's tables."""

# Paths are bytes, because a name need not be valid UTF-8; a file's is relative to its folder.
# A folder that only `--library` has used is not remembered. `remembered_at` is when `index` last named it, or 0.
_TABLES = """
    CREATE TABLE folders (id INTEGER PRIMARY KEY, path BLOB UNIQUE NOT NULL, remembered_at REAL);
    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, folder INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE,
        path BLOB NOT NULL, size INTEGER NOT NULL, modified_s REAL NOT NULL, mount BLOB NOT NULL,
        stamp TEXT, error TEXT, offline INTEGER NOT NULL DEFAULT 0, UNIQUE (folder, path));
    CREATE TABLE tracks (id TEXT PRIMARY KEY, duration_s REAL NOT NULL, missing_since REAL);
    CREATE TABLE entries (
        file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, track TEXT NOT NULL REFERENCES tracks,
        title TEXT NOT NULL, artist TEXT, album TEXT, start_s REAL NOT NULL);
    CREATE INDEX entries_by_file ON entries (file);
    CREATE INDEX entries_by_track ON entries (track);
    CREATE TABLE segments (
        name TEXT PRIMARY KEY, search TEXT NOT NULL, version INTEGER NOT NULL, slots INTEGER NOT NULL,
        size INTEGER NOT NULL, crc32 INTEGER NOT NULL, checked_stamp TEXT NOT NULL);
    CREATE TABLE analyses (
        track TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE, search TEXT NOT NULL,
        segment TEXT NOT NULL REFERENCES segments ON DELETE CASCADE, slot INTEGER NOT NULL,
        PRIMARY KEY (track, search));
    CREATE INDEX analyses_by_segment ON analyses (segment);
    CREATE TABLE copies (
        track TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE,
        other TEXT NOT NULL REFERENCES tracks ON DELETE CASCADE, PRIMARY KEY (track, other));
    CREATE INDEX copies_by_other ON copies (other)
"""


def _changed(files: str) -> str:
    return f"""INSERT INTO changes (file) {files} ON CONFLICT DO UPDATE SET number = excluded.number"""


# Triggers keep these tallies, so that taking in an album costs as little in a large library as in a small one.
# `changes` has each file that ever was, in the order of their last changes. `alive` counts a segment's slots in use.
_TALLIES = f"""
    CREATE TABLE changes (number INTEGER PRIMARY KEY, file INTEGER UNIQUE NOT NULL);
    INSERT INTO changes (file) SELECT id FROM files;
    ALTER TABLE segments ADD alive INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE segments ADD checked_at REAL NOT NULL DEFAULT 0;
    UPDATE segments SET (alive, checked_at) =
        ((SELECT count(*) FROM analyses WHERE segment = name), strftime('%s', 'now'));
    ALTER TABLE tracks ADD analysed INTEGER NOT NULL DEFAULT 0;
    UPDATE tracks SET analysed = (SELECT count(*) FROM analyses WHERE track = id);
    DROP INDEX analyses_by_segment;
    CREATE INDEX analyses_by_segment ON analyses (segment, slot, track);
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

MIGRATIONS = (_TABLES, _TALLIES)

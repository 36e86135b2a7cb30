import pytest

from humdinger.server.library.storage.database import Database
from humdinger.shared.errors import LibraryError

FIRST, SECOND = "CREATE TABLE notes (text)", "ALTER TABLE notes ADD day DEFAULT 1"


def test_an_older_file_is_migrated_whole_or_not_at_all(tmp_path):
    file = tmp_path / "a.sqlite"
    Database(file, {1: FIRST}).rows("INSERT INTO notes VALUES ('kept')")
    with pytest.raises(LibraryError):
        Database(file, {1: FIRST, 2: f"{SECOND}; SELECT nonsense"})
    assert Database(file, {1: FIRST, 2: SECOND}).rows("SELECT * FROM notes") == [("kept", 1)]


def test_a_newer_file_is_refused_untouched(tmp_path):
    file = tmp_path / "a.sqlite"
    Database(file, {1: FIRST, 2: SECOND})
    before = file.read_bytes(), file.stat().st_mtime_ns
    with pytest.raises(LibraryError, match="newer Humdinger"):
        Database(file, {1: FIRST})
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before and list(tmp_path.iterdir()) == [file]


def test_damage_and_a_wrong_place_are_explained(tmp_path):
    (file := tmp_path / "a.sqlite").write_bytes(b"no database" * 100)
    with pytest.raises(LibraryError, match="damaged"):
        Database(file, {1: FIRST})
    with pytest.raises(LibraryError, match="damaged"):
        Database(tmp_path / "c.sqlite", {1: FIRST}).rows("SELECT CAST(X'FF' AS TEXT)")
    with pytest.raises(LibraryError, match="Cannot use"):
        Database(file / "b.sqlite", {1: FIRST})


def test_the_revision_follows_every_writer_and_no_reader(tmp_path):
    ours, theirs = (Database(tmp_path / "a.sqlite", {1: FIRST}) for _ in range(2))
    revisions = [ours.revision()]
    for database, statement in (
        (theirs, "SELECT * FROM notes"),
        (theirs, "INSERT INTO notes VALUES (1)"),
        (ours, "DELETE FROM notes WHERE text"),
    ):
        database.rows(statement)
        revisions.append(ours.revision())
    assert revisions[0] == revisions[1] != revisions[2] != revisions[3]


def test_an_old_sqlite_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(LibraryError, match=r"needs 3\.35"):
        Database(tmp_path / "a.sqlite", {1: FIRST})
    assert not list(tmp_path.iterdir())

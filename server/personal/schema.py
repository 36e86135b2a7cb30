"""The personal database, apart from the index so that the index can be deleted or replaced."""

from contextlib import suppress
from pathlib import Path

from humdinger.server.library.storage.database import Database

# The `details` columns hold a JSON Track, which outlives the file.
_MIGRATIONS = (
    """
    CREATE TABLE lessons (
        track TEXT PRIMARY KEY, details TEXT NOT NULL,
        model BLOB, model_version INTEGER);
    CREATE TABLE takes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, track TEXT NOT NULL REFERENCES lessons ON DELETE CASCADE,
        pitch BLOB NOT NULL);
    CREATE TABLE plays (
        id INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT NOT NULL, track TEXT NOT NULL, details TEXT NOT NULL,
        started_at REAL NOT NULL, ended_at REAL NOT NULL, position_s REAL NOT NULL);
    CREATE INDEX plays_by_agent ON plays (agent, id);
    CREATE TABLE clients (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, token_hash BLOB UNIQUE NOT NULL, paired_at REAL NOT NULL);
    CREATE TABLE invitations (key BLOB PRIMARY KEY, expires_at REAL NOT NULL)
    """,
)


def personal_folder(data: Path) -> Path:
    return data / "personal"


def open_personal(data: Path) -> Database:
    database = Database(personal_folder(data) / "personal.sqlite", _MIGRATIONS)
    with suppress(OSError):  # A backup may have been restored without its modes; not every disk has them.
        personal_folder(data).chmod(0o700)
    return database

"""The personal database, apart from the index so that the index can be deleted or replaced."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from humdinger.server.library.storage.database import Database
from humdinger.shared.messages import Track

IDENTITY_FILE = "identity.pem"
"""The server's certificate and key. It is made after the database, so it shows that the database has been in use."""

# `lessons` has a row for each taught tune, whose `model` is only a cache of what its takes give.
# The `details` columns hold a JSON Track, which outlives the file.
_FORMATS = {
    1: """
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
    # A signature is kept for as long as its track is taught or in the history.
    2: """
    ALTER TABLE lessons ADD model_crc32 INTEGER;
    CREATE INDEX plays_by_track ON plays (track);
    CREATE TABLE signatures (track TEXT PRIMARY KEY, version INTEGER NOT NULL, peaks BLOB NOT NULL);
    CREATE VIEW in_use AS SELECT track FROM lessons UNION ALL SELECT track FROM plays;
    CREATE TRIGGER lesson_removed AFTER DELETE ON lessons BEGIN
        DELETE FROM signatures WHERE track = old.track AND NOT EXISTS (SELECT 1 FROM in_use WHERE track = old.track);
    END;
    CREATE TRIGGER play_removed AFTER DELETE ON plays BEGIN
        DELETE FROM signatures WHERE track = old.track AND NOT EXISTS (SELECT 1 FROM in_use WHERE track = old.track);
    END
    """,
}


def personal_folder(data: Path) -> Path:
    """Where a data folder keeps what users made."""
    return data / "personal"


def open_personal(data: Path) -> Database:
    """The personal database of a data folder, made or migrated as need be."""
    folder = personal_folder(data)
    database = Database(
        folder / "personal.sqlite",
        _FORMATS,
        may_be_blank=not os.path.exists(folder / IDENTITY_FILE),  # noqa: PTH110 (Path.exists raises without access)
        text_factory=lambda text: text.decode(errors="replace"),  # A damaged letter must not cost the whole row.
    )
    with suppress(OSError):  # A backup may have been restored without its modes; not every disk has them.
        folder.chmod(0o700)
    return database


def details_of(track: Track) -> str:
    """A track as a `details` column holds it."""
    return msgspec.json.encode(track).decode()


def stored_track(track_id: str, details: str | None) -> Track:
    """The track that a `details` column describes. If that is damaged, its id alone may still find it."""
    try:
        return msgspec.structs.replace(msgspec.json.decode(str(details), type=Track), id=track_id)
    except msgspec.DecodeError:
        return Track(id=track_id, path=None, title=f"Untitled {track_id}")

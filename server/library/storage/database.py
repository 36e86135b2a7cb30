"""A SQLite file with a format version, shared safely between threads and processes."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from humdinger.shared.errors import LibraryError

OLDEST_SQLITE = (3, 35)  # The first with RETURNING.
_BUSY_TIMEOUT_S = 60


def newer_format(path: Path) -> LibraryError:
    """The error for data that a later release has written."""
    return LibraryError(f"{path} was written by a newer Humdinger; upgrade, or choose another folder with --data.")


class Database:
    """One connection, in autocommit mode, that any thread may use.

    `formats` has a script or a function for each format version: the lowest makes the tables, and each other migrates
    from the one before. If a migration cannot be written, as on a full disk, a migrated copy in memory answers reads
    meanwhile. A blank file is taken for a new one only if it `may_be_blank`.
    """

    def __init__(
        self,
        file: Path,
        formats: Mapping[int, str | Callable[[sqlite3.Connection], None]],
        may_be_blank: bool = True,
        text_factory: Callable[[bytes], str] | type[str] = str,
    ) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise LibraryError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the server needs 3.35; use a newer Python build."
            )
        self._file, self._formats = file, formats
        self._lock = threading.RLock()
        self._stand_in: sqlite3.Connection | None = None
        with self._explained():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if is_new := not file.exists():
                file.touch(mode=0o600)
            self._connection = _connect(file, text_factory)
            version = self._version(self._connection)
            if not (version or is_new or may_be_blank):
                raise LibraryError(
                    f"{file} is empty, though it has been in use; restore it from a backup, or delete it to start anew."
                )
            try:
                self._migrate(self._connection)
            except sqlite3.OperationalError:
                if not version:
                    raise
                self._connection.backup(stand_in := _connect(":memory:", text_factory))
                self._migrate(stand_in)
                stand_in.execute("PRAGMA query_only = ON")
                self._stand_in = stand_in

    def rows(self, statement: str, *parameters: Any) -> list[Any]:
        """Run one statement, and return all its rows."""
        with self._lock, self._explained():
            return self._current().execute(statement, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A write transaction: all or nothing, with no other writer in between."""
        with self._lock, self._explained(), self._current() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def revision(self) -> tuple[int, int]:
        """A value that differs after any process has changed anything."""
        with self._lock:
            return self.rows("PRAGMA data_version")[0][0], (self._stand_in or self._connection).total_changes

    def _current(self) -> sqlite3.Connection:
        if self._stand_in:
            with suppress(sqlite3.OperationalError):  # There may be room by now.
                self._migrate(self._connection)
                with closing(self._stand_in):
                    self._stand_in = None
        return self._stand_in or self._connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > max(self._formats):
            raise newer_format(self._file)
        if version and version not in self._formats:
            raise self._damaged(f"no release has format {version}")
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        if self._version(connection) == max(self._formats):
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            reached = self._version(connection)  # Another process may have been first.
            for version in sorted(version for version in self._formats if version > reached):
                if callable(migration := self._formats[version]):
                    migration(connection)
                else:
                    for statement in _statements(migration):  # executescript would commit midway.
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {version}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            # The plain code is for a missing table or column, and text that is not UTF-8 comes with no code.
            if isinstance(error, sqlite3.Error) and getattr(error, "sqlite_errorcode", 1) == sqlite3.SQLITE_ERROR:
                raise self._damaged(error) from error
            raise LibraryError(f"Cannot use {self._file} ({error}); check free space and access.") from error
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # The message may quote damaged bytes.
            if type(error) not in (sqlite3.DatabaseError, UnicodeDecodeError):
                raise
            raise self._damaged(error) from error

    def _damaged(self, cause: object) -> LibraryError:
        return LibraryError(f"{self._file} is damaged ({cause}); restore it from a backup, or move it away.")


def _connect(file: Path | str, text_factory: Callable[[bytes], str] | type[str]) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
    connection.text_factory = text_factory
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for part in script.split(";"):
        if sqlite3.complete_statement(statement := f"{statement}{part};"):  # A trigger has semicolons inside.
            yield statement
            statement = ""
    yield statement

"""A SQLite file with a format version, shared safely between threads and processes."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from humdinger.shared.errors import LibraryError

_BUSY_TIMEOUT_S = 60


def newer_format(path: Path) -> LibraryError:
    return LibraryError(f"{path} was written by a newer Humdinger; upgrade, or choose another folder with --data.")


class Database:
    """`migrations[n]` is the script that takes format n to n + 1; an empty file is format 0."""

    def __init__(self, file: Path, migrations: Sequence[str]) -> None:
        self._file = file
        self._lock = threading.RLock()
        with self._explained():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not file.exists():
                file.touch(mode=0o600)
            self._connection = sqlite3.connect(file, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
        self._connection.execute("PRAGMA foreign_keys = ON")
        if self._version(migrations) < len(migrations):
            self._migrate(migrations)

    def rows(self, statement: str, *parameters: Any) -> list[Any]:
        """Run one statement."""
        with self._lock, self._explained():
            return self._connection.execute(statement, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, with no other writer in between."""
        with self._lock, self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    def revision(self) -> tuple[int, int]:
        """Differs after any process has changed anything."""
        return self.rows("PRAGMA data_version")[0][0], self._connection.total_changes

    def _version(self, migrations: Sequence[str]) -> int:
        version: int = self.rows("PRAGMA user_version")[0][0]
        if version > len(migrations):
            raise newer_format(self._file)
        return version

    def _migrate(self, migrations: Sequence[str]) -> None:
        with self.transaction() as connection:
            for script in migrations[self._version(migrations) :]:  # Another process may have been first.
                for statement in _statements(script):  # executescript would commit midway.
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(migrations)}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise LibraryError(f"Cannot use {self._file} ({error}); check free space and access.") from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise LibraryError(
                f"{self._file} is damaged ({error}); restore it from a backup, or move it away."
            ) from error


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for part in script.split(";"):
        if sqlite3.complete_statement(statement := f"{statement}{part};"):  # A trigger has semicolons inside.
            yield statement
            statement = ""
    yield statement

"""The catalogue's record of which tracks have been compared, and which of them are copies or versions."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Sequence

from humdinger.server.library.storage.database import Database

Pair = tuple[str, str]
"""Two tracks' ids, the lower first."""

_BOTH_STORED = "FROM tracks a, tracks b WHERE (a.id, b.id) = (?, ?)"
_IN_LIST = "IN (SELECT value FROM json_each(?1))"


def add_copies(connection: sqlite3.Connection, pairs: Iterable[Pair]) -> None:
    """Note these pairs as copies, as far as both tracks are still stored."""
    connection.executemany(f"INSERT OR IGNORE INTO copies SELECT a.id, b.id {_BOTH_STORED}", pairs)


class Relations:
    """The comparisons that are made with one search's analyses, by one method."""

    def __init__(self, database: Database, search: str, method: str) -> None:
        self._database = database
        self._search = search
        self._method = method

    def waiting(self, folder_ids: Sequence[int]) -> dict[str, float]:
        """The duration of each track of these folders that has this analysis and is not yet compared, by its id."""
        query = f"""
            SELECT tracks.id, duration_s FROM tracks
            WHERE NOT EXISTS (SELECT 1 FROM compared WHERE (track, search, method) = (tracks.id, ?2, ?3))
                AND EXISTS (SELECT 1 FROM analyses WHERE (track, search) = (tracks.id, ?2))
                AND EXISTS (SELECT 1 FROM entries JOIN files ON files.id = file
                    WHERE track = tracks.id AND folder {_IN_LIST})"""
        return dict(self._database.rows(query, json.dumps(folder_ids), self._search, self._method))

    def begin(self, track_ids: Sequence[str]) -> set[str]:
        """Mark these tracks as under way, and return those that have been compared.

        A change to a track takes its mark away, so `finish` leaves it waiting.
        """
        mark = f"INSERT OR REPLACE INTO compared SELECT id, ?2, NULL FROM tracks WHERE id {_IN_LIST}"
        self._database.rows(mark, json.dumps(track_ids), self._search)
        query = "SELECT track FROM compared WHERE (search, method) = (?, ?)"
        return {track_id for (track_id,) in self._database.rows(query, self._search, self._method)}

    def finish(self, track_ids: Sequence[str], versions: Iterable[Pair], copies: Iterable[Pair] | None = None) -> None:
        """Replace what was known of these tracks' versions and, if they are given, of their copies."""
        listed, touching = json.dumps(track_ids), f"(track {_IN_LIST} OR other {_IN_LIST})"
        with self._database.transaction() as connection:
            connection.execute(f"DELETE FROM versions WHERE {touching} AND search = ?2", [listed, self._search])
            insert = f"INSERT OR IGNORE INTO versions SELECT a.id, b.id, ? {_BOTH_STORED}"
            connection.executemany(insert, ((self._search, *pair) for pair in versions))
            if copies is not None:
                connection.execute(f"DELETE FROM copies WHERE {touching}", [listed])
                add_copies(connection, copies)
            update = f"UPDATE compared SET method = ?3 WHERE track {_IN_LIST} AND search = ?2"
            connection.execute(update, [listed, self._search, self._method])

    def copies_touching(self, track_ids: Collection[str]) -> set[Pair]:
        """The stored pairs of copies that have any of these tracks."""
        pairs = self._database.rows("SELECT track, other FROM copies")
        return {(first, second) for first, second in pairs if first in track_ids or second in track_ids}

    def relatives_of(self, track_id: str) -> set[str]:
        """The ids in all the pairs that a track has as a copy, or as a version by this search."""
        query = """SELECT track, other FROM copies WHERE track = ?1 OR other = ?1
            UNION SELECT track, other FROM versions WHERE (track = ?1 OR other = ?1) AND search = ?2"""
        return {each for pair in self._database.rows(query, track_id, self._search) for each in pair}

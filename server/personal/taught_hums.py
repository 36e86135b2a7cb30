"""Taught hums: the takes as they were heard, and the models made from them. The protocol calls them lessons."""

import hashlib
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import numpy as np

from humdinger.server.library.folding import exact_name
from humdinger.server.library.storage.database import Database
from humdinger.server.personal.schema import details_of, stored_track
from humdinger.server.search.melody import teaching
from humdinger.shared.errors import LibraryError, RefusedError
from humdinger.shared.features.framing import Records
from humdinger.shared.features.pitch import PITCH
from humdinger.shared.messages import Track

MOST_TAKES = 50

_TITLED_PREFIX = "tune-"


@dataclass(frozen=True)
class TaughtTune:
    """All the takes of one track, or of one tune that has only a title."""

    track: Track
    """As it was when last taught."""
    takes: int
    models: Sequence[teaching.Model]

    @property
    def is_title_only(self) -> bool:
        """Whether it never had a file."""
        return self.track.id.startswith(_TITLED_PREFIX)


class TaughtHums:
    """The taught hums in the personal database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> object:
        """A value that differs after any take is added or forgotten."""
        return self._database.rows("SELECT count(*), max(id) FROM takes")

    def titled(self, title: str) -> Track:
        """The tune without a file that has this title, or else a new one. Only case and spacing are ignored."""
        if not (name := exact_name(title)):
            raise RefusedError("The title is empty; give the tune a name.")
        rows = self._database.rows("SELECT track, details FROM lessons WHERE track GLOB ?", f"{_TITLED_PREFIX}*")
        known = {exact_name(stored_track(*row).title): row[0] for row in rows}
        new_id = _TITLED_PREFIX + hashlib.sha256(name.encode()).hexdigest()[:12]
        return Track(id=known.get(name, new_id), path=None, title=" ".join(title.split()))

    def add(self, track: Track, take: Records) -> None:
        """Store a take, given as `PITCH` records, or refuse one that holds no tune."""
        teaching.check_take(take)
        with self._database.transaction() as connection:
            if len(self._takes(track.id)) >= MOST_TAKES:
                raise RefusedError(f"That tune has {MOST_TAKES} takes already; forget it to start again.")
            # An orphan has no path, and its old one helps to find it again.
            connection.execute(
                """INSERT INTO lessons (track, details) VALUES (?1, ?2)
                ON CONFLICT DO UPDATE SET details = iif(?3, details, ?2), model_version = NULL""",
                (track.id, details_of(track), track.orphaned),
            )
            connection.execute("INSERT INTO takes (track, pitch) VALUES (?, ?)", (track.id, take.tobytes()))

    def forget(self, track_id: str) -> None:
        """Delete all the takes that are stored under this id."""
        with self._database.transaction() as connection:
            for table in ("takes", "lessons"):
                connection.execute(f"DELETE FROM {table} WHERE track = ?", [track_id])

    def all(self) -> list[TaughtTune]:
        """Every taught tune. Models that are out of date or damaged are made again from the takes."""
        query = """SELECT track, details, CAST(model AS BLOB), model_version, model_crc32, count(*), max(takes.id)
            FROM takes LEFT JOIN lessons USING (track) GROUP BY track"""
        tunes = []
        for track_id, details, model, version, crc32, takes, last_take in self._database.rows(query):
            if version != teaching.VERSION or model is None or zlib.crc32(model) != crc32:
                model = msgspec.msgpack.encode(teaching.train(self._takes(track_id)))
                update = """UPDATE lessons SET (model, model_version, model_crc32) = (?1, ?2, ?3)
                    WHERE track = ?4 AND ?5 = (SELECT max(id) FROM takes WHERE track = ?4)"""
                with suppress(LibraryError):  # On a full disk, they are made again the next time.
                    self._database.rows(update, model, teaching.VERSION, zlib.crc32(model), track_id, last_take)
            models = msgspec.msgpack.decode(model, type=list[teaching.Model])
            tunes.append(TaughtTune(stored_track(str(track_id), details), takes, models))
        return tunes

    def _takes(self, track_id: str) -> list[Records]:
        query = "SELECT CAST(ifnull(pitch, '') AS BLOB) FROM takes WHERE track = ? ORDER BY id"
        rows = self._database.rows(query, track_id)
        return [np.frombuffer(pitch, PITCH, len(pitch) // PITCH.itemsize) for (pitch,) in rows]

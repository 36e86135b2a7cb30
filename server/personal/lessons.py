"""Taught hums: the takes as they were heard, and the model trained on them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from humdinger.server.library.names import folded
from humdinger.server.library.storage.database import Database
from humdinger.server.search.melody import teaching
from humdinger.shared.errors import RefusedError
from humdinger.shared.features.framing import Records
from humdinger.shared.features.pitch import PITCH
from humdinger.shared.messages import Track

MOST_TAKES = 50


@dataclass(frozen=True)
class Taught:
    track: Track
    """As it was when last taught."""
    takes: int
    models: Sequence[teaching.Model]


def titled_tune(title: str) -> Track:
    """A tune that has no file, known by its title."""
    title = " ".join(title.split())
    if not title:
        raise RefusedError("The title is empty; give the tune a name.")
    return Track(id="tune-" + hashlib.sha256((folded(title) or title).encode()).hexdigest()[:8], path=None, title=title)


class Lessons:
    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> object:
        """Differs after any take is added or forgotten."""
        return self._database.rows("SELECT count(*), max(id) FROM takes")

    def add(self, track: Track, take: Records) -> None:
        teaching.check_take(take)
        with self._database.transaction() as connection:
            if len(self._takes(track.id)) >= MOST_TAKES:
                raise RefusedError(f"That tune has {MOST_TAKES} takes already; forget it to start again.")
            connection.execute(
                """INSERT INTO lessons (track, details) VALUES (?1, ?2)
                ON CONFLICT DO UPDATE SET details = ?2, model_version = NULL""",
                (track.id, msgspec.json.encode(track).decode()),
            )
            connection.execute("INSERT INTO takes (track, pitch) VALUES (?, ?)", (track.id, take.tobytes()))

    def forget(self, track_id: str) -> None:
        self._database.rows("DELETE FROM lessons WHERE track = ?", track_id)

    def all(self) -> list[Taught]:
        """Every lesson, after training those whose takes or whose method have changed."""
        query = """SELECT track, details, model, model_version, count(*), max(takes.id)
            FROM lessons JOIN takes USING (track) GROUP BY track"""
        lessons = []
        for track_id, details, model, version, takes, last_take in self._database.rows(query):
            if version != teaching.VERSION:
                model = msgspec.msgpack.encode(teaching.train(self._takes(track_id)))
                update = """UPDATE lessons SET model = ?1, model_version = ?2
                    WHERE track = ?3 AND ?4 = (SELECT max(id) FROM takes WHERE track = ?3)"""
                self._database.rows(update, model, teaching.VERSION, track_id, last_take)
            models = msgspec.msgpack.decode(model, type=list[teaching.Model])
            lessons.append(Taught(msgspec.json.decode(details, type=Track), takes, models))
        return lessons

    def _takes(self, track_id: str) -> list[Records]:
        rows = self._database.rows("SELECT pitch FROM takes WHERE track = ? ORDER BY id", track_id)
        return [np.frombuffer(pitch, PITCH) for (pitch,) in rows]

"""What each monitor has heard, and what it hears now."""

import time
from collections.abc import Callable

import msgspec

from humdinger.server.library.storage.database import Database
from humdinger.server.search.recording.plays import is_played_again
from humdinger.shared.messages import Play, Plays, Track

_PAUSED_AFTER_S = 15.0
_REJOIN_S = 300.0


class History:
    def __init__(self, database: Database) -> None:
        self._rows = database.rows
        self._latest: dict[str, tuple[int, Play]] = {}

    @property
    def now_playing(self) -> dict[str, Play]:
        """By agent. A play that is paused has not ended, but is not playing either."""
        heard_since = time.time() - _PAUSED_AFTER_S
        return {agent: play for agent, (_, play) in self._latest.copy().items() if play.ended_at > heard_since}

    def interrupted(self, play: Play) -> tuple[int, float, float] | None:
        """The id, start and position of the play that this one carries on, after a lost connection or a restart."""
        query = "SELECT id, track, started_at, ended_at, position_s FROM plays WHERE agent = ? ORDER BY id DESC LIMIT 1"
        for play_id, track_id, started_at, ended_at, position_s in self._rows(query, play.agent):
            reached_s = position_s + ended_at - started_at
            again = is_played_again(started_at, ended_at, reached_s, play.started_at, play.position_s)
            if track_id == play.track.id and play.started_at - ended_at < _REJOIN_S and not again:
                if play.position_s < position_s:  # It is short of where it seemed to begin, so that was a repeat.
                    position_s = round(max(0.0, play.position_s - (play.started_at - started_at)), 2)
                return play_id, started_at, position_s
        return None

    def record(self, play: Play, play_id: int | None) -> int:
        """Add a play, or correct one that has an id. Returns the id."""
        if play_id is None:
            details = msgspec.json.encode(play.track).decode()
            row = (play.agent, play.track.id, details, play.started_at, play.ended_at, play.position_s)
            play_id = int(self._rows("INSERT INTO plays VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id", *row)[0][0])
        else:
            update = "UPDATE plays SET started_at = ?, ended_at = ?, position_s = ? WHERE id = ?"
            self._rows(update, play.started_at, play.ended_at, play.position_s, play_id)
        if not play.ended:
            self._latest[play.agent] = play_id, play
        elif (latest := self._latest.get(play.agent)) and latest[0] == play_id:
            self._latest.pop(play.agent, None)
        return play_id

    def page(self, agent: str | None, limit: int, before: int | None, current: Callable[[str], Track | None]) -> Plays:
        """The latest plays, newest first. `current` gives a track as it is now, wherever it has moved."""
        query = (
            f"SELECT * FROM plays WHERE id < ?1 AND {'agent = ?2' if agent else '?2 IS NULL'} ORDER BY id DESC LIMIT ?3"
        )
        rows = self._rows(query, 2**62 if before is None else before, agent, limit + 1)
        playing = {(name, play.started_at) for name, play in self.now_playing.items()}
        plays = [
            Play(
                agent=name,
                track=current(track_id) or msgspec.json.decode(details, type=Track),
                start_s=0.0,
                end_s=ended_at - started_at,
                position_s=position_s,
                started_at=started_at,
                ended=(name, started_at) not in playing,
            )
            for _, name, track_id, details, started_at, ended_at, position_s in rows[:limit]
        ]
        return Plays(plays, next=rows[limit - 1][0] if len(rows) > limit else None)

    def clear(self, agent: str | None) -> int:
        return len(self._rows("DELETE FROM plays WHERE agent = ?1 OR ?1 IS NULL RETURNING id", agent))

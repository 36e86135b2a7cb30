"""What each monitor has heard, and what it hears now."""

import time
from collections.abc import Callable

from humdinger.server.library.storage.database import Database
from humdinger.server.personal.schema import details_of, stored_track
from humdinger.server.search.recording.plays import is_played_again
from humdinger.shared.clock import steady_s
from humdinger.shared.messages import Play, Plays, Track

_PAUSED_AFTER_S = 15.0
_REJOIN_S = 300.0


class History:
    """The plays of each room. A room is named by its monitor, which the protocol calls the agent."""

    def __init__(self, database: Database) -> None:
        self._rows = database.rows
        self._latest: dict[str, tuple[Play, float]] = {}
        """By room: the play that has not ended, and when it was last heard, on the steady clock."""

    @property
    def now_playing(self) -> dict[str, Play]:
        """The play in each room. One that is paused has not ended, but is not playing either."""
        heard_since_s = steady_s() - _PAUSED_AFTER_S
        return {room: play for room, (play, heard_s) in self._latest.copy().items() if heard_s > heard_since_s}

    def note_now_playing(self, play: Play) -> None:
        """Take a play's latest report into `now_playing`."""
        if not play.ended:
            self._latest[play.agent] = play, steady_s() - (time.time() - play.ended_at)
        elif (latest := self._latest.get(play.agent)) and latest[0].track.id == play.track.id:
            self._latest.pop(play.agent, None)

    def interrupted(self, play: Play) -> tuple[int, float, float] | None:
        """The id, start and position of the play that this one carries on, after a lost connection or a restart."""
        query = "SELECT id, track, started_at, ended_at, position_s FROM plays WHERE agent = ? ORDER BY id DESC LIMIT 1"
        for play_id, track_id, started_at, ended_at, position_s in self._rows(query, play.agent):
            reached_s = position_s + ended_at - started_at
            again = is_played_again(started_at, ended_at, reached_s, play.started_at, play.position_s)
            if track_id == play.track.id and abs(play.started_at - ended_at) < _REJOIN_S and not again:
                if play.position_s < position_s:  # It is short of where it seemed to begin, so that was a repeat.
                    position_s = round(max(0.0, play.position_s - (play.started_at - started_at)), 2)
                return play_id, started_at, position_s
        return None

    def record(self, play: Play, play_id: int | None) -> int:
        """Add a play, or correct one that has an id. Returns the id."""
        if play_id is None:
            row = (play.agent, play.track.id, details_of(play.track), play.started_at, play.ended_at, play.position_s)
            play_id = int(self._rows("INSERT INTO plays VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id", *row)[0][0])
        else:
            update = "UPDATE plays SET started_at = ?, ended_at = ?, position_s = ? WHERE id = ?"
            self._rows(update, play.started_at, play.ended_at, play.position_s, play_id)
        return play_id

    def correct_copy(self, play_id: int, track: Track) -> None:
        """Note that a play came from another copy of its recording."""
        self._rows("UPDATE plays SET details = ? WHERE id = ?", details_of(track), play_id)

    def page(self, agent: str | None, limit: int, before: int | None, current: Callable[[Track], Track]) -> Plays:
        """The latest plays, newest first. `current` gives a track as it is now, wherever it has moved."""
        query = (
            f"SELECT * FROM plays WHERE id < ?1 AND {'agent = ?2' if agent else '?2 IS NULL'} ORDER BY id DESC LIMIT ?3"
        )
        rows = self._rows(query, 2**62 if before is None else before, agent, limit + 1)
        playing = {(name, play.started_at) for name, play in self.now_playing.items()}
        plays = [
            Play(
                agent=name,
                track=current(stored_track(track_id, details)),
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
        """Delete one room's plays, or all. Returns how many."""
        return len(self._rows("DELETE FROM plays WHERE agent = ?1 OR ?1 IS NULL RETURNING id", agent))

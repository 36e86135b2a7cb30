"""A monitor's stream: the plays that are heard in it, dated and kept in the history."""

import math
import time
from dataclasses import dataclass

import msgspec
import numpy as np

from humdinger.server.search import recording
from humdinger.server.search.recording import plays
from humdinger.server.session.album_run import AlbumRun
from humdinger.server.session.state import AppState
from humdinger.shared import protocol
from humdinger.shared.clock import steady_s
from humdinger.shared.features.framing import Records
from humdinger.shared.features.peaks import PEAK
from humdinger.shared.features.stream import FeatureReader
from humdinger.shared.messages import Features, Play, Plays, StartMonitor, Track

_SILENCE_AFTER_S = 2.0  # A live monitor that has sent nothing for this long hears silence.
_LEAST_CLOCK_STEP_S = 2.0  # A smaller change of the time of day leaves a play's date as it is.
_LONGEST_BREAK_S = 600.0  # Plays that lie further apart say nothing of each other's album.


@dataclass
class _OpenPlay:
    """What holds through all the reports of one play."""

    track: Track
    zero_s: float
    """When the stream's clock read zero, on the steady clock."""
    epoch_s: float
    """The time of day at which the steady clock read zero."""
    history_id: int | None = None
    opening: tuple[float, float] | None = None
    """The time of day and the position at which it began, if that was before this stream."""

    def report(self, agent: str, heard: plays.DetectedPlay) -> Play:
        self._follow_clock_step()
        origin = self.epoch_s + self.zero_s
        start_s, position_s = round(heard.start_s, 2), round(max(0.0, heard.position_s), 2)
        started_at, position_s = self.opening or (origin + start_s, position_s)
        start_s, end_s = round(started_at - origin, 2), round(heard.end_s, 2)
        return Play(agent, self.track, start_s, end_s, position_s, started_at, heard.ended)

    def _follow_clock_step(self) -> None:
        """A machine with no clock of its own learns the time after it has started; the later time is the true one."""
        if abs(step_s := _epoch_s() - self.epoch_s) > _LEAST_CLOCK_STEP_S:
            self.epoch_s += step_s
            self.opening = self.opening and (self.opening[0] + step_s, self.opening[1])


class MonitorStream:
    """Follows what a room or a file plays. Durations are on the steady clock, so setting the time splits no play."""

    def __init__(self, state: AppState, start: StartMonitor) -> None:
        state.snapshot.require_tracks()
        self._state = state
        self._start = start
        self._reader = FeatureReader(protocol.MAX_MONITOR_S)
        self._follower = plays.PlayFollower()
        self._peaks: list[Records] = []
        self._clock_s = 0.0
        self._zero_s = steady_s()
        self._open: _OpenPlay | None = None
        self._album_run = AlbumRun()
        self._run_plays: list[_OpenPlay] = []
        """Those of this stream's plays that are in the album run."""
        self._last_heard_s = -math.inf

    def push(self, message: Features) -> None:
        """Take the next features."""
        self._peaks.append(self._reader.read(message).peaks)
        self._zero_s = steady_s() - message.heard_s

    def update(self) -> Plays | None:
        """The plays that have begun, grown or ended since the last update."""
        reports = self._report(self._follow())
        return Plays(reports, final=False) if reports else None

    def finish(self) -> Plays:
        """The last reports, in which every play has ended."""
        return Plays(self._report([*self._follow(), *self._follower.finish()]))

    def _follow(self) -> list[plays.DetectedPlay]:
        silent_until_s = steady_s() - self._zero_s - _SILENCE_AFTER_S if self._start.live else 0.0
        self._clock_s = max(self._clock_s, self._reader.heard_s, silent_until_s)
        peaks, self._peaks = np.concatenate([np.zeros(0, PEAK), *self._peaks]), []
        return self._follower.push(self._state.snapshot.index(recording.SEARCH), peaks, self._clock_s)

    def _report(self, followed: list[plays.DetectedPlay]) -> list[Play]:
        reports = []
        for heard in followed:
            if open_play := self._open or self._begin(heard):
                reports.append((open_play, play := open_play.report(self._start.agent, heard)))
                if self._start.live:
                    self._keep(play, open_play)
                self._open, self._last_heard_s = None if heard.ended else open_play, heard.end_s
        # A later play may have shown which album an earlier one came from.
        return [msgspec.structs.replace(play, track=open_play.track) for open_play, play in reports]

    def _keep(self, play: Play, open_play: _OpenPlay) -> None:
        self._state.history.note_now_playing(play)
        with self._state.problems.catching("Keeping the history"):  # On a full disk the monitor is still answered.
            is_new = open_play.history_id is None
            open_play.history_id = self._state.history.record(play, open_play.history_id)
            if is_new:
                self._state.relinker.sign([play.track.id])

    def _begin(self, heard: plays.DetectedPlay) -> _OpenPlay | None:
        if not (track := self._state.snapshot.track(heard.track_id)):
            return None
        new = _OpenPlay(track, self._zero_s, _epoch_s())
        may_carry_on = self._start.live and heard.number == 1  # After that, the follower tells plays apart itself.
        if may_carry_on and (earlier := self._state.history.interrupted(new.report(self._start.agent, heard))):
            new.history_id, new.opening = earlier[0], earlier[1:]
        self._choose_album(new, heard.start_s)
        return new

    def _choose_album(self, new: _OpenPlay, start_s: float) -> None:
        """Give the new play the copy on its neighbours' album, and correct the earlier ones by it."""
        snapshot = self._state.snapshot
        if start_s - self._last_heard_s > _LONGEST_BREAK_S:
            self._album_run, self._run_plays = AlbumRun(), []
            if self._start.live:  # An album may play on through a lost connection.
                for last in self._state.history.page(self._start.agent, 1, None, snapshot.as_it_is_now).plays:
                    if time.time() - last.ended_at < _LONGEST_BREAK_S:
                        self._album_run.add(snapshot.copies_of(last.track.id) or [last.track], known=last.track)
        tracks = self._album_run.add(snapshot.copies_of(new.track.id) or [new.track])
        self._run_plays = [*self._run_plays, new][-len(tracks) :]
        for play, track in zip(self._run_plays, tracks[-len(self._run_plays) :], strict=True):
            if play.history_id is not None and play.track != track:
                with self._state.problems.catching("Keeping the history"):
                    self._state.history.correct_copy(play.history_id, track)
            play.track = track


def _epoch_s() -> float:
    return time.time() - steady_s()

"""The three uses of a stream of features: a query, a take to teach, and a monitor."""

import time
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from humdinger.server.personal.lessons import titled_tune
from humdinger.server.search.recording import plays
from humdinger.server.session.query_router import QueryRouter
from humdinger.server.session.requests import list_lessons
from humdinger.server.session.state import AppState
from humdinger.shared import protocol
from humdinger.shared.errors import ProtocolError
from humdinger.shared.features.framing import Records
from humdinger.shared.features.peaks import PEAK
from humdinger.shared.features.pitch import PITCH
from humdinger.shared.features.stream import FeatureReader
from humdinger.shared.messages import (
    Features,
    FromServer,
    Lessons,
    Play,
    Plays,
    Ranking,
    Start,
    StartMonitor,
    StartQuery,
    StartTake,
    Track,
)

_SILENCE_AFTER_S = 2.0  # A live monitor that has sent nothing for this long hears silence.


class Stream(Protocol):
    def push(self, message: Features) -> None:
        """Take features; quick."""

    def update(self) -> FromServer | None:
        """What there is to say, now that all waiting features are in."""

    def finish(self) -> FromServer:
        """The last word."""


def open_stream(state: AppState, start: Start) -> Stream:
    if isinstance(start, StartQuery):
        return QueryStream(state, start)
    return TakeStream(state, start) if isinstance(start, StartTake) else MonitorStream(state, start)


class QueryStream:
    def __init__(self, state: AppState, start: StartQuery) -> None:
        self._start = start
        self._snapshot = state.snapshot
        self._snapshot.require_tracks()
        self._reader = FeatureReader(protocol.MAX_QUERY_S)
        self._router = QueryRouter(self._snapshot, start.mode)
        self._has_news = False

    def push(self, message: Features) -> None:
        self._router.push(self._reader.read(message))
        self._has_news = True

    def update(self) -> Ranking | None:
        return self._ranking(final=False) if self._has_news and self._start.updates else None

    def finish(self) -> Ranking:
        return self._ranking(final=True)

    def _ranking(self, final: bool) -> Ranking:
        self._has_news = False
        answer = self._router.answer(self._start.top, interim=self._start.live and not final)
        listing = self._snapshot.listing
        results = self._snapshot.results(answer.candidates)
        return Ranking(
            final,
            self._reader.heard_s,
            answer.mode,
            answer.verdict,
            listing.tracks_indexed,
            listing.tracks_total,
            results,
        )


class TakeStream:
    def __init__(self, state: AppState, start: StartTake) -> None:
        if (start.track is None) == (start.title is None):
            raise ProtocolError("A teach message names either a track or a title.")
        self._state = state
        self._track = titled_tune(start.title) if start.title else state.snapshot.resolve(start.track or "")
        self._reader = FeatureReader(protocol.MAX_TAKE_S)
        self._pitch = bytearray()

    def push(self, message: Features) -> None:
        self._pitch += self._reader.read(message).pitch.tobytes()

    def update(self) -> None:
        return None

    def finish(self) -> Lessons:
        self._state.lessons.add(self._track, np.frombuffer(self._pitch, PITCH))
        self._state.refresh()
        return Lessons([lesson for lesson in list_lessons(self._state) if lesson.track.id == self._track.id])


@dataclass
class _UnderWay:
    """What holds through all the reports of one play."""

    track: Track
    origin: float
    history_id: int | None = None
    opening: tuple[float, float] | None = None
    """The time and the position at which it began, if that was before this stream."""

    def report(self, agent: str, heard: plays.DetectedPlay) -> Play:
        start_s, position_s = round(heard.start_s, 2), round(max(0.0, heard.position_s), 2)
        started_at, position_s = self.opening or (self.origin + start_s, position_s)
        start_s, end_s = round(started_at - self.origin, 2), round(heard.end_s, 2)
        return Play(agent, self.track, start_s, end_s, position_s, started_at, heard.ended)


class MonitorStream:
    def __init__(self, state: AppState, start: StartMonitor) -> None:
        state.snapshot.require_tracks()
        self._state = state
        self._start = start
        self._reader = FeatureReader(protocol.MAX_MONITOR_S)
        self._follower = plays.PlayFollower()
        self._peaks: list[Records] = []
        self._clock_s = 0.0
        self._origin = time.time()
        """When the stream's clock read zero."""
        self._under_way: _UnderWay | None = None

    def push(self, message: Features) -> None:
        self._peaks.append(self._reader.read(message).peaks)
        self._origin = time.time() - message.heard_s

    def update(self) -> Plays | None:
        reports = self._follow()
        return Plays(reports, final=False) if reports else None

    def finish(self) -> Plays:
        return Plays(self._follow() + self._report(self._follower.finish()))

    def _follow(self) -> list[Play]:
        silent_until_s = time.time() - self._origin - _SILENCE_AFTER_S if self._start.live else 0.0
        self._clock_s = max(self._clock_s, self._reader.heard_s, silent_until_s)
        peaks, self._peaks = np.concatenate([np.zeros(0, PEAK), *self._peaks]), []
        return self._report(self._follower.push(self._state.snapshot.recording, peaks, self._clock_s))

    def _report(self, followed: list[plays.DetectedPlay]) -> list[Play]:
        reports = []
        for heard in followed:
            if under_way := self._under_way or self._begin(heard):
                reports.append(play := under_way.report(self._start.agent, heard))
                if self._start.live:
                    under_way.history_id = self._state.history.record(play, under_way.history_id)
                self._under_way = None if heard.ended else under_way
        return reports

    def _begin(self, heard: plays.DetectedPlay) -> _UnderWay | None:
        if not (track := self._state.snapshot.track(heard.track_id)):
            return None
        new = _UnderWay(track, self._origin)
        may_carry_on = self._start.live and heard.number == 1  # After that, the follower tells plays apart itself.
        if may_carry_on and (earlier := self._state.history.interrupted(new.report(self._start.agent, heard))):
            new.history_id, new.opening = earlier[0], earlier[1:]
        return new

"""The recent peaks of a stream, checked, and cut into steps by their own clock rather than by how they arrive."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.recording.landmarks import query_landmarks
from humdinger.server.search.recording.query_map import MAP_FRAMES, STEP_FRAMES, QueryMap, render
from humdinger.server.search.recording.reverse_check import SALIENT_SHAPE, SalientPeaks, keep_salient
from humdinger.shared.features.framing import Records
from humdinger.shared.features.peaks import FREQUENCIES, MOST_PER_FRAME

VOTING_FRAMES = 56
"""How far back landmarks vote. Even at the highest speed this is shorter than a track's blank rows."""

_CONTEXT_FRAMES = 96


class QueryBuffer:
    """The last seconds of a stream's peaks, with their query map and their salient peaks.

    Peaks come from clients, so those out of order or range, or too many for their frame, are dropped.
    """

    def __init__(self) -> None:
        self.query_map: QueryMap = np.zeros((MAP_FRAMES, FREQUENCIES), np.int8)
        self.salient: SalientPeaks = np.zeros(SALIENT_SHAPE, np.int64)
        self.now = 0
        """The frame at which the last whole step ended."""
        self._frames = np.zeros(0, np.int64)
        self._frequencies = np.zeros(0, np.int64)
        self._strengths = np.zeros(0, np.int64)

    def steps(self, peaks: Records) -> Iterator[None]:
        """Take more `PEAK` records, and yield after rendering each step that they complete. Silence takes no steps."""
        self._take(peaks)
        while (first := self._frames.searchsorted(self.now)) < len(self._frames):
            end = (int(self._frames[first]) // STEP_FRAMES + 1) * STEP_FRAMES
            if self._frames[-1] <= end:  # A peak at `end` still spreads into the frame before.
                break
            self._render_until(end)
            self.now = end
            yield
        self._keep(slice(self._frames.searchsorted(self.now - _CONTEXT_FRAMES), None))

    def render_partial(self) -> int:
        """Render what has been heard of the unfinished step, and return the frame at which that ends."""
        first, last = self._frames.searchsorted([self.now, self.now + STEP_FRAMES])
        if first == last:
            return self.now
        end = int(self._frames[last - 1]) + 1
        self._render_until(end)
        return end

    def landmarks(self, end: int, speed: float, rank_limit: int) -> NDArray[np.int32]:
        """The `query_landmarks` of the `VOTING_FRAMES` before frame `end`."""
        recent = slice(*self._frames.searchsorted([end - VOTING_FRAMES, end]))
        ages = end - self._frames[recent]
        return query_landmarks(ages, self._frequencies[recent], self._strengths[recent], rank_limit, speed)

    def _take(self, peaks: Records) -> None:
        if not len(peaks):
            return
        peaks = peaks[peaks["frequency"] < FREQUENCIES]
        self._frames = np.concatenate([self._frames, peaks["frame"]])
        self._frequencies = np.concatenate([self._frequencies, peaks["frequency"]])
        self._strengths = np.concatenate([self._strengths, peaks["strength"]])
        self._keep(self._frames == np.maximum.accumulate(self._frames))
        self._keep(np.arange(len(self._frames)) - self._frames.searchsorted(self._frames) < MOST_PER_FRAME)

    def _keep(self, which: slice | NDArray[np.bool_]) -> None:
        self._frames = self._frames[which]
        self._frequencies = self._frequencies[which]
        self._strengths = self._strengths[which]

    def _render_until(self, end: int) -> None:
        start = (end - 1) // STEP_FRAMES * STEP_FRAMES
        if start > self.now:
            self.query_map[np.arange(max(self.now, start - MAP_FRAMES), start) % MAP_FRAMES] = 0
        context = slice(*self._frames.searchsorted([end - _CONTEXT_FRAMES, end + 1]))
        peaks = self._frames[context], self._frequencies[context], self._strengths[context]
        render(self.query_map, start, end, *peaks)
        keep_salient(self.salient, start, end, *peaks)

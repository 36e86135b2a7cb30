"""The recording search's `Query`, which ranks tracks by the best score that each has reached."""

from typing import NamedTuple

import numpy as np

from humdinger.server.search.interface import Candidate
from humdinger.server.search.recording.confidence import confidence, length_weighted
from humdinger.server.search.recording.landmark_index import LandmarkIndex
from humdinger.server.search.recording.tracking import Alignment, AlignmentTracker
from humdinger.server.search.recording.verification import Scores, verify
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S
from humdinger.shared.features.peaks import PEAK

_REMEMBERED_TRACKS = 100
_MOST_WAITING_BYTES = 60_000


class TrackScore(NamedTuple):
    """The best alignment that a track has had in a query."""

    z_score: float
    """After `length_weighted` and the reverse check."""
    position_s: float
    """Where in the track the query began; negative if it began before the track."""


class RecordingQuery:
    """One search in progress. It works only when asked to rank, or when a minute of peaks is waiting."""

    def __init__(self, library: LandmarkIndex, is_clear_sound: bool) -> None:
        self._tracker = AlignmentTracker(library, is_clear_sound)
        self._waiting = bytearray()
        self._track_scores: dict[str, TrackScore] = {}

    def push(self, features: FeatureBatch) -> None:
        """Take the next peaks."""
        self._waiting += features.peaks.tobytes()
        if len(self._waiting) > _MOST_WAITING_BYTES:
            self._catch_up()

    def rank(self, top: int) -> list[Candidate]:
        """The likeliest tracks, best first.

        Each gets its share of the probability that the better ones leave, so of two tracks that hold the same passage,
        the first can still be a match.
        """
        candidates, left = [], 1.0
        for track_id, (z_score, position_s) in self.track_scores()[:top]:
            share = left * confidence(z_score, self._tracker.library.frames, self._tracker.steps_taken)
            candidates.append(Candidate(track_id, share, position_s))
            left -= share
        return candidates

    def track_scores(self) -> list[tuple[str, TrackScore]]:
        """Track ids and their scores, best first, counting the unfinished step without committing to it."""
        self._catch_up()
        buffer, track_scores = self._tracker.buffer, dict(self._track_scores)
        end = buffer.render_partial()
        for one in self._tracker.alignments + self._tracker.provisional(end):
            scores = verify(buffer.query_map, one.start, end, one.rows, one.position_at(end), one.speed)
            self._note(track_scores, one, scores, end)
        return _best_first(track_scores)

    def _catch_up(self) -> None:
        peaks, self._waiting = np.frombuffer(self._waiting, PEAK), bytearray()
        for _ in self._tracker.steps(peaks):
            for alignment in self._tracker.alignments:
                self._note(self._track_scores, alignment, alignment.scores, alignment.at)
            if len(self._track_scores) > 2 * _REMEMBERED_TRACKS:
                self._track_scores = dict(_best_first(self._track_scores)[:_REMEMBERED_TRACKS])

    def _note(self, track_scores: dict[str, TrackScore], one: Alignment, scores: Scores, end: int) -> None:
        best = track_scores[one.track_id].z_score if one.track_id in track_scores else -1.0
        z_score = length_weighted(*one.run_with(scores))
        if z_score > best and (z_score := z_score * self._tracker.reverse_check(one, one.start, end)) > best:
            track_scores[one.track_id] = TrackScore(z_score, one.position_at(0) * HOP_S)


def _best_first(track_scores: dict[str, TrackScore]) -> list[tuple[str, TrackScore]]:
    return sorted(track_scores.items(), key=lambda item: (-item[1].z_score, item[0]))

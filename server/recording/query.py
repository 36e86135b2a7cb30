"""One query: the best evidence that each track has had."""

from typing import NamedTuple

import numpy as np

from humdinger.server.recording.confidence import confidence, sustained
from humdinger.server.recording.evidence import Scores, check
from humdinger.server.recording.listener import Alignment, Listener
from humdinger.server.recording.stacks import Stacks
from humdinger.server.search import Candidate
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S
from humdinger.shared.features.peaks import PEAK

_REMEMBERED_TRACKS = 100
_MOST_WAITING_BYTES = 60_000


class Showing(NamedTuple):
    """A track at its best."""

    deviations: float
    """Less what a short run and unexplained clear peaks take off."""
    position_s: float


class RecordingQuery:
    """Does its work when it is asked to rank, or when a minute of peaks is waiting."""

    def __init__(self, library: Stacks, is_clear_sound: bool) -> None:
        self._listener = Listener(library, is_clear_sound)
        self._waiting = bytearray()
        self._showings: dict[str, Showing] = {}

    def push(self, features: FeatureBatch) -> None:
        self._waiting += features.peaks.tobytes()
        if len(self._waiting) > _MOST_WAITING_BYTES:
            self._catch_up()

    def rank(self, top: int) -> list[Candidate]:
        """Each track gets its share of the probability that the better ones leave.

        So of two tracks that hold the same passage, the first can still be sure.
        """
        candidates, left = [], 1.0
        for track_id, (deviations, position_s) in self.showings()[:top]:
            share = left * confidence(deviations, self._listener.library.frames, self._listener.steps_taken)
            candidates.append(Candidate(track_id, share, position_s))
            left -= share
        return candidates

    def showings(self) -> list[tuple[str, Showing]]:
        """The tracks, best first, counting the unfinished step without committing to it."""
        self._catch_up()
        hearing, showings = self._listener.hearing, dict(self._showings)
        end = hearing.sketch()
        for one in self._listener.alignments + self._listener.latecomers(end):
            scores = check(hearing.canvas, one.start, end, one.rows, one.position_at(end), one.speed)
            self._note(showings, one, scores, end)
        return _best_first(showings)

    def _catch_up(self) -> None:
        peaks, self._waiting = np.frombuffer(self._waiting, PEAK), bytearray()
        for _ in self._listener.steps(peaks):
            for alignment in self._listener.alignments:
                self._note(self._showings, alignment, alignment.scores, alignment.at)
            if len(self._showings) > 2 * _REMEMBERED_TRACKS:
                self._showings = dict(_best_first(self._showings)[:_REMEMBERED_TRACKS])

    def _note(self, showings: dict[str, Showing], one: Alignment, scores: Scores, end: int) -> None:
        best = showings[one.track_id].deviations if one.track_id in showings else -1.0
        deviations = sustained(*one.run_with(scores))
        if deviations > best and (deviations := deviations * self._listener.credit(one, one.start, end)) > best:
            showings[one.track_id] = Showing(deviations, one.position_at(0) * HOP_S)


def _best_first(showings: dict[str, Showing]) -> list[tuple[str, Showing]]:
    return sorted(showings.items(), key=lambda item: (-item[1].deviations, item[0]))

"""One query: the best evidence that each track has had."""

from typing import NamedTuple

from humdinger.server.recording.confidence import confidence
from humdinger.server.recording.evidence import STEP_FRAMES, check
from humdinger.server.recording.listener import Alignment, Listener
from humdinger.server.recording.stacks import Stacks
from humdinger.server.search import Candidate
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S

_REMEMBERED_TRACKS = 100


class Showing(NamedTuple):
    """A track at its best."""

    deviations: float
    position_s: float


class RecordingQuery:
    """Does its work as peaks arrive, so ranking is cheap."""

    def __init__(self, library: Stacks) -> None:
        self._listener = Listener(library)
        self._showings: dict[str, Showing] = {}

    def push(self, features: FeatureBatch) -> None:
        for _ in self._listener.steps(features.peaks):
            for alignment in self._listener.alignments:
                _note(self._showings, alignment, alignment.deviations)
            if len(self._showings) > 2 * _REMEMBERED_TRACKS:
                self._showings = dict(_best_first(self._showings)[:_REMEMBERED_TRACKS])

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
        hearing, showings = self._listener.hearing, dict(self._showings)
        end = hearing.sketch()
        for one in self._listener.alignments:
            start = one.at - len(one.scores) * STEP_FRAMES
            scores = check(hearing.canvas, start, end, one.rows, one.position_at(end), one.speed)
            _note(showings, one, one.deviations_with(scores))
        return _best_first(showings)


def _note(showings: dict[str, Showing], alignment: Alignment, deviations: float) -> None:
    best = showings.get(alignment.track_id)
    if best is None or deviations > best.deviations:
        showings[alignment.track_id] = Showing(deviations, alignment.position_at(0) * HOP_S)


def _best_first(showings: dict[str, Showing]) -> list[tuple[str, Showing]]:
    return sorted(showings.items(), key=lambda item: (-item[1].deviations, item[0]))

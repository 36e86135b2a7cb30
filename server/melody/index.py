"""The melody index, and a query of it."""

from collections.abc import Callable, Sequence

import numpy as np

from humdinger.server.melody import confidence
from humdinger.server.melody.lead_line import LeadLine
from humdinger.server.melody.matching import Fit, PhraseMatcher
from humdinger.server.melody.phrases import Phrase, Phraser
from humdinger.server.melody.states import STATE_S
from humdinger.server.melody.teaching import Model
from humdinger.server.melody.viterbi import Lattice, build_tables
from humdinger.server.search import Candidate, Shelf
from humdinger.server.segment import Segment
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import Records


class MelodyIndex:
    """Tracks, and taught hums under the ids of their tracks."""

    def __init__(self, shelves: Sequence[Shelf], lessons: Sequence[tuple[str, Model]] = ()) -> None:
        self._shelves = shelves
        self.lessons = Segment.pack([model.states() for _, model in lessons], build_tables) if lessons else None
        taught = [Shelf(self.lessons, [track_id for track_id, _ in lessons])] if self.lessons else []
        self.lattice = Lattice([*shelves, *taught])
        self.track_count = len(set(self.lattice.track_ids))

    def with_lessons(self, lessons: Sequence[tuple[str, Model]]) -> "MelodyIndex":
        return MelodyIndex(self._shelves, lessons) if lessons else self

    def query(self) -> "MelodyQuery":
        """For one voice or instrument, which reads the pitch."""
        return MelodyQuery(self, lambda features: features.pitch)

    def tune_query(self) -> "MelodyQuery":
        """For music, whose tune must first be found in the harmonic sums."""
        lead_line = LeadLine()
        return MelodyQuery(self, lambda features: lead_line.push(features.harmonic_sums))

    def position_s(self, track_id: str, phrase: Phrase, fit: Fit) -> float:
        """Where in the track the query began."""
        if self.lattice.homes[fit.lattice_track][0] is self.lessons:
            alone = [
                Shelf(shelf.segment, [each if each == track_id else None for each in shelf.track_ids])
                for shelf in self._shelves
                if track_id in shelf.track_ids
            ]
            if not alone:
                return 0.0
            fit = PhraseMatcher(Lattice(alone)).match(phrase)[track_id]
        return max(0.0, (fit.alignment.start_state - fit.alignment.tempo * phrase.start_step) * STATE_S)


class MelodyQuery:
    def __init__(self, index: MelodyIndex, read_pitch: Callable[[FeatureBatch], Records]) -> None:
        self._index = index
        self._read_pitch = read_pitch
        self._waiting: list[FeatureBatch] = []
        self._phraser = Phraser()
        self._matcher: PhraseMatcher | None = None
        self._matched: dict[int, tuple[Phrase, dict[str, Fit], dict[str, float]]] = {}
        """By the step at which each phrase starts: its leading tracks' fits and log odds."""

    def push(self, features: FeatureBatch) -> None:
        self._waiting.append(features)

    def rank(self, top: int) -> list[Candidate]:
        for features in self._waiting:
            self._phraser.push(self._read_pitch(features))
        if self._waiting and self._index.track_count:
            for phrase in self._phraser.take():
                self._match(phrase)
        self._waiting.clear()
        by_track = confidence.probabilities([odds for _, _, odds in self._matched.values()])
        leaders = sorted(by_track, key=lambda track_id: (-by_track[track_id], track_id))[:top]
        return [Candidate(track_id, by_track[track_id], self._position_s(track_id)) for track_id in leaders]

    def _match(self, phrase: Phrase) -> None:
        matcher = self._matcher or PhraseMatcher(self._index.lattice)
        self._matcher = None if phrase.ended else matcher
        if (earlier := self._matched.get(phrase.start_step)) and earlier[0].is_same_as(phrase):
            return  # Only a rest has been heard since.
        fits = matcher.match(phrase)
        scores_nats = np.array([fit.alignment.score_nats for fit in fits.values()])
        odds = confidence.log_odds(phrase.contour, scores_nats, self._index.track_count)
        self._matched[phrase.start_step] = phrase, fits, dict(zip(fits, odds.tolist(), strict=True))

    def _position_s(self, track_id: str) -> float:
        """By the earliest phrase that surely fits, or else by the one that fits best."""
        phrase, fits, _ = max(self._matched.values(), key=lambda matched: min(matched[2].get(track_id, -np.inf), 2))
        return self._index.position_s(track_id, phrase, fits[track_id])

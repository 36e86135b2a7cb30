"""The melody index, and a query of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from humdinger.server.search.interface import Candidate, SegmentView
from humdinger.server.search.melody import confidence
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.lead_line import LeadLine
from humdinger.server.search.melody.live import Fits, LiveSearch
from humdinger.server.search.melody.matching import match_among
from humdinger.server.search.melody.phrases import Phrase, Phraser
from humdinger.server.search.melody.sketch import build_tables
from humdinger.server.search.melody.states import STATE_S
from humdinger.server.search.melody.teaching import Model
from humdinger.server.search.segment import Arrays, Segment
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import Records

_MOST_FOLLOWED_ODDS = 1.5  # A followed leader has not met its new rivals yet, so only a search can make it sure.
_SURE_ODDS = 2.0


class MelodyIndex:
    """Tracks, and taught hums under the ids of their tracks. Opening one reads nothing."""

    def __init__(self, views: Sequence[SegmentView], taught: Sequence[tuple[str, Model]] = ()) -> None:
        self._views = views
        self._taught = taught

    def with_taught(self, taught: Sequence[tuple[str, Model]]) -> "MelodyIndex":
        """The same tracks with these taught hums."""
        return MelodyIndex(self._views, taught)

    @cached_property
    def corpus(self) -> MelodyCorpus:
        """All the melodies; the taught hums are its last segment."""
        if not self._taught:
            return MelodyCorpus(self._views)
        segment = Segment.pack([model.states() for _, model in self._taught], build_tables)
        return MelodyCorpus([*self._views, SegmentView(segment, [track_id for track_id, _ in self._taught])])

    def query(self) -> "MelodyQuery":
        """For one voice or instrument, which reads the pitch."""
        return MelodyQuery(self, lambda features: features.pitch)

    def tune_query(self) -> "MelodyQuery":
        """For music, whose tune must first be found in the harmonic sums."""
        lead_line = LeadLine()
        return MelodyQuery(self, lambda features: lead_line.push(features.harmonic_sums))

    def melodies(self, track_id: str, taught: bool = False) -> list[Arrays]:
        """The track's own, or those that were taught for it."""
        tracks = self.corpus.tracks_of(track_id)
        return [self.corpus.melody(track) for track in tracks if self._is_taught(track) == taught]

    def position_s(self, phrase: Phrase, passage: Records) -> float:
        """Where in the passage's track the query began."""
        if self._is_taught(track := int(passage["track"])):
            if not (melodies := self.melodies(self.corpus.track_ids[track])):
                return 0.0
            passage = match_among(melodies, phrase.contour)
        return max(0.0, float(passage["start_state"] - passage["tempo"] * phrase.start_step) * STATE_S)

    def _is_taught(self, track: int) -> bool:
        return bool(self.corpus.shelf_of[track] == len(self._views))


@dataclass(frozen=True)
class _Matched:
    phrase: Phrase
    passages: Records
    odds: dict[str, float]
    """The log odds of each passage's track, in the same order."""


class MelodyQuery:
    def __init__(self, index: MelodyIndex, read_pitch: Callable[[FeatureBatch], Records]) -> None:
        self._index = index
        self._read_pitch = read_pitch
        self._waiting: list[FeatureBatch] = []
        self._phraser = Phraser()
        self._search: LiveSearch | None = None
        self._matched: dict[int, _Matched] = {}
        """By the step at which each phrase starts."""

    def push(self, features: FeatureBatch) -> None:
        self._waiting.append(features)

    def rank(self, top: int, interim: bool = False) -> list[Candidate]:
        """An `interim` ranking weighs all that was heard, but only for the leaders of a moment ago."""
        for features in self._waiting:
            self._phraser.push(self._read_pitch(features))
        self._waiting.clear()
        if self._index.corpus.track_count:
            for phrase in self._phraser.take():
                self._matched[phrase.start_step] = self._match(phrase, interim)
        by_track = confidence.probabilities([matched.odds for matched in self._matched.values()])
        leaders = sorted(by_track, key=lambda track_id: (-by_track[track_id], track_id))[:top]
        return [Candidate(track_id, by_track[track_id], self._position_s(track_id)) for track_id in leaders]

    def _match(self, phrase: Phrase, interim: bool) -> _Matched:
        search = self._search or LiveSearch(self._index.corpus)
        self._search = None if phrase.ended else search
        if phrase.ended or not interim:
            fits = search.searched(phrase.contour)
            return _Matched(phrase, fits.passages, self._odds(fits))
        latest, fits = search.followed(phrase)
        earned = self._odds(latest)
        odds = {name: min(now, max(earned[name], _MOST_FOLLOWED_ODDS)) for name, now in self._odds(fits).items()}
        return _Matched(phrase, fits.passages, odds)

    def _odds(self, fits: Fits) -> dict[str, float]:
        corpus = self._index.corpus
        scores_nats, clarity_nats = fits.passages["score_nats"], corpus.clarity_nats(fits.passages[0])
        odds = confidence.log_odds(fits.contour, scores_nats, clarity_nats, corpus.track_count)
        return dict(zip(corpus.ids_of(fits.passages), odds.tolist(), strict=True))

    def _position_s(self, track_id: str) -> float:
        """By the earliest phrase that surely fits, or else by the one that fits best."""
        best = max(self._matched.values(), key=lambda matched: min(matched.odds.get(track_id, -np.inf), _SURE_ODDS))
        return self._index.position_s(best.phrase, best.passages[list(best.odds).index(track_id)])

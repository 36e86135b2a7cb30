"""The melody index, and a query of it."""

from collections.abc import Sequence
from functools import cached_property

from humdinger.server.search.interface import Candidate, SegmentView
from humdinger.server.search.melody.confidence import Evidence, Lead
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.lead_line import LeadLine
from humdinger.server.search.melody.live import LiveSearch
from humdinger.server.search.melody.matching import Fit, match_among
from humdinger.server.search.melody.sketch import build_tables
from humdinger.server.search.melody.states import STATE_S
from humdinger.server.search.melody.teaching import Model
from humdinger.server.search.melody.windows import Window, Windower
from humdinger.server.search.segment import Arrays, Segment
from humdinger.shared.features.batch import FeatureBatch

_MOST_FOLLOWED_ODDS = 0.0  # A followed leader has not met its new rivals yet, so only a search can make it sure.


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
        segment = Segment.pack([model.arrays() for _, model in self._taught], build_tables)
        return MelodyCorpus([*self._views, SegmentView(segment, [track_id for track_id, _ in self._taught])])

    def query(self, of_lead_line: bool = False) -> "MelodyQuery":
        """Begin a search by the pitch of one voice or instrument, or else by the lead line that is found in a mix."""
        return MelodyQuery(self, LeadLine() if of_lead_line else None)

    def melodies(self, track_id: str, taught: bool = False) -> list[Arrays]:
        """The track's own melody, or those that were taught for it."""
        tracks = self.corpus.tracks_of(track_id)
        return [self.corpus.melody(track) for track in tracks if self._is_taught(track) == taught]

    def candidate(self, lead: Lead, confidence: float) -> Candidate:
        """A lead, with its place in the track. That of a taught hum is looked for in the track's own melody."""
        track_id, window = self.corpus.track_ids[lead.fit.track], lead.window
        fit: Fit | None = lead.fit
        if self._is_taught(lead.fit.track):
            fit = match_among(own, window.contour) if (own := self.melodies(track_id)) else None
        if not fit:
            return Candidate(track_id, confidence, 0.0, 0.0)
        start, tempo = fit.alignment.start, fit.alignment.tempo
        # The passage begins with this window; the query began earlier by all that was heard before it.
        position_s, passage_s = max(0.0, start - tempo * window.steps[0]) * STATE_S, start * STATE_S
        return Candidate(track_id, confidence, float(position_s), passage_s)

    def _is_taught(self, track: int) -> bool:
        return bool(self.corpus.segment_of[track] == len(self._views))


class MelodyQuery:
    """One search for a tune. Windows that are complete and searched are folded into its evidence, and let go of."""

    def __init__(self, index: MelodyIndex, lead_line: LeadLine | None) -> None:
        self._index = index
        self._lead_line = lead_line
        self._waiting: list[FeatureBatch] = []
        self._windower = Windower()
        self._unsearched: list[Window] = []
        self._searches: dict[int, LiveSearch] = {}
        """By the number of their window."""
        self._settled = Evidence()

    def push(self, features: FeatureBatch) -> None:
        """Take the next features."""
        self._waiting.append(features)

    def rank(self, top: int, interim: bool = False, is_music: bool = False) -> list[Candidate]:
        """The likeliest tracks. An `interim` ranking weighs all that was heard, but only for the latest leaders.

        `is_music` says that the query is a mix, which is far less likely than a hum to be of a tune in the library.
        """
        evidence = self._evidence(interim)
        by_track = evidence.probabilities(int(self._index.corpus.lengths.sum()), is_music)
        leaders = sorted(by_track, key=lambda track_id: (-by_track[track_id], track_id))[:top]
        return [self._index.candidate(evidence.leads[track_id], by_track[track_id]) for track_id in leaders]

    def _evidence(self, interim: bool) -> Evidence:
        """What all the windows so far say."""
        corpus, windows = self._index.corpus, self._unsearched
        for features in self._waiting:
            self._windower.push(self._lead_line.push(features.harmonic_sums) if self._lead_line else features.pitch)
        windows += self._windower.take()
        self._waiting, self._unsearched, evidence = [], [], self._settled
        for window in windows if corpus.track_ids else ():
            if window.number not in self._searches:
                before = self._searches.get(window.number - 1)
                self._searches[window.number] = LiveSearch(corpus, before.latest if before else None)
            search = self._searches[window.number]
            fits = self._followed(search, window) if interim else search.searched(window.contour)
            evidence = evidence.including(window, fits, corpus)
            is_searched = search.latest and search.latest.contour.is_same_as(window.contour)
            if window.is_complete and is_searched and not self._unsearched:
                self._settled = evidence
                self._searches.pop(window.number - 1, None)
            elif window.is_complete:
                self._unsearched.append(window)
        return evidence

    def _followed(self, search: LiveSearch, window: Window) -> list[Fit]:
        fits = search.followed(window.contour, self._windower.heard_steps)
        earned = {fit.track: fit.log_odds for fit in search.latest.fits} if search.latest else {}
        limits = (max(earned.get(fit.track, _MOST_FOLLOWED_ODDS), _MOST_FOLLOWED_ODDS) for fit in fits)
        return [fit._replace(log_odds=min(fit.log_odds, limit)) for fit, limit in zip(fits, limits, strict=True)]

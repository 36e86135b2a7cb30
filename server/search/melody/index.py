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

_OWN_FIT_LASTS_STEPS = round(2 / STATE_S)
_MOST_FOLLOWED_CONFIDENCE = 0.85  # A followed leader has not met its new rivals, so only a search can make it sure.


class MelodyIndex:
    """Tracks, and taught hums under the ids of their tracks. Opening one reads nothing."""

    def __init__(self, views: Sequence[SegmentView], taught: Sequence[tuple[str, Model]] = ()) -> None:
        self.views = views
        self._taught = taught

    def with_taught(self, taught: Sequence[tuple[str, Model]]) -> "MelodyIndex":
        """The same tracks with these taught hums."""
        return MelodyIndex(self.views, taught)

    @cached_property
    def corpus(self) -> MelodyCorpus:
        """All the melodies; the taught hums are its last segment."""
        if not self._taught:
            return MelodyCorpus(self.views)
        segment = Segment.pack([model.arrays() for _, model in self._taught], build_tables)
        return MelodyCorpus([*self.views, SegmentView(segment, [track_id for track_id, _ in self._taught])])

    def query(self, of_lead_line: bool = False) -> "MelodyQuery":
        """Begin a search by the pitch of one voice or instrument, or else by the lead line that is found in a mix."""
        return MelodyQuery(self, LeadLine() if of_lead_line else None)

    def melodies(self, track_id: str, taught: bool = False) -> list[Arrays]:
        """The track's own melody, or those that were taught for it."""
        tracks = self.corpus.tracks_of(track_id)
        return [self.corpus.melody(track) for track in tracks if self.is_taught(track) == taught]

    def is_taught(self, track: int) -> bool:
        """Whether the melody with this number is a taught hum."""
        return bool(self.corpus.segment_of[track] == len(self.views))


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
        self._own_fits: dict[str, tuple[Window, Fit | None]] = {}
        """For each track that has led by a taught hum, how a window fits the track's own melody."""

    def push(self, features: FeatureBatch) -> None:
        """Take the next features."""
        self._waiting.append(features)

    def rank(self, top: int, interim: bool = False, is_music: bool = False) -> list[Candidate]:
        """The likeliest tracks. An `interim` ranking weighs all that was heard, but only for the latest leaders.

        `is_music` says that the query is a mix, which is far less likely than a hum to be of a tune in the library.
        """
        evidence, searched = self._evidence(interim)
        vectors = int(self._index.corpus.lengths.sum())
        by_track = evidence.probabilities(vectors, is_music)
        if interim:
            earned = searched.probabilities(vectors, is_music)
            for track_id, confidence in by_track.items():
                by_track[track_id] = min(confidence, max(earned.get(track_id, 0), _MOST_FOLLOWED_CONFIDENCE))
        leaders = sorted(by_track, key=lambda track_id: (-by_track[track_id], track_id))[:top]
        return [
            Candidate(track_id, by_track[track_id], *self._place_s(track_id, evidence.leads[track_id], interim))
            for track_id in leaders
        ]

    def _place_s(self, track_id: str, lead: Lead, interim: bool) -> tuple[float, float]:
        """Where in the track the query began, and where its tune did."""
        window, fit = lead.opening
        if self._index.is_taught(fit.track):
            window, own = self._own_fit(track_id, window, interim)
            if not own:
                return 0.0, 0.0
            fit = own
        start = max(0, int(fit.alignment.states[fit.first_step]))
        before = fit.alignment.tempo * int(window.steps[fit.first_step])
        return max(0.0, start - before) * STATE_S, start * STATE_S

    def _own_fit(self, track_id: str, window: Window, interim: bool) -> tuple[Window, Fit | None]:
        """An interim ranking makes do with the fit of a moment ago."""
        known = self._own_fits.get(track_id)
        if interim and known and abs(window.steps[-1] - known[0].steps[-1]) < _OWN_FIT_LASTS_STEPS:
            return known
        melodies = self._index.melodies(track_id)
        self._own_fits[track_id] = window, match_among(melodies, window.contour) if melodies else None
        return self._own_fits[track_id]

    def _evidence(self, interim: bool) -> tuple[Evidence, Evidence]:
        """What all the windows so far say, and what they said when they were last searched for."""
        corpus, windows = self._index.corpus, self._unsearched
        for features in self._waiting:
            self._windower.push(self._lead_line.push(features.harmonic_sums) if self._lead_line else features.pitch)
        windows += self._windower.take()
        self._waiting, self._unsearched = [], []
        evidence = searched = self._settled
        for window in windows if corpus.track_ids else ():
            if window.number not in self._searches:
                before = self._searches.get(window.number - 1)
                self._searches[window.number] = LiveSearch(corpus, before.latest if before else None)
            search = self._searches[window.number]
            contour = window.contour
            fits = search.followed(contour, self._windower.heard_steps) if interim else search.searched(contour)
            assert search.latest
            evidence = evidence.including(window, fits, corpus)
            searched = searched.including(window, search.latest.fits, corpus) if interim else evidence
            is_searched = search.latest.contour.is_same_as(contour)
            if window.is_complete and is_searched and not self._unsearched:
                self._settled = evidence
                self._searches.pop(window.number - 1, None)
            elif window.is_complete:
                self._unsearched.append(window)
        return evidence, searched

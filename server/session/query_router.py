"""One query: its features go to every search, and the mode, or what is heard, decides which one answers."""

import heapq

from humdinger.server.search import likeness, melody, recording
from humdinger.server.search.interface import Candidate, Query
from humdinger.server.search.melody.index import MelodyQuery
from humdinger.server.session.hum_versions import SPARE_CANDIDATES, VersionGatherer
from humdinger.server.session.snapshot import Snapshot
from humdinger.server.session.sound_class import SoundClass, SoundClassifier
from humdinger.server.session.verdict import UNSURE, Answer, judge
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.messages import Mode

_LIKELIER_THAN_NOT = 0.5


class QueryRouter:
    """Searches work only when asked to rank, so those that do not answer cost next to nothing."""

    def __init__(self, snapshot: Snapshot, mode: Mode) -> None:
        self._mode = mode
        self._track_ids = snapshot.listing.tracks.keys()
        self._versions = VersionGatherer(snapshot)
        self._classifier = SoundClassifier()
        self._hum = snapshot.index(melody.SEARCH).query()
        self._tune = snapshot.index(melody.SEARCH).query(of_lead_line=True)
        self._recording = snapshot.index(recording.SEARCH).query()
        self._solo_recording = snapshot.index(recording.SEARCH).query(is_clear_sound=True)
        self._likeness = snapshot.index(likeness.SEARCH).query()
        searches: dict[Mode, list[Query]] = {
            "hum": [self._hum, self._tune],
            "room": [self._recording],
            "similar": [self._likeness],
            "auto": [self._hum, self._tune, self._recording, self._solo_recording, self._likeness],
        }
        self._searches = searches[mode]

    def push(self, features: FeatureBatch) -> None:
        """Take the next features."""
        self._classifier.push(features)
        for search in self._searches:
            search.push(features)

    def answer(self, top: int, interim: bool = False) -> Answer:
        """An `interim` answer comes at once, and may miss a tune that the last half second has brought forward."""
        sound = self._classifier.classify()
        if sound is SoundClass.SILENCE:
            return Answer("hum" if self._mode == "auto" else self._mode, "none", [])
        match self._mode:
            case "hum":
                return self._hummed(top, sound, interim)
            case "room":
                return judge("room", self._recording.rank(top))
            case "similar":
                return self._sound_alikes(top, sound)
            case "auto":
                return self._whichever_fits(top, sound, interim)

    def _hummed(self, top: int, sound: SoundClass, interim: bool) -> Answer:
        hummed = self._songs(self._hum, top, interim, is_music=sound is SoundClass.MUSIC)
        if sound is SoundClass.NOISE:
            return hummed if hummed.candidates else judge("hum", self._equally_unlikely(top))
        if hummed.candidates and (sound is SoundClass.VOICE or hummed.verdict == "match"):
            return hummed
        in_the_mix = self._songs(self._tune, top, interim, is_music=True)
        return max(in_the_mix, hummed, key=lambda answer: answer.confidence)

    def _songs(self, query: MelodyQuery, top: int, interim: bool, is_music: bool) -> Answer:
        return judge("hum", self._versions.gathered(query.rank(top + SPARE_CANDIDATES, interim, is_music))[:top])

    def _equally_unlikely(self, top: int) -> list[Candidate]:
        """Sound without one note favours no track, but only silence is answered with an empty list."""
        return [Candidate(track_id, 0.0, 0.0, 0.0) for track_id in heapq.nsmallest(top, self._track_ids)]

    def _sound_alikes(self, top: int, sound: SoundClass) -> Answer:
        candidates = self._likeness.rank(top)
        return Answer("similar", "none", candidates) if sound is SoundClass.NOISE else judge("similar", candidates)

    def _whichever_fits(self, top: int, sound: SoundClass, interim: bool) -> Answer:
        # Most lone voices are hums, for which every vote is wasted.
        record = judge("room", (self._solo_recording if sound is SoundClass.VOICE else self._recording).rank(top))
        if record.verdict == "match" and sound is not SoundClass.VOICE:
            return record
        tune = self._hummed(top, sound, interim)
        if sound is not SoundClass.MUSIC:
            # A few pure notes can line up with a record's by chance, so another sure tune overrules that.
            overruled = tune.verdict == "match" and not _includes(tune.candidates[0], record.leader)
            return record if record.verdict == "match" and not overruled else tune
        if record.confidence >= max(tune.confidence, UNSURE):
            return record
        sound_alikes = self._sound_alikes(top, sound)
        if tune.confidence >= _LIKELIER_THAN_NOT or not sound_alikes.candidates:
            return tune
        return sound_alikes


def _includes(song: Candidate, track_id: str | None) -> bool:
    return any(each.track_id == track_id for each in (song, *song.versions))

"""Gathering the versions of a song that a hum fits into one candidate, so that they do not share out its confidence."""

from collections.abc import Sequence
from dataclasses import replace

from humdinger.server.search import melody
from humdinger.server.search.interface import Candidate
from humdinger.server.search.melody.versions import has_passage
from humdinger.server.session.snapshot import Snapshot

SPARE_CANDIDATES = 10
"""So many more than are wanted should be ranked, since some may be versions."""

_LEAST_RIVAL = 0.05
_MOST_RIVALS = 3
_LEAST_TOGETHER = 0.5


class VersionGatherer:
    """For one query. It knows the library's versions, and finds those under other titles by the hummed passage."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._known = snapshot.listing.versions
        self._index = snapshot.index(melody.SEARCH)
        self._judged: dict[tuple[str, int, str], bool] = {}

    def gathered(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Each song as its best version, with the others and the sum of their confidences. Best first, in and out."""
        songs: list[Candidate] = []
        place_of: dict[str, int] = {}
        for candidate in candidates:
            if (place := place_of.get(candidate.track_id)) is None:
                place_of = dict.fromkeys(self._known.get(candidate.track_id, ()), len(songs)) | place_of
                songs.append(candidate)
            else:
                songs[place] = _joined(songs[place], candidate)
        return self._with_close_rivals(sorted(songs, key=lambda song: -song.confidence))

    def _with_close_rivals(self, songs: list[Candidate]) -> list[Candidate]:
        """Comparing melodies takes time, so it is done only where one of the leaders is likely to be right."""
        rivals = [song for song in songs[1 : 1 + _MOST_RIVALS] if song.confidence >= _LEAST_RIVAL]
        if not rivals or sum(song.confidence for song in (songs[0], *rivals)) < _LEAST_TOGETHER:
            return songs
        leader, alike = songs[0], [rival for rival in rivals if self._has_same_passage(songs[0], rival)]
        for rival in alike:
            leader = _joined(leader, rival)
        return [leader, *(song for song in songs[1:] if song not in alike)]

    def _has_same_passage(self, leader: Candidate, rival: Candidate) -> bool:
        start_s = int(leader.passage_s or 0)
        if (key := (leader.track_id, start_s, rival.track_id)) not in self._judged:
            own, other = self._index.melodies(leader.track_id), self._index.melodies(rival.track_id)
            self._judged[key] = bool(own and other) and has_passage(other[0], own[0], start_s)
        return self._judged[key]


def _joined(song: Candidate, other: Candidate) -> Candidate:
    versions = (*song.versions, replace(other, versions=()), *other.versions)
    return replace(song, confidence=min(1.0, song.confidence + other.confidence), versions=versions)

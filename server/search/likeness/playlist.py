"""Playlists: choose tracks like the seeds, then order them so that each is like the one before."""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from math import inf
from typing import Protocol
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.interface import Candidate
from humdinger.server.search.likeness.index import LikenessIndex
from humdinger.shared.features.framing import Floats

_LONGEST_OVERRUN_S = 300.0
# Ordering compares all pairs, so a long playlist is ordered one stretch at a time.
_STRETCH_TRACKS = 100
_SMALLEST_SAVING = 1e-5


class PlaylistTrack(Protocol):
    """What a playlist needs to know of a track."""

    @property
    def artist(self) -> str | None:
        """The artist tag, if there is one."""

    @property
    def duration_s(self) -> float:
        """The length of the track."""


def build_playlist(
    index: LikenessIndex,
    seed_ids: Sequence[str],
    tracks: Mapping[str, PlaylistTrack],
    *,
    count: int | None,
    duration_s: float | None,
    per_artist: int,
    destination_id: str | None = None,
    versions: Mapping[str, Collection[str]] | None = None,
) -> list[Candidate]:
    """A playlist that starts with the first seed and holds every seed, whatever the limits.

    The seeds take turns to add their nearest track, until there are `count` tracks, they last `duration_s`
    (and at most five minutes more), or none is left. Passed over are those not in `tracks`, the `versions` of a
    chosen track, and those whose artist has `per_artist` already. `confidence` is the likeness to the seed that chose
    the track.
    With a destination, the tracks lie at even steps on the way to that one, which comes last.
    Raises `RefusedError` for a seed without sound.
    """
    seed_ids = list(dict.fromkeys(seed_ids))
    # With no seed at all, the index words the refusal.
    turns = deque([index.neighbours([seed_id]) for seed_id in seed_ids] or [index.neighbours([])])
    selection = _Selection(
        tracks, inf if count is None else count, inf if duration_s is None else duration_s, per_artist, versions or {}
    )
    for seed_id in seed_ids:
        selection.add(Candidate(seed_id, 1.0, 0.0))
    if destination_id is not None:
        return _journey(index, seed_ids, destination_id, selection)
    while turns and not selection.is_full():
        ranking = turns.popleft()
        if found := next(filter(selection.admits, ranking), None):
            selection.add(found)
            turns.append(ranking)
    return list(_flowing(index, list(selection.chosen.values())))


class _Selection:
    """The tracks so far, and the room that is left."""

    def __init__(
        self,
        tracks: Mapping[str, PlaylistTrack],
        count: float,
        duration_s: float,
        per_artist: int,
        versions: Mapping[str, Collection[str]],
    ) -> None:
        self.chosen: dict[str, Candidate] = {}
        self._tracks = tracks
        self._versions = versions
        self._taken: set[str] = set()
        self._count = count
        self._duration_s = duration_s
        self._used_s = 0.0
        self._per_artist = per_artist
        self._artists: Counter[str] = Counter()

    def is_full(self) -> bool:
        return len(self.chosen) >= self._count or self._used_s >= self._duration_s

    def next_share(self) -> float:
        """How far through the playlist the next track will be, from 0 to 1, if the last is among those chosen."""
        steps = len(self.chosen) - 1
        by_time = self._used_s * steps / len(self.chosen) / self._duration_s
        return max(steps / (min(self._count, len(self._tracks)) - 1), by_time)

    def admits(self, candidate: Candidate) -> bool:
        track = self._tracks.get(candidate.track_id)
        if track is None or candidate.track_id in self._taken:
            return False
        artist = _artist_key(track)
        capped = bool(artist) and self._artists[artist] >= self._per_artist
        return not capped and self._used_s + track.duration_s <= self._duration_s + _LONGEST_OVERRUN_S

    def add(self, candidate: Candidate) -> None:
        track = self._tracks[candidate.track_id]
        self.chosen[candidate.track_id] = candidate
        self._taken.update([candidate.track_id], self._versions.get(candidate.track_id, ()))
        self._artists[_artist_key(track)] += 1
        self._used_s += track.duration_s


def _artist_key(track: PlaylistTrack) -> str:
    return normalize("NFKC", track.artist or "").casefold().strip()


def _journey(
    index: LikenessIndex, seed_ids: Sequence[str], destination_id: str, selection: _Selection
) -> list[Candidate]:
    """`confidence` is the likeness to the point on the way for which a track was chosen."""
    selection.add(Candidate(destination_id, 1.0, 0.0))
    while not selection.is_full():
        ranking = index.on_the_way(seed_ids, destination_id, selection.next_share())
        if not (found := next(filter(selection.admits, ranking), None)):
            break
        selection.add(found)
    chosen = list(selection.chosen.values())
    seeds, (destination, *between) = chosen[: len(seed_ids)], chosen[len(seed_ids) :]
    # Where few tracks lie on the way, a later step may have had to take one from further back.
    headway = index.headway(seed_ids, destination_id, [each.track_id for each in between])
    return [*seeds, *(between[place] for place in np.argsort(headway, kind="stable")), destination]


def _flowing(index: LikenessIndex, chosen: list[Candidate]) -> Iterator[Candidate]:
    last = chosen[0]
    yield last
    for start in range(1, len(chosen), _STRETCH_TRACKS):
        stretch = [last, *chosen[start : start + _STRETCH_TRACKS]]
        path = _short_path(1 - index.likeness_among([candidate.track_id for candidate in stretch]))
        yield from (stretch[place] for place in path[1:])
        last = stretch[path[-1]]


def _short_path(distances: Floats) -> NDArray[np.intp]:
    """A path from the first point through all: reverse whichever part saves most, while one does (2-opt)."""
    # A last point at no distance from any other lets the path end anywhere.
    padded = np.pad(distances, (0, 1))
    path = np.arange(len(padded))
    while True:
        ordered = padded[path][:, path]
        steps = ordered.diagonal(1)
        savings = np.triu(steps[:, None] + steps - ordered[:-1, :-1] - ordered[1:, 1:], 2)
        before, last = np.unravel_index(savings.argmax(), savings.shape)
        if savings[before, last] < _SMALLEST_SAVING:
            return path[:-1]
        path[before + 1 : last + 1] = path[last:before:-1]

"""The tracks that a search covers, and passages of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody.embedding import DIMENSIONS
from humdinger.server.search.segment import Arrays
from humdinger.shared.features.framing import Records

PASSAGE_VECTORS = 128
"""The length of a passage: 33 s, in which the longest window fits with its rests."""
PASSAGE = np.dtype([("track", np.int64), ("first", np.int64)])
"""A track's number, and the first vector of the passage in it."""


class MelodyCorpus:
    """The melodies of some segments. They are numbered in order of id, so that no tie depends on the segments."""

    def __init__(self, views: Sequence[SegmentView]) -> None:
        self.segments = [view.segment for view in views]
        by_place = [track_id for view in views for track_id in view.track_ids]
        ids = {place: track_id for place, track_id in enumerate(by_place) if track_id is not None}
        places = sorted(ids, key=ids.__getitem__)
        self.track_ids = [ids[place] for place in places]
        """An id recurs for each model that was taught under it."""
        firsts = np.cumsum([0, *(len(view.track_ids) for view in views)])
        self.segment_of = np.searchsorted(firsts, places, "right") - 1
        self._slot_of = np.array(places, np.int64) - firsts[self.segment_of]
        tracks = np.full(len(by_place), -1)
        tracks[places] = np.arange(len(places))
        self.tracks_by_slot = np.split(tracks, firsts[1:-1])
        """For each segment; -1 is a slot to pass over."""
        bounds = [np.zeros(1, np.int64), *(segment.bounds("embedding") for segment in self.segments)]
        self._first_rows = np.concatenate([each[:-1] for each in bounds])[places]
        self.lengths = np.concatenate([np.diff(each) for each in bounds])[places]
        """Of each track, in vectors."""

    def tracks_of(self, track_id: str) -> range:
        """The numbers of the melodies that have this id."""
        return range(bisect_left(self.track_ids, track_id), bisect_right(self.track_ids, track_id))

    def melody(self, track: int) -> Arrays:
        """A track's stored arrays."""
        return self.segments[int(self.segment_of[track])].track(int(self._slot_of[track]))

    def passages_around(self, tracks: NDArray[np.int64], middles: NDArray[np.int64]) -> Records:
        """The distinct passages that have about these vectors in their middle, as far as the tracks allow."""
        passages = np.empty(len(tracks), PASSAGE)
        passages["track"] = tracks
        grid = PASSAGE_VECTORS // 8
        firsts = (middles - (PASSAGE_VECTORS - grid) // 2) // grid * grid
        passages["first"] = np.minimum(firsts, self.lengths[tracks] - PASSAGE_VECTORS).clip(0)
        return np.unique(passages)

    def embeddings(self, passages: Records) -> NDArray[np.int8]:
        """(passages, `PASSAGE_VECTORS`, `DIMENSIONS` + 1). Past its track's end, a passage has no vector."""
        tracks, offsets = passages["track"], passages["first"][:, None] + np.arange(PASSAGE_VECTORS)
        rows, numbers = self._first_rows[tracks, None] + offsets, self.segment_of[tracks]
        embeddings = np.empty((len(passages), PASSAGE_VECTORS, DIMENSIONS + 1), np.int8)
        for number in set(numbers.tolist()):
            is_here = numbers == number
            embeddings[is_here] = self.segments[number].column("embedding").take(rows[is_here], axis=0, mode="clip")
        embeddings[offsets >= self.lengths[tracks, None]] = [0] * DIMENSIONS + [127]
        return embeddings

    def states(self, track: int) -> NDArray[np.int8]:
        """A track's states."""
        return self.segments[int(self.segment_of[track])].rows("states", int(self._slot_of[track]))

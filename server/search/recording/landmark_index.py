"""Looking up landmarks in the inverted indexes of all a library's segments."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording.fingerprint import ROW_FRAMES, Rows
from humdinger.server.search.recording.landmarks import Integers, InvertedIndex
from humdinger.server.search.recording.votes import most_voted, votes_of

_FEWEST_CANDIDATES = 8
_MOST_POSTINGS = 1_000_000


class Location(NamedTuple):
    """A frame of a track, with that track's fingerprint."""

    track_id: str
    rows: Rows
    frame: int


class SegmentIndex:
    """One segment's fingerprints and inverted index. Its frames are counted through all its tracks."""

    def __init__(self, view: SegmentView) -> None:
        self.track_ids = view.track_ids
        self.rows: Rows = view.segment.column("peaks")
        self._bounds = view.segment.bounds("peaks")
        self._table = InvertedIndex.of(view.segment)

    @cached_property
    def _in_use(self) -> NDArray[np.bool_]:
        return np.array([track_id is not None for track_id in self.track_ids])

    @cached_property
    def frames_in_use(self) -> int:
        """The total length of the tracks that the view does not pass over."""
        return int(np.diff(self._bounds)[self._in_use].sum()) * ROW_FRAMES

    def candidates(self, landmarks: NDArray[np.int32], count: float, most_postings: int = _MOST_POSTINGS) -> Integers:
        """The most voted frames, `count` and a few more, for rows of `query_landmarks`."""
        votes = votes_of(self._table, landmarks, most_postings)
        return most_voted(votes, self._bounds, self._in_use, _FEWEST_CANDIDATES + int(count))

    def locate(self, frame: int) -> Location:
        """The track that a candidate frame lies in, and the frame within it."""
        slot = int(self._bounds.searchsorted(frame // ROW_FRAMES, side="right")) - 1
        track_id = self.track_ids[slot]
        assert track_id is not None
        return Location(track_id, self.track(slot), frame - int(self._bounds[slot]) * ROW_FRAMES)

    def track(self, slot: int) -> Rows:
        """The fingerprint of the track in a slot."""
        return self.rows[self._bounds[slot] : self._bounds[slot + 1]]


class LandmarkIndex:
    """The `SegmentIndex` of each of a library's segments. Nothing is read until it is needed."""

    def __init__(self, views: Sequence[SegmentView]) -> None:
        self._views = views

    @cached_property
    def segments(self) -> list[SegmentIndex]:
        """The segments that have a track in use."""
        return [segment for segment in map(SegmentIndex, self._views) if segment.frames_in_use]

    @cached_property
    def frames(self) -> int:
        """The total length of the tracks in use, on which the chance of a false match depends."""
        return sum(segment.frames_in_use for segment in self.segments)

    def rows_of(self, track_id: str) -> Rows | None:
        """A track's fingerprint, if it is here."""
        segment, slot = self._slots.get(track_id, (None, 0))
        return segment.track(slot) if segment else None

    @cached_property
    def _slots(self) -> dict[str | None, tuple[SegmentIndex, int]]:
        return {name: (segment, slot) for segment in self.segments for slot, name in enumerate(segment.track_ids)}

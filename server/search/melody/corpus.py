"""The tracks that a search covers, and places in them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody.states import SCORE_PER_NAT, unpacked
from humdinger.server.search.segment import Arrays
from humdinger.shared.features.framing import Records

PASSAGE = np.dtype(
    [
        ("track", np.int64),
        ("end_state", np.int64),  # About where the phrase ends.
        ("key", np.int64),  # About how many classes to add to the query's.
        ("score_nats", np.float64),
        ("tempo", np.float64),  # States per step.
        ("start_state", np.int64),  # Negative if the phrase began before the track does.
        ("semitones", np.float64),  # What to add to the query's pitch, at its start.
    ]
)
"""Where a phrase may lie. The first pass finds the first four fields, and aligning finds the last four."""


class MelodyCorpus:
    """Tracks are numbered in order of id, so that no tie depends on how they are shelved."""

    def __init__(self, shelves: Sequence[SegmentView]) -> None:
        self.segments = [shelf.segment for shelf in shelves]
        by_place = [track_id for shelf in shelves for track_id in shelf.track_ids]
        ids = {place: track_id for place, track_id in enumerate(by_place) if track_id is not None}
        places = sorted(ids, key=ids.__getitem__)
        self.track_ids = [ids[place] for place in places]
        """An id recurs for each model that was taught under it."""
        self.track_count = len(set(self.track_ids))
        firsts = np.cumsum([0, *(len(shelf.track_ids) for shelf in shelves)])
        self.shelf_of = np.searchsorted(firsts, places, "right") - 1
        self.slot_of = np.array(places, np.int64) - firsts[self.shelf_of]
        tracks = np.full(len(by_place), -1)
        tracks[places] = np.arange(len(places))
        self.tracks_by_slot = np.split(tracks, firsts[1:-1])
        """For each shelf; -1 is a slot to pass over."""

    def tracks_of(self, track_id: str) -> range:
        return range(bisect_left(self.track_ids, track_id), bisect_right(self.track_ids, track_id))

    def ids_of(self, passages: Records) -> list[str]:
        return [self.track_ids[track] for track in passages["track"].tolist()]

    def melody(self, track: int) -> Arrays:
        return self.segments[int(self.shelf_of[track])].track(int(self.slot_of[track]))

    def clarity_nats(self, passage: Records) -> float:
        """What a perfect hum of it would score in a step: most for MIDI, and less for a melody lost in its mix."""
        states = self.melody(int(passage["track"]))["states"][max(0, passage["start_state"]) : passage["end_state"]]
        return float(unpacked({"states": states})["scores"].max(axis=1).sum() / (SCORE_PER_NAT * max(1, len(states))))

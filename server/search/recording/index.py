"""A fixed set of fingerprinted tracks."""

from collections.abc import Sequence

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording.copies import copies_of
from humdinger.server.search.recording.landmark_index import LandmarkIndex
from humdinger.server.search.recording.query import RecordingQuery
from humdinger.server.search.segment import Arrays


class RecordingIndex:
    """Opening one reads nothing."""

    def __init__(self, shelves: Sequence[SegmentView]) -> None:
        self.library = LandmarkIndex(shelves)

    def query(self, is_clear_sound: bool = False) -> RecordingQuery:
        """Sound that is clear, as one voice is, needs far fewer votes than music across a noisy room."""
        return RecordingQuery(self.library, is_clear_sound)

    def copies_of(self, track: Arrays) -> list[str]:
        """The ids, sorted, of the tracks here that are the same recording as this analysed one.

        The codec, the gain and a few seconds of lead-in may differ. An excerpt or a remix is no copy.
        """
        return copies_of(track["peaks"], self.library)

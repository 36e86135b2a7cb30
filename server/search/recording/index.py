"""The recording search's `Index`."""

from collections.abc import Sequence

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording.copies import copies_of
from humdinger.server.search.recording.landmark_index import LandmarkIndex
from humdinger.server.search.recording.query import RecordingQuery
from humdinger.server.search.segment import Arrays


class RecordingIndex:
    """A fixed set of fingerprinted tracks. Opening one reads nothing."""

    def __init__(self, views: Sequence[SegmentView]) -> None:
        self.library = LandmarkIndex(views)

    def query(self, is_clear_sound: bool = False) -> RecordingQuery:
        """Begin a search. Clear sound, such as one voice, gets a smaller vote budget than music across a noisy room."""
        return RecordingQuery(self.library, is_clear_sound)

    def copies_of(self, track: Arrays) -> list[str]:
        """The ids, sorted, of the tracks here that are the same recording as this analysed one.

        The codec, the gain and a few seconds of lead-in may differ. An excerpt or a remix is no copy.
        """
        return copies_of(track["peaks"], self.library)

"""The recording search: which track is playing, and where in it?"""

from humdinger.server.search.interface import Search
from humdinger.server.search.recording.fingerprint import Fingerprinter
from humdinger.server.search.recording.index import RecordingIndex
from humdinger.server.search.recording.landmarks import build_tables

SEARCH: Search[RecordingIndex] = Search(
    "recording", 1, Fingerprinter, build_tables, RecordingIndex, scattered=("column.peaks", "table.postings")
)

__all__ = ["SEARCH", "RecordingIndex"]

"""The recording search: which track is playing, and where in it?"""

from humdinger.server.recording.fingerprint import Fingerprinter
from humdinger.server.recording.index import RecordingIndex
from humdinger.server.recording.landmarks import build_tables
from humdinger.server.search import Search

SEARCH: Search[RecordingIndex] = Search(
    "recording", 1, Fingerprinter, build_tables, RecordingIndex, scattered=("column.peaks", "table.postings")
)

__all__ = ["SEARCH", "RecordingIndex"]

"""The recording search: which track is playing, and where in it?"""

from humdinger.server.search.interface import Search
from humdinger.server.search.recording.fingerprint import Fingerprinter
from humdinger.server.search.recording.index import RecordingIndex
from humdinger.server.search.recording.landmarks import build_tables

SEARCH: Search[RecordingIndex] = Search(
    name="recording",
    version=1,
    analyser=Fingerprinter,
    build_tables=build_tables,
    open_index=RecordingIndex,
    modes=("auto", "room"),
    scattered=("column.peaks", "table.postings"),
    copies_of=RecordingIndex.copies_of,
)

__all__ = ["SEARCH", "RecordingIndex"]

"""The melody search: which track has this tune?"""

from humdinger.server.melody.analysis import MelodyAnalyser, analyse_notes
from humdinger.server.melody.index import MelodyIndex
from humdinger.server.melody.sketch import build_tables
from humdinger.server.search import Search

__all__ = ["SEARCH", "MelodyIndex", "analyse_notes"]

SEARCH: Search[MelodyIndex] = Search(
    name="melody",
    version=1,
    analyser=MelodyAnalyser,
    build_tables=build_tables,
    open_index=MelodyIndex,
    analyse_notes=analyse_notes,
    scattered=("column.states",),
)

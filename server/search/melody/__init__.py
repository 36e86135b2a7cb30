"""The melody search: which track has this tune?"""

from humdinger.server.search.interface import Search
from humdinger.server.search.melody.analysis import MelodyAnalyser, analyse_notes
from humdinger.server.search.melody.embedding import with_embedding
from humdinger.server.search.melody.index import MelodyIndex
from humdinger.server.search.melody.sketch import build_tables

__all__ = ["SEARCH", "MelodyIndex", "analyse_notes"]

SEARCH: Search[MelodyIndex] = Search(
    name="melody",
    version=2,
    upgrades={1: with_embedding},
    analyser=MelodyAnalyser,
    build_tables=build_tables,
    open_index=MelodyIndex,
    modes=("auto", "hum"),
    analyse_notes=analyse_notes,
    with_taught=MelodyIndex.with_taught,
    scattered=("column.states", "column.embedding"),
)

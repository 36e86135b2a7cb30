"""The likeness search: what sounds like this?"""

from humdinger.server.search.interface import Search
from humdinger.server.search.likeness.index import LikenessAnalyser, LikenessIndex

__all__ = ["SEARCH", "LikenessIndex"]

SEARCH: Search[LikenessIndex] = Search(
    name="likeness",
    version=1,
    analyser=LikenessAnalyser,
    build_tables=lambda segment: {},
    open_index=LikenessIndex,
    modes=("similar",),
)

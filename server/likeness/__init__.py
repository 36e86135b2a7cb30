"""The likeness search: what sounds like this?"""

from humdinger.server.likeness.index import LikenessAnalyser, LikenessIndex
from humdinger.server.search import Search

__all__ = ["SEARCH", "LikenessIndex"]

SEARCH: Search[LikenessIndex] = Search(
    name="likeness",
    version=1,
    analyser=LikenessAnalyser,
    build_tables=lambda segment: {},
    open_index=LikenessIndex,
)

"""The searches that the library feeds."""

from typing import Any

from humdinger.server.search import likeness, melody, recording
from humdinger.server.search.interface import Search

SEARCHES: tuple[Search[Any], ...] = (melody.SEARCH, recording.SEARCH, likeness.SEARCH)

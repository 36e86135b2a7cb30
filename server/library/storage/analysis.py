"""What the indexer hands to the store for one track."""

from collections.abc import Mapping
from dataclasses import dataclass

from humdinger.server.search.segment import Arrays


@dataclass(frozen=True)
class Analysis:
    """One track's duration and features."""

    track_id: str
    duration_s: float
    arrays: Mapping[str, Arrays]
    """By the name of the search."""

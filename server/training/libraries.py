"""Libraries of melodies to try hums against, indexed by the product itself."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from humdinger.server.commands.index import index_with_progress
from humdinger.server.library.storage.store import Store
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody import SEARCH
from humdinger.server.search.melody.embedding import with_embedding
from humdinger.server.search.segment import Segment
from humdinger.server.session.snapshot import Snapshot


def indexed(data: Path, cache: Path, *folders: str) -> Snapshot:
    """A snapshot of these folders of `data`. Their index is kept in `cache`, for later runs."""
    store = Store(cache)
    paths = [(data / folder).resolve() for folder in folders]
    return Snapshot(store, index_with_progress(store, paths, (), remember=False))


def stem_of(snapshot: Snapshot, track_id: str) -> str:
    """The name of a track's file, without the extension."""
    return Path(snapshot.listing.tracks[track_id].path or "").stem


def melodies(snapshot: Snapshot) -> dict[str, NDArray[np.int8]]:
    """Each track's stored states, by `stem_of`."""
    corpus = snapshot.index(SEARCH).corpus
    return {stem_of(snapshot, track_id): corpus.states(track) for track, track_id in enumerate(corpus.track_ids)}


def melody_view(tracks: Mapping[str, NDArray[np.int8]]) -> SegmentView:
    """A segment of stored states, with their names as track ids."""
    segment = Segment.pack([with_embedding({"states": states}) for states in tracks.values()], SEARCH.build_tables)
    return SegmentView(segment, list(tracks))

"""Libraries of melodies to try hums against, indexed by the product itself."""

from collections.abc import Mapping
from pathlib import Path

from humdinger.server.commands.index import index_with_progress
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import Store
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody import SEARCH, MelodyIndex
from humdinger.server.search.segment import Arrays, Segment
from humdinger.server.session.snapshot import Snapshot


def indexed(data: Path, cache: Path, *folders: str) -> Snapshot:
    """A snapshot of these folders of `data`. Their index is kept in `cache`, for later runs."""
    store = Store(cache)
    paths = [(data / folder).resolve() for folder in folders]
    return Snapshot(store, index_with_progress(store, paths, (), remember=False))


def opened(folder: Path) -> Snapshot:
    """A snapshot of all that a server's data folder has indexed."""
    store = Store(folder)
    return Snapshot(store, Listing(store.catalogue))


def stem_of(snapshot: Snapshot, track_id: str) -> str:
    """The name of a track's file, without the extension."""
    return Path(snapshot.listing.tracks[track_id].path or "").stem


def melodies(snapshot: Snapshot) -> dict[str, Arrays]:
    """Each track's stored melody, by `stem_of`."""
    corpus = snapshot.index(SEARCH).corpus
    return {stem_of(snapshot, track_id): corpus.melody(track) for track, track_id in enumerate(corpus.track_ids)}


def melody_index(tracks: Mapping[str, Arrays]) -> MelodyIndex:
    """An index of stored melodies, with their names as track ids."""
    return MelodyIndex([SegmentView(Segment.pack(list(tracks.values()), SEARCH.build_tables), list(tracks))])

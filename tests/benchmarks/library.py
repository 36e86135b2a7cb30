"""Indexing benchmark folders with the product, into a folder that later runs reuse."""

import tempfile
from pathlib import Path

from humdinger.server.commands.index import index_with_progress
from humdinger.server.library.storage.store import Store
from humdinger.server.search import melody
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.segment import Segment
from humdinger.server.session.snapshot import Snapshot
from tests.benchmarks.data import arguments

SONGS_FOLDERS = ("songs/library", "genres/library", "room/library")


def library_arguments(description):
    parser = arguments(description)
    default = Path(tempfile.gettempdir()) / "humdinger-benchmarks"
    parser.add_argument("--cache", type=Path, default=default, help="where the index is kept between runs")
    return parser


def indexed(options, *folders):
    """A snapshot of these folders of the data."""
    store = Store(options.cache)
    paths = [(options.data / folder).resolve() for folder in folders]
    return Snapshot(store, index_with_progress(store, paths, (), remember=False), [])


def stem_of(snapshot, track_id):
    return Path(snapshot.track(track_id).path).stem


def melodies(snapshot):
    """Each track's stored melody, by the name of its file without the extension."""
    corpus = snapshot.melody.corpus
    return {stem_of(snapshot, track_id): corpus.melody(track) for track, track_id in enumerate(corpus.track_ids)}


def melody_index(tracks):
    """An index of stored melodies, under their names."""
    return melody.MelodyIndex(
        [SegmentView(Segment.pack(list(tracks.values()), melody.SEARCH.build_tables), list(tracks))]
    )

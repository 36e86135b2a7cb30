"""CPU time of the likeness search: analysis beside Musly, and a synthetic library of 20,000 tracks.

Needs `pip install pymusly`. Set OMP_NUM_THREADS=1.
"""

import tempfile
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pymusly
import soxr

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.likeness import SEARCH
from humdinger.server.search.likeness.embedding import VECTOR_NORM
from humdinger.server.search.likeness.playlist import build_playlist
from humdinger.server.search.segment import Segment
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.gaussians import GaussianExtractor
from tests.benchmarks.data import arguments
from tests.benchmarks.likeness_data import MUSLY_RATE_HZ, analysed, gaussians

SEGMENTS = 20
SEGMENT_TRACKS = 1000


def cpu_ms(*jobs, repeats=15):
    """The median of each job. They take turns, so that a busy moment slows them alike."""

    def once(job):
        start = time.process_time()
        job()
        return 1000 * (time.process_time() - start)

    return np.median([[once(job) for job in jobs] for _ in range(repeats)], axis=0)


def analysis(sound):
    """Musly takes a Python list. It hears only the middle minute, so two more cost just the copying."""
    jukebox = pymusly.MuslyJukebox()
    minute = soxr.resample(sound, RATE_HZ, MUSLY_RATE_HZ).tolist()
    three_minutes = minute * 3
    ours, musly, longer, live = cpu_ms(
        lambda: analysed(sound),
        lambda: jukebox.track_from_audiodata(minute),
        lambda: jukebox.track_from_audiodata(three_minutes),
        lambda: list(map(GaussianExtractor().push, np.split(sound, range(1024, len(sound), 1024)))),
    )
    net = musly - (longer - musly) / 2
    print(f"a minute of sound: ours {ours:.1f} ms, Musly {musly:.1f} ms ({musly / ours:.1f} times)")
    print(f"  Musly less the copying of its list: {net:.1f} ms ({net / ours:.1f} times)")
    print(f"the extractor, 64 ms at a time: {live / 60_000:.3%} of a core")


def synthetic_views(vectors, folder):
    """Random blends of three real clips each, saved and mapped as the store does."""
    rng = np.random.default_rng(0)
    for number in range(SEGMENTS):
        blends = vectors[rng.integers(len(vectors), size=(3, SEGMENT_TRACKS))].sum(axis=0, dtype=float)
        blends += rng.normal(0, blends.std() / 2, blends.shape)
        blends *= VECTOR_NORM / np.linalg.norm(blends, axis=1, keepdims=True)
        tracks = [{"vector": blend[None].round().clip(-127, 127).astype(np.int8)} for blend in blends]
        Segment.pack(tracks, SEARCH.build_tables).save(folder / str(number))
        yield SegmentView(Segment.open(folder / str(number)), [rng.bytes(8).hex() for _ in tracks])


def at_scale(sounds, folder):
    views = list(synthetic_views(np.concatenate([analysed(sound)["vector"] for sound in sounds]), folder))
    ids = [track_id for view in views for track_id in view.track_ids]
    tracks = {track_id: SimpleNamespace(artist=track_id[:2], duration_s=240.0) for track_id in ids}
    one_artist = dict.fromkeys(ids, SimpleNamespace(artist="Bach", duration_s=240.0))
    index, unused_ids = SEARCH.open_index(views), iter(ids)
    query, records, seconds = index.query(), gaussians(sounds[0]), count()

    def next_second():
        query.push(FeatureBatch(gaussians=records[[next(seconds)]]))
        query.rank(10)

    def playlist(seeds, tracks):
        seed_ids = [next(unused_ids) for _ in range(seeds)]
        build_playlist(index, seed_ids, tracks, count=50, duration_s=None, per_artist=2)

    jobs = {
        "open": lambda: SEARCH.open_index(views),
        "open and rank for the first time": lambda: SEARCH.open_index(views).similar(ids[:1], 10),
        "rank after each second of a query": next_second,
        "similar tracks": lambda: index.similar([next(unused_ids)], 10),
        "a playlist of 50 from one seed": lambda: playlist(1, tracks),
        "a playlist of 50 from three seeds": lambda: playlist(3, tracks),
        "a playlist that the cap sends through the whole library": lambda: playlist(1, one_artist),
    }
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"{len(ids)} synthetic tracks, {size / len(ids):.0f} bytes each on disk")
    for name, job in jobs.items():
        print(f"  {name}: {cpu_ms(job)[0]:.1f} ms")


if __name__ == "__main__":
    paths = sorted((arguments(__doc__).parse_args().data / "genres/library").glob("*/*"))
    sounds = [decode_whole(path) for path in paths[::3]]
    analysis(np.concatenate(sounds[:3])[: 60 * RATE_HZ])
    with tempfile.TemporaryDirectory() as folder:
        at_scale(sounds, Path(folder))

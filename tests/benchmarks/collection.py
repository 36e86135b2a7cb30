"""Build a library as long as so many four-minute tracks: all the real music at hand, filled up with distractors.

It is an ordinary data folder, which `humdinger serve --data` takes. A distractor's file is a stub without sound.
"""

import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import soxr

from humdinger.agent.demo import synthesis
from humdinger.server.commands.index import index_with_progress
from humdinger.server.library.formats.identity import Entry
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.server.library.indexing.reading import tags_key
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.analysis import Analysis
from humdinger.server.library.storage.catalogue import Reading
from humdinger.server.library.storage.store import Store
from humdinger.server.search import kinship
from humdinger.server.search.registry import SEARCHES
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.messages import Tags
from tests.benchmarks.data import arguments
from tests.benchmarks.distractors import TRACK_S, distractor

QUERIED = ("songs/library", "room/library", "hum-band/library")
_SEGMENT_TRACKS = 550  # About as many as merging leaves in one.
_MOST_DISTINCT = 20_000  # A larger library repeats them, so it shows time and memory, but not accuracy.
_ALBUM_TRACKS, _ARTIST_TRACKS = 12, 60
_SHORTEST_SOURCE_S = 20
_WORDS = "blue night river love summer road heart fire rain dance home light morning stone wild silver city dream"


class _DistractorStore(Store):
    def _copies(self, search, new, track_ids):
        """Distractors have none, and looking would take longer than making them."""
        return set()


def collection_arguments(description):
    parser = arguments(description)
    parser.add_argument("music", type=Path, help="a folder with a folder of Ogg or Opus files for each game")
    parser.add_argument("cache", type=Path, help="where the libraries are kept between runs: 0.2 MB a track")
    return parser


def collection(options, size):
    """The data folder of the library of this size, built if it is not there."""
    folder = options.cache.resolve() / str(size)
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(_real_music(options) / "index", folder / "index")
        store = _DistractorStore(folder)
        store.check(thoroughly=False)
        sources = real_sources(store, options.data)
        spare = [path for path in store.catalogue.folders().values() if path.parent == options.music.resolve()]
        while (missing := size - round(_duration_s(store) / TRACK_S)) < 0 and spare:
            store.catalogue.forget(spare.pop())
        store.catalogue.database.rows("DELETE FROM tracks WHERE id NOT IN (SELECT track FROM entries)")
        _fill(store, folder / "distractors", sources, missing)
        (folder / "complete").touch()
    return folder


def real_sources(store, data):
    """The features of each track that no query is of, and that is no copy of one."""
    queried = Listing(store.catalogue, [(data / name).resolve() for name in QUERIED]).leaders
    tracks = Listing(store.catalogue).tracks
    sources = {
        track.id: {} for track in tracks.values() if track.id not in queried and track.duration_s >= _SHORTEST_SOURCE_S
    }
    for search in SEARCHES:
        for view in store.views(search):
            for slot, track_id in enumerate(view.track_ids):
                if track_id in sources:
                    sources[track_id][search.name] = view.segment.track(slot)
    return [sources[track_id] for track_id in sorted(sources)]


def _duration_s(store):
    return sum(track.duration_s for track in Listing(store.catalogue).tracks.values())


def _real_music(options):
    data, karaoke = options.data.resolve(), options.cache.resolve() / "karaoke"
    karaoke.mkdir(parents=True, exist_ok=True)
    for voice in sorted((data / "voices/voice").iterdir()):
        if not (file := karaoke / f"{voice.stem}.flac").exists():
            mix = decode_whole(voice) + decode_whole(data / "voices/backing" / voice.name)
            synthesis.write_flac(file, soxr.resample(mix / np.abs(mix).max() / 2, RATE_HZ, synthesis.RATE_HZ))
    games = sorted(filter(Path.is_dir, options.music.resolve().iterdir()))
    folders = [*(data / name for name in QUERIED), data / "genres/library", karaoke, *games]
    index_with_progress(Store(options.cache / "real"), folders, (), remember=True)
    return options.cache / "real"


def _fill(store, folder, sources, count):
    rng, words = np.random.default_rng(0), _WORDS.split()
    distractors = cycle(distractor(sources, rng) for _ in range(_MOST_DISTINCT))
    for number in range(count):
        file = folder / f"Artist {number // _ARTIST_TRACKS}" / f"Album {number // _ALBUM_TRACKS}" / f"{number}.flac"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(str(number))
    jobs = Indexer(store).survey([folder], remember=True) if count > 0 else []
    for first in range(0, len(jobs), _SEGMENT_TRACKS):
        readings, analyses = [], []
        for job in jobs[first : first + _SEGMENT_TRACKS]:
            track_id, title = rng.bytes(6).hex(), " ".join(rng.choice(words, 3)).capitalize()
            artist, album = job.path.parts[-3:-1]
            entries = [Entry(track_id, Tags(title, artist, album))]
            readings.append(Reading(job.file_id, job.found.stat_key, entries, tags_key=tags_key(None)))
            analyses.append(Analysis(track_id, TRACK_S, next(distractors)))
        store.commit(readings, analyses)
    store.merge()
    # Or a server would be comparing them during every measurement.
    compared = "INSERT OR REPLACE INTO compared SELECT track, search, ? FROM analyses WHERE search IN (?, ?)"
    store.catalogue.database.rows(compared, kinship.METHOD, kinship.SOUND.name, kinship.TUNE.name)


def main():
    parser = collection_arguments(__doc__)
    parser.add_argument("size", type=int)
    options = parser.parse_args()
    print(collection(options, options.size))


if __name__ == "__main__":
    main()

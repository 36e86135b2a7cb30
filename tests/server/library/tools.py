"""Small music files, and a library that indexes them in this process."""

import subprocess
from collections import Counter
from functools import cache
from pathlib import Path
from shutil import which
from typing import ClassVar

from humdinger.agent.demo import synthesis
from humdinger.agent.demo.tunes import TUNES
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import Store
from humdinger.server.session.query_router import QueryRouter
from humdinger.server.session.snapshot import Snapshot
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.stream import FeatureWriter
from tests.product import require, save


@cache
def clip(number, seconds=4):
    """Different for each number."""
    return synthesis.arrange(TUNES[number % len(TUNES)], number)[: seconds * synthesis.RATE_HZ]


def album(folder, count=2, first=0):
    return [save(folder / f"{number}.flac", clip(number)) for number in range(first, first + count)]


def ffmpeg(source, target, *options):
    require(which("ffmpeg"), "needs ffmpeg")
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", source, *options, target], check=True)
    return target


class InlineWorker:
    """Spares the second that a process takes to start, and counts the jobs by their name."""

    jobs: ClassVar = Counter()

    def run(self, job, *arguments):
        self.jobs[job.__name__] += 1
        return job(*arguments, lambda extra_s=0: None)

    def close(self):
        pass


class Library:
    def __init__(self, data, music):
        self.data, self.music = data, music
        self.store = Store(data)

    def index(self, *folders, exclude=(), remember=True):
        """The listing afterwards. `jobs` says what it took."""
        InlineWorker.jobs.clear()
        indexer = Indexer(self.store, exclude)
        indexer.run(indexer.survey(folders or [self.music], remember))
        self.jobs = +InlineWorker.jobs
        return self.listing(*folders)

    def listing(self, *folders):
        return Listing(self.store.catalogue, folders)

    def segments(self, search="*"):
        return sorted((self.data / "index/segments").glob(f"{search}-*.segment"))

    def recognise(self, file, mode="room"):
        """The best result for this sound, or None."""
        snapshot = Snapshot(self.store, self.listing())
        listening = QueryRouter(snapshot, mode)
        listening.push(FeatureWriter(mode).push(decode_whole(file)))
        return next(iter(snapshot.results(listening.answer(1).candidates)), None)


def names(listing):
    """Each track's file name, and whether it is offline."""
    return {Path(track.path).name: track.offline for track in listing.tracks.values()}

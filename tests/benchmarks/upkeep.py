"""What keeping a large library costs: starting, rescanning, taking in an album, and the requests that are no query.

Most of a large library is synthetic (see `collection`), and so is the new album. Run it on a quiet Linux machine.
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from humdinger.agent.demo import synthesis
from humdinger.agent.demo.tunes import TUNES
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.server.library.storage.store import _MOST_MERGED_BYTES, Store
from tests.benchmarks.collection import collection, collection_arguments
from tests.benchmarks.data import labelled_queries
from tests.benchmarks.usage import private_mb, sampled_mb
from tests.product import User, save, wait_for
from tests.server.api.client import Http

_ALBUM_TRACKS, _TRACK_S = 12, 10
_PLAYLIST_TRACKS = 50


class Bench:
    """One library's figures. It works on a copy of the catalogue and links to the segments, so the cache is safe."""

    def __init__(self, cached, scratch, query):
        self.figures = {}
        self._scratch, self._query = scratch, query
        self._user = User(scratch / "home")
        index = self._user.home / "data/humdinger/index"
        (index / "segments").mkdir(parents=True)
        shutil.copy(cached / "index/catalogue.sqlite", index)
        for segment in (cached / "index/segments").iterdir():
            (index / "segments" / segment.name).symlink_to(segment)
        self._store = Store(index.parent)
        self._incoming = scratch / "incoming"
        _album(self._incoming, "Earlier", 2)
        self._folders = [*self._store.catalogue.folders().values(), self._incoming]
        self._user.run("index", *self._folders)

    def measure(self):
        self._time("`index` that finds nothing new", lambda: self._user.run("index", *self._folders), runs=3)
        indexer = Indexer(self._store)
        self._time("the same look, as `serve` makes it", lambda: indexer.run(indexer.survey(self._folders, True)))
        self._first_answer()
        with self._user.serving() as server:
            http = Http(server)
            self._ask_room(http)
            self._requests(http)
            self.figures["server memory not mapped from disk", "MB"] = private_mb(server.process.pid)
            self._rescan_under_load(http)
            self._new_album(http)
            self._merges(server.process.pid)

    def _first_answer(self):
        walls_s, cpus_s = [], []
        for _ in range(3):  # The first may have to compile, and the median passes over it.
            began_s = time.perf_counter()
            with self._user.serving(indexed=False) as server:
                self._ask_room(Http(server))
                walls_s.append(time.perf_counter() - began_s)
                cpus_s.append(sum(psutil.Process(server.process.pid).cpu_times()[:2]))
        self._note("`serve` to the first answer (room)", walls_s, cpus_s)

    def _requests(self, http):
        track = self._ask_room(http)
        name, playlist = Path(track["path"]).name, self._scratch / "like.m3u8"
        for label, kind, fields in (
            ("a playlist of 50", "get_playlist", {"seeds": [track["id"]], "count": _PLAYLIST_TRACKS}),
            ("search by words", "search_tracks", {"words": "blue river", "top": 100}),
            ("search by one letter", "search_tracks", {"words": "a", "top": 100}),
            ("name a track by its path", "find_track", {"track": track["path"]}),
            ("status", "get_status", {}),
        ):
            for which, runs in (("first", 1), ("again", 9)):
                self._time(f"HTTP: {label}, {which}", lambda k=kind, f=fields: _asked(http, k, **f), runs, cpu=False)
        similar = ["similar", name, "--playlist", playlist, "--count", _PLAYLIST_TRACKS]
        self._time("`similar --playlist`, 50 tracks", lambda: self._user.run(*similar))
        self._time("`status`", lambda: self._user.run("status"))
        hum = save(self._scratch / "hum.flac", synthesis.hum(TUNES[0], 0))
        self._user.run("teach", "--title", "First", hum)
        self._time("`teach`", lambda: self._user.run("teach", track["id"], hum), runs=1)

    def _rescan_under_load(self, http):
        """A deleted file makes the server look at all, and take a new snapshot."""
        self._time("a room query by HTTP", lambda: self._ask_room(http), runs=9, cpu=False)
        total, waits_s = http.ask("get_status")["tracks_total"], []
        (self._incoming / "0.flac").unlink()

        def asked_once_more():
            is_last = http.ask("get_status")["tracks_total"] < total
            began_s = time.perf_counter()
            self._ask_room(http)
            waits_s.append(time.perf_counter() - began_s)
            return is_last

        while not asked_once_more():
            pass
        self.figures["the slowest during a rescan and a new snapshot", "ms"] = 1000 * max(waits_s)
        seeds = [self._ask_room(http)["id"]]
        label = "HTTP: a playlist of 50, first of the new snapshot"
        self._time(label, lambda: _asked(http, "get_playlist", seeds=seeds, count=_PLAYLIST_TRACKS), 1, cpu=False)

    def _new_album(self, http):
        album = _album(self._scratch / "album", "Newcomer", _ALBUM_TRACKS, first=2)
        alone = Indexer(Store(self._scratch / "empty"))
        began_s = time.perf_counter()
        alone.run(alone.survey([album], remember=False))
        analysis_s, total = time.perf_counter() - began_s, http.ask("get_status")["tracks_total"]

        began_s = time.perf_counter()
        album.rename(self._incoming / "album")
        wait_for(lambda: http.ask("get_status")["tracks_total"] > total, "the album to be noticed")
        noticed_s = time.perf_counter()
        wait_for(lambda: http.ask("get_status")["tracks_indexed"] == total + _ALBUM_TRACKS, "the album")
        self.figures["a new album: until `serve` notices it", "ms"] = 1000 * (noticed_s - began_s)
        self.figures["  then until it is searchable", "ms"] = 1000 * (time.perf_counter() - noticed_s)
        self.figures["  of which indexing it into an empty library takes", "ms"] = 1000 * analysis_s

    def _merges(self, pid):
        """A segment that seems mostly dead is written anew, so this makes each search's largest possible merge."""
        rows = self._store.catalogue.database.rows
        with self._store.catalogue.database.transaction():
            for name, slots, size in rows("SELECT name, slots, max(size) FROM segments GROUP BY search"):
                surplus = "SELECT track FROM analyses WHERE segment = ? AND slot >= ?"
                for delete in ("DELETE FROM entries WHERE track", "DELETE FROM tracks WHERE id"):
                    rows(f"{delete} IN ({surplus})", name, slots * _MOST_MERGED_BYTES / size)
                rows("UPDATE segments SET slots = 3 * slots WHERE name = ?", name)
        with sampled_mb(pid) as samples:
            (self._incoming / "notes.txt").touch()
            wait_for(lambda: not rows("SELECT 1 FROM segments WHERE 2 * alive < slots"), "the merges")
            time.sleep(1)
        self.figures["server memory not mapped from disk, at the peak of merging", "MB"] = max(samples)
        self.figures["  after it", "MB"] = samples[-1]

    def _ask_room(self, http):
        return http("/api/query?mode=room", self._query).json["results"][0]

    def _time(self, label, work, runs=5, cpu=True):
        walls_s, cpus_s = [], []
        for _ in range(runs):
            began_s, cpu_began_s = time.perf_counter(), sum(psutil.Process().cpu_times()[:4])
            work()
            walls_s.append(time.perf_counter() - began_s)
            cpus_s.append(sum(psutil.Process().cpu_times()[:4]) - cpu_began_s)
        self._note(label, walls_s, cpus_s if cpu else None)

    def _note(self, label, walls_s, cpus_s):
        self.figures[label, "ms"] = 1000 * statistics.median(walls_s)
        if cpus_s:
            self.figures[label, "ms of CPU"] = 1000 * statistics.median(cpus_s)


def _asked(http, kind, **fields):
    reply = http.ask(kind, **fields)
    assert reply["type"] != "error", reply


def _album(folder, title, count, first=0):
    for number in range(first, first + count):
        sound = synthesis.arrange(TUNES[number % len(TUNES)], number)[: _TRACK_S * synthesis.RATE_HZ]
        save(folder / f"{number}.flac", sound, album=title)
    return folder


def main():
    parser = collection_arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000, 20000])
    options = parser.parse_args()
    query = labelled_queries(options.data / "room")[0]["query"].read_bytes()
    columns = []
    for size in options.sizes:
        cached = collection(options, size)
        with tempfile.TemporaryDirectory(dir=options.cache) as scratch:
            (bench := Bench(cached, Path(scratch).resolve(), query)).measure()
        columns.append(bench.figures)
    print(f"{'tracks':72}" + "".join(f"{size:9,}" for size in options.sizes))
    for label, unit in columns[0]:
        print(f"{label:62}{unit:10}" + "".join(f"{figures[label, unit]:9,.0f}" for figures in columns))


if __name__ == "__main__":
    main()

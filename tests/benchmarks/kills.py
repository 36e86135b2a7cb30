"""Kills `humdinger index` again and again, and compares what it makes in the end with an undisturbed run.

The music is synthetic. A kill comes up to two seconds after a run's first commit has begun, or is aimed at the moment
when a later commit or a merge writes its segment. POSIX only.
"""

import argparse
import hashlib
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from humdinger.agent.demo import synthesis
from humdinger.agent.demo.tunes import TUNES
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import _MERGE_FAN, Store
from humdinger.server.search.registry import SEARCHES
from humdinger.server.session.query_router import QueryRouter
from humdinger.server.session.snapshot import Snapshot
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.stream import FeatureWriter
from tests.product import User, finished, save

_CLIP_S = 10
_QUERIES = 6


def make_music(folder, count):
    for number in range(count):
        sound = synthesis.arrange(TUNES[number % len(TUNES)], seed=number)
        start = number // len(TUNES) * synthesis.RATE_HZ
        save(folder / f"{number:03}.flac", sound[start : start + _CLIP_S * synthesis.RATE_HZ])


def check_all(store):
    store.catalogue.database.rows("UPDATE segments SET checked_stamp = ''")
    store.check(thoroughly=False)


def answers(data, music):
    """The tracks, a hash of each stored analysis, and each search's ranking for some excerpts."""
    store = Store(data)
    check_all(store)
    snapshot = Snapshot(store, Listing(store.catalogue))
    stored = {
        (search.name, track_id, name): hashlib.sha256(array.tobytes()).digest()
        for search in SEARCHES
        for view in store.views(search)
        for slot, track_id in enumerate(view.track_ids)
        for name, array in (view.segment.track(slot).items() if track_id else ())
    }
    rankings = []
    for file in sorted(music.iterdir())[:_QUERIES]:
        features = FeatureWriter().push(decode_whole(file)[RATE_HZ : 8 * RATE_HZ])
        for mode in ("hum", "room", "similar"):
            listening = QueryRouter(snapshot, mode)
            listening.push(features)
            answer = listening.answer(1)
            rankings.append((answer.verdict, [candidate.track_id for candidate in answer.candidates]))
    return {"tracks": snapshot.listing.tracks, "analyses": stored, "rankings": rankings}


def kill_once(user, data, music, rng):
    """Whether `index` was still at work when the kill came."""
    with user.start("index", music, "--data", data, start_new_session=True) as process:

        def await_segments(search):
            known = _segment_files(data)
            while process.poll() is None and not any(search in name for name in _segment_files(data) - known):
                time.sleep(0.001)

        match rng.choice(["any time", "commit", "merge"]):
            case "any time":
                await_segments("melody")
                time.sleep(rng.uniform(0, 2))
            case "commit":
                await_segments("likeness")
                await_segments(rng.choice(SEARCHES).name)
            case "merge":
                await_segments("likeness")
                while process.poll() is None and sum("likeness" in name for name in _segment_files(data)) < _MERGE_FAN:
                    time.sleep(0.001)
                await_segments(rng.choice(SEARCHES).name)
        time.sleep(rng.uniform(0, 0.005))
        if process.poll() is None:
            with suppress(ProcessLookupError):
                rng.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        _, errors = process.communicate(timeout=60)  # It returns only once the orphaned workers have gone too.
    assert process.returncode in (0, -signal.SIGKILL) and not errors, errors
    return process.returncode != 0


def run(scratch, kills, files, seed=0):
    """Counts of what happened. Any harm is an AssertionError."""
    rng, counts, user = random.Random(seed), Counter(), User(scratch / "home")
    music, data = scratch / "music", scratch / "disturbed"
    make_music(music, files)
    user.run("index", music, "--data", scratch / "undisturbed")
    expected = answers(scratch / "undisturbed", music)
    while counts["kills"] < kills:
        shutil.rmtree(data, ignore_errors=True)
        indexed, began = 0, time.time()
        while counts["kills"] < kills and kill_once(user, data, music, rng):
            counts["kills"] += 1
            journal = data / "index/catalogue.sqlite-journal"
            counts["kills inside a transaction"] += journal.exists() and journal.stat().st_mtime > began
            began = time.time()
            store = Store(data)
            counts["kills before a merge was complete"] += any(map(store._next_merge, SEARCHES))
            rows = store.catalogue.database.rows
            named = {name for (name,) in rows("SELECT name FROM segments")}
            counts["kills that left an unnamed segment"] += bool(_segment_files(data) - named)
            check_all(store)
            assert rows("PRAGMA integrity_check") == [("ok",)]
            assert len(rows("SELECT name FROM segments")) == len(named), "a named segment was damaged"
            listing = Listing(store.catalogue)
            Snapshot(store, listing)
            assert listing.tracks_indexed >= indexed and not listing.failures
            indexed = listing.tracks_indexed
        finished(user.start("index", music, "--data", data))
        for what, result in answers(data, music).items():
            assert result == expected[what], f"the {what} differ"
        assert len(_segment_files(data)) == len(Store(data).catalogue.database.rows("SELECT name FROM segments"))
        counts["libraries finished, with the same answers"] += 1
    return counts


def _segment_files(data):
    with suppress(FileNotFoundError):
        return {file.name for file in (data / "index/segments").iterdir()}
    return set()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--files", type=int, default=80)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for what, count in run(Path(folder), options.kills, options.files).items():
            print(f"{count:5} {what}")

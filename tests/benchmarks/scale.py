"""Accuracy, delay and memory in libraries of growing size: auto mode, a real agent and server, virtual microphones.

Run it on a quiet Linux machine. The agents and their sound servers share its cores with the server.
"""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from humdinger.server.library.storage.store import Store
from humdinger.server.search import melody
from humdinger.server.search.melody.analysis import analyse_frames
from humdinger.server.search.melody.matching import match, match_among
from humdinger.server.search.melody.windows import windows_of
from humdinger.server.training.libraries import indexed, melody_view
from humdinger.shared.decoding import decode_whole
from humdinger.shared.endpointing import Endpointer
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.pitch import PitchExtractor
from tests.benchmarks import data as d
from tests.benchmarks.collection import collection, collection_arguments
from tests.benchmarks.hums import search, show
from tests.benchmarks.library import opened
from tests.benchmarks.live import listen_to, playable
from tests.benchmarks.real_hums import labelled_sounds, report
from tests.benchmarks.room_tools import at_speed
from tests.benchmarks.usage import sampled_mb
from tests.microphone import virtual_microphone
from tests.product import User

PARTS = ("accuracy", "real_hums", "cascade", "duplicates", "live")
CROWDS = ((1, 0, 8), (2, 4, 3), (4, 16, 3))
"""People who hum at once, monitors meanwhile, and hums by each person."""
_BATCH_QUERIES = 50
_HUM_S = 12


def queries(options, name):
    return d.labelled_queries(options.data.resolve() / name)[:: 3 if name == "hum-band" else 1]


def is_right(result, row):
    paths = (Path(path) for each in (result, *result["versions"]) for path in (each["path"], *each["copies"]))
    return not row["track"].isdisjoint(paths)


def accuracy(options, server):
    for name in ("songs", "hum-band", "room"):
        rows, answers = queries(options, name), []
        for first in range(0, len(rows), _BATCH_QUERIES):
            files = [row["query"] for row in rows[first : first + _BATCH_QUERIES]]
            answers += server.owner.json("query", "--seconds", 10, *files)
        places = np.array(
            [
                next((place for place, result in enumerate(answer["results"]) if is_right(result, row)), 10)
                for row, answer in zip(rows, answers, strict=True)
            ]
        )
        matched = np.array([answer["verdict"] == "match" for answer in answers])
        shares = 100 * np.mean([places == 0, places < 10, matched & (places == 0), matched & (places > 0)], axis=1)
        print("{}, {} queries: top-1 {:.1f}, top-10 {:.1f}, ".format(name, len(rows), *shares), end="")
        print("right match {2:.1f}, wrong match {3:.1f}".format(*shares), flush=True)


def real_hums(options, folder):
    """`hum-real` takes the place of `hum-band`, which has the same tunes. `hum-contours` has no sound to send."""
    others = [path for path in Store(folder).catalogue.folders().values() if path.parent.name != "hum-band"]
    large = options.music.resolve().parent
    snapshot = indexed(large, folder, "hum-real/library", *others)
    report("a third of hum-real", snapshot, labelled_sounds(large / "hum-real/queries.csv")[::3])
    library, hums = d.contour_set(options.data)
    tunes = melody_view({name: analyse_frames(frames)["states"] for name, frames in library.items()})
    index = melody.MelodyIndex([*snapshot.index(melody.SEARCH).views, tunes])
    show("hum-contours", (search(index, *each) for each in hums))


@contextmanager
def on_cores(count):
    """Processes that are started meanwhile stay on so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def cascade(options, folder):
    """At most what the cascade loses: the right track, aligned on its own, would have been among its first ten."""
    snapshot = opened(folder)
    index, ids = (
        snapshot.index(melody.SEARCH),
        {Path(track.path): track.id for track in snapshot.listing.tracks.values()},
    )
    for name in ("songs", "hum-band"):
        lost = []
        for row in queries(options, name):
            (right,) = map(ids.get, row["track"])
            for window in windows_of(PitchExtractor().push(decode_whole(row["query"])))[:1]:
                first_ten = match(index.corpus, window.contour)[:10]
                deserves = match_among(index.melodies(right), window.contour).log_odds > first_ten[-1].log_odds
                lost.append(deserves and right not in [index.corpus.track_ids[fit.track] for fit in first_ten])
        print(f"{name}: the cascade loses at most {100 * np.mean(lost):.1f} points of top-10", flush=True)


def duplicates(folder, user):
    """The command's first run, with no server, and a second."""
    Store(folder).catalogue.database.rows("DELETE FROM compared")
    for run in ("first", "second"):
        began_s = time.perf_counter()
        with user.start("duplicates", "--versions", "--json", "--data", folder) as process:
            groups = process.communicate()[0].splitlines()
        assert process.returncode == 0
        print(f"duplicates --versions, {run} run: {len(groups)} groups, {time.perf_counter() - began_s:.1f} s")


def hum(environment, files, ready):
    """One person, whose agent does not stop when it is sure, so that every hum lasts `_HUM_S`."""
    with virtual_microphone() as microphone, mock.patch.object(Endpointer, "see"):
        os.environ.update(environment | microphone.environment)
        ready.wait()
        return [listen_to(microphone, file, _HUM_S) for file in files]


@contextmanager
def monitors(user, count, file):
    """Real ones, all hearing music that is not in the library, which costs the server most."""
    with ExitStack() as stack:
        microphone = stack.enter_context(virtual_microphone())
        stack.enter_context(microphone.playing(file))
        for number in range(count):
            process = stack.enter_context(user.start("monitor", "--name", number, env=microphone.environment))
            stack.callback(process.terminate)
            assert process.stderr.readline().startswith("Listening")
        yield


def live(options, server, scratch):
    sounds = [np.tile(decode_whole(row["query"]), 2) for row in queries(options, "hum-band")[::16]]
    hums = [playable(scratch / f"{number}.flac", sound) for number, sound in enumerate(sounds)]
    clips = sorted((options.data / "genres/library").glob("*/*"))[::16]
    unknown = at_speed(np.concatenate([decode_whole(clip)[: 25 * RATE_HZ] for clip in clips]), 1.25)
    radio, process = playable(scratch / "radio.flac", unknown), psutil.Process(server.process.pid)
    server.owner.run("query", hums[0], radio, "--seconds", 10)
    context = multiprocessing.get_context("spawn")
    for people, listeners, each in CROWDS[: options.crowds]:
        with (
            monitors(server.owner, listeners, radio),
            context.Manager() as manager,
            ProcessPoolExecutor(people, context) as pool,
        ):
            ready = manager.Barrier(people + 1)
            jobs = [
                pool.submit(hum, server.owner.environment, hums[person::people][:each], ready)
                for person in range(people)
            ]
            ready.wait(60)
            before = np.array([sum(process.cpu_times()[:2]), time.perf_counter()])
            with sampled_mb(process.pid) as memory:
                heard = [one for job in jobs for one in job.result()]
            cpu_s, wall_s = [sum(process.cpu_times()[:2]), time.perf_counter()] - before
        delays_ms = 1000 * np.percentile(np.concatenate([one.delays_s for one in heard]), [50, 95])
        finals_ms = 1000 * np.percentile([one.final_delay_s for one in heard], [50, 100])
        print(f"{people} humming, {listeners} monitors:", end=" ")
        print("ranking: median {:.0f} ms, 95th percentile {:.0f};".format(*delays_ms), end=" ")
        print("final: median {:.0f} ms, slowest {:.0f};".format(*finals_ms), end=" ")
        print(f"server: {cpu_s / wall_s:.2f} cores, {memory[0]:.0f} MB before, {max(memory):.0f} at most", flush=True)


def main():
    parser = collection_arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000, 20_000])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--crowds", type=int, help="how many of the crowds to try, smallest first")
    parser.add_argument("--server-cores", type=int, help="how many cores the server may use")
    options = parser.parse_args()
    for size in options.sizes:
        folder = collection(options, size)
        tracks = opened(folder).listing.tracks.values()
        hours = sum(track.duration_s for track in tracks) / 3600
        disk_mb = sum(file.stat().st_size for file in (folder / "index").rglob("*")) / 1e6
        print(f"\n{size}: {len(tracks)} tracks, {hours:.0f} h, {disk_mb:.0f} MB, {disk_mb / hours:.2f} MB an hour")
        if "cascade" in options.only:
            cascade(options, folder)
        if "real_hums" in options.only:
            real_hums(options, folder)
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            if "duplicates" in options.only:
                duplicates(folder, User(Path(scratch)))
            with on_cores(options.server_cores):
                server = stack.enter_context(User(Path(scratch)).serving("--data", folder))
            if "accuracy" in options.only:
                accuracy(options, server)
            if "live" in options.only:
                live(options, server, Path(scratch))


if __name__ == "__main__":
    main()

"""All that a user waits for, timed through the real command. Run it on a quiet machine.

The hums, the radio programme and the year of plays are synthetic, and so is the library unless one is named.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from humdinger.agent.demo import synthesis
from humdinger.agent.demo.tunes import TUNES
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import Store
from humdinger.server.personal.history import History
from humdinger.server.personal.schema import open_personal
from humdinger.shared.messages import Play
from tests.product import User, arrangement, save
from tests.server.api.client import Http

_GROUPS = ("help", "demo", "start", "status", "history", "teach", "query", "monitor")
_PLAYS_A_YEAR = 365 * 100
_PROGRAMME_S = 2 * 3600


class Stopwatch:
    """Prints a row for each wait. CPU time counts a command's children, and so a private server."""

    def __init__(self, user):
        self.user, self.flags, self.server = user, [], None
        print(f"{'':58}{'wall s':>8}{'CPU s':>8}{'server':>8}")

    def command(self, name, *arguments, runs=5, until=None, env=None):
        """With `until`, the wall time ends at the line that holds it."""
        self.row(name, lambda: self._run([*arguments, *self.flags], until, env), runs)

    def row(self, name, work, runs=5):
        times = []
        for _ in range(runs):
            before = self._clocks()
            ended_s = work()
            wall_s, *cpu_s = self._clocks() - before
            times.append([ended_s - before[0] if ended_s else wall_s, *cpu_s])
        figures = np.median(times, axis=0)[: 3 if self.server else 2]
        print(f"{name:58}" + "".join(f"{figure:8.3f}" for figure in figures), flush=True)

    def _clocks(self):
        served_s = sum(psutil.Process(self.server.process.pid).cpu_times()[:2]) if self.server else 0
        return np.array([time.perf_counter(), sum(os.times()[2:4]), served_s])

    def _run(self, arguments, until, env):
        with self.user.start(*arguments, stderr=subprocess.STDOUT, env=env) as process:
            seen_s = next(time.perf_counter() for line in process.stdout if until in line) if until else None
            output = process.stdout.read()
        assert process.returncode == 0, output
        return seen_s


def encoded(file, sound, *options):
    source = save(file.with_suffix(".flac"), sound)
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, "-ar", "44100", *options, file], check=True)
    return file


def programme(scratch):
    """Two hours of stereo MP3, in which the library's tunes and unknown music take turns."""
    unknown = (synthesis.arrange(tune, 50)[::-1] for tune in TUNES)
    sound = np.concatenate([part for tune in TUNES[:2] for part in (arrangement(tune.title), next(unknown))])
    hours = scratch / "programme.mp3"
    once = encoded(scratch / "once.mp3", sound, "-ac", "2", "-b:a", "192k")
    command = ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", once, "-c", "copy", "-t", str(_PROGRAMME_S), hours]
    subprocess.run(command, check=True)
    return hours


def add_a_year_of_plays(data):
    tracks = cycle(Listing(Store(data).catalogue).tracks.values())
    history = History(database := open_personal(data))
    with database.transaction():
        for started_at in time.time() - np.linspace(365 * 86400, 3600, _PLAYS_A_YEAR):
            history.record(Play("kitchen", next(tracks), 0, 240, 0, float(started_at), ended=True), None)


def time_demo(watch, scratch):
    demo, cold = ["demo", "--microphone", "none that exists"], {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
    watch.command("demo, until it listens: nothing compiled, no data", *demo, runs=1, until="built-in hum", env=cold)
    watch.command("demo, until it listens: again", *demo, runs=1, until="built-in hum", env=cold)


def time_start(watch, hum):
    """The first run may have to compile, and the median passes over it."""

    def first_answer():
        with watch.user.serving(indexed=False):
            watch.user.run("query", hum)
            return time.perf_counter()

    watch.row("serve, until the answer to a query that follows at once", first_answer, runs=3)
    shutil.rmtree(watch.user.home / "config")  # As where no server has ever run.
    watch.command("status, with no server", "status", runs=3)


def time_history(watch):
    watch.command("history", "history")
    for flag in ("--csv", "--json"):
        watch.command(f"history {flag}" + f", {_PLAYS_A_YEAR:,} plays" * bool(watch.server), "history", flag, runs=3)
    if watch.server:
        http = Http(watch.server)
        watch.row("the page's history", lambda: http.ask("get_history")["plays"] and None)


def time_teaching(watch, takes):
    title = ["--title", "A tune for the benchmark"]
    for name, take in zip(("a first take", "a second, which trains", "a third"), takes, strict=True):
        watch.command(f"teach, {name}", "teach", *title, take, runs=1)
    watch.user.run("teach", "--forget", *title, *watch.flags)


class Caller(User):
    """Whoever runs the benchmark, with their pairings."""

    environment = os.environ.copy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    library = parser.add_mutually_exclusive_group()
    library.add_argument("--data", type=Path, help="serve this data folder's index; its personal data is not used")
    library.add_argument("--server", help="ask this paired server, with the history that it has; a tune is taught")
    parser.add_argument("--hums", type=Path, help="a folder of real hums to query with")
    parser.add_argument("--programme", type=Path, help="a real file to monitor")
    parser.add_argument("--only", nargs="+", choices=_GROUPS, default=_GROUPS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        scratch = Path(folder)
        watch, data = Stopwatch(User(scratch)), scratch / "data/humdinger"

        def hum(tune, seed):
            return encoded(scratch / f"{tune.title} {seed}.m4a", synthesis.hum(tune, seed, 0, 8))

        hums = sorted(options.hums.iterdir()) if options.hums else [hum(tune, 0) for tune in TUNES]
        if "help" in options.only:
            for command in ([], ["query"], ["serve"]):
                watch.command(" ".join([*command, "--help"]), *command, "--help")
        if "demo" in options.only:
            time_demo(watch, scratch)

        if options.server:
            watch.user, watch.flags = Caller(scratch), ["--server", options.server]
        else:
            if options.data:
                data.mkdir(parents=True, exist_ok=True)
                (data / "index").symlink_to(options.data.resolve() / "index")
            else:
                for tune in TUNES:
                    save(scratch / f"music/{tune.title}.flac", arrangement(tune.title), title=tune.title)
                watch.user.run("index", scratch / "music")
            add_a_year_of_plays(data)
            if "start" in options.only:
                time_start(watch, hums[0])
            watch.server = stack.enter_context(watch.user.serving())
        watch.user.run("query", hums[0], *watch.flags)

        if "status" in options.only:
            watch.command("status", "status")
        if "history" in options.only:
            time_history(watch)
        if "teach" in options.only:
            time_teaching(watch, [hum(TUNES[0], seed) for seed in (1, 2, 3)])
        if "query" in options.only:
            watch.command("query, 1 file", "query", hums[0])
            watch.command("query, 500 files", "query", *islice(cycle(hums), 500), runs=1)
        if "monitor" in options.only:
            name = options.programme.name if options.programme else "two hours of MP3"
            watch.command(f"monitor, {name}", "monitor", options.programme or programme(scratch), runs=1)


if __name__ == "__main__":
    main()

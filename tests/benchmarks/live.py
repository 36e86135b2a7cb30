"""The live path: real hums, a virtual microphone, a discovered server and 2,048 tunes. Run it on a quiet machine."""

import os
import pty
import socket
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import soxr

from humdinger.agent.capture.microphone import BLOCK_S, capturing
from humdinger.agent.demo import synthesis
from humdinger.agent.network.connecting import connected
from humdinger.agent.streaming.events import EventQueue
from humdinger.agent.streaming.live import listen_live
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.messages import Ranking, StartQuery
from humdinger.shared.settings import Settings
from tests.benchmarks import data as d
from tests.benchmarks.library import library_arguments
from tests.microphone import virtual_microphone
from tests.product import User, save


class Heard(NamedTuple):
    delays_s: list[float]
    final_delay_s: float
    rate_hz: float
    final: Ranking


def playable(file, sound):
    return save(file, soxr.resample(sound, RATE_HZ, synthesis.RATE_HZ))


def listen_to(microphone, file, seconds=8):
    """The rankings of its start, and the delay from each block's arrival to the first ranking that has heard it all."""
    events, captured_s, rankings = EventQueue(), [], []

    def deliver(block):
        captured_s.append(time.perf_counter())
        events.deliver(block)

    def show(ranking):
        rankings.append((time.perf_counter(), ranking))

    with (
        connected(Settings(interfaces=("127.0.0.1",))) as connection,
        capturing("pulse", deliver),
        microphone.playing(file),
    ):
        events.follow(connection)
        listen_live(connection, events, StartQuery(), seconds, show, False)
    delays_s = []
    for number, at_s in enumerate(captured_s):
        heard_s = (number + 1) * BLOCK_S - 0.001
        delays_s += [when_s - at_s for when_s, ranking in rankings if ranking.heard_s >= heard_s][:1]
    final_s, final = rankings[-1]
    return Heard(delays_s, final_s - captured_s[len(delays_s) - 1], len(rankings) / final.heard_s, final)


def latency(microphone, hums):
    heard = [listen_to(microphone, file) for file, _ in hums]
    leaders = [Path(each.final.results[0].path).stem for each in heard]
    right = sum(leader == tune for leader, (_, tune) in zip(leaders, hums, strict=True))
    median_ms, slow_ms = 1000 * np.percentile(np.concatenate([each.delays_s for each in heard]), [50, 95])
    print(f"sound to ranking: median {median_ms:.0f} ms, 95th percentile {slow_ms:.0f} ms")
    print(f"at least {min(each.rate_hz for each in heard):.1f} rankings a second; {right} of {len(hums)} right")


def start_up(user):
    times_s = []
    for _ in range(7):
        began_s = time.perf_counter()
        with user.start("listen", "--seconds", 0.1, "--microphone", "pulse") as process:
            assert process.stderr.readline().startswith("Listening")
            times_s.append(time.perf_counter() - began_s)
            process.communicate()
    print(f"listen, from start to capturing: median {np.median(times_s):.2f} s")


def counting_relay(port, counts):
    """A port that leads to the server's, and counts the bytes that pass each way."""
    listener = socket.create_server(("127.0.0.1", 0))

    def carry(source, target, direction):
        with suppress(OSError):
            while data := source.recv(65536):
                counts[direction] += len(data)
                target.sendall(data)

    def accept():
        agent, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        threading.Thread(target=carry, args=(server, agent, "down"), daemon=True).start()
        carry(agent, server, "up")

    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]


def drain(descriptor):
    with suppress(OSError):
        while os.read(descriptor, 65536):
            pass


def agent_cost(server, microphone, file, name, *arguments):
    counts, (screen, terminal) = {"up": 0, "down": 0}, pty.openpty()
    threading.Thread(target=drain, args=[screen], daemon=True).start()
    address = f"127.0.0.1:{counting_relay(server.port, counts)}"
    with microphone.playing(file):
        process = server.owner.start(
            *arguments,
            "--server",
            address,
            "--microphone",
            "pulse",
            stdout=terminal,
            env={"TERM": "xterm", "COLUMNS": "100", "LINES": "30"},
        )
        watched = psutil.Process(process.pid)

        def sample(after_s):
            time.sleep(after_s)
            assert process.poll() is None, "the agent stopped early"
            return np.array([sum(watched.cpu_times()[:2]), counts["up"], counts["down"]])

        before = sample(3)
        cpu, up, down = (sample(12) - before) / 12
        memory_mb = watched.memory_info().rss / 1e6
        process.terminate()
        process.wait()
    print(f"{name}: {100 * cpu:.1f} % of a core, {memory_mb:.0f} MB, kB/s: {up / 1e3:.1f} up, {down / 1e3:.1f} down")


def main():
    options = library_arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch, virtual_microphone() as microphone:
        user = User(Path(scratch))
        os.environ.update(user.environment | microphone.environment)
        rows = d.labelled_queries(options.data / "hum-midi")[::100]
        hums = [
            (playable(Path(scratch, f"{row['query'].stem}.flac"), decode_whole(row["query"])), row["query"].stem[-5:])
            for row in rows
        ]
        # Singing of songs that are not in the library, so that listening goes on.
        singing = playable(
            Path(scratch, "singing.flac"), decode_whole(options.data / "voices/voice/amy_1.opus")[: 30 * RATE_HZ]
        )
        with user.serving((options.data / "hum-midi/library").resolve(), "--data", options.cache) as server:
            user.run("query", hums[0][0])
            latency(microphone, hums)
            start_up(user)
            agent_cost(server, microphone, singing, "listen, drawing", "listen")
            agent_cost(server, microphone, singing, "listen --json", "listen", "--json")
            agent_cost(server, microphone, singing, "monitor", "monitor")


if __name__ == "__main__":
    main()

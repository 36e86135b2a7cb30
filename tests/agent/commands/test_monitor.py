import csv
import http.server
import io
import json
import shutil
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
import soxr

from humdinger.agent.demo import synthesis
from humdinger.agent.streaming.monitoring import audible
from humdinger.shared.decoding import decode
from tests.product import PATIENCE_S, arrangement, await_line, finished, require, save, wait_for
from tests.server.library.tools import ffmpeg

RATE_HZ = synthesis.RATE_HZ


def hiss(seconds):
    return 0.002 * np.random.default_rng(0).standard_normal(seconds * RATE_HZ)


def test_a_long_file_gives_a_timed_track_list_and_no_history(server, tmp_path):
    parts = [
        hiss(20),
        arrangement("Ode to Joy")[3 * RATE_HZ : 23 * RATE_HZ],
        soxr.resample(arrangement("Für Elise"), 1.1, 1)[: 15 * RATE_HZ],
        arrangement("Oh! Susanna")[: 15 * RATE_HZ],
    ]
    plays = server.owner.json("monitor", save(tmp_path / "radio.flac", np.concatenate(parts)), "--room", "tape")
    assert [(play["title"], play["start_s"], play["end_s"]) for play in plays] == [
        ("Ode to Joy", pytest.approx(20, abs=3.5), pytest.approx(40, abs=2)),
        ("Oh! Susanna", pytest.approx(55, abs=2), pytest.approx(70, abs=2)),
    ]
    assert server.owner.json("history", "--room", "tape") == []


@pytest.mark.xfail(strict=True, reason="the very same synthesised notes and chords pass for a known recording")
def test_another_tune_by_the_same_synthetic_band_is_no_play(server, tmp_path):
    parts = [hiss(20), arrangement("Ode to Joy")[3 * RATE_HZ : 23 * RATE_HZ], arrangement("Für Elise")[: 15 * RATE_HZ]]
    plays = server.owner.json("monitor", save(tmp_path / "radio.flac", np.concatenate(parts)))
    assert [play["title"] for play in plays] == ["Ode to Joy"]


def test_nothing_is_sent_in_silence_and_the_start_of_sound_is_not_lost(tmp_path):
    sound = np.concatenate([hiss(20), arrangement("Ode to Joy")[: 5 * RATE_HZ], hiss(30)])
    sent_s = [message.heard_s for message in audible(decode(save(tmp_path / "a.flac", sound), 0.5)) if message]
    assert 17 < sent_s[0] <= 20 and 25 < sent_s[-1] < 35
    assert np.diff(sent_s) == pytest.approx(0.5, abs=0.02)


def test_a_stream_goes_into_the_history_which_exports_as_text_and_clears(server, tmp_path):
    require(shutil.which("ffmpeg"), "needs FFmpeg")
    file = save(tmp_path / "stream.flac", arrangement("Greensleeves")[: 12 * RATE_HZ])
    endless = subprocess.run(["ffmpeg", "-i", file, "-f", "ogg", "-c:a", "flac", "-"], capture_output=True).stdout

    requested = []

    class Radio(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requested.append(self.path)
            self.send_response(200)
            if self.path == "/file":
                self.send_header("Content-Length", str(file.stat().st_size))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(endless if self.path == "/live" else file.read_bytes())

    with http.server.HTTPServer(("127.0.0.1", 0), Radio) as radio:
        threading.Thread(target=lambda: [radio.handle_request() for _ in range(2)], daemon=True).start()
        url = f"http://127.0.0.1:{radio.server_port}"
        (in_a_file,) = server.owner.json("monitor", f"{url}/file", "--name", "=radio()")
        assert in_a_file["start_s"] == pytest.approx(0, abs=2)
        process = server.owner.start("monitor", f"{url}/live", "--name", "=radio()")
        assert await_line(process.stderr) == "Now playing: Greensleeves - Traditional\n"
    process.terminate()
    assert requested == ["/file", "/live"]
    assert "Greensleeves" in finished(process).stdout
    (row,) = csv.DictReader(io.StringIO(server.owner.run("history", "--csv", "--room", "=radio()").stdout))
    assert (row["agent"], row["title"]) == ("'=radio()", "Greensleeves")
    server.owner.run("history", "--clear", "--agent", "=radio()", status=1)  # Nobody said yes.
    assert server.owner.run("history", "--clear", "--yes", "--agent", "=radio()").stdout == "Deleted 1 play.\n"


def test_one_play_stays_one_through_a_restarted_server_and_a_replugged_microphone(indexed_user, microphone, tmp_path):
    """The music waits for the monitor, so that however slow the machine is, the same is heard."""
    user = indexed_user

    def history():
        return [(play["title"], play["ended"], play["ended_at"]) for play in user.json("history")]

    def once_heard(title, start_s):
        await_line(process.stderr, "Listening on")
        return microphone.playing(save(tmp_path / "music.flac", arrangement(title)[start_s * RATE_HZ :]))

    with ExitStack() as stack:
        with user.serving():
            process = stack.enter_context(user.running("monitor", "--json", env=microphone.environment))
            with once_heard("Silent Night", 0):
                await_line(process.stderr, "Now playing: Silent Night")
        await_line(process.stderr, "Still trying")
        with user.serving():  # On another port.
            (interrupted,) = history()
            with once_heard("Silent Night", 31):
                taken_up = wait_for(
                    lambda: (plays := history()) != [interrupted] and plays, "the music to be heard again"
                )
            assert [play[:2] for play in taken_up] == [("Silent Night", False)]
            microphone.unplug()
            await_line(process.stderr, "microphone stopped")
            microphone.plug_in()
            with once_heard("Oh! Susanna", 0):
                await_line(process.stderr, "Now playing: Oh! Susanna")
            process.terminate()
            printed = [json.loads(line)["title"] for line in finished(process).stdout.splitlines()]
            assert printed == ["Silent Night", "Oh! Susanna"]
            assert [play[:2] for play in history()] == [("Silent Night", True), ("Oh! Susanna", True)]


def test_a_private_server_outlasts_a_microphone_that_comes_and_goes(indexed_user, microphone, music):
    with indexed_user.running("monitor", "--library", music, env=microphone.environment) as process:
        listening = await_line(process.stderr, "Listening on")
        with microphone.playing(music / "Ode to Joy.flac"):
            await_line(process.stderr, "Now playing: Ode to Joy")
        microphone.unplug()
        await_line(process.stderr, "microphone stopped")
        microphone.plug_in()
        assert await_line(process.stderr, "Listening on") == listening  # It names the server's port.
        process.terminate()
        finished(process)


@pytest.mark.parametrize(("way", "stop"), [("url", signal.SIGTERM), ("url", signal.SIGINT), ("-", signal.SIGTERM)])
def test_it_stops_when_told_while_its_stream_is_stalled(server, tmp_path, way, stop):
    source = save(tmp_path / "a.flac", arrangement("Greensleeves")[: 20 * RATE_HZ])
    sound, over = ffmpeg(source, tmp_path / "a.ogg").read_bytes(), threading.Event()

    class Radio(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(sound)
            over.wait()

    def is_waiting():
        before = monitor.cpu_times()
        time.sleep(0.2)
        return monitor.cpu_times() == before

    with http.server.HTTPServer(("127.0.0.1", 0), Radio) as radio, ExitStack() as stack:
        stack.callback(over.set)
        threading.Thread(target=radio.handle_request, daemon=True).start()
        arguments = way.replace("url", f"http://127.0.0.1:{radio.server_port}"), "--room", f"stalled {stop}"
        process = stack.enter_context(
            server.owner.running(
                "monitor",
                *arguments,
                "--json",
                "--updates",
                stdin=subprocess.PIPE,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        if way == "-":
            process.stdin.buffer.write(ffmpeg(source, tmp_path / "a.wav").read_bytes())
            process.stdin.flush()
        else:
            await_line(process.stdout, "Greensleeves")
        monitor = psutil.Process(process.pid)
        wait_for(is_waiting, "the stream to stall")
        process.send_signal(stop)
        process.wait(PATIENCE_S)
        assert "Greensleeves" in finished(process).stdout
    server.owner.run("history", "--clear", "--yes", "--room", f"stalled {stop}")

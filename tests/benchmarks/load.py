"""The server's memory, threads and descriptors over mixed HTTP requests, most of them abandoned."""

import argparse
import json
import socket
import struct
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mido
import numpy as np

from humdinger.agent.demo import synthesis
from tests.benchmarks.usage import sampled_mb, usage
from tests.product import LIBRARY, TUNE, User, arrangement, save
from tests.server.api.client import Http, owner_token

_CLIENTS = 4
_ROUNDS = 5
_SETTLE_S = 2.0


def black_png(side_pixels):
    """An RGBA picture that takes 4 bytes a pixel once decoded, and a thousandth of that as a file."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    deflate, row = zlib.compressobj(), bytes(1 + 4 * side_pixels)
    pixels = b"".join(deflate.compress(row) for _ in range(side_pixels)) + deflate.flush()
    header = struct.pack(">IIBBBBB", side_pixels, side_pixels, 8, 6, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def save_long_midi(file, notes):
    """Chords of 100 notes, at 6 bytes a note."""
    track = mido.MidiTrack()
    for chord in range(notes // 100):
        for velocity, ticks in ((80, 0), (0, 60)):
            pitches = range(10 + chord % 12, 110 + chord % 12)
            track += [mido.Message("note_on", note=pitch, velocity=velocity) for pitch in pitches]
            track[-1].time = ticks
    mido.MidiFile(tracks=[track]).save(file)


def fill_library(folder):
    for title in LIBRARY:
        save(folder / f"album/{title}.flac", arrangement(title), title=title)
    (folder / "album/cover.png").write_bytes(black_png(1000))
    save(folder / "huge/Poster.flac", arrangement("Jingle Bells"), title="Poster")
    (folder / "huge/cover.png").write_bytes(black_png(15_000))
    save_long_midi(folder / "Chords.mid", 200_000)


def mixed_requests(server, hum):
    """Functions that each make one request, given a random generator, with the share of each."""
    http, token = Http(server), owner_token(server)
    tracks = [http.track_id(title) for title in LIBRARY]

    def abandon(line, headers="", body=b"", read_bytes=1):
        with socket.create_connection(http.host.split(":"), 60) as link:
            link.sendall(
                f"{line} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n{headers}\r\n".encode() + body
            )
            if read_bytes:
                assert link.makefile("rb").read(12 + read_bytes).startswith(b"HTTP/1.1 20")

    def seek(track, rng, read_bytes):
        abandon(f"GET /api/tracks/{track}/audio", f"Range: bytes={rng.integers(4_000_000)}-\r\n", b"", read_bytes)

    def complete(path, body=None):
        assert http(path, body).status < 300

    def abandon_socket():
        with http.socket() as link:
            link.send(json.dumps({"type": "listen"}))
            link.send(bytes(64_000))
            link.recv()

    midi, poster = http.track_id("Chords"), http.track_id("Poster")
    return {
        lambda rng: seek(rng.choice(tracks), rng, 100_000): 0.4,
        lambda rng: seek(rng.choice(tracks), rng, 0): 0.1,
        lambda rng: seek(midi, rng, 1000): 0.05,
        lambda rng: abandon("GET /api/events"): 0.1,
        lambda rng: abandon("POST /api/query", "Content-Length: 9000000\r\n", hum, 0): 0.05,
        lambda rng: abandon_socket(): 0.05,
        lambda rng: complete(f"/api/tracks/{rng.choice(tracks)}/cover"): 0.1,
        lambda rng: complete(f"/api/tracks/{poster}/cover"): 0.02,
        lambda rng: complete("/api", {"type": "search_tracks", "words": "o"}): 0.11,
        lambda rng: complete("/api/query", hum): 0.02,
    }


def main(count, scratch):
    fill_library(scratch / "music")
    hum = save(scratch / "hum.flac", synthesis.hum(TUNE["Ode to Joy"], 1)).read_bytes()
    with User(scratch / "home").serving(scratch / "music") as server, ThreadPoolExecutor(_CLIENTS) as clients:
        shares, pid = mixed_requests(server, hum), server.process.pid

        def request(seed):
            rng = np.random.default_rng(seed)
            rng.choice(list(shares), p=list(shares.values()))(rng)

        for warm_up in shares:
            warm_up(np.random.default_rng(0))
        print("| requests | private memory, MB | threads | descriptors | peak memory, MB |\n" + "| --- " * 5 + "|")
        done = 0
        for seeds in [[], *np.array_split(range(count), _ROUNDS)]:
            with sampled_mb(pid) as samples:
                done += len(list(clients.map(request, seeds)))
                time.sleep(_SETTLE_S)
            print("| {:,} | {} | {} | {} | {:.0f} |".format(done, *usage(pid), max(samples)), flush=True)
        assert "Traceback" not in (log := server.log.read_text()) and "ASGI" not in log, log


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().requests, Path(folder))

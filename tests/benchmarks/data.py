"""The benchmark data folder. What training reads and does to sound in the same way is passed on from there."""

import argparse
import subprocess
from pathlib import Path

import numpy as np

from humdinger.server.search.melody.states import spread
from humdinger.server.training.augmentation import as_whistle, excerpt, speech, through_phone, through_room, with_noise
from humdinger.server.training.corpora import labelled_queries, real_hums
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from humdinger.shared.features.pitch import PITCH

__all__ = [
    "as_whistle",
    "excerpt",
    "labelled_queries",
    "real_hums",
    "speech",
    "through_phone",
    "through_room",
    "with_noise",
]


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds hum-midi, room, acoustics and the rest")
    return parser


def moved(samples, rng):
    """In another key (up to 3 semitones away) and tempo (up to 15 %), by FFmpeg."""
    pitch, tempo = 2 ** (rng.uniform(-3, 3) / 12), rng.uniform(0.85, 1.15)
    raw = ["-f", "f32le", "-ar", str(RATE_HZ), "-ac", "1"]
    filters = f"asetrate={round(RATE_HZ * pitch)},aresample={RATE_HZ},atempo={tempo / pitch}"
    command = ["ffmpeg", "-v", "error", *raw, "-i", "-", "-af", filters, *raw, "-"]
    return np.frombuffer(
        subprocess.run(command, input=samples.tobytes(), capture_output=True, check=True).stdout, np.float32
    )


def _on_frames(contour_hz):
    hz = contour_hz.astype(float)[(np.arange(int(len(contour_hz) * 0.01 / HOP_S)) * HOP_S / 0.01).astype(int)]
    return 69 + 12 * np.log2(np.maximum(hz, 10) / 440), hz > 0


def contour_set(data):
    """`hum-contours`: frames of pitch classes by clip, and (pitch records, right clips) for each query."""
    folder = data / "hum-contours"
    library = {name: spread(*_on_frames(hz)) for name, hz in np.load(folder / "library.npz").items()}
    hums, queries = np.load(folder / "queries.npz"), []
    for row in labelled_queries(folder):
        midi, voiced = _on_frames(hums[row["query"].name])
        records = np.zeros(len(midi), PITCH)
        records["cents"], records["voicing"], records["energy"] = 100 * midi, 180 * voiced, 160 + 40 * voiced
        queries.append((records, {path.name for path in row["track"]}))
    return library, queries

"""The benchmark data folder, and what a home does to sound."""

import argparse
import csv
import io
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from humdinger.server.search.melody.states import spread
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import HOP_S, HOP_SAMPLES, RATE_HZ, midi_to_hz
from humdinger.shared.features.pitch import PITCH, VOICED, PitchExtractor, energy_db


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds hum-midi, room, acoustics and the rest")
    return parser


def labelled_queries(folder):
    """The rows of a set's queries.csv, with `query` a path and `track` a set of paths."""
    with (folder / "queries.csv").open(newline="") as file:
        return [
            row | {"query": folder / row["query"], "track": {folder / name for name in row["track"].split("|")}}
            for row in csv.DictReader(file)
        ]


@cache
def _sounds(folder):
    return [decode_whole(path) for path in sorted(folder.iterdir())]


def _pick(folder, rng):
    sounds = _sounds(folder)
    return sounds[rng.integers(len(sounds))]


def _convolved(samples, response):
    wet = fftconvolve(samples, response)[: len(samples)]
    return (wet * samples.std() / (wet.std() + 1e-12)).astype(np.float32)


def through_room(samples, data, rng):
    return _convolved(samples, _pick(data / "acoustics/rooms", rng))


def through_phone(samples, data, rng):
    return _convolved(samples, _pick(data / "acoustics/microphones", rng))


def with_noise(samples, data, rng, snr_db):
    noise = _pick(data / "acoustics/noise", rng)
    noise = np.resize(np.roll(noise, rng.integers(len(noise))), len(samples))
    return (samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20)).astype(np.float32)


def as_whistle(samples, rng):
    """A synthetic whistle that follows a real hum's pitch and loudness, two to three octaves up."""
    frames = PitchExtractor().push(samples)
    level = 10 ** (energy_db(frames) / 20)
    voiced = (frames["voicing"] > 255 * VOICED) & (level > 0.05 * level.max())
    if not voiced.any():
        return samples
    midi = frames["cents"][voiced] / 100
    centre = np.median(midi)
    midi = (midi - centre + 12) % 24 - 12 + rng.uniform(84, 92)
    times = np.arange(len(samples)) / HOP_SAMPLES
    hz = midi_to_hz(np.interp(times, np.flatnonzero(voiced), midi))
    loudness = np.interp(times, np.arange(len(frames)), level * voiced)
    breath = 0.15 * rng.standard_normal(len(samples))
    return (loudness * (np.sin(2 * np.pi * np.cumsum(hz) / RATE_HZ) + breath)).astype(np.float32)


def moved(samples, rng):
    """In another key (up to 3 semitones away) and tempo (up to 15 %), by FFmpeg."""
    pitch, tempo = 2 ** (rng.uniform(-3, 3) / 12), rng.uniform(0.85, 1.15)
    raw = ["-f", "f32le", "-ar", str(RATE_HZ), "-ac", "1"]
    filters = f"asetrate={round(RATE_HZ * pitch)},aresample={RATE_HZ},atempo={tempo / pitch}"
    command = ["ffmpeg", "-v", "error", *raw, "-i", "-", "-af", filters, *raw, "-"]
    return np.frombuffer(
        subprocess.run(command, input=samples.tobytes(), capture_output=True, check=True).stdout, np.float32
    )


def excerpt(samples, seconds, rng):
    start = rng.integers(max(1, len(samples) - round(seconds * RATE_HZ)))
    return samples[start : start + round(seconds * RATE_HZ)]


def training_takes(data):
    """The takes of `voices` that share no song with another."""
    paired = set((data / "voices/same_song.csv").read_text().replace(",", " ").split())
    return sorted(path.stem for path in (data / "voices/voice").iterdir() if path.stem not in paired)


_WORDS = "please put the kettle on and tell me what you did today because nobody has called about dinner or the weather"


def speech(rng):
    """About eight seconds of synthetic speech, by eSpeak NG."""
    voice = f"{rng.choice(['en', 'de', 'fr', 'es'])}+{rng.choice(['m1', 'm3', 'm7', 'f1', 'f2', 'f4'])}"
    text = ", ".join(" ".join(rng.choice(_WORDS.split(), 7)) for _ in range(3))
    command = ["espeak-ng", "--stdout", "-v", voice, "-p", str(rng.integers(20, 80)), text]
    return decode_whole(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))


def real_hums(data):
    """(singer, tune, sound) for each query of `hum-midi`."""
    for row in labelled_queries(data / "hum-midi"):
        yield *row["query"].stem.split("_"), decode_whole(row["query"])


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

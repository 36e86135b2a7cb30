"""Data augmentation: what a home does to sound, and synthetic whistles and speech.

All sound is mono at `RATE_HZ`. `data` is the data folder, whose `acoustics` holds measured rooms, phones and noises.
"""

import io
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import fftconvolve

from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import HOP_SAMPLES, RATE_HZ, Floats, midi_to_hz
from humdinger.shared.features.pitch import VOICED, PitchExtractor, energy_db

_Item = TypeVar("_Item")

_WORDS = "please put the kettle on and tell me what you did today because nobody has called about dinner or the weather"


@cache
def acoustics(data: Path, kind: str) -> list[Floats]:
    """The sounds in one folder of `acoustics`: `rooms`, `microphones` or `noise`."""
    return [decode_whole(path) for path in sorted((data / "acoustics" / kind).iterdir())]


def pick(rng: Generator, items: Sequence[_Item]) -> _Item:
    """One of `items` at random, with its type intact."""
    return items[int(rng.integers(len(items)))]


def excerpt(samples: Floats, seconds: float, rng: Generator) -> Floats:
    """A random stretch of that length, or all of a shorter sound."""
    start = rng.integers(max(1, len(samples) - round(seconds * RATE_HZ)))
    return samples[start : start + round(seconds * RATE_HZ)]


def through_room(samples: Floats, data: Path, rng: Generator) -> Floats:
    """The sound convolved with a random room's impulse response, at its old level."""
    return _convolved(samples, pick(rng, acoustics(data, "rooms")))


def through_phone(samples: Floats, data: Path, rng: Generator) -> Floats:
    """The sound convolved with a random phone's impulse response, at its old level."""
    return _convolved(samples, pick(rng, acoustics(data, "microphones")))


def with_noise(samples: NDArray[np.floating], data: Path, rng: Generator, snr_db: float) -> Floats:
    """The sound mixed with a random recorded noise."""
    noise = pick(rng, acoustics(data, "noise"))
    noise = np.resize(np.roll(noise, rng.integers(len(noise))), len(samples))
    return np.asarray(samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20), np.float32)


def as_whistle(samples: Floats, rng: Generator) -> Floats:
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
    return np.asarray(loudness * (np.sin(2 * np.pi * np.cumsum(hz) / RATE_HZ) + breath), np.float32)


def speech(rng: Generator) -> Floats:
    """About eight seconds of synthetic speech, by eSpeak NG."""
    voice = f"{rng.choice(['en', 'de', 'fr', 'es'])}+{rng.choice(['m1', 'm3', 'm7', 'f1', 'f2', 'f4'])}"
    text = ", ".join(" ".join(rng.choice(_WORDS.split(), 7)) for _ in range(3))
    command = ["espeak-ng", "--stdout", "-v", voice, "-p", str(rng.integers(20, 80)), text]
    return decode_whole(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))


def _convolved(samples: Floats, response: Floats) -> Floats:
    wet = fftconvolve(samples, response)[: len(samples)]
    return np.asarray(wet * samples.std() / (wet.std() + 1e-12), np.float32)

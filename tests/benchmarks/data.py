"""The benchmark data folder, and what a home does to sound."""

import argparse
import csv
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from humdinger.shared.decoding import decode_whole


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, help="the folder that holds hum-midi, room, acoustics and the rest"
    )
    return parser


def labelled_queries(folder):
    """The rows of a set's queries.csv, with `query` a path and `track` a set of paths."""
    with (folder / "queries.csv").open(newline="") as file:
        return [
            row
            | {"query": folder / row["query"], "track": {folder / name for name in row["track"].split("|")}}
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

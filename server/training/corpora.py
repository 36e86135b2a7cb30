"""Reading the data folder and the game music, which docs/training.md describes."""

import csv
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ, Floats

_FIRST_TRAINING_TUNE = 49
_MINUTE_S = 60
_CACHED_RATE_HZ = 22_050  # What Musly takes, with which a benchmark compares the likeness search.


def labelled_queries(folder: Path) -> list[dict[str, Any]]:
    """The rows of a set's queries.csv, with `query` a path and `track` a set of paths."""
    with (folder / "queries.csv").open(newline="") as file:
        return [
            row | {"query": folder / row["query"], "track": {folder / name for name in row["track"].split("|")}}
            for row in csv.DictReader(file)
        ]


def real_hums(data: Path) -> Iterator[tuple[str, str, Floats]]:
    """The singer, tune and sound of each query of `hum-midi`."""
    for row in labelled_queries(data / "hum-midi"):
        singer, tune = row["query"].stem.split("_")
        yield singer, tune, decode_whole(row["query"])


def held_out_takes(data: Path) -> set[str]:
    """The takes of `voices` that share a song with another singer's, which the benchmarks use."""
    with (data / "voices/same_song.csv").open(newline="") as file:
        return {take for row in csv.DictReader(file) for take in (row["take_a"], row["take_b"])}


def training_takes(data: Path) -> Iterator[tuple[str, Floats, Floats]]:
    """The name, voice and backing of each take of `voices` that is not held out."""
    for take in sorted({path.stem for path in (data / "voices/voice").iterdir()} - held_out_takes(data)):
        voice, backing = (decode_whole(data / f"voices/{side}/{take}.opus") for side in ("voice", "backing"))
        yield take, voice, backing


def training_tunes(data: Path) -> list[Path]:
    """The Essen tunes, without the 48 that the benchmarks' queries hum."""
    paths = sorted((data / "hum-midi/library").glob("*.mid"))
    return [path for path in paths if int(path.stem) >= _FIRST_TRAINING_TUNE]


def game_tracks(music: Path) -> list[Path]:
    """The files of a minute or more in the folders of `music`, which are one for each game."""

    def is_long(path: Path) -> bool:
        with av.open(path) as container:
            return (container.duration or 0) >= _MINUTE_S * av.time_base

    return list(filter(is_long, sorted(music.glob("*/*"))))


def middle_minute(path: Path, cache: Path, rate_hz: int = RATE_HZ) -> Floats:
    """The middle minute of a file in mono, decoded once and kept in the folder `cache`."""
    file = cache / f"{hashlib.sha256(bytes(path.resolve())).hexdigest()}.npy"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(file, _decode_middle(path).astype(np.float16))
    return np.asarray(soxr.resample(np.load(file).astype(np.float32), _CACHED_RATE_HZ, rate_hz))


def _decode_middle(path: Path) -> Floats:
    with av.open(path) as container:
        container.seek(max(0, (container.duration or 0) - _MINUTE_S * av.time_base) // 2)
        resampler = av.AudioResampler("flt", "mono", _CACHED_RATE_HZ, frame_size=_CACHED_RATE_HZ)
        seconds = []
        for frame in container.decode(audio=0):
            frame.pts = None
            seconds += [block.to_ndarray()[0] for block in resampler.resample(frame)]
            if len(seconds) >= _MINUTE_S:
                break
    return np.asarray(np.concatenate(seconds[:_MINUTE_S]), np.float32)

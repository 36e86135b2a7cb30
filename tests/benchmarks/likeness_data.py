"""Music for the likeness benchmarks and training, and the ways it reaches a search."""

import hashlib
import tempfile
from pathlib import Path

import av
import numpy as np
import soxr

from humdinger.server.search.likeness import SEARCH
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.gaussians import GaussianExtractor
from tests.benchmarks.data import arguments, through_phone, through_room, with_noise

EXCERPT_S = 60
MUSLY_RATE_HZ = 22_050
_BLOCK_SAMPLES = 8 * RATE_HZ


def music_arguments(description):
    parser = arguments(description)
    parser.add_argument("music", type=Path, help="a folder with a folder of Ogg or Opus files for each game")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "humdinger-likeness")
    return parser


def _middle(path):
    with av.open(path) as container:
        container.seek(max(0, container.duration - EXCERPT_S * av.time_base) // 2)
        resampler = av.AudioResampler("flt", "mono", MUSLY_RATE_HZ, frame_size=MUSLY_RATE_HZ)
        seconds = []
        for frame in container.decode(audio=0):
            frame.pts = None
            seconds += [block.to_ndarray()[0] for block in resampler.resample(frame)]
            if len(seconds) >= EXCERPT_S:
                break
    return np.concatenate(seconds[:EXCERPT_S])


def excerpt(path, cache, rate_hz=RATE_HZ):
    """The middle minute of a file, decoded only once."""
    file = cache / f"{hashlib.sha256(bytes(path.resolve())).hexdigest()}.npy"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(file, _middle(path).astype(np.float16))
    return soxr.resample(np.load(file).astype(np.float32), MUSLY_RATE_HZ, rate_hz)


def game_tracks(music):
    """The files that last a minute or more; each one's folder is its label."""

    def is_long(path):
        with av.open(path) as container:
            return container.duration >= EXCERPT_S * av.time_base

    return list(filter(is_long, sorted(music.glob("*/*"))))


def blocks(samples):
    return np.split(samples, range(_BLOCK_SAMPLES, len(samples), _BLOCK_SAMPLES))


def gaussians(samples):
    return np.concatenate(list(map(GaussianExtractor().push, blocks(samples))))


def at_home(samples, data, rng):
    return through_phone(through_room(samples, data, rng), data, rng)


def at_noisy_home(samples, data, rng):
    return with_noise(at_home(samples, data, rng), data, rng, snr_db=rng.uniform(10, 30))


def at_8_khz(samples):
    return soxr.resample(soxr.resample(samples, RATE_HZ, 8000), 8000, RATE_HZ)


def analysed(samples):
    analyser = SEARCH.analyser()
    for block in blocks(samples):
        analyser.push(block)
    return analyser.finish()

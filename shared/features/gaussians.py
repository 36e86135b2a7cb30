"""The texture of each second of sound, as Gaussians over its short frames.

Harb and Chen (2003) keep the mean and variance of 20 mel bands. These records add how the bands move
together, how peaky and how restless the spectrum is inside them, and how fast all of that changes.
The order of the frames is not kept.
"""

from math import isqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from humdinger.shared.features.framing import RATE_HZ, Floats, Records, hann

BANDS = 20
BAND_EDGES_HZ = np.geomspace(40 + 700, 7600 + 700, BANDS + 2) - 700
"""Even on the mel scale. Band `i` is a triangle from edge `i` to edge `i + 2`."""
BAND_REGIONS = np.minimum(np.arange(BANDS) // 3, 5)
"""Bands in threes, except that the last region is all that sound sampled at 8 kHz lacks."""
REGIONS = 6
DESCRIPTORS = BANDS + 2 * REGIONS
"""A frame's: each band's level (the natural log of its amplitude), then each region's spectral crest, then flux."""
COARSE_DESCRIPTORS = 3 * REGIONS
"""The same, with the levels averaged by region."""

_WINDOW_SAMPLES = 512
_FRAMES = 48
_HOP_SAMPLES = (RATE_HZ - _WINDOW_SAMPLES) // (_FRAMES - 1)
_RATE_STARTS = (1, 3, 5, 9, 15, 25)  # Cosine k has k / 2 cycles a second.

GAUSSIAN = np.dtype(
    [
        ("mean", "<i2", DESCRIPTORS),
        ("covariance", "i1", DESCRIPTORS * (DESCRIPTORS + 1) // 2),
        ("change", "i1", COARSE_DESCRIPTORS * (COARSE_DESCRIPTORS + 1) // 2),
        ("modulation", "i1", (len(_RATE_STARTS), COARSE_DESCRIPTORS)),
    ]
)
"""One second: the descriptors' mean and covariance, the covariance of the coarse ones' steps from frame to
frame, and their amplitude at six rates from 0.5 to 23 Hz. Covariances go as Cholesky factors, so that
rounded ones, and indeed any bytes, are still covariances. `means`, `factors` and `expand` read them."""

_MEAN_STEP = 1 / 1024
_LARGEST_SPREAD = 6.0
# These give crest and flux about the spread that levels have.
_CREST_SCALE = 4.0
_FLUX_SCALE = 5.0
# Dips count down to 34 dB under the band's own mean, so that neither gain nor colour moves the floor.
_LEVEL_FLOOR = 0.02
_FAINTEST_MAGNITUDE = 1e-10


def _averaging(weights: NDArray[np.generic]) -> Floats:
    return np.ascontiguousarray((weights / weights.sum(axis=1, keepdims=True)).T, np.float32)


_WINDOW = hann(_WINDOW_SAMPLES) * (8 / 3) ** 0.5  # White noise keeps its level.
_BINS_HZ = np.fft.rfftfreq(_WINDOW_SAMPLES, 1 / RATE_HZ)
_TO_BANDS = _averaging(
    np.array([np.interp(_BINS_HZ, edges, [0, 1, 0]) for edges in sliding_window_view(BAND_EDGES_HZ, 3)])
)
_TO_REGIONS = _averaging(np.equal.outer(np.arange(REGIONS), BAND_REGIONS))
_COSINES = np.cos(np.pi * np.outer(np.arange(_FRAMES - 1), np.arange(_FRAMES - 1) + 0.5) / (_FRAMES - 1))
_LOWER_TRIANGLE = {size: np.flatnonzero(np.tri(size)) for size in (DESCRIPTORS, COARSE_DESCRIPTORS)}


class GaussianExtractor:
    """Gives one `GAUSSIAN` for each whole second, made from that second alone."""

    def __init__(self) -> None:
        self._pending = np.zeros(0, np.float32)

    def push(self, samples: Floats) -> Records:
        """Return the seconds that `samples` complete."""
        stream = np.concatenate([self._pending, samples], dtype=np.float32)
        whole = len(stream) - len(stream) % RATE_HZ
        self._pending = stream[whole:]
        return _records(_descriptors(stream[:whole].reshape(-1, RATE_HZ))) if whole else np.zeros(0, GAUSSIAN)


def means(records: Records) -> Floats:
    """The mean descriptors of `GAUSSIAN` records, as (seconds, `DESCRIPTORS`)."""
    return np.asarray(records["mean"] * np.float32(_MEAN_STEP))


def factors(packed: NDArray[np.int8]) -> Floats:
    """The `covariance` or `change` field as (seconds, n, n); `factor @ factor.T` is a covariance."""
    size = isqrt(2 * packed.shape[1])
    square = np.zeros((len(packed), size * size), np.float32)
    square[:, _LOWER_TRIANGLE[size]] = expand(packed)
    return square.reshape(-1, size, size)


def expand(packed: NDArray[np.int8]) -> Floats:
    """Decode bytes to standard deviations or Cholesky entries. Square-law companding keeps small ones precise."""
    roots = packed.astype(np.float32)
    return np.asarray(roots * np.abs(roots) * (_LARGEST_SPREAD / 127**2))


def _compress(spreads: NDArray[np.floating]) -> NDArray[np.int8]:
    roots = np.sqrt(np.minimum(np.abs(spreads) / _LARGEST_SPREAD, 1))
    return np.asarray(np.rint(np.copysign(127 * roots, spreads)), np.int8)


def _descriptors(seconds: Floats) -> Floats:
    """(seconds, samples) to (seconds, frames, `DESCRIPTORS`). The first frame serves only the second's flux."""
    frames = sliding_window_view(seconds, _WINDOW_SAMPLES, axis=1)[:, ::_HOP_SAMPLES]
    # With the default norm, numpy transforms in double precision, three times as slowly.
    magnitudes = np.abs(np.fft.rfft(frames * _WINDOW, norm="ortho"))
    amplitudes = magnitudes @ _TO_BANDS + _FAINTEST_MAGNITUDE
    before, now = amplitudes[:, :-1], amplitudes[:, 1:]
    steps = np.diff(magnitudes, axis=1)
    flux = np.abs(steps, out=steps) @ _TO_BANDS / (before + now)
    powers = np.square(magnitudes, out=magnitudes)[:, 1:] @ _TO_BANDS + _FAINTEST_MAGNITUDE**2
    crest = np.log(np.sqrt(powers) / now)
    levels = np.log(now + _LEVEL_FLOOR * now.mean(axis=1, keepdims=True))
    return np.concatenate([levels, _CREST_SCALE * crest @ _TO_REGIONS, _FLUX_SCALE * flux @ _TO_REGIONS], axis=2)


def _records(descriptors: Floats) -> Records:
    mean = descriptors.mean(axis=1, dtype=np.float64)
    centred = descriptors - mean[:, None]
    coarse = np.concatenate([centred[..., :BANDS] @ _TO_REGIONS, centred[..., BANDS:]], axis=2)
    power_by_rate = np.add.reduceat((_COSINES @ coarse) ** 2, _RATE_STARTS, axis=1)
    records = np.zeros(len(descriptors), GAUSSIAN)
    records["mean"] = np.rint(mean / _MEAN_STEP)
    records["covariance"] = _packed_factor(centred)
    records["change"] = _packed_factor(np.diff(coarse, axis=1))
    records["modulation"] = _compress(np.sqrt(2 * power_by_rate) / len(_COSINES))
    return records


def _packed_factor(centred: NDArray[np.floating]) -> NDArray[np.int8]:
    seconds, frames, size = centred.shape
    factor = np.linalg.cholesky(centred.mT @ centred / frames + 1e-6 * np.eye(size))
    return _compress(factor.reshape(seconds, -1)[:, _LOWER_TRIANGLE[size]])

"""The melody network's input, by harmonic stacking: for each candidate pitch, spectral maps at its harmonics."""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.shared.features.framing import HOP_SAMPLES, RATE_HZ, Floats, hann, midi_to_hz

LOWEST_MIDI = 39
PITCHES = 120
"""Half-semitone steps from `LOWEST_MIDI` on: five octaves, 78 to 2,418 Hz."""
STEPS_PER_SEMITONE = 2

_LONG_SAMPLES = 2048
_SHORT_SAMPLES = 768
_LOUDNESS_FRAMES = 8
_WAVER_FRAMES = 3
_NOTHING = -1.2  # With it the maps have zero mean and unit spread, roughly, which trains faster.
_FRAMES_AT_ONCE = 32  # So that the transforms stay in the cache.
FEATURE_RADIUS_FRAMES = _LOUDNESS_FRAMES + 2
"""Sound further than this from a frame has no bearing on its features."""

# Cells of log frequency, twice as fine as the pitches, from an octave below the lowest.
_CELLS_PER_OCTAVE = 48
_LOWEST_CELL_HZ = midi_to_hz(LOWEST_MIDI - 12)
_CELLS = int(_CELLS_PER_OCTAVE * np.log2(0.49 * RATE_HZ / _LOWEST_CELL_HZ))
_CELL_HZ = _LOWEST_CELL_HZ * 2 ** (np.arange(_CELLS) / _CELLS_PER_OCTAVE)
# Music falls with frequency; undoing that gives the bass no more say than the voice.
_TILT = np.sqrt(np.minimum(_CELL_HZ, 3000) / 1000).astype(np.float32)

# The maps of `harmonic_features`, and the harmonics at which each is read. Fractions show that a pitch is an overtone.
_HARMONICS = {
    "long_contrast": (1 / 2, 2 / 3, 1, 3 / 2, 2, 5 / 2, 3, 4, 5, 6, 7, 8),
    "short_contrast": (1 / 2, 1, 3 / 2, 2, 3, 4, 5, 6, 7, 8, 9, 10),
    "loudness": (1 / 2, 1, 2, 3, 4, 5, 6, 8),
    "wavering": (1, 2, 3, 4, 5, 6, 7, 8),
}
FEATURES = tuple(f"{name}@{harmonic:.2g}" for name, row in _HARMONICS.items() for harmonic in row)
CHANNELS = len(FEATURES)


def _harmonic_cells() -> NDArray[np.uint32]:
    """(PITCHES * CHANNELS) places in the joined maps, which each end in an empty cell for 8 kHz and up."""
    octaves = 1 + np.arange(PITCHES)[:, None] / (12 * STEPS_PER_SEMITONE)
    cells = [np.rint(_CELLS_PER_OCTAVE * (octaves + np.log2(row))).clip(max=_CELLS) for row in _HARMONICS.values()]
    return np.hstack([row + index * (_CELLS + 1) for index, row in enumerate(cells)]).astype(np.uint32).ravel()


_HARMONIC_CELLS = _harmonic_cells()


class _Resolution:
    """One window length, and how its bins map to the cells."""

    def __init__(self, window_samples: int, fft_samples: int) -> None:
        self._window = hann(window_samples) / np.float32(window_samples)
        self._fft_samples = fft_samples
        self._centres = (_CELL_HZ * fft_samples / RATE_HZ).astype(np.float32)
        widths = np.outer([-1, 1], 100 + 0.15 * _CELL_HZ) * fft_samples / RATE_HZ
        self._surrounds = np.rint(self._centres + widths).clip(1, fft_samples // 2).astype(np.int64)

    def magnitudes(self, samples: Floats) -> Floats:
        """(bins, frames), with a frame centred on every hop that begins within `samples`."""
        half = len(self._window) // 2
        frames = sliding_window_view(np.pad(np.asarray(samples, np.float32), (half, half - 1)), 2 * half)[::HOP_SAMPLES]
        magnitudes = np.empty((self._fft_samples // 2 + 1, len(frames)), np.float32)
        for start in range(0, len(frames), _FRAMES_AT_ONCE):
            some = slice(start, start + _FRAMES_AT_ONCE)
            magnitudes[:, some] = np.abs(scipy.fft.rfft(frames[some] * self._window, self._fft_samples)).T
        return magnitudes

    def peaks(self, magnitudes: Floats) -> Floats:
        """(cells, frames): the strongest component within half a semitone, the nearer the stronger."""
        return _peaks(magnitudes, self._centres)

    def surroundings(self, magnitudes: Floats, floor: Floats) -> Floats:
        """(cells, frames): the mean over a few harmonics' width, plus each frame's `floor`."""
        return _means(magnitudes, self._surrounds[0], self._surrounds[1], floor)


_LONG = _Resolution(_LONG_SAMPLES, _LONG_SAMPLES)
_SHORT = _Resolution(_SHORT_SAMPLES, 1024)


def harmonic_features(samples: Floats) -> Floats:
    """Mono sound at `RATE_HZ` to (frames, PITCHES, CHANNELS), the same at any loudness.

    Frame `i` is centred on sample `i * HOP_SAMPLES`, and silence is taken to lie beyond both ends.
    Four maps over log frequency are read at the harmonics of each pitch:

    - how far a component stands out from its surroundings, in 128 ms, which parts close notes;
    - the same in 48 ms, which follows glides and vibrato;
    - how loud it is within the half second around it;
    - how much of it is there neither 96 ms earlier nor later: voices waver, and instruments hold still.
    """
    # Frames lie innermost until the end, so that every loop over them vectorises.
    long, short = _LONG.magnitudes(samples), _SHORT.magnitudes(samples)
    peaks = _LONG.peaks(long)
    level = peaks * _TILT[:, None]
    power = np.pad(np.einsum("cf,cf->f", level, level, dtype=np.float64) / _CELLS, _LOUDNESS_FRAMES)
    power = np.convolve(power, np.hanning(2 * _LOUDNESS_FRAMES + 3)[1:-1] / (_LOUDNESS_FRAMES + 1), "valid")
    loudness = np.sqrt(power).astype(np.float32) + np.float32(1e-12)
    floor = 0.01 * loudness  # Keeps rounding noise in an empty band from standing out.
    long_surroundings = _LONG.surroundings(long, floor)

    maps = np.empty((len(_HARMONICS), _CELLS + 1, len(loudness)), np.float32)
    _compare(peaks, long_surroundings, 1.0, maps[0])
    _compare(_SHORT.peaks(short), _SHORT.surroundings(short, floor), 1.0, maps[1])
    _compare(level, loudness[None], 2.0, maps[2])
    _compare(_LONG.peaks(_wavering(long)), long_surroundings, 2.0, maps[3])
    maps[:, -1] = _NOTHING
    return _gathered(maps.reshape(-1, len(loudness)), _HARMONIC_CELLS).reshape(-1, PITCHES, CHANNELS)


@kernel
def _peaks(magnitudes: Floats, centres: Floats) -> Floats:
    bins, frames = magnitudes.shape
    peaks = np.empty((len(centres), frames), np.float32)
    for cell, centre in enumerate(centres):
        below = int(centre)
        share = np.float32(centre - below)
        for frame in range(frames):
            lower = magnitudes[below, frame]
            peaks[cell, frame] = lower + share * (magnitudes[below + 1, frame] - lower)
        reach = 0.03 * centre
        for bin_ in range(int(centre - reach) + 1, min(int(centre + reach) + 1, bins)):
            weight = np.float32(1 - ((bin_ - centre) / reach) ** 2)
            for frame in range(frames):
                peaks[cell, frame] = max(peaks[cell, frame], weight * magnitudes[bin_, frame])
    return peaks


@kernel
def _means(magnitudes: Floats, starts: NDArray[np.int64], ends: NDArray[np.int64], floor: Floats) -> Floats:
    """A window slides up the bins: neither `starts` nor `ends` ever falls."""
    means = np.empty((len(starts), len(floor)), np.float32)
    totals = np.zeros(len(floor))
    start = end = 0
    for cell in range(len(starts)):
        for bin_ in range(end, ends[cell]):
            totals += magnitudes[bin_]
        for bin_ in range(start, starts[cell]):
            totals -= magnitudes[bin_]
        start, end = starts[cell], ends[cell]
        for frame in range(len(floor)):
            means[cell, frame] = totals[frame] / (end - start) + floor[frame]
    return means


@kernel
def _wavering(magnitudes: Floats) -> Floats:
    """What is there neither `_WAVER_FRAMES` earlier nor later."""
    bins, frames = magnitudes.shape
    wavering = np.empty_like(magnitudes)
    padded = np.zeros(frames + 2 * _WAVER_FRAMES, np.float32)
    for bin_ in range(bins):
        for frame in range(frames):
            padded[frame + _WAVER_FRAMES] = magnitudes[bin_, frame]
        for frame in range(frames):
            steady = max(padded[frame], padded[frame + 2 * _WAVER_FRAMES])
            wavering[bin_, frame] = max(magnitudes[bin_, frame] - steady, np.float32(0))
    return wavering


@kernel
def _compare(levels: Floats, references: Floats, gain: float, out: Floats) -> None:
    """The ratio on a log scale, in one pass. One row of `references` serves all cells."""
    for cell in range(len(levels)):
        reference = references[min(cell, len(references) - 1)]
        for frame in range(len(reference)):
            ratio = np.float32(gain) * levels[cell, frame] / reference[frame]
            out[cell, frame] = np.float32(2) * _log(np.float32(1) + ratio) + np.float32(_NOTHING)


@kernel
def _log(value: np.float32) -> np.float32:
    """The exponent, and a series for the rest. Unlike the C library's logarithm, it vectorises."""
    bits = np.float32(value).view(np.int32)
    octaves = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # The bits of the root of a half.
    near_one = np.int32(bits - (octaves << 23)).view(np.float32)
    ratio = (near_one - np.float32(1)) / (near_one + np.float32(1))
    square = ratio * ratio
    series = np.float32(2) + square * (np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7)))
    return np.float32(np.float32(octaves) * np.float32(np.log(2)) + ratio * series)


@kernel
def _gathered(maps: Floats, cells: NDArray[np.uint32]) -> Floats:
    """`maps[cells].T`, by way of one frame's column, which fits in the nearest cache."""
    gathered = np.empty((maps.shape[1], len(cells)), np.float32)
    column = np.empty(len(maps), np.float32)
    for frame in range(maps.shape[1]):
        for cell in range(len(maps)):
            column[cell] = maps[cell, frame]
        for index in range(len(cells)):
            gathered[frame, index] = column[cells[index]]
    return gathered

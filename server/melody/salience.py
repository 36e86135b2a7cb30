"""What the melody network sees: for each candidate pitch, the spectrum at its harmonics."""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import rfft

from humdinger.server.compiled import kernel
from humdinger.shared.features.framing import RATE_HZ, Floats, Framer, hann, midi_to_hz

LOWEST_MIDI = 39
PITCHES = 120
"""Half-semitone steps from `LOWEST_MIDI` on: five octaves, 78 to 2,418 Hz."""
STEPS_PER_SEMITONE = 2

_LONG_SAMPLES = 2048
_SHORT_SAMPLES = 768
_LOUDNESS_FRAMES = 8
_WAVER_FRAMES = 3
REACH_FRAMES = _LOUDNESS_FRAMES + 2
"""Sound further than this from a frame has no bearing on its features."""

# Cells of log frequency, twice as fine as the pitches, from an octave below the lowest.
_CELLS_PER_OCTAVE = 48
_LOWEST_CELL_HZ = midi_to_hz(LOWEST_MIDI - 12)
_CELLS = int(_CELLS_PER_OCTAVE * np.log2(0.49 * RATE_HZ / _LOWEST_CELL_HZ))
_CELL_HZ = _LOWEST_CELL_HZ * 2 ** (np.arange(_CELLS) / _CELLS_PER_OCTAVE)
# Music falls with frequency; undoing that gives the bass no more say than the voice.
_TILT = np.sqrt(np.minimum(_CELL_HZ, 3000) / 1000).astype(np.float32)

# One row for each map in `harmonic_features`. Fractions show that a pitch is another's overtone.
_HARMONICS = (
    (1 / 2, 2 / 3, 1, 3 / 2, 2, 5 / 2, 3, 4, 5, 6, 7, 8),
    (1 / 2, 1, 3 / 2, 2, 3, 4, 5, 6, 7, 8, 9, 10),
    (1 / 2, 1, 2, 3, 4, 5, 6, 8),
    (1, 2, 3, 4, 5, 6, 7, 8),
)
CHANNELS = sum(map(len, _HARMONICS))


def _harmonic_cells() -> NDArray[np.uint32]:
    """(PITCHES * CHANNELS) places in the joined maps, which each end in an empty cell for 8 kHz and up."""
    octaves = 1 + np.arange(PITCHES)[:, None] / (12 * STEPS_PER_SEMITONE)
    cells = [np.rint(_CELLS_PER_OCTAVE * (octaves + np.log2(row))).clip(max=_CELLS) for row in _HARMONICS]
    return np.hstack([row + index * (_CELLS + 1) for index, row in enumerate(cells)]).astype(np.uint32).ravel()


_HARMONIC_CELLS = _harmonic_cells()


class _Resolution:
    """One window length, and how its bins map to the cells."""

    def __init__(self, window_samples: int, fft_samples: int) -> None:
        self._window = hann(window_samples) / np.float32(window_samples)
        self._fft_samples = fft_samples
        self._centres = (_CELL_HZ * fft_samples / RATE_HZ).astype(np.float32)
        widths = np.outer([-1, 1], 100 + 0.15 * _CELL_HZ) * fft_samples / RATE_HZ
        self._surrounds = np.rint(self._centres + widths).clip(1, fft_samples // 2).astype(np.uint32)

    def magnitudes(self, samples: Floats) -> Floats:
        """(frames, bins), with a frame centred on every hop that begins within `samples`."""
        padded = np.pad(samples, (0, len(self._window) // 2 - 1))
        frames = Framer(len(self._window)).push(padded) * self._window
        return np.asarray(np.abs(rfft(frames, self._fft_samples)))

    def peaks(self, magnitudes: Floats) -> Floats:
        """(frames, cells): the strongest component within half a semitone, the nearer the stronger."""
        return _peaks(magnitudes, self._centres)

    def surroundings(self, magnitudes: Floats) -> Floats:
        """(frames, cells): the mean over a few harmonics' width."""
        return _means(magnitudes, self._surrounds[0], self._surrounds[1])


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
    long, short = _LONG.magnitudes(samples), _SHORT.magnitudes(samples)
    level = _LONG.peaks(long) * _TILT
    power = np.pad(np.square(level, dtype=np.float64).mean(axis=1), _LOUDNESS_FRAMES)
    power = np.convolve(power, np.hanning(2 * _LOUDNESS_FRAMES + 3)[1:-1] / (_LOUDNESS_FRAMES + 1), "valid")
    loudness = np.sqrt(power[:, None]).astype(np.float32) + np.float32(1e-12)
    # The floor keeps the dust in an empty band from standing out.
    long_surroundings = _LONG.surroundings(long) + 0.01 * loudness
    padded = np.pad(long, ((_WAVER_FRAMES, _WAVER_FRAMES), (0, 0)))
    steady = np.maximum(padded[: len(long)], padded[2 * _WAVER_FRAMES :])

    maps = np.zeros((len(long), len(_HARMONICS), _CELLS + 1), np.float32)
    maps[:, 0, :-1] = level / _TILT / long_surroundings
    maps[:, 1, :-1] = _SHORT.peaks(short) / (_SHORT.surroundings(short) + 0.01 * loudness)
    maps[:, 2, :-1] = 2 * level / loudness
    maps[:, 3, :-1] = 2 * _LONG.peaks(np.maximum(long - steady, 0)) / long_surroundings
    maps += 1
    np.log(maps, out=maps)
    maps = 2 * maps - np.float32(1.2)  # Zero mean and unit spread, roughly, train faster.
    return _gathered(maps.reshape(len(maps), -1), _HARMONIC_CELLS).reshape(-1, PITCHES, CHANNELS)


@kernel
def _peaks(magnitudes: Floats, centres: Floats) -> Floats:
    # Frames innermost, where the loops vectorise.
    by_bin = np.ascontiguousarray(magnitudes.T)
    peaks = np.empty((len(centres), len(magnitudes)), np.float32)
    for cell, centre in enumerate(centres):
        below = int(centre)
        share = np.float32(centre - below)
        for frame in range(len(magnitudes)):
            peaks[cell, frame] = by_bin[below, frame] + share * (by_bin[below + 1, frame] - by_bin[below, frame])
        reach = 0.03 * centre
        for bin_ in range(int(centre - reach) + 1, min(int(centre + reach) + 1, len(by_bin))):
            weight = np.float32(1 - ((bin_ - centre) / reach) ** 2)
            for frame in range(len(magnitudes)):
                peaks[cell, frame] = max(peaks[cell, frame], weight * by_bin[bin_, frame])
    return np.ascontiguousarray(peaks.T)


@kernel
def _means(magnitudes: Floats, starts: NDArray[np.uint32], ends: NDArray[np.uint32]) -> Floats:
    means = np.empty((len(magnitudes), len(starts)), np.float32)
    totals = np.zeros(magnitudes.shape[1] + 1)
    for frame in range(len(magnitudes)):
        total = 0.0
        for bin_ in range(magnitudes.shape[1]):
            total += magnitudes[frame, bin_]
            totals[bin_ + 1] = total
        for cell in range(len(starts)):
            means[frame, cell] = (totals[ends[cell]] - totals[starts[cell]]) / (ends[cell] - starts[cell])
    return means


@kernel
def _gathered(rows: Floats, columns: NDArray[np.uint32]) -> Floats:
    gathered = np.empty((len(rows), len(columns)), np.float32)
    for row in range(len(rows)):
        for index in range(len(columns)):
            gathered[row, index] = rows[row, columns[index]]
    return gathered

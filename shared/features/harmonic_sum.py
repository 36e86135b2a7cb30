"""The harmonic sum, a pitch salience function: how strongly each pitch sounds in a mix.

It follows Schuller, Rigoll and Lang, "Matching Monophonic Audio Clips to Polyphonic Recordings".
"""

from functools import cache

import numpy as np

from humdinger.shared.features.framing import HOP_SAMPLES, RATE_HZ, Floats, Framer, Records, hann, midi_to_hz

LOWEST_MIDI = 43
PITCHES = 96
"""Half semitones, from G2 up four octaves."""
HARMONIC_SUM = np.dtype([("salience", "u1", PITCHES)])
"""Per 64 ms: each pitch's sum, with the frame's strongest at 255."""

_WINDOW_SAMPLES = 2048
_BINS = 640  # Up to 5 kHz.
_NEIGHBOURS = 4  # Bins on each side that a partial must stand out from.
_PARTIALS = 4


class HarmonicSumExtractor:
    """Gives one `HARMONIC_SUM` record for every second hop, whatever the loudness."""

    def __init__(self) -> None:
        self._framer = Framer(_WINDOW_SAMPLES, 2 * HOP_SAMPLES)
        self._window = hann(_WINDOW_SAMPLES)

    def push(self, samples: Floats) -> Records:
        """Return the records that `samples` complete."""
        frames = self._framer.push(samples)
        records = np.zeros(len(frames), HARMONIC_SUM)
        if len(frames):
            spectra = np.abs(np.fft.rfft(frames * self._window, norm="ortho")[:, : _BINS + 2 * _NEIGHBOURS])
            sums = np.sqrt(_enhance_partials(spectra)) @ _summing_matrix()
            records["salience"] = np.rint(255 * sums / (sums.max(axis=1, keepdims=True) + 1e-20))
        return records


def _enhance_partials(spectra: Floats) -> Floats:
    """By how much each bin exceeds the mean around it. The result begins at bin `_NEIGHBOURS`."""
    width = 2 * _NEIGHBOURS + 1
    around = sum(spectra[:, shift : shift + _BINS] for shift in range(width)) / width
    return np.asarray(np.maximum(spectra[:, _NEIGHBOURS:-_NEIGHBOURS] - around, 0), np.float32)


@cache
def _summing_matrix() -> Floats:
    """(bins, pitches): the A-weighted share of each bin in each pitch's partials."""
    bin_hz = RATE_HZ / _WINDOW_SAMPLES
    bins_hz = (np.arange(_BINS) + _NEIGHBOURS)[:, None] * bin_hz
    matrix = np.zeros((_BINS, PITCHES))
    for partial in range(1, _PARTIALS + 1):
        partials_hz = partial * midi_to_hz(LOWEST_MIDI + np.arange(PITCHES) / 2)
        reach_hz = np.maximum(partials_hz * (2 ** (1 / 24) - 1), bin_hz)
        matrix += 0.8 ** (partial - 1) * (1 - np.abs(bins_hz - partials_hz) / reach_hz).clip(0)
    return np.asarray(matrix * np.sqrt(_a_weighting(bins_hz)), np.float32)


def _a_weighting(hz: Floats) -> Floats:
    """The amplitude response of IEC 61672's curve A, up to a constant."""
    squared = hz**2
    poles = (squared + 20.6**2) * np.sqrt((squared + 107.7**2) * (squared + 737.9**2)) * (1 + squared / 12194**2)
    return np.asarray(squared**2 / poles, np.float32)

"""Spectral peaks: the points in time and frequency that survive a loudspeaker, a room and a microphone.

A peak is a local maximum of contrast, not of level. Each bin is measured against the bins around it, which
takes out loudness and the colour of the room, and partly against its own past, which favours onsets over
echoes and hum.
"""

import numpy as np
from numpy.typing import NDArray

from humdinger.shared.features.framing import RATE_HZ, Floats, Framer, Records, hann

PEAK = np.dtype([("frame", "<u4"), ("frequency", "<u2"), ("strength", "u1")])
"""The hop since the stream began, the frequency in steps of `STEP_HZ`, and the contrast on a log scale."""

_WINDOW_SAMPLES = 2048
_BINS = 512  # Up to 4 kHz.
_LOWEST_BIN = 10
FREQUENCIES = 2 * _BINS
STEP_HZ = RATE_HZ / _WINDOW_SAMPLES / 2
MOST_PER_FRAME = 15
"""An onset may have this many peaks; the average is 4.5."""

_RIVAL_FRAMES = 16
_KEPT_AMONG_RIVALS = 70
_SURROUNDING_BINS = 40
_MEMORY_FRAMES = 12
_LEAST_CONTRAST = 3.0
_STRENGTH_PER_DOUBLING = 16
_FRAMES_AT_ONCE = 64  # So that the work stays in the cache.


class PeakExtractor:
    """Gives about 140 `PEAK` records a second, in order of time, 96 ms after they sound."""

    def __init__(self) -> None:
        self._framer = Framer(_WINDOW_SAMPLES)
        self._window = hann(_WINDOW_SAMPLES) * _WINDOW_SAMPLES
        self._frames_seen = 0
        self._last_spectrum = np.zeros((1, _BINS + _SURROUNDING_BINS), np.float32)
        self._past = np.zeros((1, _BINS), np.float32)
        self._last_contrasts = np.full((2, _BINS), np.inf, np.float32)
        self._rivals = np.zeros((_RIVAL_FRAMES - 1, MOST_PER_FRAME + 1), np.float32)

    def push(self, samples: Floats) -> Records:
        """Return the peaks that `samples` complete."""
        frames = self._framer.push(samples)
        parts = [
            self._peaks(self._contrasts(frames[start : start + _FRAMES_AT_ONCE]))
            for start in range(0, len(frames), _FRAMES_AT_ONCE)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, PEAK), *parts])

    def _contrasts(self, frames: Floats) -> Floats:
        """(frames, bins) of contrast: 1 in silence, about 4 in noise."""
        # With the default norm, numpy transforms in double precision, three times as slowly.
        spectra = np.abs(np.fft.rfft(frames * self._window, norm="forward")[:, : _BINS + _SURROUNDING_BINS])
        spectra = np.concatenate([self._last_spectrum, spectra])
        self._last_spectrum = spectra[-1:]
        levels = spectra[1:] + spectra[:-1]
        surroundings = _surroundings(levels)
        levels = levels[:, :_BINS]

        shares = 1 / np.minimum(self._frames_seen + np.arange(1, len(levels) + 1), _MEMORY_FRAMES, dtype=np.float32)
        self._frames_seen += len(levels)
        pasts = np.concatenate([self._past, levels * shares[:, None]])
        for earlier, later, kept in zip(pasts, pasts[1:], 1 - shares, strict=False):
            later += kept * earlier
        pasts, self._past = pasts[:-1], pasts[-1:]

        now = 1 + levels / surroundings
        return np.asarray(now * now * now / (1 + pasts / surroundings), np.float32)

    def _peaks(self, contrasts: Floats) -> Records:
        """The peaks from the frame before `contrasts` up to their last frame but one."""
        contrasts = np.concatenate([self._last_contrasts, contrasts])
        self._last_contrasts = contrasts[-2:]
        band = contrasts[:, _LOWEST_BIN - 1 :]
        over_time = np.maximum(np.maximum(band[:-2], band[2:]), band[1:-1])
        around = np.maximum(np.maximum(over_time[:, :-2], over_time[:, 2:]), over_time[:, 1:-1])
        centres = band[1:-1, 1:-1]
        maxima = np.where(centres == around, centres, 0)
        # The frames before the stream are infinite, so that its start is no onset.
        maxima[: max(0, len(maxima) + 2 - self._frames_seen)] = 0
        rows, columns = np.divmod(np.flatnonzero(maxima > self._thresholds(maxima)[:, None]), maxima.shape[1])

        below, top, above = (band[rows + 1, columns + side] for side in range(3))
        vertex = (above - below) / (2 * top - below - above + 1e-6)  # A parabola's vertex, in half bins.
        peaks = np.empty(len(rows), PEAK)
        peaks["frame"] = rows + (self._frames_seen - len(maxima) - 1)
        peaks["frequency"] = 2 * (columns + _LOWEST_BIN) + np.rint(vertex)
        peaks["strength"] = np.minimum(_STRENGTH_PER_DOUBLING * np.log2(top), 255)
        return peaks

    def _thresholds(self, maxima: Floats) -> Floats:
        """What a local maximum must exceed to be among the best of its frame and of the last half second."""
        best = np.sort(maxima, axis=1)[:, -MOST_PER_FRAME - 1 :]
        history = np.concatenate([self._rivals, best])
        self._rivals = history[len(best) :]
        spans: NDArray[np.intp] = np.arange(len(best))[:, None] + np.arange(_RIVAL_FRAMES)
        rivals = np.sort(history[spans].reshape(len(best), -1), axis=1)
        cut = np.maximum(rivals[:, -_KEPT_AMONG_RIVALS - 1], best[:, 0])
        return np.asarray(np.maximum(cut, _LEAST_CONTRAST), np.float32)


def _surroundings(levels: Floats) -> Floats:
    """The mean level around each of the first `_BINS` bins; never zero, and never rounding noise."""
    width = 2 * _SURROUNDING_BINS + 1
    sums = np.concatenate([levels[:, _SURROUNDING_BINS::-1], levels], axis=1).cumsum(axis=1)
    return np.asarray((sums[:, width:] - sums[:, :-width] + 1e-4 * sums[:, -1:]) / width + 1e-20, np.float32)

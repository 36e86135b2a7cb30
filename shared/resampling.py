"""Live sound to the feature rate, holding none of it back."""

import numpy as np
import soxr

from humdinger.shared.features.framing import RATE_HZ, Floats

_REACH_S = 0.001
_CUTOFF_HZ = 0.97 * RATE_HZ / 2
_KAISER_BETA = 9.0
_LOOK_AHEAD_SAMPLES = 4


class LiveResampler:
    """A low-pass as short as FFmpeg's, which files pass through, and then cubic interpolation. It delays by 1 ms.

    soxr's own filters work in long transforms. They hold back up to 40 ms, which then waits for the next block.
    """

    def __init__(self, rate_hz: float) -> None:
        reach = round(_REACH_S * rate_hz)
        taps = np.sinc(np.arange(-reach, reach + 1) * min(1.0, 2 * _CUTOFF_HZ / rate_hz))
        taps *= np.kaiser(len(taps), _KAISER_BETA)
        self._taps = (taps / taps.sum()).astype(np.float32)
        self._past = np.zeros(2 * reach, np.float32)
        self._cubic = soxr.ResampleStream(rate_hz, RATE_HZ, 1, quality="QQ")
        self._cubic.resample_chunk(np.zeros(_LOOK_AHEAD_SAMPLES, np.float32))

    def push(self, samples: Floats) -> Floats:
        """Take one channel, one sample or more."""
        stream = np.concatenate([self._past, samples], dtype=np.float32)
        self._past = stream[len(samples) :]
        return np.asarray(self._cubic.resample_chunk(np.convolve(stream, self._taps, "valid")))

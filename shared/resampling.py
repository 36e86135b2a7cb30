"""Resampling live sound to the feature rate."""

import math

import av
import numpy as np

from humdinger.shared.features.framing import RATE_HZ, Floats

_FILTER_DELAY_SAMPLES = 16  # Half the length of FFmpeg's low-pass filter, at the lower of the two rates.


class LiveResampler:
    """FFmpeg's resampler, which files pass through too, for one channel. It delays the sound by about 1 ms."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = round(rate_hz)
        self._resampler = av.AudioResampler("flt", "mono", RATE_HZ)
        # Primed with silence. Otherwise each block comes out 1 ms short, and its last frame waits for the next block.
        self.push(np.zeros(math.ceil(_FILTER_DELAY_SAMPLES * max(1, rate_hz / RATE_HZ)) + 1, np.float32))

    def push(self, samples: Floats) -> Floats:
        """Take one sample or more at the source's rate, and return as long a stretch at `RATE_HZ`."""
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32)[None], "flt", "mono")
        frame.rate = self._rate_hz
        pieces = [piece.to_ndarray()[0] for piece in self._resampler.resample(frame)]
        return np.concatenate([samples[:0], *pieces], dtype=np.float32)

"""Mixing channels down to mono."""

import numpy as np

from humdinger.shared.features.framing import Floats

_STEP_SAMPLES = 256
_CANCELLING_CORRELATION = -0.8  # Nearer to 0, wide stereo would be taken for a wiring fault.


class Downmix:
    """Averages channels, but subtracts a stereo pair that is wired in opposite phase."""

    def __init__(self) -> None:
        self._pending = np.zeros((2, 0), np.float32)
        self._totals = np.zeros((2, 1))

    def push(self, channels: Floats) -> Floats:
        """Mix (channels, samples). Stereo is held back by up to 16 ms, to decide in fixed steps."""
        if len(channels) != 2:
            return np.asarray(channels.mean(axis=0), np.float32)
        stream = np.concatenate([self._pending, channels], axis=1)
        whole = stream.shape[1] - stream.shape[1] % _STEP_SAMPLES
        self._pending = stream[:, whole:]
        left, right = stream[:, :whole].reshape(2, -1, _STEP_SAMPLES)
        steps = [2 * np.vecdot(left, right), np.vecdot(left, left) + np.vecdot(right, right)]
        totals = np.concatenate([self._totals, steps], axis=1).cumsum(axis=1)
        self._totals = totals[:, -1:]
        product, power = totals[:, 1:, None]
        mixed = right * np.where(product < _CANCELLING_CORRELATION * power, np.float32(-1), np.float32(1))
        mixed += left
        mixed /= 2
        return np.asarray(mixed.ravel(), np.float32)

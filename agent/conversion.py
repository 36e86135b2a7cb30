"""A device's blocks to mono sound at the feature rate."""

from collections.abc import Sequence

import numpy as np
import soxr

from humdinger.agent.microphone import Block
from humdinger.shared.downmix import Downmix
from humdinger.shared.features.framing import RATE_HZ, Floats


class Converter:
    def __init__(self) -> None:
        self._downmix = Downmix()
        self._resampler: soxr.ResampleStream | None = None

    def push(self, blocks: Sequence[Block]) -> Floats:
        """Take one or more blocks of the same device."""
        channels, rate_hz = blocks[0].channels, blocks[0].rate_hz
        # The higher qualities work in long transforms, which hold back tens of milliseconds.
        self._resampler = self._resampler or soxr.ResampleStream(rate_hz, RATE_HZ, 1, quality="MQ")
        frames = np.frombuffer(b"".join(block.data for block in blocks), np.float32).reshape(-1, channels)
        return np.asarray(self._resampler.resample_chunk(self._downmix.push(frames.T)))

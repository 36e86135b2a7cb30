"""A device's blocks to mono sound at the feature rate."""

from collections.abc import Sequence

import numpy as np

from humdinger.agent.capture.microphone import Block
from humdinger.shared.downmix import Downmix
from humdinger.shared.features.framing import Floats
from humdinger.shared.resampling import LiveResampler


class BlockConverter:
    """Resamples a device's blocks, and then mixes them to mono.

    In that order a block is a whole number of the mix's steps, so none of it is held back.
    """

    def __init__(self) -> None:
        self._resamplers: list[LiveResampler] = []
        self._downmix = Downmix()

    def push(self, blocks: Sequence[Block]) -> Floats:
        """Convert one or more blocks of the same device to mono float32 at `RATE_HZ`."""
        channels, rate_hz = blocks[0].channels, blocks[0].rate_hz
        self._resamplers = self._resamplers or [LiveResampler(rate_hz) for _ in range(channels)]
        frames = np.frombuffer(b"".join(block.data for block in blocks), np.float32).reshape(-1, channels)
        return self._downmix.push(np.array(list(map(LiveResampler.push, self._resamplers, frames.T))))

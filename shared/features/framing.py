"""The clock that all features share, and the cutting of a stream into frames."""

from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

RATE_HZ = 16_000
HOP_SAMPLES = 512
HOP_S = HOP_SAMPLES / RATE_HZ

Floats = NDArray[np.float32]
Records = NDArray[Any]
"""A one-dimensional structured array. Its little-endian bytes are what goes on the wire."""


class Extractor(Protocol):
    """Turns mono sound at `RATE_HZ` into records, however the sound is cut into blocks."""

    def push(self, samples: Floats) -> Records:
        """Return the records that `samples`, of any length, complete."""


class Framer:
    """Cuts a stream into overlapping frames; frame `i` is centred on sample `i * hop_samples`."""

    def __init__(self, window_samples: int, hop_samples: int = HOP_SAMPLES) -> None:
        self._window_samples = window_samples
        self._hop_samples = hop_samples
        self._pending = np.zeros(window_samples // 2, np.float32)

    def push(self, samples: Floats) -> Floats:
        """Return the frames completed by `samples`, as a read-only (frames, window) view."""
        stream = np.concatenate([self._pending, samples], dtype=np.float32)
        count = max(0, (len(stream) - self._window_samples) // self._hop_samples + 1)
        self._pending = stream[count * self._hop_samples :]
        strides = (self._hop_samples * stream.itemsize, stream.itemsize)
        return as_strided(stream, (count, self._window_samples), strides, writeable=False)


def hann(window_samples: int) -> Floats:
    """The periodic Hann window."""
    return np.hanning(window_samples + 1)[:-1].astype(np.float32)


def midi_to_hz(midi: Any) -> Any:
    """Frequency of a MIDI note number, or of an array of them."""
    return 440.0 * 2.0 ** ((midi - 69.0) / 12.0)

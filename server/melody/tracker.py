"""Predominant melody extraction with a small convolutional network. See docs/melody-network.md."""

from pathlib import Path

import numpy as np

from humdinger.server.melody.inference import load_network
from humdinger.server.melody.salience import FEATURE_RADIUS_FRAMES, LOWEST_MIDI, PITCHES, harmonic_features
from humdinger.shared.features.framing import HOP_SAMPLES, Floats

__all__ = ["LOWEST_MIDI", "NETWORK_PATH", "PITCHES", "MelodyTracker"]

NETWORK_PATH = Path(__file__).with_name("network.onnx")
NETWORK_STRIDE_FRAMES = 4
"""The network takes frames in groups of this many."""
NETWORK_RADIUS_FRAMES = 46
"""Its receptive field reaches this far to each side."""

_CONTEXT_FRAMES = NETWORK_RADIUS_FRAMES + FEATURE_RADIUS_FRAMES
_CHUNK_FRAMES = 1280  # The context on both sides is computed twice; longer chunks only take more memory.


class MelodyTracker:
    """Mono sound at `RATE_HZ` to a posterior over the melody's pitch, however it is cut into blocks.

    Row `i` is centred on sample `i * HOP_SAMPLES` and sums to 1. Column `j` is the MIDI note
    `LOWEST_MIDI + j / 2`, and the last is "no melody". Rows come about 40 s at a time.
    """

    def __init__(self, network: Path = NETWORK_PATH) -> None:
        self._network = load_network(network)
        self._pending = np.zeros(0, np.float32)
        self._answered_frames = 0
        """How much of `_pending` is only there as context."""

    def push(self, samples: Floats) -> Floats:
        """Return the (frames, PITCHES + 1) that `samples`, of any length, complete."""
        self._pending = np.concatenate([self._pending, samples], dtype=np.float32)
        chunks = [np.zeros((0, PITCHES + 1), np.float32)]
        while True:
            end = self._answered_frames + _CHUNK_FRAMES
            needed_samples = (end + _CONTEXT_FRAMES) * HOP_SAMPLES
            if len(self._pending) < needed_samples:
                return np.concatenate(chunks)
            chunks.append(self._posterior(self._pending[:needed_samples])[self._answered_frames : end])
            self._pending = self._pending[(end - _CONTEXT_FRAMES) * HOP_SAMPLES :]
            self._answered_frames = _CONTEXT_FRAMES

    def finish(self) -> Floats:
        """Return the remaining frames, up to the last whose centre was heard, and start afresh."""
        rest = self._posterior(self._pending)[self._answered_frames :]
        self._pending, self._answered_frames = np.zeros(0, np.float32), 0
        return rest

    def _posterior(self, samples: Floats) -> Floats:
        frames = -(-len(samples) // HOP_SAMPLES)
        stride_samples = NETWORK_STRIDE_FRAMES * HOP_SAMPLES
        features = harmonic_features(np.pad(samples, (0, stride_samples - len(samples) % stride_samples)))
        return self._network(features)[:frames]
